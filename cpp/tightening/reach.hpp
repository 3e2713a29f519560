// Whether a limit that the plan would meet past its horizon already calls for action. It is the
// support function of the reachable set, for the limits that the terminal set does not stand for:
// curved ones, as linearised at the plan's end, and those that change in time.
#pragma once

#include <vector>

#include "problem/path.hpp"
#include "tightening/linear_limits.hpp"
#include "tightening/margins.hpp"

namespace pathep {

class Transcription;

class Reach {
 public:
  // The transcription must outlive this object and its copies.
  explicit Reach(const Transcription& transcription);

  // Runs the plant along `path` and so many steps on, with its last control held. The controls
  // after the first keep to a share of their range.
  void begin(const Path& path, const Jacobians& plant, int steps);
  // Whether such controls can keep direction·x that
  // far inside `limit` at each of those steps.
  bool can_keep(const VectorView& direction, Interval limit, double back_off);
  // The same of a linear row, with its limit at each step.
  bool can_keep(int row, double back_off);

 private:
  Interval usable_range(int i, int control) const;
  void run_on();
  template <class CanKeep>
  bool holds_at_samples(CanKeep can_keep_over) const;
  bool can_keep_at(int ahead, const VectorView& direction, Interval bounds);
  bool can_move(const VectorView& direction, int ahead, double needed);

  const Problem* problem_;
  const Path* path_ = nullptr;
  const Jacobians* plant_ = nullptr;
  LinearLimits limits_;
  int steps_ = 0;
  Matrix states_;  // a column for each step ahead
  // The rows' limits, by step modulo the columns of states_, for the steps in [first, end).
  std::vector<Interval> known_limits_;
  Step first_known_ = 0, end_known_ = 0;
  std::vector<Interval> spare_ranges_;  // by stage and control: what is left of the usable range
  Vector motion_, row_, spare_;
};

}  // namespace pathep
