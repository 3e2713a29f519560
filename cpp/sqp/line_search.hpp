// How far to go along a step.
#pragma once

#include <functional>

#include "base/types.hpp"

namespace pathep {

struct LineSearchResult {
  double length;
  bool decreased;  // by Armijo's test; if not, the length is the last one tried
};

// Backtracks from `length` by quadratic interpolation, until change(length), which is
// φ(length) − φ(0), is a share of what φ's negative `slope` at 0 promises, up to `noise`.
// The change may be infinite.
LineSearchResult backtrack(const std::function<double(double)>& change, double slope, double length,
                           double noise = 0);

// Aitken's relaxation, in the form of Irons and Tuck. Where steps turn against each other it gives
// the length that lands a linear iteration on its fixed point.
class Relaxation {
 public:
  void restart() { length_ = 1, last_.resize(0, 0); }
  // The length to try first.
  double propose(const Matrix& step, double longest) const;
  void record(const Matrix& step, double length) { last_ = step, length_ = length; }

 private:
  double length_ = 1;
  Matrix last_;
};

}  // namespace pathep
