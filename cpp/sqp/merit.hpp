// The sharp augmented Lagrangian of Rockafellar, along the step from the nominal path to the QP's
// solution, with the QP's multipliers y and its bounds held:
//
//   φ = cost + y·constraints + penalty × Σ weight |violation|.
//
// The QP gives the Lagrangian's change in closed form, so only the linearisers' errors are
// evaluated, and nothing cancels however far away the origin is.
#pragma once

#include "sqp/lineariser.hpp"

namespace pathep {

class Merit {
 public:
  // The chain's means must be `solution`.
  void begin(LinearisedQp& qp, const Path& nominal, const Path& solution);
  double slope() const { return -curvature_ - kSettings.sqp.penalty * infeasibility_; }
  // What rounding may add to a change.
  double noise() const { return noise_; }
  // φ(length) − φ(0), from the errors at that share of the step.
  double change(LinearisedQp& qp, double length, const ModelErrors& errors) const;

 private:
  double infeasibility(LinearisedQp& qp, double length, const ModelErrors* errors) const;

  RowMatrix step_;    // of the chain's states
  Matrix row_steps_;  // of its rows
  Matrix costates_;
  Vector defect_weights_, row_weights_,
      scratch_;                                 // the largest multiplier of each, over the stages
  double curvature_ = 0, added_curvature_ = 0;  // dᵀHd, and the part that is not the cost's
  double infeasibility_ = 0, noise_ = 0;
};

// Whether the true functions keep the limits of the first `stages` stages at the QP's solution.
bool keeps_limits(LinearisedQp& qp, const ModelErrors& errors, int stages);

}  // namespace pathep
