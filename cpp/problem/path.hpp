// States and controls over a window, a row per step. The states need not follow from the controls.
#pragma once

#include "base/archive.hpp"
#include "problem/constraint.hpp"

namespace pathep {

class Path {
 public:
  Path(int capacity, int states, int controls)
      : states_(Matrix::Zero(capacity + 1, states)), controls_(Matrix::Zero(capacity, controls)) {}

  Step front() const { return front_; }
  int length() const { return length_; }
  bool covers(Step step) const { return step >= front_ && step < front_ + length_; }
  void set_span(Step front, int length) { front_ = front, length_ = length; }

  auto states() { return states_.topRows(length_ + 1); }
  auto states() const { return states_.topRows(length_ + 1); }
  auto controls() { return controls_.topRows(length_); }
  auto controls() const { return controls_.topRows(length_); }
  Moves moves() const {
    return {
        {front_, length_}, states_.topRows(length_), controls(), states_.middleRows(1, length_)};
  }

  // Drops the steps before `front`, and carries the end on in a straight line up to `length`.
  void shift(Step front, int length) {
    const int dropped = static_cast<int>(front - front_), kept = length_ - dropped;
    for (int i = 0; i <= kept; ++i) states_.row(i) = states_.row(i + dropped);
    for (int i = 0; i < kept; ++i) controls_.row(i) = controls_.row(i + dropped);
    for (int i = kept; i < length; ++i) {
      controls_.row(i) = controls_.row(i - 1);
      states_.row(i + 1) = 2 * states_.row(i) - states_.row(i - 1);
    }
    set_span(front, length);
  }

  void move_toward(const Path& other, double share) {
    states() += share * (other.states() - states());
    controls() += share * (other.controls() - controls());
  }

  void set_between(const Path& from, const Path& to, double share) {
    *this = from;
    move_toward(to, share);
  }

  void archive(Archive& archive) { archive(states_, controls_, front_, length_); }

 private:
  Matrix states_, controls_;
  Step front_ = 0;
  int length_ = 0;
};

}  // namespace pathep
