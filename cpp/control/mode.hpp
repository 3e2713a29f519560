// One mode of the posterior over paths: a planner that has taken one way at each fork.
#pragma once

#include <memory>
#include <vector>

#include "control/fork.hpp"
#include "control/planner.hpp"

namespace pathep {

inline constexpr int kMostSweeps = 2000;  // in one solve

class Mode {
 public:
  explicit Mode(std::shared_ptr<const Formulation> formulation);

  const Outcome& solve(const Situation& situation, const Accuracy& accuracy, int& budget);
  // The same with no budget to speak of, and a second try if it does not converge.
  void settle(const Situation& situation, const Accuracy& accuracy);
  void inherit(Mode& other);

  Planner& planner() { return planner_; }
  const Outcome& outcome() const { return outcome_; }
  // The forks are in the order in which to choose among their ways.
  int forks() const { return static_cast<int>(forks_.size()); }
  Fork& fork(int i) { return static_cast<Fork&>(**(planner_.factors().begin() + forks_[i])); }
  bool has_forks_of(Mode& other);
  // Whether both take the same ways. `path` stands in for this one's, if it is given.
  bool is_same(Mode& other, const Path* path = nullptr);

  // Modes are ranked by grade, the lowest first, and then by score.
  enum Grade : std::uint8_t { kSolved, kCramped, kUnsettled, kBroken };
  Grade grade() const;
  // The log evidence, less the cost of the steps beyond the horizon. Worked out once per solve.
  double score();
  // Σ w·w/2 on the mean path: what its controls cost, over λ.
  double effort();

  void archive(Archive& archive);

 private:
  Planner planner_;
  std::vector<int> forks_;  // places among the planner's factors
  Outcome outcome_;
  double score_ = 0;
  bool scored_ = false, cramped_ = false;
};

}  // namespace pathep
