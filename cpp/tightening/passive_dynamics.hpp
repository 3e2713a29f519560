// The uncontrolled process of the path integral: u = neutral + spread w with w ~ N(0, I).
//
// spread spreadᵀ = λ R⁻¹, and every state cost enters as exp(−cost/λ). The temperature λ is the
// smallest for which this covers the plant's noise. It is kept above a floor, so that a plant with
// no noise is no special case, and low enough for the spread to fit the control limits.
#pragma once

#include "problem/problem.hpp"

namespace pathep {

class PassiveDynamics {
 public:
  explicit PassiveDynamics(const Problem& problem);

  double temperature() const { return temperature_; }
  // The floor's share of the temperature: the least noise that margins allow for.
  double floor_share() const { return floor_ / temperature_; }
  const Series& spread() const { return spread_; }
  // The control of least cost.
  void cheapest(const Problem& problem, Step step, Eigen::Ref<Vector> out) const;

 private:
  double temperature_, floor_;
  Series spread_;
};

}  // namespace pathep
