#include "control/ep_controller.hpp"

#include <utility>

namespace pathep {
namespace {

constexpr int kMostSweeps = 2000;

}  // namespace

EpController::EpController(std::shared_ptr<const Model> model, const EpOptions& options)
    : Controller(model),
      options_(options),
      formulation_(
          std::make_shared<Formulation>(std::move(model), options.margin, options.horizon)),
      planner_(formulation_) {}

std::unique_ptr<Controller> EpController::clone() const {
  return std::make_unique<EpController>(*this);
}

bool EpController::is_brief() const {
  const ChainShape& shape = formulation_->shape();
  return !model().nonlinear &&
         square(shape.states + 4.0) * (shape.states + shape.rows) * shape.capacity < 1e6;
}

Outcome EpController::decide(const Situation& situation, Vector& control) {
  int budget = options_.max_sweeps > 0 ? options_.max_sweeps : kMostSweeps;
  const Outcome outcome = planner_.solve(situation, kRealTime, budget);
  planner_.first_control(control);
  return outcome;
}

Plan EpController::make_plan(const Situation& situation) {
  Planner planner(formulation_);
  int budget = kMostSweeps;
  return planner.plan(planner.solve(situation, kConverged, budget));
}

void EpController::adopt(const std::shared_ptr<const Model>& model) {
  auto formulation = std::make_shared<Formulation>(model, options_.margin, options_.horizon);
  Planner planner(formulation);
  planner.inherit(planner_);
  planner_ = std::move(planner);
  formulation_ = std::move(formulation);
}

}  // namespace pathep
