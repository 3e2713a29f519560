#include "control/ep_controller.hpp"

#include <utility>

namespace pathep {

EpController::EpController(std::shared_ptr<const Model> model, const EpOptions& options)
    : Controller(model),
      options_(options),
      formulation_(
          std::make_shared<Formulation>(std::move(model), options.margin, options.horizon)),
      modes_(formulation_) {}

std::unique_ptr<Controller> EpController::clone() const {
  return std::make_unique<EpController>(*this);
}

bool EpController::is_brief() const {
  const ChainShape& shape = formulation_->shape();
  return !model().nonlinear && !modes_.has_forks() &&
         square(shape.states + 4.0) * (shape.states + shape.rows) * shape.capacity < 1e6;
}

void EpController::begin_episode(std::uint64_t /*seed*/, std::uint32_t /*episode*/) {
  opens_episode_ = modes_.has_forks();
}

Outcome EpController::decide(const Situation& situation, Vector& control) {
  const bool opens = std::exchange(opens_episode_, false);
  if (opens && opening_ && opening_->state == situation.state) {
    modes_ = opening_->modes;
    modes_.first_control(control);
    return opening_->outcome;
  }
  int budget = options_.max_sweeps > 0 ? options_.max_sweeps : kMostSweeps;
  const Outcome outcome = modes_.solve(situation, kRealTime, budget);
  modes_.first_control(control);
  if (opens && !opening_) opening_ = {situation.state, modes_, outcome};
  return outcome;
}

Plan EpController::make_plan(const Situation& situation) {
  Modes modes(formulation_);
  int budget = kMostSweeps;
  modes.solve(situation, kConverged, budget);
  return modes.plan();
}

void EpController::adopt(const std::shared_ptr<const Model>& model) {
  auto formulation = std::make_shared<Formulation>(model, options_.margin, options_.horizon);
  Modes modes(formulation);
  modes.inherit(modes_);
  modes_ = std::move(modes);
  opening_.reset();
  formulation_ = std::move(formulation);
}

}  // namespace pathep
