#include "controller/ep_controller.hpp"

#include <utility>

namespace pathep {

EpController::EpController(std::shared_ptr<const Problem> problem, const EpOptions& options)
    : Controller(problem),
      options_(options),
      transcription_(
          std::make_shared<Transcription>(std::move(problem), options.margins, options.horizon)),
      horizons_(transcription_) {}

std::unique_ptr<Controller> EpController::clone() const {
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
  int budget = options_.max_sweeps > 0 ? options_.max_sweeps : kSettings.ep.most_sweeps;
  const Outcome outcome = horizons_.solve(initial, Effort::kRealTime, budget);
  horizons_.in_use().first_control(control);
  return outcome;
}

Plan EpController::make_plan(const InitialCondition& initial) {
  Horizons own(transcription_);
  own.follow(horizons_, initial.step);
  int budget = kSettings.ep.most_sweeps;
  own.solve(initial, Effort::kConverged, budget);
  return own.plan();
}

void EpController::adopt(const std::shared_ptr<const Problem>& problem) {
  auto transcription = std::make_shared<Transcription>(problem, options_.margins, options_.horizon);
  Horizons horizons(transcription);
  horizons.inherit(horizons_);
  horizons_ = std::move(horizons);
  transcription_ = std::move(transcription);
}

}  // namespace pathep
