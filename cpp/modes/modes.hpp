// The modes that are alive. It follows one, the incumbent, and keeps the candidates that might
// overtake it. A problem with no branchings has one mode, and pays nothing for the rest.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "modes/mode_search.hpp"
#include "sqp/first_guess.hpp"

namespace pathep {

class Modes {
 public:
  explicit Modes(std::shared_ptr<const Transcription> transcription);

  // Solves from where the last call ended. The incumbent comes first; the candidates and any search
  // get what it leaves of the budget, and go on in later calls.
  Outcome solve(const InitialCondition& initial, Effort effort, Budget& budget);
  void forget();
  // Takes over the modes of `other`, which has an earlier problem.
  void inherit(Modes& other);

  // The results of the last solve. Mode 0 is the incumbent. In real time a candidate may be a few
  // steps behind; solve_candidates() solves them all at the incumbent's initial condition.
  void first_control(Eigen::Ref<Vector> out) { modes_[0].sqp().first_control(out); }
  bool has_branchings() const { return modes_[0].branchings() > 0; }
  // Returns those that the budget left behind, which are no longer in the list.
  std::vector<Mode> solve_candidates(const InitialCondition& initial, Effort effort,
                                     Budget& budget);
  int size() const { return static_cast<int>(modes_.size()); }
  Sqp& sqp(int mode) { return modes_[mode].sqp(); }
  Vector weights();  // they sum to 1
  // The incumbent's, with the evidence of all; and each mode's, if there are several.
  Plan plan();

  void archive(Archive& archive);

 private:
  Outcome solve_all(const InitialCondition& initial, Effort effort, Budget& budget);
  void try_other_starts(const InitialCondition& initial, Effort effort, Budget& budget);
  bool has_cost_risen(bool cold);
  void challenge(const InitialCondition& initial, Start start, Effort effort, Budget& budget);
  Outcome find_first(const InitialCondition& initial, Effort effort, Budget& budget);
  void follow_incumbent(const InitialCondition& initial, Effort effort, Budget& budget);
  void weigh(const InitialCondition& initial, Effort effort, Budget& budget);
  double measure_change();
  double safe_drift();
  bool is_search_due(bool troubled);
  void choose_incumbent();
  void drop_hopeless(Effort effort, double allowance = 0);

  // Counts are of calls, as a caller may repeat a step or skip some.
  struct Schedule {
    bool started = false, updated = false;
    bool awaits_first = false;  // the incumbent is only what the search has so far
    int since_search = 0, since_weighing = 0;
    int pause = 0;          // before trouble may start another search
    int update_pause = 0;   // the same, for an update
    int stalls = 0;         // searches in a row that trouble started
    double usual_cost = 0;  // over λ, of a problem with no branchings
    double safe_drift = 0;  // that is left before the candidates must be weighed
  };

  std::shared_ptr<const Transcription> transcription_;
  std::vector<Mode> modes_;
  std::optional<ModeSearch> search_;
  Schedule schedule_;
  Matrix noises_;  // the incumbent's at the last call, a column per step from noises_front_
  Step noises_front_ = 0;
};

}  // namespace pathep
