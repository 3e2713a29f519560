// How a problem becomes a chain. It never changes, so all of a controller's planners share one.
//
// The chain's state is x, then u if any row involves the control, then u − previous u if any row
// involves the rate. Where each control has plain limits and its own noise, the sites go on the
// noises instead. Costs are divided by the temperature.
#pragma once

#include <memory>

#include "problem/problem.hpp"
#include "riccati/chain.hpp"
#include "tightening/linear_limits.hpp"
#include "tightening/passive_dynamics.hpp"

namespace pathep {

// An actuator's limit binds the command and not the noise on top of it; see Site::spread_share.
inline constexpr double kControlSpreadShare = 0.2;

// Past the horizon, a spring of this stiffness × width⁻² stands in for each two-sided bound.
inline constexpr double kTailSpring = 3;

class Transcription {
 public:
  // A horizon of 0 plans to the end.
  Transcription(std::shared_ptr<const Problem> problem, double margin, Step horizon,
                double control_spread_share = kControlSpreadShare);
  Transcription(const Transcription&) = delete;
  Transcription& operator=(const Transcription&) = delete;

  const Problem& problem() const { return *problem_; }
  const PassiveDynamics& passive() const { return passive_; }
  const LinearLimits& limits() const { return limits_; }
  const ChainShape& shape() const { return shape_; }
  double margin() const { return margin_; }
  double control_spread_share() const { return control_spread_share_; }
  double spread_share(const LimitRow& row) const;
  // The number of stages in the window that starts at `step`.
  int window(Step step) const;

  // Whether the problem's end cost applies to a window whose last state is x[step].
  bool has_end_cost(Step step) const { return !has_tail_ || step == problem_->steps; }
  // Whether factors add to the stages' costs.
  bool refits_stage_costs() const { return problem_->nonlinear || problem_->state_function; }

  // Puts on the chain's last state, x[step], the end cost or the cost of the steps still to come.
  void write_end(Chain& chain, Step step) const;
  // That cost of the steps to come, over λ and up to a constant; 0 if the end cost applies.
  double tail_cost(Step step, const VectorView& state) const;

 private:
  void tabulate_tail();
  const double* tail_message(Step step) const;

  std::shared_ptr<const Problem> problem_;
  PassiveDynamics passive_;
  LinearLimits limits_;
  ChainShape shape_;
  double margin_, control_spread_share_;
  bool has_tail_;
  // Messages on x[step] for descending steps, each held down to the next: weight, then pull.
  std::vector<Step> tail_steps_;
  std::vector<double> tail_;
};

// Writes stages into a chain; it holds the scratch space for that.
class StageWriter {
 public:
  explicit StageWriter(const Transcription& transcription);

  // x[i+1] = A x[i] + B u + offset. With `matrices` false, A and B are taken to be in place.
  void write_dynamics(Chain& chain, int i, Step step, const Jacobians& plant,
                      const VectorView& offset, bool matrices = true);
  void write_state_cost(Chain& chain, int i, Step step) const;

 private:
  const Transcription* transcription_;
  Matrix transition_, noise_;
  Vector cheapest_;
};

}  // namespace pathep
