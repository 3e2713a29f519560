// A control problem as plain data, and the true plant that it describes:
//
//   x[t+1] = f(x[t], u[t − delay] + e[t]) + d[t]
//
// It knows no solver. Solvers take one that validate() has passed, and never change it.
#pragma once

#include <vector>

#include "base/status.hpp"
#include "problem/constraint.hpp"
#include "problem/function.hpp"
#include "problem/series.hpp"

namespace pathep {

inline constexpr Step kEndless = std::numeric_limits<Step>::max() / 2;
inline constexpr int kLargestPriority = 1000000;

// ½ (z − target)ᵀ weight (z − target) + linear·z. An empty one is zero.
struct Quadratic {
  Series weight, target, linear;

  bool empty() const { return weight.empty(); }
  // The entries of z − target listed in `angles` are taken the short way round.
  double operator()(Step step, const VectorView& z, const std::vector<int>& angles = {}) const;
};

// The A and B of each step: a linear plant's own, or a nonlinear plant's along a plan.
class Jacobians {
 public:
  virtual Eigen::Map<const RowMatrix> by_state(Step step) const = 0;
  virtual Eigen::Map<const RowMatrix> by_control(Step step) const = 0;

 protected:
  ~Jacobians() = default;
};

struct LinearDynamics final : Jacobians {
  Series transition, input, offset;  // A, B and the offset

  bool matrices_vary() const { return transition.varies() || input.varies(); }
  Eigen::Map<const RowMatrix> by_state(Step step) const override { return transition.matrix(step); }
  Eigen::Map<const RowMatrix> by_control(Step step) const override { return input.matrix(step); }
};

struct Problem {
  int states = 0, controls = 0;
  Step steps = 0;
  int delay = 0;
  LinearDynamics linear;
  Series noise_cov, disturbance_cov, estimate_cov;  // the last two may be empty
  Quadratic control_cost, state_cost, end_cost;
  Series rate_cost;                            // S, for ½ Δuᵀ S Δu; may be empty
  IntervalSeries control_limits, rate_limits;  // may be empty
  std::vector<Bounds> bounds;

  // The parts that are given as functions; each may be absent.
  FunctionPtr nonlinear;       // f, in place of `linear`
  std::vector<int> angles;     // the states to which a whole turn makes no difference
  FunctionPtr state_function;  // a running cost, times its scale
  double state_function_scale = 1;
  FunctionPtr end_function;  // an end cost, of the states listed; it may be +inf
  std::vector<int> end_states;
  std::vector<Constraint> constraints;

  // Whether evaluating the problem calls the interpreter, so that threads would only queue.
  bool calls_interpreter() const;
  bool is_time_invariant() const { return !nonlinear && !linear.matrices_vary(); }  // in A and B
  // Whether the states of rest, or the control that is aimed at, change with the step.
  bool rest_varies() const { return linear.offset.varies() || control_cost.target.varies(); }
  bool noise_varies() const;
  bool has_noise() const;
  bool has_function_limits() const;
  bool has_soft_bounds() const;
  bool has_other_costs() const {
    return state_function || !constraints.empty() || has_soft_bounds();
  }
  bool limits_states() const;  // by a hard limit
  bool limits_controls() const;
  VaryingSteps varying_bounds() const;
  VaryingSteps varying_limits() const;  // those, and the actuators'
  VaryingSteps varying_data() const;    // those, the linear plant and the quadratic costs
  // The first step whose Jacobians a plan from `front` knows.
  Step first_known_step(Step front) const { return nonlinear ? front : 0; }

  // next = f(state, control). They must not overlap.
  void advance(Step step, const VectorView& state, const VectorView& control,
               Eigen::Ref<Vector> next) const;
  // The same for a nonlinear plant and a row per point. Angles stay continuous, as in EP's chain.
  void advance_points(Step step, const MatrixView& from, const MatrixView& acting,
                      Eigen::Ref<Matrix> to) const;
  // ∂f/∂x. Allocates.
  RowMatrix transition(Step step, const VectorView& state, const VectorView& control) const;

  // A step's cost is its quadratic cost, plus its other costs, plus the cost of the control's move.
  // With no previous control the move is free.
  double step_cost(Step step, const VectorView& state, const Vector* previous,
                   const VectorView& control, const VectorView& next) const;
  double quadratic_cost(Step step, const VectorView& control, const VectorView& next) const;
  // Soft limits, a running cost given as a function, and a track's reward.
  void add_other_costs(const Moves& moves, Eigen::Ref<Vector> costs) const;
  double move_cost(Step step, const VectorView& previous, const VectorView& control) const;
  // Infinite if the end state is a failure.
  double final_cost(const VectorView& state) const;
  // Adds the end cost of each row of `points`, if that cost is a function.
  void add_end_function(const MatrixView& points, Eigen::Ref<Vector> costs) const;

  // The largest violation of a hard limit, beyond rounding, on the step from `state` to `next`. Its
  // step is negative if there is none.
  Diagnosis violation(Step step, const VectorView& state, const VectorView& control,
                      const VectorView& next) const;
  // The same, of the linear bounds alone.
  Diagnosis bounds_violation(Step step, const VectorView& state, const VectorView& control,
                             const VectorView& next) const;
};

// The series of L with L Lᵀ = covariance.
Series square_roots(const Series& covariances);

}  // namespace pathep
