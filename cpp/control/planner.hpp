// One Gaussian approximation of the paths ahead: a window, the solver that fits its sites, and the
// factors that are refitted between solves.
#pragma once

#include <memory>

#include "control/controller.hpp"
#include "control/factor.hpp"
#include "control/step_control.hpp"
#include "control/window.hpp"
#include "ep/solver.hpp"

namespace pathep {

class Planner {
 public:
  explicit Planner(std::shared_ptr<const Formulation> formulation);

  // Solves from where the last call ended. Each pass over the chain takes one from `budget`.
  Outcome solve(const Situation& situation, const Accuracy& accuracy, int& budget);
  void forget();
  // Forgets, and has the next solve linearise first about `guess`, which must span its window.
  void start_from(const Path& guess);
  void inherit(Planner& other);

  // The results of the last solve.
  void first_control(Eigen::Ref<Vector> out);
  double log_evidence();
  Plan plan(const Outcome& outcome);
  const Path& nominal() const { return nominal_; }  // kept only if there are factors
  Window& window() { return window_; }
  Factors& factors() { return factors_; }

  void archive(Archive& archive);

 private:
  Outcome solve_once(const Situation& situation, const Accuracy& accuracy, int& budget);
  Change refit_factors(const Refit& refit, bool live_margins, bool all_margins);
  void solve_chain(const Accuracy& accuracy, int due, Warmth warmth, int& budget);
  int stages_due(Step moved) const;
  void move_nominal(const Situation& situation);
  void solve_with_factors(const Accuracy& accuracy, bool warm, int due, int& budget);
  Diagnosis diagnose();

  Window window_;
  Solver solver_;
  Factors factors_;
  Path nominal_, solution_, inside_;
  StepControl step_control_;
  SolveReport last_;
  bool has_guess_ = false, scouted_ = false, interrupted_ = false, path_settled_ = true;
  Vector control_;
};

}  // namespace pathep
