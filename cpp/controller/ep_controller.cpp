#include "controller/ep_controller.hpp"

#include <utility>

namespace pathep {
namespace {

// An unstable plant's terminal set outranks the limits. Then it may be only for lack of steps to
// get there that a plan breaks one, which a longer horizon shows.
bool may_be_short_sighted(Modes& modes, const Outcome& outcome) {
  return outcome.status != Status::kOk && outcome.diagnosis.step >= 0 &&
         modes.sqp(0).qp().must_end_in_set();
}

void keep_first(Plan& plan, int steps) {
  const Eigen::Index dropped = plan.controls.rows() - steps;
  for (RowMatrix* array :
       {&plan.controls, &plan.gains, &plan.mean, &plan.covariances, &plan.closed_loop_covariances})
    array->conservativeResize(array->rows() - dropped, Eigen::NoChange);
  for (Plan& mode : plan.modes) keep_first(mode, steps);
}

}  // namespace

EpController::EpController(std::shared_ptr<const Problem> problem, const EpOptions& options)
    : Controller(problem),
      options_(options),
      transcription_(
          std::make_shared<Transcription>(std::move(problem), options.margins, options.horizon)),
      modes_(transcription_) {}

std::unique_ptr<Controller> EpController::clone() const {
  return std::make_unique<EpController>(*this);
}

bool EpController::is_brief() const {
  const ChainShape& shape = transcription_->shape();
  return !problem().nonlinear && !modes_.has_branchings() &&
         square(shape.states + 4.0) * (shape.states + transcription_->stage_rows()) *
                 shape.capacity <
             1e6;
}

Outcome EpController::decide(const InitialCondition& initial, Vector& control) {
  int budget = options_.max_sweeps > 0 ? options_.max_sweeps : kSettings.ep.most_sweeps;
  const int first_budget = budget;
  Outcome outcome = modes_.solve(initial, Effort::kRealTime, budget);
  if (may_be_short_sighted(modes_, outcome) && budget >= kSettings.interior_point.least_budget) {
    if (!further_) further_.emplace(look_further());
    outcome = further_->solve(initial, Effort::kRealTime, budget);
    outcome.work.sweeps = first_budget - budget;
  } else {
    further_.reset();
  }
  (further_ ? *further_ : modes_).first_control(control);
  return outcome;
}

Plan EpController::make_plan(const InitialCondition& initial) {
  Modes modes(transcription_);
  if (modes_.sqp(0).qp().covers(initial.step))
    modes.sqp(0).qp().hold_margins_of(modes_.sqp(0).qp());
  int budget = kSettings.ep.most_sweeps;
  if (!may_be_short_sighted(modes, modes.solve(initial, Effort::kConverged, budget)))
    return modes.plan();
  Modes further(look_further());
  further.solve(initial, Effort::kConverged, budget = kSettings.ep.most_sweeps);
  Plan plan = further.plan();
  keep_first(plan, transcription_->window(initial.step));
  return plan;
}

std::shared_ptr<const Transcription> EpController::look_further() {
  const Step horizon = std::max<Step>(2 * options_.horizon, kSettings.tube.least_lookahead);
  if (!longer_)
    longer_ = std::make_shared<Transcription>(
        std::shared_ptr<const Problem>(transcription_, &problem()), options_.margins, horizon);
  return longer_;
}

void EpController::archive_solver(Archive& archive) {
  modes_.archive(archive);
  bool looks_further = further_.has_value();
  archive(looks_further);
  if (looks_further) (further_ ? *further_ : further_.emplace(look_further())).archive(archive);
}

void EpController::adopt(const std::shared_ptr<const Problem>& problem) {
  auto transcription = std::make_shared<Transcription>(problem, options_.margins, options_.horizon);
  Modes modes(transcription);
  modes.inherit(modes_);
  modes_ = std::move(modes);
  further_.reset(), longer_.reset();

  transcription_ = std::move(transcription);
}

}  // namespace pathep
