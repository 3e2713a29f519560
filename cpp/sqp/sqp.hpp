// One Gaussian approximation of the paths ahead: a window, the solver that fits its sites, and the
// factors that are refitted between solves.
#pragma once

#include <memory>

#include "controller/controller.hpp"
#include "qp/solver.hpp"
#include "sqp/line_search.hpp"
#include "sqp/linearised_qp.hpp"
#include "sqp/lineariser.hpp"

namespace pathep {

class Sqp {
 public:
  explicit Sqp(std::shared_ptr<const Transcription> transcription);

  // Solves from where the last call ended. Each pass over the chain takes one from `budget`.
  Outcome solve(const InitialCondition& initial, const Accuracy& accuracy, int& budget);
  void forget();
  // Forgets, and has the next solve linearise first about `guess`, which must span its window.
  void start_from(const Path& guess);
  void inherit(Sqp& other);

  // The results of the last solve.
  void first_control(Eigen::Ref<Vector> out);
  double log_evidence();
  Plan plan(const Outcome& outcome);
  const Path& nominal() const { return nominal_; }  // kept only if there are factors
  LinearisedQp& qp() { return qp_; }
  Linearisers& linearisers() { return linearisers_; }

  void archive(Archive& archive);

 private:
  Outcome solve_once(const InitialCondition& initial, const Accuracy& accuracy, int& budget);
  Change refit_linearisers(const Refit& refit, bool live_margins, bool all_margins);
  void solve_chain(const Accuracy& accuracy, int due, Warmth warmth, int& budget);
  int stages_due(Step moved) const;
  void move_nominal(const InitialCondition& initial);
  void solve_with_linearisers(const Accuracy& accuracy, bool warm, int due, int& budget);
  Diagnosis diagnose();

  LinearisedQp qp_;
  Solver solver_;
  Linearisers linearisers_;
  Path nominal_, solution_, inside_;
  LineSearch line_search_;
  SolveReport last_;
  bool has_guess_ = false, scouted_ = false, interrupted_ = false, path_settled_ = true;
  Vector control_;
};

}  // namespace pathep
