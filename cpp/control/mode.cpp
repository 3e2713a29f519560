#include "control/mode.hpp"

#include <cmath>
#include <typeinfo>
#include <utility>

namespace pathep {

Mode::Mode(std::shared_ptr<const Formulation> formulation) : planner_(std::move(formulation)) {
  int place = 0;
  for (const auto& factor : planner_.factors()) {
    if (dynamic_cast<Fork*>(factor.get()) != nullptr) forks_.insert(forks_.begin(), place);
    ++place;
  }
}

const Outcome& Mode::solve(const Situation& situation, const Accuracy& accuracy, int& budget) {
  scored_ = cramped_ = false;
  outcome_ = planner_.solve(situation, accuracy, budget);
  for (int i = 0; i < forks(); ++i) {
    fork(i).amend(planner_.window(), outcome_);
    cramped_ |= fork(i).is_cramped(planner_.window());
  }
  return outcome_;
}

void Mode::settle(const Situation& situation, const Accuracy& accuracy) {
  int budget = kMostSweeps;
  solve(situation, accuracy, budget);
  if (grade() == kUnsettled && !accuracy.whole_chain && budget > 0)
    solve(situation, accuracy, budget);
}

bool Mode::has_forks_of(Mode& other) {
  if (forks() != other.forks()) return false;
  for (int i = 0; i < forks(); ++i) {
    const Fork &own = fork(i), &theirs = other.fork(i);
    if (typeid(own) != typeid(theirs)) return false;
  }
  const Model &own = planner_.window().formulation().model(),
              &theirs = other.planner_.window().formulation().model();
  return own.end_states == theirs.end_states;
}

void Mode::inherit(Mode& other) {
  planner_.inherit(other.planner_);
  const auto temperature = [](Mode& mode) {
    return mode.planner_.window().formulation().prior().temperature();
  };
  for (int i = 0; i < forks(); ++i)
    fork(i).inherit(other.fork(i), temperature(other) / temperature(*this));
}

bool Mode::is_same(Mode& other, const Path* path) {
  for (int i = 0; i < forks(); ++i) {
    if (!fork(i).is_same_way(path != nullptr ? *path : planner_.nominal(), other.fork(i),
                             other.planner_.nominal()))
      return false;
  }
  return true;
}

Mode::Grade Mode::grade() const {
  if (outcome_.status == Status::kOk) return cramped_ ? kCramped : kSolved;
  return outcome_.status == Status::kNotConverged && outcome_.diagnosis.step < 0 ? kUnsettled
                                                                                 : kBroken;
}

double Mode::score() {
  if (std::exchange(scored_, true)) return score_;
  Window& window = planner_.window();
  const int length = window.chain().length();
  score_ = planner_.log_evidence();
  score_ -=
      window.formulation().tail_cost(window.front() + length, window.chain().mean(length - 1));
  if (std::isnan(score_)) score_ = -kInfinity;
  return score_;
}

double Mode::effort() {
  Chain& chain = planner_.window().chain();
  double total = 0;
  for (int i = 0; i < chain.length(); ++i) total += chain.noise_mean(i).squaredNorm() / 2;
  return total;
}

void Mode::archive(Archive& archive) {
  planner_.archive(archive);
  archive(outcome_, score_, scored_, cramped_);
}

}  // namespace pathep
