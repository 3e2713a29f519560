// The modes that are alive. It follows one, the leader, and keeps the rivals that might overtake
// it. A problem with no forks has one mode, and pays nothing for the rest.
#pragma once

#include <memory>
#include <vector>

#include "control/mode.hpp"

namespace pathep {

class Modes {
 public:
  explicit Modes(std::shared_ptr<const Formulation> formulation);

  // Solves from where the last call ended. The budget covers the modes that are known; a search
  // for others is not counted.
  Outcome solve(const Situation& situation, const Accuracy& accuracy, int& budget) {
    return has_forks() ? solve_all(situation, accuracy, budget)
                       : modes_[0].solve(situation, accuracy, budget);
  }
  void forget();
  // Takes over the modes of `other`, which has an earlier model.
  void inherit(Modes& other);

  // The results of the last solve. Mode 0 is the leader. In real time a rival may be a few steps
  // behind; bring_up_rivals() solves them all at the leader's situation.
  void first_control(Eigen::Ref<Vector> out) { modes_[0].planner().first_control(out); }
  bool has_forks() const { return modes_[0].forks() > 0; }
  void bring_up_rivals(const Situation& situation, const Accuracy& accuracy, int& budget);
  int size() const { return static_cast<int>(modes_.size()); }
  Planner& planner(int mode) { return modes_[mode].planner(); }
  Vector weights();  // they sum to 1
  // The leader's, with the evidence of all; and each mode's, if there are several.
  Plan plan();

  void archive(Archive& archive);

 private:
  Outcome solve_all(const Situation& situation, const Accuracy& accuracy, int& budget);
  void find_first(const Situation& situation, const Accuracy& accuracy);
  double measure_change();
  double safe_drift();
  bool is_search_due(bool troubled);
  void choose_leader();
  void drop_hopeless(double gap, std::size_t most);

  // Counts are of calls, as a caller may repeat a step or skip some.
  struct Schedule {
    bool started = false, updated = false;
    int since_search = 0, since_weighing = 0;
    int pause = 0;          // before trouble may start another search
    int update_pause = 0;   // the same, for an update
    int fruitless = 0;      // searches in a row that trouble started
    double safe_drift = 0;  // that is left before the rivals must be weighed
  };

  std::shared_ptr<const Formulation> formulation_;
  std::vector<Mode> modes_;
  Schedule schedule_;
  Matrix noises_;  // the leader's at the last call, a column per step from noises_front_
  Step noises_front_ = 0;
};

}  // namespace pathep
