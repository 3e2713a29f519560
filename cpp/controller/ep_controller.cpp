#include "controller/ep_controller.hpp"

#include <utility>

namespace pathep {

EpController::EpController(std::shared_ptr<const Problem> problem, const EpOptions& options)
    : Controller(problem),
      options_(options),
      transcription_(
          std::make_shared<Transcription>(std::move(problem), options.margins, options.horizon)),
      horizons_(std::make_shared<Windows>(transcription_)),
      budget_(options.max_sweeps, options.deadline) {}

std::unique_ptr<Controller> EpController::clone() const {
  auto copy = std::make_unique<EpController>(*this);
  copy->horizons_.detach();
  return copy;
}

std::unique_ptr<Controller> EpController::clone_in_thread() const {
  return std::make_unique<EpController>(*this);
}

bool EpController::is_brief() const {
  const ChainShape& shape = transcription_->shape();
  return !problem().nonlinear && !horizons_.has_branchings() &&
         square(shape.states + 4.0) * (shape.states + transcription_->stage_rows()) *
                 shape.capacity <
             1e6;
}

Outcome EpController::decide(const InitialCondition& initial, Vector& control) {
  budget_.begin_call();
  Outcome outcome = horizons_.solve(initial, Effort::kRealTime, budget_);
  outcome.work.sweeps = budget_.spent();
  horizons_.in_use().first_control(control);
  return outcome;
}

Outcome EpController::warm_up(const InitialCondition& initial) {
  horizons_.prepare(initial.step);
  budget_.begin_call(false);
  return horizons_.solve(initial, Effort::kRealTime, budget_);
}

Plan EpController::make_plan(const InitialCondition& initial) {
  Horizons own(horizons_.windows());
  own.follow(horizons_, initial.step);
  Budget budget;
  own.solve(initial, Effort::kConverged, budget);
  return own.plan();
}

void EpController::adopt(const std::shared_ptr<const Problem>& problem) {
  auto transcription = std::make_shared<Transcription>(problem, options_.margins, options_.horizon);
  Horizons horizons(std::make_shared<Windows>(transcription));
  horizons.inherit(horizons_);
  horizons_ = std::move(horizons);
  transcription_ = std::move(transcription);
}

}  // namespace pathep
