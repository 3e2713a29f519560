// Sequential quadratic programming, with EP as the QP's solver: one Gaussian approximation of the
// paths ahead. A linear problem has no linearisers, and takes one solve.
#pragma once

#include <memory>

#include "problem/plan.hpp"
#include "qp/solver.hpp"
#include "sqp/elastic_mode.hpp"
#include "sqp/line_search.hpp"
#include "sqp/merit.hpp"
#include "transcription/safety_filter.hpp"

namespace pathep {

class Sqp {
 public:
  Sqp(std::shared_ptr<const Transcription> transcription, Linearisers linearisers);

  // Solves from where the last call ended. Each pass over the chain takes one from `budget`.
  Outcome solve(const InitialCondition& initial, Effort effort, Budget& budget);
  // Whether the budget allows one more pass, with what goes with it.
  bool can_iterate(Budget& budget, int stages) const;
  void forget(bool keep_margins = false);
  // Forgets, and has the next solve linearise first about `guess`, which must span its window.
  void start_from(const Path& guess, bool may_be_saddle = false);
  void inherit(Sqp& other);
  // After so many calls that went past it, whose sites the chain now has.
  void resume(int calls) { solver_.restart(), qp_.note_calls(calls); }

  // The results of the last solve.
  void first_control(Eigen::Ref<Vector> out);
  const Path& nominal() const { return nominal_; }  // kept only if there are linearisers
  bool is_short_sighted();                          // whether it calls for a longer horizon
  double log_evidence();
  MarginKept margin_kept();
  Plan plan(const Outcome& outcome);
  LinearisedQp& qp() { return qp_; }
  Linearisers& linearisers() { return linearisers_; }

  void archive(Archive& archive);

 private:
  // Sizes of a step's largest change of a control.
  struct StepSize {
    double whole, near;  // the second with later stages discounted
    bool within_noise;   // so small against the planning noise that its errors do not count
  };

  Outcome solve_from_last(const InitialCondition& initial, Effort effort, Budget& budget);
  void settle_margins(Effort effort, bool is_cold, Budget& budget);
  void solve_qp(Effort effort, bool warm, int due, Budget& budget);
  // With `thorough`, a warm start goes on for as long as a cold one.
  void iterate(Effort effort, bool warm, int due, Budget& budget, bool thorough = false);
  void read_solution();
  double cost_of(const Path& path) const;
  void solve_subproblem(Effort effort, bool warm, int due, Budget& budget);
  bool stays_infeasible(Effort effort, Budget& budget);
  int stages_due(Step moved) const;
  void move_nominal(const InitialCondition& initial, Budget& budget);
  Change linearise(const Iterate& iterate, bool live_responses, bool all_responses);
  StepSize measure_step();
  bool find_errors(const Path& trial);
  bool solution_keeps_limits(Effort effort);
  void search_line(bool is_inexact);
  Path path();
  Diagnosis diagnose();

  LinearisedQp qp_;
  Solver solver_;
  Linearisers linearisers_;
  Path nominal_, solution_, trial_;
  Matrix step_;  // of the controls, scaled
  Merit merit_;
  ModelErrors errors_;
  Relaxation relaxation_;
  ElasticMode elastic_mode_;
  SafetyFilter filter_;
  Outcome last_;
  int calls_waited_ = 0;
  unsigned calls_ = 0;
  bool has_guess_ = false, may_be_saddle_ = false, interrupted_ = false, settled_ = true;
};

}  // namespace pathep
