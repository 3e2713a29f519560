// The ancillary controller, by which back-offs judge what the real one will need: the least-energy
// control that cancels a step's noise in a fixed time.
#pragma once

#include "base/archive.hpp"
#include "problem/problem.hpp"
#include "tightening/passive_dynamics.hpp"

namespace pathep {

// The part of a limit that later steps of a plan leave to feedback.
struct Reserve {
  double size = 0;
  double cheapest = 0;  // the row's value at rest: at the cheapest control, or the state's target
  double share = 0;     // its cap, as a share of the way from there to the limit
  bool of_state = false;
  bool needs_feedback = true;  // if no row that does is near, the states keep no reserve
};

class AncillaryController {
 public:
  // Its arguments must outlive this object and its copies.
  AncillaryController(const Problem& problem, const PassiveDynamics& passive, double margin);

  // Takes the plant as it is at one step. Allocates.
  void measure(const Jacobians& plant, Step step);

  // The control to be had for feedback, over margin × spread.
  double gain_ratio() const { return gain_ratio_; }
  // Whether an actuator's limit is near enough to hold this feedback back.
  bool is_limited() const { return limited_; }
  // For a row as in Tightening::of.
  Reserve reserve(Step step, const VectorView& on_state, const VectorView& on_control,
                  const VectorView& on_rate);

  void archive(Archive& archive) {
    archive(effort_, rate_effort_, excursions_, gain_ratio_, limited_);
  }

 private:
  void measure_effort(const Matrix& spread, const Matrix& cancelling, double instability);
  void measure_excursions(const Matrix& transition, const Matrix& input, const Matrix& disturbance,
                          const Matrix& cancelling);
  bool is_needed_by_a_limit(Step step) const;
  void measure_gain_ratio(const Matrix& spread, Step step);
  double input_range(int control, Step step) const;

  const Problem* problem_;
  const PassiveDynamics* passive_;
  double margin_;
  Vector effort_, rate_effort_;  // the deviations of its controls, and of their rates
  // How much further it takes the state than a disturbance alone would, as a difference of
  // covariances. Empty unless a limit needs it.
  Matrix excursions_;
  double gain_ratio_ = 1;
  bool limited_ = false;
  Vector cheapest_;
};

}  // namespace pathep
