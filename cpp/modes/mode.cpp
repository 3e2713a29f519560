#include "modes/mode.hpp"

#include <cmath>
#include <typeinfo>
#include <utility>

#include "modes/obstacles/obstacle_lineariser.hpp"
#include "modes/terminal/end_cost_lineariser.hpp"
#include "sqp/first_guess.hpp"

namespace pathep {

namespace {

Linearisers linearisers_for(const Transcription& transcription) {
  const Problem& problem = transcription.problem();
  Linearisers all;
  if (problem.nonlinear) all.push_back(linearise_plant());
  if (problem.state_function) all.push_back(linearise_running_cost());
  if (transcription.has_local_terminal_cost()) all.push_back(linearise_past_horizon());
  for (const Constraint& constraint : problem.constraints) {
    const int row = transcription.first_row(constraint);
    all.push_back(std::visit([row](const auto& kind) { return linearise_limit(kind, row); },
                             constraint.kind));
  }
  // It is fitted against all the rest, so it comes last.
  if (problem.end_function) all.push_back(std::make_unique<EndCostLineariser>());
  return all;
}

}  // namespace

Mode::Mode(const std::shared_ptr<const Transcription>& transcription)
    : sqp_(transcription, linearisers_for(*transcription)) {
  int place = 0;
  for (const auto& lineariser : sqp_.linearisers()) {
    if (dynamic_cast<Branching*>(lineariser.get()) != nullptr)
      branchings_.insert(branchings_.begin(), place);
    ++place;
  }
}

const Outcome& Mode::solve(const InitialCondition& initial, Effort effort, Budget& budget) {
  scored_ = violates_back_off_ = false;
  outcome_ = sqp_.solve(initial, effort, budget);
  for (int i = 0; i < branchings(); ++i) {
    branching(i).amend(sqp_.qp(), outcome_);
    violates_back_off_ |=
        outcome_.work.margins_relaxed && branching(i).violates_back_off(sqp_.qp());
  }
  return outcome_;
}

const Outcome& Mode::solve_and_score(const InitialCondition& initial, Effort effort,
                                     Budget& budget) {
  const int stages = sqp_.qp().transcription().window(initial.step);
  {
    Budget::Part part(budget);
    part.leave_time_for(Piece::kScore, 2 * stages);  // this one's, and the incumbent's
    solve(initial, effort, budget);
  }
  const Budget::Timer timer(budget, Piece::kScore, stages);
  if (budget.is_timed()) score();
  return outcome_;
}

bool Mode::can_solve(const InitialCondition& initial, Budget& budget) {
  const int stages = sqp_.qp().transcription().window(initial.step);
  Budget::Part part(budget);
  part.leave_time_for(Piece::kScore, 2 * stages);
  return sqp_.can_iterate(budget, stages);
}

Mode Mode::carried_over(const std::shared_ptr<const Transcription>& transcription) {
  Mode later(transcription);
  later.inherit(*this);
  return later;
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
  const Path& own = path != nullptr ? *path : sqp_.nominal();
  if (own.front() != other.sqp_.nominal().front()) return false;
  for (int i = 0; i < branchings(); ++i) {
    if (!branching(i).is_same_branch(own, other.branching(i), other.sqp_.nominal())) return false;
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
  score_ = sqp_.log_evidence() - sqp_.qp().terminal_cost();
  if (std::isnan(score_)) score_ = -kInfinity;
  return score_;
}

double Mode::cost() {
  const Transcription& transcription = sqp_.qp().transcription();
  return path_cost(transcription, sqp_.nominal()) / transcription.passive().temperature();
}

double Mode::control_energy() {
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
