// A site is the Gaussian factor exp(shift z − precision z²/2) on one row z = c·x of a stage.
// What it stands for is no concern of the chain's; see qp/row.hpp.
#pragma once

#include "base/types.hpp"

namespace pathep {

struct Site {
  double precision = 0;
  double shift = 0;
  double mean = 0;  // of z, at the last pass over this stage
  // The factor need not be fitted again while the mean stays in here.
  Interval trusted = kEmptyInterval;
  // The variance that the costs leave z, over its row's unit variance; 0 until it is measured.
  double variance_ratio = 0;
  int axis = -1;  // i if c is the i-th unit vector

  // The slope of the factor's log at the mean, which is the row's Lagrange multiplier.
  double multiplier() const { return shift - precision * mean; }
  // With the multiplier, and so the mean, as they are.
  void set_precision(double value) { shift += (value - precision) * mean, precision = value; }
  void clear() {
    precision = shift = 0;
    distrust();
  }
  void distrust() { trusted = kEmptyInterval; }
};

}  // namespace pathep
