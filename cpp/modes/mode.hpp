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

  const Outcome& solve(const InitialCondition& initial, Effort effort, Budget& budget);
  // The same, with its score worked out within the budget, which must allow that.
  const Outcome& solve_and_score(const InitialCondition& initial, Effort effort, Budget& budget);
  bool can_solve(const InitialCondition& initial, Budget& budget);
  void inherit(Mode& other);
  // Whether it was solved for this problem, at this step.
  bool is_of(const Transcription& transcription, Step step) {
    return &sqp_.qp().transcription() == &transcription && sqp_.qp().front() == step;
  }
  // One for a later problem, which starts from this one.
  Mode carried_over(const std::shared_ptr<const Transcription>& transcription);

  Sqp& sqp() { return sqp_; }
  const Outcome& outcome() const { return outcome_; }
  // The branchings are in the order in which to choose among their ways.
  int branchings() const { return static_cast<int>(branchings_.size()); }
  Branching& branching(int i) {
    return static_cast<Branching&>(**(sqp_.linearisers().begin() + branchings_[i]));
  }
  bool has_branchings_of(Mode& other);
  // Whether both take the same ways over the same steps. `path` stands in for this one's, if it is
  // given.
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
