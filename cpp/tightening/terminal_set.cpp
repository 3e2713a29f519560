#include "tightening/terminal_set.hpp"

#include <algorithm>
#include <cmath>

#include "base/threads.hpp"
#include "math/linear_algebra.hpp"
#include "transcription/transcription.hpp"

namespace pathep {
namespace {

constexpr const Settings::TerminalSet& kSet = kSettings.terminal_set;

bool grows(const MatrixView& transition) {
  return std::pow(spectral_radius(transition), 1 << kSet.doublings) > 2;
}

int steps_at(int level) { return level == 0 ? 1 : (level % 2 == 1 ? 2 : 3) << ((level - 1) / 2); }

}  // namespace

TerminalSet::TerminalSet(const Transcription& transcription)
    : transcription_(&transcription),
      rooms_(Vector::Zero(transcription.has_terminal_set() ? transcription.limits().size() : 0)),
      new_rooms_(rooms_),
      weights_{rooms_},
      loop_(transcription.shape(), static_cast<int>(rooms_.size()), true),
      ldlt_(transcription.shape().noises),
      rest_(transcription.shape().noises),
      samples_(transcription.shape().rows - transcription.stage_rows()),
      directions_(transcription.shape().states, samples_.size()) {
  const Problem& problem = transcription.problem();
  if (transcription.has_terminal_set() && problem.is_time_invariant())
    unstable_ = grows(problem.linear.transition.matrix(0));
}

// A row's room is half its interval, unless the plan keeps far nearer to one end than that. Returns
// whether any has changed much.
bool TerminalSet::measure_rooms(const PlannedRows& plan, const Tube& tube) {
  Chain& chain = plan.chain;
  const int last = chain.length() - 1, n = transcription_->problem().states;
  const int m = chain.shape().noises;
  transcription_->centre(plan.front + last, rest_);
  bool changed = false;
  for (int index = 0; index < rooms_.size(); ++index) {
    const Row& row = plan.rows[chain.index(last, index)];
    const Interval limit = transcription_->resting_limit(index, row, plan.front + chain.length());
    Interval visited = kEmptyInterval;
    if (row.rank >= kActuatorRank) {
      const double at_rest =
          chain.shape().states > n ? chain.row(last, index).segment(n, m).dot(rest_) : 0;
      visited = {at_rest, at_rest};
    }
    for (int i = 0; i <= last; ++i)
      visited = hull(visited, {chain.site(i, index).mean, chain.site(i, index).mean});
    const double reach =
        std::min(std::max(limit.upper - visited.lower, visited.upper - limit.upper),
                 std::max(visited.upper - limit.lower, limit.lower - visited.lower));
    const double least =
        kSet.least_room *
        std::max({tube.deviation(last, index), plan.responses[chain.index(last, index)].deviation,
                  std::sqrt(row.unit_variance)});
    const double room = std::min(
        std::max(reach, least),
        std::max(transcription_->limits().room_at_rest(index, limit), least / kSet.least_room));
    new_rooms_[index] = row.is_hard() && room > 0 ? room : kInfinity;
    changed |= std::max(new_rooms_[index], rooms_[index]) >
               kSet.stale_room * std::min(new_rooms_[index], rooms_[index]);
  }
  if (changed) rooms_ = new_rooms_;
  if (!changed && std::exchange(has_feedback_, true)) return false;
  has_feedback_ = true;
  weights_.rows = rooms_.array().square().inverse();  // Bryson's rule
  weights_.effort = 0;
  for (int index = 0; index < rooms_.size(); ++index) {
    weights_.effort = std::max(
        weights_.effort, weights_.rows[index] * plan.rows[chain.index(last, index)].unit_variance /
                             kSettings.tube.stiffest);
  }
  if (weights_.effort == 0) weights_.effort = 1;
  return true;
}

// A step's motion d = x[i+1] − x[i] follows the same dynamics as x, so the Riccati matrix S is a
// Lyapunov function of it. The feedback takes the w of least dᵀ S d.
void TerminalSet::find_feedback(Chain& chain) {
  const int n = chain.shape().states, m = chain.shape().noises, last = chain.length() - 1;
  const Stage stage = chain.stage(last);
  const Eigen::OuterStride<> stride(chain.padded());
  const Chain::MatrixMap input(stage.noise, n, m, stride);
  motion_.resize(n, n + 1);
  motion_ << Chain::MatrixMap(stage.transition, n, n, stride), Chain::VectorMap(stage.offset, n);
  motion_.diagonal().array() -= 1;
  origin_ = chain.mean(last);
  for (int j = 0; j < n; ++j) motion_.col(n) += origin_[j] * motion_.col(j);
  pushed_ = loop_.settled_precision().lazyProduct(input);
  curvature_ = input.transpose().lazyProduct(pushed_);
  curvature_.diagonal().array() += weights_.effort * kSet.share_of_effort;
  if (chain.shape().noise_sites)
    curvature_.diagonal() += kSet.share_of_effort * weights_.rows.head(m);
  gain_ = -pushed_.transpose().lazyProduct(motion_);
  ldlt_.compute(curvature_);
  for (int column = 0; column <= n; ++column)
    gain_.col(column) = rest_ = ldlt_.solve(gain_.col(column));
  step_.setIdentity(n + 1, n + 1);
  step_.topRows(n) += motion_ + input.lazyProduct(gain_);

  rows_.resize(n + 1, rooms_.size() * 2 * kSet.doublings);
  for (int index = 0; index < rooms_.size(); ++index) {
    if (index < chain.shape().first_state_row()) {
      rows_.col(index) = gain_.row(index);
    } else {
      rows_.col(index) = step_.topRows(n).transpose().lazyProduct(chain.row(last, index));
      rows_(n, index) += chain.row(last, index).dot(origin_);
    }
  }
  own_rows_.resize(n, rooms_.size());
  for (int index = 0; index < rooms_.size(); ++index) own_rows_.col(index) = chain.row(last, index);
  scales_ = loop_.settled_precision().diagonal().unaryExpr(
      [](double own) { return own > 0 ? 1 / std::sqrt(own) : 0; });
}

// The rows after 1, 2, 3, 4, 6, 8, 12, … steps, by squaring. Returns how many of those it has.
int TerminalSet::look_ahead(Step most_steps) {
  int levels = 1;
  for (; levels < 2 * kSet.doublings && steps_at(levels - 1) < most_steps; ++levels) {
    checkpoint();
    if (levels >= 4 && levels % 2 == 0) {
      spare_ = step_.lazyProduct(step_);
      step_.swap(spare_);
    }
    rows_at(levels) = step_.transpose().lazyProduct(rows_at(levels - 1));
    if (!rows_at(levels).allFinite()) break;
  }
  return levels;
}

// A sample is kept if it differs by this share from the last one kept, in its direction or, against
// the room, in its value: EP would count a repeated limit twice. Returns false if too many do.
bool TerminalSet::take_samples(int source, int levels, double distinct) {
  const Eigen::Index n = directions_.rows();
  const auto size_of = [&](const auto& row) { return row.cwiseProduct(scales_).norm(); };
  double largest = size_of(own_rows_.col(source));
  double last_value = own_rows_.col(source).dot(origin_);
  int count = count_;
  for (int level = 0; level < levels; ++level) {
    const auto direction = rows_at(level).col(source).head(n);
    const auto last = count > count_ ? directions_.col(count - 1) : own_rows_.col(source);
    largest = std::max(largest, size_of(direction));
    const double value = rows_at(level)(n, source);
    const bool differs = size_of(direction - last) > distinct * largest ||
                         std::abs(value - last_value) > kSet.drift * distinct * rooms_[source];
    if (!(differs && size_of(direction) > distinct * largest)) continue;
    last_value = value;
    if (count - count_ == kSet.samples) return false;
    directions_.col(count) = direction;
    samples_[count++] = {source, steps_at(level), value - direction.dot(origin_)};
  }
  count_ = count;
  return true;
}

bool TerminalSet::fit(const PlannedRows& plan, const Tube& tube, Step most_steps) {
  const Problem& problem = transcription_->problem();
  const ChainShape& shape = plan.chain.shape();
  const bool new_feedback = measure_rooms(plan, tube) || !shape.shared_dynamics ||
                            transcription_->limits().directions_vary();
  most_steps = std::min<Step>(most_steps, 1 << kSet.doublings);
  const bool ends_sooner =
      static_cast<double>(most_steps) < kSet.stale_steps * static_cast<double>(most_steps_);
  // Between moving walls a plan need not come to rest, so what the actuators can do is for Reach to
  // say, unless the plant can get beyond saving.
  const bool walls_move = transcription_->limits_move_after(plan.front + plan.chain.length());
  if (std::exchange(walls_move_, walls_move) == walls_move && !new_feedback && !ends_sooner &&
      !problem.rest_varies())
    return false;
  most_steps_ = most_steps;
  count_ = 0;
  is_empty_ = false;
  if (most_steps < 1) return true;
  if (!problem.is_time_invariant())
    unstable_ = grows(plan.plant.by_state(plan.front + plan.chain.length() - 1));
  if (new_feedback)
    loop_.settle(plan.chain, weights_, 1 << kSet.doublings,
                 loop_.is_warm() ? kSettings.tube.settled_again : kSet.settled_riccati);
  find_feedback(plan.chain);
  if (!step_.allFinite()) return true;
  const int levels = look_ahead(most_steps);
  for (int source = 0; source < rooms_.size(); ++source) {
    const Row& row = plan.rows[plan.chain.index(plan.chain.length() - 1, source)];
    if (walls_move && !unstable_ && row.rank >= kActuatorRank) continue;
    double distinct = kSet.distinct;
    while (rooms_[source] < kInfinity && !take_samples(source, levels, distinct)) distinct *= 1.5;
    // A row that every end leads to the same value has no sample.
    const auto last = rows_at(levels - 1).col(source);
    is_empty_ |= row.is_hard() &&
                 transcription_->resting_limit(source, row, plan.front + plan.chain.length())
                         .excess(last[shape.states]) >
                     std::max(last.head(shape.states).cwiseProduct(scales_).norm() / kSet.distinct,
                              std::sqrt(row.unit_variance));
  }
  return true;
}

void TerminalSet::archive(Archive& archive) {
  loop_.archive(archive);
  archive(rooms_, weights_.rows, weights_.effort, unstable_, has_feedback_, is_empty_, walls_move_,
          most_steps_, samples_, directions_, count_);
}

}  // namespace pathep
