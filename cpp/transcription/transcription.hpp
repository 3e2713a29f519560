// How a problem becomes a chain. It never changes, so all of a controller's modes share one.
//
// The chain's state is x, then u if any row involves the control, then u − previous u if a row or a
// cost involves the rate. Where each control has only a range, and its own noise, the sites go on
// the noises instead. The control is centre + spread w, and costs are divided by the temperature.
#pragma once

#include <memory>

#include "problem/initial_condition.hpp"
#include "problem/problem.hpp"
#include "riccati/chain.hpp"
#include "tightening/linear_limits.hpp"
#include "tightening/margins.hpp"
#include "tightening/passive_dynamics.hpp"
#include "transcription/terminal_cost.hpp"

namespace pathep {

// What a limit on the control binds: the command, as an actuator's does, or the control of each
// path, noise and all, as in the path integral that the samplers evaluate.
enum class ControlLimitsBind : std::uint8_t { kCommand, kEachPath };

class Transcription {
 public:
  // A horizon of 0 plans to the end.
  Transcription(std::shared_ptr<const Problem> problem, Margins margins, Step horizon,
                ControlLimitsBind binding = ControlLimitsBind::kCommand);
  Transcription(const Transcription&) = delete;
  Transcription& operator=(const Transcription&) = delete;

  const Problem& problem() const { return *problem_; }
  const PassiveDynamics& passive() const { return passive_; }
  const LinearLimits& limits() const { return limits_; }
  const ChainShape& shape() const { return shape_; }
  const Margins& margins() const { return margins_; }
  // The number of stages in the window that starts at `step`.
  int window(Step step) const;

  // The control at w = 0. A price stays out of it where it can, as with a small weight the cheapest
  // control is far off, and would take the others' digits.
  void centre(Step step, Eigen::Ref<Vector> out) const;
  // The control at this w.
  void control(Step step, const VectorView& noise, Eigen::Ref<Vector> out) const;
  // The chain's first state, but for the entries that are always zero.
  void write_start(const InitialCondition& initial, Vector& start) const;
  bool prices_noises() const { return prices_noises_; }
  bool carries_rate() const { return limits_.any_on_rate() || !problem_->rate_cost.empty(); }
  // See Row::spread_share.
  double spread_share(const Row& row, bool on_control) const;
  // A stage's rows are the linear limits, then the constraints in order. Obstacles come last, as
  // only the nearest have rows, and their number varies.
  int first_row(const Constraint& constraint) const;
  int first_obstacle_row() const { return first_obstacle_row_; }
  // Just before them are these, for the edges of an end cost's region.
  int end_rows() const { return end_rows_; }
  // All those. The last stage has the terminal set's after them.
  int stage_rows() const { return stage_rows_; }
  static int near_obstacles(const ObstacleField& field);

  // Whether the problem is a QP as it stands.
  bool is_linear() const {
    return !refits_stage_costs() && !problem_->end_function && problem_->constraints.empty();
  }
  // Whether it has smooth functions, which add to the stages' costs and may have several optima.
  bool refits_stage_costs() const {
    return problem_->nonlinear || problem_->state_function || problem_->has_function_limits();
  }
  // Whether the problem's end cost applies to a window whose last state is x[step].
  bool has_end_cost(Step step) const { return !has_tail_ || step == problem_->steps; }
  // Whether the cost past the horizon comes from a model about the plan's end, and not from here.
  bool has_local_terminal_cost() const {
    return has_tail_ && (problem_->nonlinear || problem_->state_function);
  }
  const TerminalCost& terminal_cost() const { return terminal_cost_; }
  bool has_terminal_set() const { return shape_.rows > stage_rows_; }

  // The horizon that takes over where this one is too short.
  Step longer_horizon() const {
    return std::max(2 * shape_.capacity, kSettings.tube.least_lookahead);
  }
  bool limits_move_after(Step step) const { return step <= moving_limits_.last; }
  // The leading rows that the terminal set stands for at a window whose last state is x[step].
  int rows_in_terminal_set(Step step) const {
    return has_terminal_set() && !limits_move_after(step) ? limits_.size() : 0;
  }
  // What the terminal set holds a linear row to, if that is `last` at the horizon. Walls that move
  // need no state of rest between them, so it takes the hull of their places to come.
  Interval resting_limit(int index, const Row& last, Step step) const {
    if (!limits_move_after(step) || last.rank >= kActuatorRank) return last.limit;
    return hulls_[std::max<Step>(step - moving_limits_.first, 0) * limits_.size() + index];
  }
  // Whether a limit that it does not stand for may lie out of the actuators' reach.
  bool needs_reach(Step step) const {
    return is_actuator_limited_ && step < problem_->steps &&
           rows_in_terminal_set(step) < stage_rows_ - end_rows_;
  }

  // Whether the back-offs come from a closed loop, and over how many steps from `step` that runs.
  bool has_tube() const { return has_tube_; }
  int tube_length(Step step = 0) const;

 private:
  std::shared_ptr<const Problem> problem_;
  PassiveDynamics passive_;
  LinearLimits limits_;
  ChainShape shape_;
  Margins margins_;
  int end_rows_, stage_rows_, first_obstacle_row_;
  ControlLimitsBind binding_;
  VaryingSteps moving_limits_;
  std::vector<Interval> hulls_;
  bool is_actuator_limited_, has_tail_ = false, has_tube_, prices_noises_;
  TerminalCost terminal_cost_;
};

}  // namespace pathep
