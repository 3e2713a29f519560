#include "modes/modes.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "modes/mode_search.hpp"

namespace pathep {
namespace {

// Gaps in log evidence. Under its own noise, a mode that is g behind overtakes with odds of e^−g.
constexpr double kHysteresis = 2;
constexpr double kHopeless = 10, kHopelessInPlans = 40;
// A real-time score is good to about this share of the effort, which matters with little noise.
constexpr double kScoreError = 0.01;
constexpr std::size_t kMostModes = 4, kMostModesInPlans = 16;

// A change of the incumbent's controls from one call to the next, as Σ Δw², that the plant's noise
// does not explain: that gives up to about 1 for each control.
constexpr double kSurprisingChange = 6, kSurprisingPerControl = 3;
constexpr double kSurprisingShare = 0.05;  // of the effort
constexpr int kWeighingPeriod = 4, kUpdatePause = 4, kLongestPause = 16;

}  // namespace

Modes::Modes(std::shared_ptr<const Transcription> transcription)
    : transcription_(std::move(transcription)) {
  modes_.emplace_back(transcription_);
}

void Modes::forget() {
  modes_.erase(modes_.begin() + 1, modes_.end());
  modes_[0].sqp().forget();
  schedule_ = {};
}

void Modes::inherit(Modes& other) {
  if (!has_branchings()) return modes_[0].inherit(other.modes_[0]);
  if (!other.schedule_.started || !modes_[0].has_branchings_of(other.modes_[0])) return;
  modes_.resize(other.modes_.size(), Mode(modes_[0]));
  for (int i = 0; i < size(); ++i) modes_[i].inherit(other.modes_[i]);
  schedule_ = other.schedule_;
  schedule_.updated = true;
  noises_ = other.noises_;
  noises_front_ = other.noises_front_;
}

Outcome Modes::solve_all(const InitialCondition& initial, const Accuracy& accuracy, int& budget) {
  // It stays unset if a user's function or Ctrl-C throws.
  if (!std::exchange(schedule_.started, false) || !sqp(0).qp().covers(initial.step)) {
    find_first(initial, accuracy);
  } else {
    const bool consecutive = initial.step == sqp(0).qp().front() + 1;
    modes_[0].solve(initial, accuracy, budget);
    if (modes_[0].grade() == Mode::kUnsettled && budget > 0)
      modes_[0].solve(initial, accuracy, budget);
    const double change = measure_change();
    const double usual = kSurprisingChange +
                         kSurprisingPerControl * transcription_->problem().controls +
                         kSurprisingShare * modes_[0].effort();
    schedule_.safe_drift -= std::sqrt(change);
    const bool troubled = (modes_[0].grade() != Mode::kSolved && budget > 0) || change > usual;
    const bool searches = is_search_due(troubled);
    const int period = std::min(kWeighingPeriod, sqp(0).qp().chain().length() / kWeighingPeriod);
    if (searches || (size() > 1 && (troubled || !consecutive || schedule_.safe_drift < 0 ||
                                    ++schedule_.since_weighing >= period))) {
      solve_candidates(initial, accuracy, budget);
      if (searches) search_for_modes(transcription_, initial, modes_);
      choose_incumbent();
      drop_hopeless(kHopeless, kMostModes);
      measure_change();
      schedule_.safe_drift = safe_drift();
    }
  }
  schedule_.started = true;
  return modes_[0].outcome();
}

void Modes::find_first(const InitialCondition& initial, const Accuracy& accuracy) {
  std::vector<Mode> found;
  search_for_modes(transcription_, initial, found);
  rank_modes(found);
  modes_.swap(found);
  schedule_ = {};
  if (accuracy.whole_chain) {
    drop_hopeless(1.25 * kHopelessInPlans, kMostModesInPlans);
    for (Mode& mode : modes_) mode.settle(initial, accuracy);
    rank_modes(modes_);
    drop_hopeless(kHopelessInPlans, kMostModesInPlans);
  } else {
    drop_hopeless(kHopeless, kMostModes);
  }
  noises_.resize(0, 0);
  measure_change();
  schedule_.safe_drift = safe_drift();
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
    least = std::min(
        least, 0.7 * (modes_[0].score() - modes_[mode].score() + kHysteresis) / std::sqrt(apart));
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
  if (for_trouble) due.pause = std::min(1 << std::min(due.stalls++, 8), kLongestPause);
  if (std::exchange(due.updated, false)) due.update_pause = kUpdatePause;
  due.since_search = 0;
  return true;
}

void Modes::solve_candidates(const InitialCondition& initial, const Accuracy& accuracy,
                             int& budget) {
  schedule_.since_weighing = 0;
  for (int i = size() - 1; i > 0; --i) {
    const bool can_go_on = budget > 0 && sqp(i).qp().covers(initial.step);
    if (can_go_on) modes_[i].solve(initial, accuracy, budget);
    if (!can_go_on) modes_.erase(modes_.begin() + i);
  }
}

// The incumbent gives way only to a candidate that is clearly better.
void Modes::choose_incumbent() {
  if (size() == 1) return;
  Mode incumbent = std::move(modes_[0]);
  modes_.erase(modes_.begin());
  rank_modes(modes_);
  Mode& candidate = modes_[0];
  // A incumbent that is only slow to settle keeps its place against a worse path.
  const bool by_grade =
      candidate.grade() != incumbent.grade() &&
      (candidate.grade() > incumbent.grade() || incumbent.grade() != Mode::kUnsettled);
  const bool overtaken = by_grade ? candidate.grade() < incumbent.grade()
                                  : candidate.score() > incumbent.score() + kHysteresis +
                                                            kScoreError * incumbent.effort();
  modes_.insert(modes_.begin() + (overtaken ? 1 : 0), std::move(incumbent));
}

void Modes::drop_hopeless(double gap, std::size_t most) {
  if (size() == 1) return;
  Mode& incumbent = modes_[0];
  const double least = incumbent.score() - gap - 2 * kScoreError * incumbent.effort();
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
