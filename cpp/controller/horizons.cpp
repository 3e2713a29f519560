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

Horizons::Horizons(std::shared_ptr<const Transcription> given)
    : transcription_(std::move(given)), given_(transcription_) {}

Outcome Horizons::solve(const InitialCondition& initial, Effort effort, int& budget) {
  const auto has_time = [&] { return budget >= kSettings.interior_point.least_budget; };
  const auto solve_on = [&](Modes& modes) {
    if (effort == Effort::kConverged) budget = kSettings.ep.most_sweeps;
    return modes.solve(initial, effort, budget);
  };
  // To break a later limit by less, the longer horizon may break a near one that can be kept.
  const auto keeps_near_limits = [&](const Outcome& outcome) {
    return outcome.status != Status::kInfeasible ||
           outcome.diagnosis.step >= initial.step + transcription_->window(initial.step);
  };
  std::optional<Outcome> longer;
  if (uses_longer_ = is_longer_due(initial.step); uses_longer_) {
    longer = solve_on(*longer_);
    if (keeps_near_limits(*longer) || !has_time()) return *longer;
  }
  uses_longer_ = false;
  const Outcome given = solve_on(given_);
  if (!given_.sqp(0).is_short_sighted()) return given;
  if (!longer && (has_time() || effort == Effort::kConverged)) {
    longer = solve_on(start_longer());
    longer_since_ = initial.step;
  }
  uses_longer_ = longer && (keeps_near_limits(*longer) || given.status != Status::kOk);
  return uses_longer_ ? *longer : given;
}

bool Horizons::is_longer_due(Step step) const {
  return uses_longer_ && step >= longer_since_ &&
         step < longer_since_ + longer_transcription_->shape().capacity;
}

Modes& Horizons::start_longer() {
  if (!longer_transcription_) {
    longer_transcription_ = std::make_shared<Transcription>(
        std::shared_ptr<const Problem>(transcription_, &transcription_->problem()),
        transcription_->margins(), transcription_->longer_horizon());
  }
  return longer_ ? *longer_ : longer_.emplace(longer_transcription_);
}

void Horizons::forget() {
  given_.forget();
  if (longer_) longer_->forget();
  uses_longer_ = false;
}

void Horizons::inherit(Horizons& other) {
  given_.inherit(other.given_);
  uses_longer_ = other.uses_longer_, longer_since_ = other.longer_since_;
  if (uses_longer_) start_longer().inherit(*other.longer_);
}

void Horizons::follow(Horizons& running, Step step) {
  const auto hold_margins = [&](Modes& own, Modes& theirs) {
    if (theirs.sqp(0).qp().covers(step) || transcription_->problem().steps == kEndless)
      own.sqp(0).qp().hold_margins_of(theirs.sqp(0).qp());
  };
  longer_transcription_ = running.longer_transcription_;
  uses_longer_ = running.is_longer_due(step), longer_since_ = running.longer_since_;
  hold_margins(given_, running.given_);
  if (uses_longer_) hold_margins(start_longer(), *running.longer_);
}

Plan Horizons::plan() {
  Plan plan = in_use().plan();
  keep_first(plan, transcription_->window(in_use().sqp(0).qp().front()));
  return plan;
}

void Horizons::archive(Archive& archive) {
  given_.archive(archive);
  bool has_longer = longer_.has_value();
  archive(has_longer, uses_longer_, longer_since_);
  if (has_longer) start_longer().archive(archive);
}

}  // namespace pathep
