#include "controller/ep_controller.hpp"

#include <utility>

namespace pathep {

EpController::EpController(std::shared_ptr<const Problem> problem, const EpOptions& options)
    : Controller(problem),
      options_(options),
      transcription_(
          std::make_shared<Transcription>(std::move(problem), options.margin, options.horizon)),
      modes_(transcription_) {}

std::unique_ptr<Controller> EpController::clone() const {
  return std::make_unique<EpController>(*this);
}

bool EpController::is_brief() const {
  const ChainShape& shape = transcription_->shape();
  return !problem().nonlinear && !modes_.has_branchings() &&
         square(shape.states + 4.0) * (shape.states + shape.rows) * shape.capacity < 1e6;
}

void EpController::begin_episode(std::uint64_t /*seed*/, std::uint32_t /*episode*/) {
  opens_episode_ = modes_.has_branchings();
}

Outcome EpController::decide(const InitialCondition& initial, Vector& control) {
  const bool opens = std::exchange(opens_episode_, false);
  if (opens && opening_ && opening_->state == initial.state) {
    modes_ = opening_->modes;
    modes_.first_control(control);
    return opening_->outcome;
  }
  int budget = options_.max_sweeps > 0 ? options_.max_sweeps : kMostSweeps;
  const Outcome outcome = modes_.solve(initial, kRealTime, budget);
  modes_.first_control(control);
  if (opens && !opening_) opening_ = {initial.state, modes_, outcome};
  return outcome;
}

Plan EpController::make_plan(const InitialCondition& initial) {
  Modes modes(transcription_);
  int budget = kMostSweeps;
  modes.solve(initial, kConverged, budget);
  return modes.plan();
}

void EpController::adopt(const std::shared_ptr<const Problem>& problem) {
  auto transcription = std::make_shared<Transcription>(problem, options_.margin, options_.horizon);
  Modes modes(transcription);
  modes.inherit(modes_);
  modes_ = std::move(modes);
  opening_.reset();
  transcription_ = std::move(transcription);
}

}  // namespace pathep
