#include "tightening/linear_limits.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/pacer.hpp"

namespace pathep {
namespace {

constexpr double kParallel = 1e-12;

bool varies(const Bounds* set) {
  return set != nullptr && (set->matrix.varies() || set->control_matrix.varies());
}

}  // namespace

LinearLimits::LinearLimits(const Problem& problem)
    : problem_(&problem), first_(problem.states + 2 * problem.controls), second_(first_.size()) {
  for (const IntervalSeries* limits : {&problem.control_limits, &problem.rate_limits}) {
    for (int j = 0; !limits->empty() && j < problem.controls; ++j) {
      sources_.push_back({nullptr, limits, j, 0, 1});
    }
  }
  for (const Bounds& set : problem.bounds) {
    directions_vary_ |= varies(&set);
    for (int row = 0; row < set.matrix.rows(); ++row) {
      sources_.push_back({&set, &set.limits, row, 0, 1});
    }
  }
  const auto never_binds = [](const Source& source) {
    const IntervalSeries& limits = *source.limits;
    const Step last = std::max(limits.lower.last_change(), limits.upper.last_change());
    for (Step step = std::min(limits.lower.start(), last); step <= last; ++step) {
      if (!limits.at(step, source.row).is_open()) return false;
    }
    return true;
  };
  sources_.erase(std::remove_if(sources_.begin(), sources_.end(), never_binds), sources_.end());

  std::vector<const Source*> leaders;
  Pacer pacer;
  for (Source& source : sources_) {
    const auto leader = std::find_if(leaders.begin(), leaders.end(), [&](const Source* other) {
      pacer.spend(first_.size());
      return always_parallel(source, *other);
    });
    source.merged_into = static_cast<int>(leader - leaders.begin());
    if (leader == leaders.end()) {
      leaders.push_back(&source);
      rows_.emplace_back().direction.resize(first_.size());
    }
    LimitRow& row = rows_[source.merged_into];
    source.scale = load_direction(source, 0, row.direction);
    row.firm |= source.bounds == nullptr;
    row.on_rate |= source.limits == &problem.rate_limits;
    row.on_control |=
        source.bounds == nullptr || (!source.bounds->control_matrix.empty() &&
                                     (source.bounds->control_matrix.varies() ||
                                      !row.direction.tail(2 * problem.controls).isZero(0)));
  }
  margins_vary_ = directions_vary_ || problem.noise_varies() || !problem.is_time_invariant();
}

bool LinearLimits::are_only_boxes_on_controls() const {
  const auto count = [this](bool LimitRow::* kind) {
    return std::count_if(rows_.begin(), rows_.end(), std::mem_fn(kind));
  };
  return !any_on_rate() && count(&LimitRow::firm) == problem_->controls &&
         count(&LimitRow::on_control) == problem_->controls;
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
    // Of two limits that exclude each other the earlier one wins, so a firm one always does.
    const double gap = std::max(scaled.lower - row.limit.upper, row.limit.lower - scaled.upper);
    row.contradictory |= gap > 4 * kEpsilon * std::abs(row.limit.clamp(scaled.lower));
    row.limit = {row.limit.clamp(scaled.lower), row.limit.clamp(scaled.upper)};
  }
  return rows_;
}

const std::vector<LimitRow>& LinearLimits::at(Step step, Tightening& tightening,
                                              const Jacobians& plant, Step earliest) {
  at(step);
  if (margins_known_ && !margins_vary_) return rows_;
  const int n = problem_->states, m = problem_->controls;
  for (LimitRow& row : rows_) {
    row.margin = tightening.of(plant, step, earliest, row.direction.head(n),
                               row.direction.segment(n, m), row.direction.tail(m));
  }
  margins_known_ = true;
  return rows_;
}

}  // namespace pathep
