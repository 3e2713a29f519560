// EP as the samplers use it: for proposals, for margins that depend on the plan, and for a control
// when no path keeps the margins.
#pragma once

#include <list>
#include <memory>
#include <vector>

#include "control/modes.hpp"
#include "sampling/course_writer.hpp"

namespace pathep::sampling {

// In the path integral a limit on the control binds each path's own, so its sites must as well.
std::shared_ptr<const Formulation> formulate_paths(std::shared_ptr<const Model> model,
                                                   double margin);

class Guide {
 public:
  explicit Guide(std::shared_ptr<const Formulation> formulation);

  void solve(const Situation& situation, const Accuracy& accuracy);

  // The results of the last solve.
  Status status() const { return status_; }
  Window& leader() { return modes_.planner(0).window(); }
  // Shares samples between the modes that matter. Where EP has had to choose a basin or a side,
  // some go to a chain that has made no choice, to find the paths that all modes leave out.
  std::vector<Proposal> proposals(int samples);
  void first_control(Vector& out) { modes_.first_control(out); }
  Plan plan() { return modes_.plan(); }
  // The same without the fields that only EP's own plans have.
  Plan bare_plan();

  void forget() { modes_.forget(); }
  void inherit(Guide& other) { modes_.inherit(other.modes_); }
  void archive(Archive& archive) { modes_.archive(archive); }

 private:
  Chain& make_undecided();
  Chain& widened(Chain& chain);

  Modes modes_;
  Status status_ = Status::kOk;
  std::list<Chain> copies_;  // that the last proposals point to
};

}  // namespace pathep::sampling
