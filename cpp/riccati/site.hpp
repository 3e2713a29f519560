// A site stands for a limit on one row z = c·x of a stage, by the Gaussian factor
// exp(shift z − precision z²/2). The chain reads the factor; the solvers own the rest.
#pragma once

#include "base/types.hpp"

namespace pathep {

struct Site {
  double precision = 0;
  double shift = 0;
  double mean = 0;    // of z, at the last pass over this stage
  int axis = -1;      // i if c is the i-th unit vector
  bool firm = false;  // the limit never gives way, as an actuator's does not

  Interval bounds;  // what the plan keeps to: the limit less its margin, or open for no site
  Interval limit;   // the true limit
  // The factor need not be fitted again while the mean stays in here.
  Interval trusted = kEmptyInterval;
  // The variance of z that one step's noise gives; caps and tolerances are relative to it.
  // It is 0 while nothing is known to move z.
  double unit_variance = 1;
  // Below 1, the bounds hold z's mean rather than its spread: they see this share of its deviation.
  double spread_share = 1;

  bool is_bounded() const { return !bounds.is_open() && unit_variance > 0; }
  void clear() {
    precision = shift = 0;
    distrust();
  }
  void distrust() { trusted = kEmptyInterval; }
};

}  // namespace pathep
