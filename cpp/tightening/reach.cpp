#include "tightening/reach.hpp"

#include <algorithm>
#include <cmath>

#include "problem/actuator.hpp"
#include "transcription/transcription.hpp"

namespace pathep {
namespace {

Interval usable_part(Interval range) {
  const double width = range.width();
  return std::isfinite(width) ? inset(range, (1 - kSettings.reach.share_of_range) * width / 2)
                              : range;
}

}  // namespace

Reach::Reach(const Transcription& transcription)
    : problem_(&transcription.problem()),
      limits_(transcription.limits()),
      states_(problem_->states, transcription.needs_reach(0) ? transcription.longer_horizon() : 0),
      known_limits_(states_.cols() * limits_.size()),
      spare_ranges_(states_.cols() * problem_->controls),
      motion_(problem_->states),
      row_(problem_->states),
      spare_(problem_->states) {}

// What stage i may do, after the path's first control.
Interval Reach::usable_range(int i, int control) const {
  const Step step = path_->front() + i;
  const Interval range = usable_part(control_range(*problem_, step, control));
  if (problem_->rate_limits.empty()) return range;
  const Interval rate = usable_part(problem_->rate_limits.at(step, control));
  const double first = path_->controls()(0, control);
  const Interval ramp{first + i * rate.lower, first + i * rate.upper};
  return {ramp.clamp(range.lower), ramp.clamp(range.upper)};
}

// It follows the change from the path, and past its end from its last state.
void Reach::run_on() {
  const int last = path_->length() - 1;
  row_.setZero();
  for (int i = 1; i <= last + steps_; ++i) {
    const Step known = path_->front() + std::min(i, last);
    spare_ = plant_->by_state(known).lazyProduct(row_);
    if (i > last) spare_ += motion_;
    for (int j = 0; j < problem_->controls; ++j) {
      const Interval range = usable_range(i, j);
      const double planned = path_->controls()(std::min(i, last), j), used = range.clamp(planned);
      spare_ranges_[i * problem_->controls + j] = {range.lower - used, range.upper - used};
      if (used != planned) spare_ += (used - planned) * plant_->by_control(known).col(j);
    }
    row_.swap(spare_);
    if (i > last) states_.col(i - last) = path_->states().row(last + 1).transpose() + row_;
  }
}

void Reach::begin(const Path& path, const Jacobians& plant, int steps) {
  path_ = &path, plant_ = &plant, steps_ = steps;
  const int last = path.length() - 1;
  spare_ = path.states().row(last + 1) - path.states().row(last);
  motion_ = plant.by_state(path.front() + last).lazyProduct(spare_);
  run_on();
  const Step first = path.front() + last + 1;
  if (first < first_known_ || first > end_known_) end_known_ = first;
  for (first_known_ = first; end_known_ < first + steps; ++end_known_) {
    std::size_t at = end_known_ % states_.cols();
    for (const LimitRow& row : limits_.at(end_known_))
      known_limits_[at] = row.limit, at += states_.cols();
  }
}

// The steps ahead are 1, 2, 3, 4, 6, 9, …, and each stands for those up to the next.
template <class CanKeep>
bool Reach::holds_at_samples(CanKeep can_keep_over) const {
  for (int ahead = 1, next = 2; ahead <= steps_; ahead = next, next += next / 2) {
    if (!can_keep_over(ahead, std::min(next, steps_ + 1))) return false;
  }
  return true;
}

bool Reach::can_keep(const VectorView& direction, Interval limit, double back_off) {
  return holds_at_samples(
      [&](int ahead, int) { return can_keep_at(ahead, direction, inset(limit, back_off)); });
}

bool Reach::can_keep(int row, double back_off) {
  const Step columns = states_.cols();
  const Interval* limits = &known_limits_[row * columns];
  Step at = first_known_ % columns;
  const Vector* direction = &limits_.at(first_known_)[row].direction;
  return holds_at_samples([&](int ahead, int next) {
    Interval bounds;
    for (int k = ahead; k < next; ++k, at = at + 1 < columns ? at + 1 : 0) {
      if (k == ahead || !limits_.directions_vary())
        bounds = intersection(bounds, inset(limits[at], back_off));
    }
    if (limits_.directions_vary()) direction = &limits_.at(first_known_ + ahead - 1)[row].direction;
    return can_keep_at(ahead, direction->head(problem_->states), bounds);
  });
}

// Each side is taken alone.
bool Reach::can_keep_at(int ahead, const VectorView& direction, Interval bounds) {
  const double value = direction.dot(states_.col(ahead));
  return (!(value < bounds.lower) || can_move(direction, ahead, bounds.lower - value)) &&
         (!(value > bounds.upper) || can_move(direction, ahead, bounds.upper - value));
}

bool Reach::can_move(const VectorView& direction, int ahead, double needed) {
  const Problem& problem = *problem_;
  const int last = path_->length() - 1;
  row_ = needed > 0 ? 1.0 * direction : -1.0 * direction;
  double moved = 0;
  for (int i = last + ahead; i > 0; --i) {
    const Step known = path_->front() + std::min(i, last);
    for (int j = 0; j < problem.controls; ++j) {
      const double slope = plant_->by_control(known).col(j).dot(row_);
      if (slope == 0) continue;
      const Interval spare = spare_ranges_[i * problem.controls + j];
      moved += slope * (slope > 0 ? spare.upper : spare.lower);
    }
    if (moved == kInfinity) break;
    spare_ = plant_->by_state(known).transpose().lazyProduct(row_);
    row_.swap(spare_);
  }

  return !(moved < std::abs(needed));
}

}  // namespace pathep
