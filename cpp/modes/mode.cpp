#include "modes/mode.hpp"

#include <cmath>
#include <typeinfo>
#include <utility>

namespace pathep {

Mode::Mode(std::shared_ptr<const Transcription> transcription) : sqp_(std::move(transcription)) {
  int place = 0;
  for (const auto& lineariser : sqp_.linearisers()) {
    if (dynamic_cast<Branching*>(lineariser.get()) != nullptr)
      branchings_.insert(branchings_.begin(), place);
    ++place;
  }
}

const Outcome& Mode::solve(const InitialCondition& initial, const Accuracy& accuracy, int& budget) {
  scored_ = violates_back_off_ = false;
  outcome_ = sqp_.solve(initial, accuracy, budget);
  for (int i = 0; i < branchings(); ++i) {
    branching(i).amend(sqp_.qp(), outcome_);
    violates_back_off_ |= branching(i).violates_back_off(sqp_.qp());
  }
  return outcome_;
}

void Mode::settle(const InitialCondition& initial, const Accuracy& accuracy) {
  int budget = kMostSweeps;
  solve(initial, accuracy, budget);
  if (grade() == kUnsettled && !accuracy.whole_chain && budget > 0)
    solve(initial, accuracy, budget);
}

bool Mode::has_branchings_of(Mode& other) {
  if (branchings() != other.branchings()) return false;
  for (int i = 0; i < branchings(); ++i) {
    const Branching &own = branching(i), &theirs = other.branching(i);
    if (typeid(own) != typeid(theirs)) return false;
  }
  const Problem &own = sqp_.qp().transcription().problem(),
                &theirs = other.sqp_.qp().transcription().problem();
  return own.end_states == theirs.end_states;
}

void Mode::inherit(Mode& other) {
  sqp_.inherit(other.sqp_);
  const auto temperature = [](Mode& mode) {
    return mode.sqp_.qp().transcription().passive().temperature();
  };
  for (int i = 0; i < branchings(); ++i)
    branching(i).inherit(other.branching(i), temperature(other) / temperature(*this));
}

bool Mode::is_same(Mode& other, const Path* path) {
  for (int i = 0; i < branchings(); ++i) {
    if (!branching(i).is_same_branch(path != nullptr ? *path : sqp_.nominal(), other.branching(i),
                                     other.sqp_.nominal()))
      return false;
  }
  return true;
}

Mode::Grade Mode::grade() const {
  if (outcome_.status == Status::kOk) return violates_back_off_ ? kBackOffViolated : kSolved;
  return outcome_.status == Status::kNotConverged && outcome_.diagnosis.step < 0 ? kUnsettled
                                                                                 : kBroken;
}

double Mode::score() {
  if (std::exchange(scored_, true)) return score_;
  LinearisedQp& qp = sqp_.qp();
  const int length = qp.chain().length();
  score_ = sqp_.log_evidence();
  score_ -= qp.transcription().tail_cost(qp.front() + length, qp.chain().mean(length - 1));
  if (std::isnan(score_)) score_ = -kInfinity;
  return score_;
}

double Mode::effort() {
  Chain& chain = sqp_.qp().chain();
  double total = 0;
  for (int i = 0; i < chain.length(); ++i) total += chain.noise_mean(i).squaredNorm() / 2;
  return total;
}

void Mode::archive(Archive& archive) {
  sqp_.archive(archive);
  archive(outcome_, score_, scored_, violates_back_off_);
}

}  // namespace pathep
