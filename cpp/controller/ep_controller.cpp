#include "controller/ep_controller.hpp"

#include <utility>

namespace pathep {
namespace {

// Where the longer horizon is infeasible, it would break a near limit that the given one can keep.
bool serves(const Outcome& longer, const Outcome& given) {
  return longer.status != Status::kInfeasible || given.status != Status::kOk;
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
  const auto has_time = [&] { return budget >= kSettings.interior_point.least_budget; };
  Outcome outcome;
  if (looks_further_at(initial.step)) outcome = in_use().solve(initial, Effort::kRealTime, budget);
  if (!looks_further_at(initial.step) || (outcome.status == Status::kInfeasible && has_time())) {
    further_.reset();
    outcome = modes_.solve(initial, Effort::kRealTime, budget);
    if (modes_.sqp(0).qp().is_short_sighted(outcome) && has_time()) {
      Modes further(longer());
      const Outcome own = further.solve(initial, Effort::kRealTime, budget);
      if (serves(own, outcome))
        further_ = std::move(further), further_since_ = initial.step, outcome = own;
    }
  }
  in_use().first_control(control);
  return outcome;
}

Plan EpController::make_plan(const InitialCondition& initial) {
  const auto solve = [&](Modes& modes, Modes* running) {
    if (running != nullptr &&
        (running->sqp(0).qp().covers(initial.step) || problem().steps == kEndless))
      modes.sqp(0).qp().hold_margins_of(running->sqp(0).qp());
    int budget = kSettings.ep.most_sweeps;
    return modes.solve(initial, Effort::kConverged, budget);
  };
  const auto first_steps = [&](Modes& further) {
    Plan plan = further.plan();
    keep_first(plan, transcription_->window(initial.step));
    return plan;
  };
  if (looks_further_at(initial.step)) {
    Modes further(longer());
    if (solve(further, &in_use()).status != Status::kInfeasible) return first_steps(further);
  }
  Modes modes(transcription_);
  const Outcome outcome = solve(modes, &modes_);
  if (!modes.sqp(0).qp().is_short_sighted(outcome)) return modes.plan();
  Modes further(longer());
  return serves(solve(further, nullptr), outcome) ? first_steps(further) : modes.plan();
}

bool EpController::looks_further_at(Step step) const {
  return further_ && step >= further_since_ && step < further_since_ + longer_->shape().capacity;
}

std::shared_ptr<const Transcription> EpController::longer() {
  const Step horizon = std::max<Step>(2 * options_.horizon, kSettings.tube.least_lookahead);
  if (!longer_)
    longer_ = std::make_shared<Transcription>(
        std::shared_ptr<const Problem>(transcription_, &problem()), options_.margins, horizon);
  return longer_;
}

void EpController::archive_solver(Archive& archive) {
  modes_.archive(archive);
  bool looks_further = further_.has_value();
  archive(looks_further, further_since_);
  if (looks_further) (further_ ? *further_ : further_.emplace(longer())).archive(archive);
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
