#include "sqp/lineariser.hpp"

#include "modes/terminal/end_cost_lineariser.hpp"
#include "sqp/plant_lineariser.hpp"
#include "sqp/state_cost_lineariser.hpp"

namespace pathep {

Linearisers::Linearisers(const Transcription& transcription) {
  const Problem& problem = transcription.problem();
  if (problem.nonlinear) all_.push_back(std::make_unique<PlantLineariser>());
  if (problem.state_function) all_.push_back(std::make_unique<StateCostLineariser>());
  int row = transcription.limits().size();
  for (const auto& constraint : problem.constraints) {
    all_.push_back(constraint->make_lineariser(row));
    row += constraint->chain_rows();
  }
  // It is fitted against all the rest, so it comes last.
  if (problem.end_function) all_.push_back(std::make_unique<EndCostLineariser>());
}

Linearisers::Linearisers(const Linearisers& other) {
  for (const auto& lineariser : other.all_) all_.push_back(lineariser->clone());
}

}  // namespace pathep
