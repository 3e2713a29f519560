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

Outcome Horizons::solve(const InitialCondition& initial, Effort effort, Budget& budget) {
  const auto can_solve = [&](Modes& modes) {
    return modes.sqp(0).can_iterate(budget, modes.sqp(0).qp().transcription().window(initial.step));
  };
  // To break a later limit by less, the longer horizon may break a near one that can be kept.
  const auto keeps_near_limits = [&](const Outcome& outcome) {
    return outcome.status != Status::kInfeasible ||
           outcome.diagnosis.step >= initial.step + transcription_->window(initial.step);
  };
  std::optional<Outcome> longer;
  if (uses_longer_ = is_longer_due(initial.step); uses_longer_) {
    longer = longer_->solve(initial, effort, budget);
    if (keeps_near_limits(*longer) || !can_solve(given_)) return *longer;
  }
  uses_longer_ = false;
  const Outcome given = given_.solve(initial, effort, budget);
  if (!given_.sqp(0).is_short_sighted() && !is_longer_warming_) return given;
  if (!longer) {
    is_longer_warming_ = true;
    if (!can_solve(start_longer())) return given;
    longer = longer_->solve(initial, effort, budget);
    longer_since_ = initial.step;
  }
  is_longer_warming_ = longer->work.is_cut_short && longer_->sqp(0).qp().is_in_first_rounds();
  uses_longer_ = !is_longer_warming_ && (keeps_near_limits(*longer) || given.status != Status::kOk);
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

void Horizons::make_room() {
  if (transcription_->has_terminal_set() ||
      transcription_->needs_reach(transcription_->shape().capacity))
    start_longer();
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
  if (uses_longer_ || is_longer_warming_) start_longer().inherit(*other.longer_);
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
  archive(has_longer, uses_longer_, is_longer_warming_, longer_since_);
  if (has_longer) start_longer().archive(archive);
}

}  // namespace pathep
