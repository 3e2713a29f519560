// One horizon's two back ends. The chain solves anything, and fits the back-offs. Between its
// reviews the working set takes the steps, where the problem allows that and it is the cheaper.
#pragma once

#include <memory>
#include <optional>

#include "modes/modes.hpp"
#include "working_set/working_set.hpp"

namespace pathep {

class BackEnds {
 public:
  explicit BackEnds(std::shared_ptr<Windows> windows);

  Outcome solve(const InitialCondition& initial, Effort effort, Budget& budget);
  bool can_solve(Step step, Budget& budget);
  // Builds now what the working set would build over these steps.
  void prepare(Step first, Step end, bool with_covariances);
  void forget();
  // Takes over from `other`, which has an earlier problem.
  void inherit(BackEnds& other);
  // Before a cold solve at `step`: keeps the back-offs of `running`, which has the same problem.
  void hold_margins_of(BackEnds& running, Step step);

  // Copies share them, and so must stay in one thread, until they are given their own.
  const std::shared_ptr<Windows>& windows() const { return windows_; }
  void use(std::shared_ptr<Windows> windows) { windows_ = std::move(windows); }

  // The results of the last solve.
  void first_control(Eigen::Ref<Vector> out);
  bool is_short_sighted();
  MarginKept margin_kept();
  bool has_branchings() const { return modes_.has_branchings(); }
  // With the working set's sites handed back.
  Modes& chain();

  void archive(Archive& archive);

 private:
  // It is built when it is first needed.
  WorkingSet& working_set() {
    return working_set_ ? *working_set_ : working_set_.emplace(*windows_);
  }
  std::optional<Work> solve_on_working_set(const InitialCondition& initial);
  bool is_review_due();
  void pause();

  // Counts are of calls.
  struct Schedule {
    bool may_take_over = false, is_working = false, is_review_due = false;
    int pause = 0, failures = 0;
    int since_review = 0, period = 0;
    double stake = 0, reviewed_stake = 0;  // the first is smoothed
  };

  std::shared_ptr<Windows> windows_;
  Modes modes_;
  std::optional<WorkingSet> working_set_;
  Schedule schedule_;
};

}  // namespace pathep
