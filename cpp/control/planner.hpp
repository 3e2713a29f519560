// One Gaussian approximation of the paths ahead: a window, and the solver that fits its sites.
#pragma once

#include <memory>

#include "control/controller.hpp"
#include "control/window.hpp"
#include "ep/solver.hpp"

namespace pathep {

class Planner {
 public:
  explicit Planner(std::shared_ptr<const Formulation> formulation);

  // Solves from the sites of the last call. Each pass over the chain takes one from `budget`.
  Outcome solve(const Situation& situation, const Accuracy& accuracy, int& budget);
  void forget();
  void inherit(Planner& other) { window_.inherit(other.window_); }

  // The results of the last solve.
  void first_control(Eigen::Ref<Vector> out) { window_.mean_control(0, out); }
  double log_evidence();
  Plan plan(const Outcome& outcome);
  Window& window() { return window_; }

  void archive(Archive& archive);

 private:
  int stages_due(Step moved) const;
  Diagnosis diagnose();

  Window window_;
  Solver solver_;
  SolveReport last_;
  Vector control_;
};

}  // namespace pathep
