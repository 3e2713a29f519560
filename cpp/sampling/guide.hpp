// EP as the samplers use it: for proposals, for margins that depend on the plan, and for a control
// when no sample survives.
#pragma once

#include <memory>
#include <vector>

#include "control/planner.hpp"

namespace pathep::sampling {

// In the path integral a limit on the control binds each path's own, so its sites must as well.
std::shared_ptr<const Formulation> formulate_paths(std::shared_ptr<const Model> model,
                                                   double margin);

class Guide {
 public:
  struct Mode {
    Window* window;
    double weight;
  };

  explicit Guide(std::shared_ptr<const Formulation> formulation);

  // The modes, heaviest first, with their chains' means up to date.
  std::vector<Mode> solve(const Situation& situation, const Accuracy& accuracy);
  // Of the last solve.
  void first_control(Vector& out) { planner_.first_control(out); }
  Plan plan() { return planner_.plan(outcome_); }

  void forget() { planner_.forget(); }
  void inherit(Guide& other) { planner_.inherit(other.planner_); }
  void archive(Archive& archive) { planner_.archive(archive); }

 private:
  Planner planner_;
  Outcome outcome_;
};

}  // namespace pathep::sampling
