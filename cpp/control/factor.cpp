#include "control/factor.hpp"

#include "control/end_cost_factor.hpp"
#include "control/plant_factor.hpp"
#include "control/state_cost_factor.hpp"

namespace pathep {

Factors::Factors(const Formulation& formulation) {
  const Model& model = formulation.model();
  if (model.nonlinear) all_.push_back(std::make_unique<PlantFactor>());
  if (model.state_function) all_.push_back(std::make_unique<StateCostFactor>());
  int row = formulation.limits().size();
  for (const auto& constraint : model.constraints) {
    all_.push_back(constraint->make_factor(row));
    row += constraint->chain_rows();
  }
  // It is fitted against all the rest, so it comes last.
  if (model.end_function) all_.push_back(std::make_unique<EndCostFactor>());
}

Factors::Factors(const Factors& other) {
  for (const auto& factor : other.all_) all_.push_back(factor->clone());
}

}  // namespace pathep
