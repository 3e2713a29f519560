// An estimate of the probability of failure that needs far fewer episodes than counting does.
//
// Given x[t] and u[t], a row of a linear plant's Bounds is Gaussian in the noise of step t. So the
// event that this noise puts it outside its limits has a known chance p, and an episode's
//
//   hazard = [it failed] + Σ over steps and rows of (p − [the event happened])
//
// has the probability of failure as its mean, whatever else can fail. Where those events are the
// failures, the brackets cancel and the sum of the chances remains. A row that neither the noise
// nor the control moves at once, such as a position, is looked at as many steps ahead as they need.
#pragma once

#include <vector>

#include "problem/problem.hpp"

namespace pathep {

// Each L with L Lᵀ = covariance. The last two may be empty.
struct NoiseFactors {
  Series control, disturbance, estimate;
};

// What one step's noise does to each row. Threads share it.
class RowDeviations {
 public:
  struct Row {
    int lag = 0;  // the row is decided for step + lag
    double deviation = 0;
  };

  RowDeviations(const Problem& plant, const NoiseFactors& noise, Step steps);

  // The rows of all the plant's Bounds, in order.
  const Row* at(Step step) const { return table_.data() + std::min(step, last_) * rows_; }
  int longest_lag() const { return longest_lag_; }
  bool empty() const { return table_.empty(); }

 private:
  std::vector<Row> table_;
  Step last_ = 0;
  int rows_ = 0, longest_lag_ = 0;
};

// One episode's sum.
class Hazard {
 public:
  Hazard(const Problem& plant, const RowDeviations& row_deviations, Step steps);

  void reset();
  void add_step(Step step, const Vector& state, const Vector& control, const Vector& next);
  double total(bool failed) const { return chances_ + (static_cast<int>(failed) - events_); }

 private:
  const Problem& plant_;
  const RowDeviations& row_deviations_;
  Step steps_;
  Matrix expected_, actual_;  // the states ahead under a held control, without and with the noise
  double chances_ = 0;
  int events_ = 0;
};

}  // namespace pathep
