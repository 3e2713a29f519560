// The uncontrolled process of the path integral: u = cheapest + spread w with w ~ N(0, I).
//
// spread spreadᵀ = λ R⁻¹, and every other cost enters as exp(−cost/λ). This is the problem's one
// scaling: in w and in cost/λ, nothing depends on units. The temperature λ is the smallest for
// which the spread covers the plant's noise. A limit can only lower it, so a far one changes
// nothing.
#pragma once

#include "problem/problem.hpp"

namespace pathep {

class PassiveDynamics {
 public:
  explicit PassiveDynamics(const Problem& problem);

  double temperature() const { return temperature_; }
  // Whether the control has no noise, so that the spread is only the solvers' resolution.
  bool is_noise_free() const { return noise_free_; }
  const Series& spread() const { return spread_; }
  // R, made definite if it was singular.
  const Series& weight() const { return weight_; }
  // The control of least cost.
  void cheapest(const Problem& problem, Step step, Eigen::Ref<Vector> out) const;

 private:
  double temperature_;
  bool noise_free_;
  Series weight_, spread_;
};

}  // namespace pathep
