#include "controller/horizons.hpp"

#include <algorithm>
#include <utility>

namespace pathep {
namespace {

void keep_first(Plan& plan, int steps) {
  const Eigen::Index dropped = plan.controls.rows() - steps;
  for (RowMatrix* array :
       {&plan.controls, &plan.gains, &plan.mean, &plan.covariances, &plan.closed_loop_covariances})
    array->conservativeResize(array->rows() - dropped, Eigen::NoChange);
  for (Plan& mode : plan.modes) keep_first(mode, steps);
}

}  // namespace

Horizons::Horizons(std::shared_ptr<Windows> given)
    : transcription_(given->transcription()), given_(std::move(given)) {}

Outcome Horizons::solve(const InitialCondition& initial, Effort effort, Budget& budget) {
  // To break a later limit by less, the longer horizon may break a near one that can be kept.
  const auto keeps_near_limits = [&](const Outcome& outcome) {
    return outcome.status != Status::kInfeasible ||
           outcome.diagnosis.step >= initial.step + transcription_->window(initial.step);
  };
  std::optional<Outcome> outcome;
  if (uses_longer_ = is_longer_due(initial.step); uses_longer_) {
    outcome = longer().solve(initial, effort, budget);
    if (keeps_near_limits(*outcome) || !given_.can_solve(initial.step, budget)) return *outcome;
  }
  uses_longer_ = false;
  const Outcome given = given_.solve(initial, effort, budget);
  if (!given_.is_short_sighted() && !is_longer_warming_) return given;
  if (!outcome) {
    is_longer_warming_ = true;
    if (!longer().can_solve(initial.step, budget)) return given;
    outcome = longer().solve(initial, effort, budget);
    longer_since_ = initial.step;
  }
  is_longer_warming_ =
      outcome->work.is_cut_short && longer().chain().sqp(0).qp().is_in_first_rounds();
  uses_longer_ =
      !is_longer_warming_ && (keeps_near_limits(*outcome) || given.status != Status::kOk);
  return uses_longer_ ? *outcome : given;
}

bool Horizons::is_longer_due(Step step) const {
  return uses_longer_ && step >= longer_since_ &&
         step < longer_since_ + windows()->longer->transcription()->shape().capacity;
}

BackEnds& Horizons::longer() {
  if (longer_) return *longer_;
  std::shared_ptr<Windows>& shared = windows()->longer;
  if (!shared) {
    shared = std::make_shared<Windows>(std::make_shared<Transcription>(
        std::shared_ptr<const Problem>(transcription_, &transcription_->problem()),
        transcription_->margins(), transcription_->longer_horizon()));
  }
  return longer_.emplace(shared);
}

void Horizons::prepare(Step step) {
  const Step end = transcription_->problem().steps;
  given_.prepare(step, end, true);
  if (transcription_->has_terminal_set() ||
      transcription_->needs_reach(transcription_->shape().capacity))
    longer().prepare(step, end, true);
}

void Horizons::detach() {
  const std::shared_ptr<Windows> shared = windows()->longer;
  given_.use(std::make_shared<Windows>(transcription_));
  if (shared) windows()->longer = std::make_shared<Windows>(shared->transcription());
  if (longer_) longer_->use(windows()->longer);
}

void Horizons::forget() {
  given_.forget();
  if (longer_) longer_->forget();
  uses_longer_ = is_longer_warming_ = false;
}

void Horizons::inherit(Horizons& other) {
  given_.inherit(other.given_);
  uses_longer_ = other.uses_longer_, longer_since_ = other.longer_since_;
  is_longer_warming_ = other.is_longer_warming_;
  if (uses_longer_ || is_longer_warming_) longer().inherit(other.longer());
}

void Horizons::follow(Horizons& running, Step step) {
  uses_longer_ = running.is_longer_due(step), longer_since_ = running.longer_since_;
  given_.hold_margins_of(running.given_, step);
  if (uses_longer_) longer().hold_margins_of(running.longer(), step);
}

Plan Horizons::plan() {
  Plan plan = in_use().chain().plan();
  keep_first(plan, transcription_->window(in_use().chain().sqp(0).qp().front()));
  return plan;
}

void Horizons::archive(Archive& archive) {
  given_.archive(archive);
  bool has_longer = longer_.has_value();
  archive(has_longer, uses_longer_, is_longer_warming_, longer_since_);
  if (has_longer) longer().archive(archive);
}

}  // namespace pathep
