// One mode of the posterior over paths: an SQP loop that has taken one way at each branching.
#pragma once

#include <memory>
#include <vector>

#include "modes/branching.hpp"
#include "sqp/sqp.hpp"

namespace pathep {

class Mode {
 public:
  explicit Mode(const std::shared_ptr<const Transcription>& transcription);

  const Outcome& solve(const InitialCondition& initial, Effort effort, int& budget);
  // The same with no budget to speak of, and a second try if it does not converge.
  void settle(const InitialCondition& initial, Effort effort);
  void inherit(Mode& other);

  Sqp& sqp() { return sqp_; }
  const Outcome& outcome() const { return outcome_; }
  // The branchings are in the order in which to choose among their ways.
  int branchings() const { return static_cast<int>(branchings_.size()); }
  Branching& branching(int i) {
    return static_cast<Branching&>(**(sqp_.linearisers().begin() + branchings_[i]));
  }
  bool has_branchings_of(Mode& other);
  // Whether both take the same ways. `path` stands in for this one's, if it is given.
  bool is_same(Mode& other, const Path* path = nullptr);

  // Modes are ranked by grade, the lowest first, and then by score.
  enum Grade : std::uint8_t { kSolved, kBackOffViolated, kUnsettled, kBroken };
  Grade grade() const;
  // The log evidence, less the cost of the steps beyond the horizon. Worked out once per solve.
  double score();
  // That of the path within the horizon, over λ.
  double cost();
  // Σ w·w/2 on the mean path: what its controls cost, over λ.
  double control_energy();

  void archive(Archive& archive);

 private:
  Sqp sqp_;
  std::vector<int> branchings_;  // places among the loop's linearisers
  Outcome outcome_;
  double score_ = 0;
  bool scored_ = false, violates_back_off_ = false;
};

}  // namespace pathep
