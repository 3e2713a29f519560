#include "tightening/linear_limits.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "base/pacer.hpp"

namespace pathep {
namespace {

constexpr double kParallel = 1e-12;

bool varies(const Bounds* set) {
  return set != nullptr && (set->matrix.varies() || set->control_matrix.varies());
}

// Whether a row only sums or repeats the controls, as when a user makes the command a state.
bool holds_a_command(const Problem& problem, const Bounds& set, int row) {
  if (!problem.is_time_invariant() || varies(&set)) return false;
  const Vector direction = set.matrix.matrix(0).row(row);
  const Vector before = problem.linear.transition.matrix(0).transpose().lazyProduct(direction);
  return (before == direction || before.isZero(0)) &&
         (problem.disturbance_cov.empty() ||
          problem.disturbance_cov.matrix(0).lazyProduct(direction).isZero(0));
}

}  // namespace

LinearLimits::Source LinearLimits::source_of(const Bounds& set, int row) const {
  bool actuator = true;
  const Step end = std::max(set.matrix.end(), set.control_matrix.end());
  for (Step step = set.matrix.start(); actuator && step < end; ++step)
    actuator = set.limits_actuator(step, row);
  const int control = varies(&set) ? -1 : set.lone_control(0, row);
  const int rank =
      control >= 0 ? kControlRangeRank
      : actuator   ? kActuatorRank
                   : rank_of(set.enforcement[row]) + (holds_a_command(*problem_, set, row) ? 1 : 0);
  return {&set, &set.limits, row, rank, control};
}

// The controls' ranges come first, in order.
void LinearLimits::list_sources() {
  const Problem& problem = *problem_;
  for (int j = 0; j < problem.controls; ++j) {
    if (!problem.control_limits.empty())
      sources_.push_back({nullptr, &problem.control_limits, j, kControlRangeRank, j});
    if (!problem.rate_limits.empty())
      sources_.push_back({nullptr, &problem.rate_limits, j, kActuatorRank});
  }
  Pacer pacer;
  for (const Bounds& set : problem.bounds) {
    directions_vary_ |= varies(&set);
    for (int row = 0; row < set.rows(); ++row) {
      pacer.spend(square(problem.states));
      sources_.push_back(source_of(set, row));
    }
  }
  const auto never_binds = [](const Source& source) {
    const auto [first, end] = source.limits->steps();
    for (Step step = first; step < end; ++step) {
      if (!source.limits->at(step, source.row).is_open()) return source.price() == 0;
    }
    return true;
  };
  sources_.erase(std::remove_if(sources_.begin(), sources_.end(), never_binds), sources_.end());
  std::stable_sort(sources_.begin(), sources_.end(), [](const Source& a, const Source& b) {
    return a.control >= 0 && (b.control < 0 || a.control < b.control);
  });
}

LinearLimits::LinearLimits(const Problem& problem)
    : problem_(&problem), first_(problem.states + 2 * problem.controls), second_(first_.size()) {
  list_sources();

  std::vector<const Source*> leaders;
  Pacer pacer;
  for (Source& source : sources_) {
    const auto leader = std::find_if(leaders.begin(), leaders.end(), [&](const Source* other) {
      pacer.spend(first_.size());
      return source.rank == other->rank && std::min(source.price(), other->price()) == kInfinity &&
             always_parallel(source, *other);
    });
    source.merged_into = static_cast<int>(leader - leaders.begin());
    if (leader == leaders.end()) {
      leaders.push_back(&source);
      rows_.emplace_back().direction.resize(first_.size());
    }
    LimitRow& row = rows_[source.merged_into];
    source.scale = load_direction(source, 0, row.direction);
    row.rank = source.rank;
    row.on_rate |= source.limits == &problem.rate_limits;
    row.on_control |= !row.direction.tail(2 * problem.controls).isZero(0) ||
                      (source.bounds != nullptr && source.bounds->control_matrix.varies());
  }
  responses_vary_ = directions_vary_ || problem.noise_varies() ||
                    problem.control_cost.weight.varies() || !problem.is_time_invariant();
}

std::vector<Interval> LinearLimits::hulls(VaryingSteps steps) {
  auto all = paced_vector<std::vector<Interval>>((steps.last - steps.first + 1) * rows_.size());
  Pacer pacer;
  for (Step step = steps.last; step >= steps.first && !directions_vary_; --step) {
    pacer.spend(16.0 * size());
    Interval* own = &all[(step - steps.first) * size()];
    for (const LimitRow& row : at(step))
      *own = step < steps.last ? hull(row.limit, own[size()]) : row.limit, ++own;
  }
  return all;
}

bool LinearLimits::any_on_state() const {
  return std::any_of(sources_.begin(), sources_.end(), [](const Source& source) {
    return source.rank < kActuatorRank && source.price() == kInfinity;
  });
}

bool LinearLimits::are_only_ranges_on_controls() const {
  const auto is_range = [](const LimitRow& row) { return row.rank == kControlRangeRank; };
  return std::count_if(rows_.begin(), rows_.end(), is_range) == problem_->controls &&
         std::count_if(rows_.begin(), rows_.end(), std::mem_fn(&LimitRow::on_control)) ==
             problem_->controls;
}

// Writes the direction with its largest entry scaled to 1, and returns that entry.
double LinearLimits::load_direction(const Source& source, Step step, Vector& direction) const {
  const int n = problem_->states, m = problem_->controls;
  direction.setZero();
  if (source.bounds == nullptr) {
    direction[n + source.row + (source.limits == &problem_->rate_limits ? m : 0)] = 1;
    return 1;
  }
  direction.head(n) = source.bounds->matrix.matrix(step).row(source.row);
  if (!source.bounds->control_matrix.empty()) {
    direction.segment(n, m) = source.bounds->control_matrix.matrix(step).row(source.row);
  }
  const double largest = direction.cwiseAbs().maxCoeff();
  if (largest == 0) return 1;
  // The first entry that ties for largest, so that rounding cannot flip parallel rows.
  const double scale = *std::find_if(direction.begin(), direction.end(), [&](double entry) {
    return std::abs(entry) >= (1 - 1e-9) * largest;
  });
  direction /= scale;
  return scale;
}

bool LinearLimits::always_parallel(const Source& a, const Source& b) {
  Step first = kEndless, last = 0;
  for (const Bounds* set : {a.bounds, b.bounds}) {
    if (!varies(set)) continue;
    first = std::min(first, set->matrix.start());
    last = std::max({last, set->matrix.last_change(), set->control_matrix.last_change()});
  }
  for (Step step = std::min(first, last); step <= last; ++step) {
    load_direction(a, step, first_);
    load_direction(b, step, second_);
    if ((first_ - second_).cwiseAbs().maxCoeff() > kParallel) return false;
  }
  return true;
}

const std::vector<LimitRow>& LinearLimits::at(Step step) {
  for (LimitRow& row : rows_) {
    row.limit = {};
    row.contradictory = false;
  }
  for (Source& source : sources_) {
    LimitRow& row = rows_[source.merged_into];
    if (varies(source.bounds)) source.scale = load_direction(source, step, row.direction);
    const Interval given = source.limits->at(step, source.row);
    Interval scaled{given.lower / source.scale, given.upper / source.scale};
    if (source.scale < 0) std::swap(scaled.lower, scaled.upper);
    row.price = source.price() * std::abs(source.scale);
    const RowSource given_as{source.bounds != nullptr ? source.bounds->index : kNoConstraint,
                             source.row};
    if (scaled.lower > row.limit.lower) row.lower_source = given_as;
    if (scaled.upper < row.limit.upper) row.upper_source = given_as;
    // Of two limits that exclude each other the earlier one wins, so `control_limits` always does.
    const double gap = std::max(scaled.lower - row.limit.upper, row.limit.lower - scaled.upper);
    row.contradictory |= gap > 4 * kEpsilon * std::abs(row.limit.clamp(scaled.lower));
    row.limit = {row.limit.clamp(scaled.lower), row.limit.clamp(scaled.upper)};
  }
  return rows_;
}

const std::vector<LimitRow>& LinearLimits::at(Step step, RowResponses& responses,
                                              const Jacobians& plant, Step earliest) {
  at(step);
  const int n = problem_->states, m = problem_->controls;
  if (std::exchange(responses_known_, true) && !responses_vary_) return rows_;
  for (LimitRow& row : rows_) {
    row.response = responses.of(plant, step, earliest, row.direction.head(n),
                                row.direction.segment(n, m), row.direction.tail(m));
  }
  return rows_;
}

}  // namespace pathep
