#include "modes/modes.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pathep {
namespace {

constexpr const Settings::Modes& kModes = kSettings.modes;

}  // namespace

Modes::Modes(std::shared_ptr<const Transcription> transcription)
    : transcription_(std::move(transcription)) {
  modes_.emplace_back(transcription_);
}

void Modes::forget() {
  modes_.erase(modes_.begin() + 1, modes_.end());
  modes_[0].sqp().forget();
  search_.reset();
  schedule_ = {};
}

void Modes::inherit(Modes& other) {
  schedule_.usual_cost = other.schedule_.usual_cost *
                         other.transcription_->passive().temperature() /
                         transcription_->passive().temperature();
  schedule_.since_weighing = other.schedule_.since_weighing;
  if (!has_branchings()) return modes_[0].inherit(other.modes_[0]);
  if (!modes_[0].has_branchings_of(other.modes_[0])) return;
  search_ = std::exchange(other.search_, {});
  schedule_.awaits_first = other.schedule_.awaits_first;
  if (!other.schedule_.started) return;
  modes_.resize(other.modes_.size(), Mode(modes_[0]));
  for (int i = 0; i < size(); ++i) modes_[i].inherit(other.modes_[i]);
  schedule_ = other.schedule_;
  schedule_.updated = true;
  noises_ = other.noises_;
  noises_front_ = other.noises_front_;
}

Outcome Modes::solve(const InitialCondition& initial, Effort effort, Budget& budget) {
  if (has_branchings()) return solve_all(initial, effort, budget);
  const bool cold = !sqp(0).qp().covers(initial.step);
  modes_[0].solve(initial, effort, budget);
  if (!transcription_->refits_stage_costs()) return modes_[0].outcome();
  if (cold) try_other_starts(initial, effort, budget);
  if (effort == Effort::kRealTime && has_cost_risen(cold) &&
      allows_long_solve(budget, transcription_->window(initial.step)))
    challenge(initial, Start::kDefault, effort, budget);
  return modes_[0].outcome();
}

// A plan has time for them all, unless a guess has chosen the basin. Otherwise they are for
// failures, and standing still is the check on a start from random roll-outs.
void Modes::try_other_starts(const InitialCondition& initial, Effort effort, Budget& budget) {
  for (const Start start : {Start::kStandingStill, Start::kRollout}) {
    const bool wanted =
        modes_[0].grade() != Mode::kSolved ||
        (effort == Effort::kConverged && initial.guess == nullptr) ||
        (start == Start::kStandingStill && shoots_at_random(*transcription_, initial));
    if (wanted && allows_long_solve(budget, transcription_->window(initial.step)))
      challenge(initial, start, effort, budget);
  }
}

// A warm start follows one local optimum, however poor that becomes. This shows as a cost that has
// risen by more than noise explains.
bool Modes::has_cost_risen(bool cold) {
  if (!cold && ++schedule_.since_weighing < kModes.restart_period) return false;
  schedule_.since_weighing = 0;
  double& usual = schedule_.usual_cost;
  const double cost = modes_[0].cost();
  const double of_noise = transcription_->problem().controls * sqp(0).nominal().length();
  const bool risen =
      !cold && cost - usual > (kModes.restart_ratio - 1) * std::abs(usual) + of_noise;
  usual = cold || risen ? cost : usual + kModes.usual_cost_rate * std::min(cost - usual, 0.0);
  return risen;
}

// Solves from cold, and keeps that if it is clearly better.
void Modes::challenge(const InitialCondition& initial, Start start, Effort effort, Budget& budget) {
  Mode challenger(transcription_), &incumbent = modes_[0];
  try {
    challenger.sqp().start_from(guess_path(*transcription_, initial, start), true);
    challenger.solve(initial, effort, budget);
  } catch (const OutsideDomain&) {
    return;
  }
  if (challenger.grade() != Mode::kSolved) return;
  const double cost = incumbent.cost();
  if (incumbent.grade() != Mode::kSolved ||
      cost - challenger.cost() > kModes.hysteresis + kModes.restart_gain[effort] * std::abs(cost))
    incumbent = std::move(challenger);
}

Outcome Modes::solve_all(const InitialCondition& initial, Effort effort, Budget& budget) {
  // It stays unset if a user's function or Ctrl-C throws.
  const bool cold = !std::exchange(schedule_.started, false) || !sqp(0).qp().covers(initial.step);
  // Obstacles can be kept clear of before their ways are known. An end cost needs a basin.
  if (cold && (!budget.is_limited() || transcription_->problem().end_function))
    return find_first(initial, effort, budget);
  if (cold) {
    forget();
    search_.emplace();
  }
  const bool consecutive = initial.step == sqp(0).qp().front() + 1;
  follow_incumbent(initial, effort, budget);
  const double change = measure_change();
  const double usual = kModes.surprise +
                       kModes.surprise_per_control * transcription_->problem().controls +
                       kModes.surprise_of_effort * modes_[0].control_energy();
  schedule_.safe_drift -= std::sqrt(change);
  const bool troubled =
      (modes_[0].grade() != Mode::kSolved && !modes_[0].outcome().work.is_cut_short) ||
      change > usual;
  if (!search_ && is_search_due(troubled)) search_.emplace();
  const int period =
      std::min(kModes.weighing_period, sqp(0).qp().chain().length() / kModes.weighing_period);
  if (search_ || (size() > 1 && (troubled || !consecutive || schedule_.safe_drift < 0 ||
                                 ++schedule_.since_weighing >= period)))
    weigh(initial, effort, budget);
  schedule_.started = true;
  return modes_[0].outcome();
}

// One that breaks a limit shares the budget with those that may not.
void Modes::follow_incumbent(const InitialCondition& initial, Effort effort, Budget& budget) {
  Mode& incumbent = modes_[0];
  Budget::Part part(budget);
  if (budget.is_limited() && incumbent.grade() == Mode::kBroken) {
    if (!search_) search_.emplace();
    part.take_half();
  }
  incumbent.solve(initial, effort, budget);
  if (incumbent.grade() == Mode::kUnsettled && !incumbent.outcome().work.is_cut_short)
    incumbent.solve(initial, effort, budget);
}

// Under a limit, the candidates and a search take turns to be first.
void Modes::weigh(const InitialCondition& initial, Effort effort, Budget& budget) {
  std::vector<Mode> waiting;
  {
    Budget::Part part(budget);
    if (search_ && budget.is_limited() && initial.step % 2 == 1) part.take_passes(0);
    waiting = solve_candidates(initial, effort, budget);
  }
  if (search_ && search_->advance(transcription_, initial, modes_, budget)) search_.reset();
  choose_incumbent();
  drop_hopeless(Effort::kRealTime);
  measure_change();
  schedule_.safe_drift = waiting.empty() ? safe_drift() : 0;
  for (Mode& mode : waiting) {
    if (modes_.size() < kModes.most_modes.real_time) modes_.push_back(std::move(mode));
  }
}

Outcome Modes::find_first(const InitialCondition& initial, Effort effort, Budget& budget) {
  if (!std::exchange(schedule_.awaits_first, false) || !search_) search_.emplace();
  std::vector<Mode> found;
  const bool is_over = search_->advance(transcription_, initial, found, budget);
  if (const Mode* unfinished = search_->unfinished(); found.empty() && unfinished != nullptr) {
    modes_.assign(1, *unfinished);
    schedule_.awaits_first = true;
    Outcome outcome = modes_[0].outcome();
    outcome.status = Status::kNotConverged, outcome.work.is_cut_short = true;
    return outcome;
  }
  if (is_over) search_.reset();
  rank_modes(found);
  modes_.swap(found);
  schedule_ = {};
  if (effort == Effort::kConverged) {
    drop_hopeless(effort, kModes.hopeless.real_time);  // these scores are still rough
    for (Mode& mode : modes_) {
      mode.sqp().qp().forget_margins();
      mode.solve(initial, effort, budget);
    }
    rank_modes(modes_);
  }
  drop_hopeless(effort);
  noises_.resize(0, 0);
  measure_change();
  schedule_.safe_drift = safe_drift();
  schedule_.started = true;
  return modes_[0].outcome();
}

// A push that costs each mode Δw changes the gap between two by Δw·(w − w'), to first order. So no
// candidate can overtake before the incumbent's controls have changed by about this much.
double Modes::safe_drift() {
  double least = kInfinity;
  for (int mode = 1; mode < size(); ++mode) {
    Chain& chain = sqp(mode).qp().chain();
    double apart = 0;
    for (int i = 0; i < chain.length(); ++i)
      apart += (chain.noise_mean(i) - noises_.col(i)).squaredNorm();
    least = std::min(least, kModes.safe_share *
                                (modes_[0].score() - modes_[mode].score() + kModes.hysteresis) /
                                std::sqrt(apart));
  }
  return least;
}

// Σ Δw² between the incumbent's controls and those of the last call; it notes the new ones.
double Modes::measure_change() {
  LinearisedQp& qp = sqp(0).qp();
  Chain& chain = qp.chain();
  const Step moved = qp.front() - std::exchange(noises_front_, qp.front());
  double total = 0;
  for (int i = 0; moved >= 0 && i < chain.length() && i + moved < noises_.cols(); ++i) {
    total += (chain.noise_mean(i) - noises_.col(i + moved)).squaredNorm();
  }
  noises_.resize(chain.shape().noises, chain.length());
  for (int i = 0; i < chain.length(); ++i) noises_.col(i) = chain.noise_mean(i);
  return total;
}

// A search is dear. Trouble that lasts starts one ever less often, and so do updates at every call.
bool Modes::is_search_due(bool troubled) {
  Schedule& due = schedule_;
  LinearisedQp& qp = sqp(0).qp();
  const int length = qp.chain().length();
  const bool sees_more = qp.front() + length < transcription_->problem().steps ||
                         length == transcription_->shape().capacity;
  due.pause = std::max(due.pause - 1, 0);
  due.update_pause = std::max(due.update_pause - 1, 0);
  if (!troubled) due.stalls = due.pause = 0;
  const bool for_trouble = troubled && due.pause == 0;
  const bool for_update = due.updated && due.update_pause == 0;
  const bool for_horizon = ++due.since_search >= std::max(length / 4, 2) && sees_more &&
                           transcription_->shape().capacity < transcription_->problem().steps;
  if (!for_trouble && !for_update && !for_horizon) return false;
  if (for_trouble) due.pause = std::min(1 << std::min(due.stalls++, 8), kModes.longest_pause);
  if (std::exchange(due.updated, false)) due.update_pause = kModes.update_pause;
  due.since_search = 0;
  return true;
}

std::vector<Mode> Modes::solve_candidates(const InitialCondition& initial, Effort effort,
                                          Budget& budget) {
  schedule_.since_weighing = 0;
  std::vector<Mode> waiting;
  for (int i = size() - 1; i > 0; --i) {
    const bool is_recent = sqp(i).qp().covers(initial.step);
    if (is_recent && modes_[i].can_solve(initial, budget)) {
      modes_[i].solve_and_score(initial, effort, budget);
      continue;
    }
    if (is_recent) waiting.insert(waiting.begin(), std::move(modes_[i]));
    modes_.erase(modes_.begin() + i);
  }
  return waiting;
}

// The incumbent gives way only to a candidate that is clearly better.
void Modes::choose_incumbent() {
  if (size() == 1) return;
  Mode incumbent = std::move(modes_[0]);
  modes_.erase(modes_.begin());
  rank_modes(modes_);
  Mode& candidate = modes_[0];
  // An incumbent that is only slow to settle keeps its place against a worse path.
  const bool by_grade =
      candidate.grade() != incumbent.grade() &&
      (candidate.grade() > incumbent.grade() || incumbent.grade() != Mode::kUnsettled);
  const bool overtaken =
      by_grade ? candidate.grade() < incumbent.grade()
               : candidate.score() > incumbent.score() + kModes.hysteresis +
                                         kModes.score_error * incumbent.control_energy();
  modes_.insert(modes_.begin() + (overtaken ? 1 : 0), std::move(incumbent));
}

void Modes::drop_hopeless(Effort effort, double allowance) {
  const double gap = kModes.hopeless[effort] + allowance;
  const std::size_t most = kModes.most_modes[effort];
  if (size() == 1) return;
  Mode& incumbent = modes_[0];
  const double least =
      incumbent.score() - gap - 2 * kModes.score_error * incumbent.control_energy();
  const auto is_hopeless = [&](Mode& mode) {
    return mode.grade() == Mode::kBroken || !(mode.score() > least) || mode.is_same(incumbent);
  };
  modes_.erase(std::remove_if(modes_.begin() + 1, modes_.end(), is_hopeless), modes_.end());
  if (modes_.size() > most)
    modes_.erase(modes_.begin() + static_cast<std::ptrdiff_t>(most), modes_.end());
}

Vector Modes::weights() {
  if (size() == 1) return Vector::Ones(1);
  Vector scores(size());
  for (int i = 0; i < size(); ++i) scores[i] = modes_[i].score();
  const Vector odds = (scores.array() - scores.maxCoeff()).exp();
  return odds.allFinite() ? Vector(odds / odds.sum()) : Vector::Unit(size(), 0);
}

Plan Modes::plan() {
  // The score of a mode that did not converge cannot be set against the incumbent's.
  const auto is_worse = [&](Mode& mode) {
    return mode.grade() > modes_[0].grade() && mode.score() > modes_[0].score();
  };
  modes_.erase(std::remove_if(modes_.begin() + 1, modes_.end(), is_worse), modes_.end());
  Plan whole = sqp(0).plan(modes_[0].outcome());
  if (size() == 1) return whole;
  const Vector shares = weights();
  for (int i = 0; i < size(); ++i) {
    whole.modes.push_back(sqp(i).plan(modes_[i].outcome()));
    whole.modes.back().weight = shares[i];
  }
  std::stable_sort(whole.modes.begin(), whole.modes.end(),
                   [](const Plan& a, const Plan& b) { return a.weight > b.weight; });
  whole.weight = shares[0];
  whole.log_evidence -= std::log(shares[0]);
  return whole;
}

void Modes::archive(Archive& archive) {
  std::size_t count = modes_.size();
  archive(count, schedule_, noises_, noises_front_);
  if (archive.restoring()) modes_.resize(count, Mode(transcription_));
  for (Mode& mode : modes_) mode.archive(archive);
}

}  // namespace pathep
