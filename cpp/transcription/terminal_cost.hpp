// The least cost of the steps past the horizon, by the Riccati recursion, as a table by step.
// Limits are left out, but for a weak spring in place of each narrow interval.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "base/archive.hpp"
#include "problem/problem.hpp"
#include "riccati/chain.hpp"

namespace pathep {

class Transcription;

// What stands in for a problem's functions past the horizon: their expansions about a plan's end.
struct LocalModel {
  Vector state, control;    // that end
  LinearDynamics dynamics;  // of a nonlinear plant
  // Of a running cost given as a function, over λ, at `state`.
  Vector gradient;
  Matrix hessian;
};

// Where a local model leads from x[first], with the data of that step held.
struct Forecast {
  // The steps in which the recursion forgets its end or, if it never does, a horizon.
  Step lookahead;
  Matrix points;  // the state and the control after 0, 1, 2, 4, … of those steps
};

Forecast forecast(const Transcription& transcription, const LocalModel& local, Step first);

class TerminalCost {
 public:
  TerminalCost() = default;
  // For every step of a linear problem.
  explicit TerminalCost(const Transcription& transcription);
  // For a few steps from `first` on, looking so many steps further.
  TerminalCost(const Transcription& transcription, const LocalModel& local, Step first,
               Step lookahead);

  bool empty() const { return steps_.empty(); }
  bool covers(Step step) const { return !empty() && step >= first_ && step <= last_; }

  // Puts the cost from x[step] on, over λ, on the chain's last state.
  void write(Chain& chain, Step step) const;
  // That cost at a state of the chain, above its least.
  double cost(Step step, const VectorView& state) const;

  // Of a linear problem: the last steps that have the same cost, and the same but for its shift.
  Step last_with_message_of(Step step) const { return steps_[entry_of(steps_, step)]; }
  Step last_with_precision_of(Step step) const {
    return precision_steps_[entry_of(precision_steps_, step)];
  }
  double precisions() const { return static_cast<double>(precision_steps_.size()); }

  void archive(Archive& archive) { archive(steps_, messages_, size_, first_, last_); }

 private:
  void tabulate(const Transcription& transcription, const LocalModel* local, Step end);
  static std::size_t entry_of(const std::vector<Step>& steps, Step step) {
    const auto later = std::upper_bound(steps.begin(), steps.end(), step, std::greater<>());
    return std::max<std::ptrdiff_t>(later - steps.begin() - 1, 0);
  }
  Eigen::Map<const Matrix> message_at(std::size_t entry) const;
  Eigen::Map<const Matrix> message(Step step) const { return message_at(entry_of(steps_, step)); }

  // For descending steps, each held down to the next: the precision, then the shift.
  std::vector<Step> steps_, precision_steps_;
  std::vector<double> messages_;
  int size_ = 0;  // x, and u if its move has a cost
  Step first_ = 0, last_ = kEndless;
};

}  // namespace pathep
