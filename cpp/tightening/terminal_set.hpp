// Where a plan may end: the states from which a linear feedback brings the plant to rest within the
// linear limits. That is Gilbert and Tan's admissible set, sampled at steps 1, 2, 3, 4, 6, 8, …
// past the end. The feedback seeks no target, so every state of rest within the limits is in the
// set.
#pragma once

#include <Eigen/Cholesky>
#include <vector>

#include "riccati/closed_loop.hpp"
#include "tightening/margins.hpp"
#include "tightening/tube.hpp"

namespace pathep {

// How one of its rows follows the resting limit of its source.
struct TerminalRow {
  int source = 0;
  double offset = 0, back_off = 0;
  bool is_hard = false, has_limit = false;

  void write_bounds(Interval resting, Row& row) const {
    const Interval limit =
        is_hard ? Interval{resting.lower - offset, resting.upper - offset} : Interval{};
    row.limit = has_limit ? limit : Interval{};
    row.bounds = inset(limit, back_off);
  }
};

class TerminalSet {
 public:
  // A linear limit so many steps past the end: direction·x + offset, with x the chain's last state.
  struct Sample {
    int source = 0, ahead = 0;
    double offset = 0;
  };

  // The transcription must outlive this object and its copies.
  explicit TerminalSet(const Transcription& transcription);

  void forget() { count_ = 0, is_empty_ = false, rooms_.setZero(), loop_.forget(); }
  void inherit(const TerminalSet& other) { rooms_ = other.rooms_, has_feedback_ = false; }
  // Chooses the feedback for the room that the plan has, unless the last one still serves, and
  // follows it for at most so many steps. Returns whether the samples have changed.
  bool fit(const PlannedRows& plan, const Tube& tube, Step most_steps);

  int size() const { return count_; }
  const Sample& sample(int k) const { return samples_[k]; }
  auto direction(int k) const { return directions_.col(k); }
  double room(int source) const { return rooms_[source]; }
  // Whether the plant cannot rest within its limits, wherever the plan ends.
  bool is_empty() const { return is_empty_; }
  // Whether the plant can get beyond saving.
  bool is_unstable() const { return unstable_; }

  void archive(Archive& archive);

 private:
  bool measure_rooms(const PlannedRows& plan, const Tube& tube);
  void find_feedback(Chain& chain);
  auto rows_at(int level) { return rows_.middleCols(level * rooms_.size(), rooms_.size()); }
  int look_ahead(Step most_steps);
  bool take_samples(int source, int levels, double distinct);

  const Transcription* transcription_;
  Vector rooms_, new_rooms_;
  FeedbackWeights weights_;
  ClosedLoop loop_;
  bool unstable_ = false, has_feedback_ = false, is_empty_ = false, walls_move_ = false;
  Step most_steps_ = 0;
  // On (x − origin, 1): the feedback's w, a step under it, and each limit's row after that step.
  Matrix gain_, step_, rows_;
  Matrix pushed_, curvature_, motion_, spare_, own_rows_;
  Eigen::LDLT<Matrix> ldlt_;
  Vector origin_;  // the plan's end, as a far one would cost digits
  Vector scales_, rest_;
  std::vector<Sample> samples_;
  Matrix directions_;
  int count_ = 0;
};

}  // namespace pathep
