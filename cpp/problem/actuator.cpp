#include "problem/actuator.hpp"

#include <cmath>

#include "base/settings.hpp"

namespace pathep {
namespace {

// The controls that a row of Bounds allows, rounded inward.
Interval allowed_by(const Bounds& set, Step step, int row, int control) {
  const double weight = set.control_matrix.matrix(step)(row, control);
  const Interval limit = set.limits.at(step, row);
  Interval range{limit.lower / weight, limit.upper / weight};
  if (weight < 0) std::swap(range.lower, range.upper);
  if (limit.excess(weight * range.lower) > 0)
    range.lower = std::nextafter(range.lower, range.upper);
  if (limit.excess(weight * range.upper) > 0)
    range.upper = std::nextafter(range.upper, range.lower);
  return range;
}

// Calls visit(value, limit, slopes in the control) for each row on the control alone that is
// broken. The control may change between calls.
template <class Visit>
void for_each_broken_row(const Problem& problem, Step step, const VectorView& state,
                         const VectorView& control, Visit visit) {
  for (const Bounds& set : problem.bounds) {
    for (int row = 0; !set.control_matrix.empty() && row < set.rows(); ++row) {
      if (!set.limits_actuator(step, row)) continue;
      const auto slopes = set.control_matrix.matrix(step).row(row).transpose();
      if (set.limits.at(step, row).excess(slopes.dot(control)) > 0)
        visit(slopes.dot(control), set.limits.at(step, row), slopes);
    }
  }
  const int n = problem.states, m = problem.controls;
  for (const Constraint& constraint : problem.constraints) {
    const auto* limit = constraint.as<FunctionLimit>();
    if (limit == nullptr) continue;
    Vector next(n);
    problem.advance(step, state, control, next);
    Linearisation local;
    local.values.resize(1, constraint.rows());
    limit->function->evaluate({step}, as_point(next), as_point(control), local.values);
    for (int row = 0; row < constraint.rows(); ++row) {
      const Interval allowed = limit->limits.at(step, row);
      if (!limit->enforcement[row].is_hard() || !(allowed.excess(local.values(0, row)) > 0))
        continue;
      if (local.jacobian.size() == 0)
        limit->function->linearise({step}, as_point(next), as_point(control), Order::kFirst, local);
      const Eigen::Map<const Vector> slopes(&local.jacobian(0, row * (n + m)), n + m);
      if (!slopes.head(n).isZero(0)) continue;
      if (visit(local.values(0, row), allowed, slopes.tail(m))) break;
    }
  }
}

}  // namespace

Interval control_range(const Problem& problem, Step step, int control) {
  Interval range =
      problem.control_limits.empty() ? Interval{} : problem.control_limits.at(step, control);
  for (const Bounds& set : problem.bounds) {
    for (int row = 0; !set.control_matrix.empty() && row < set.rows(); ++row) {
      if (set.control_matrix.matrix(step)(row, control) == 0 || set.lone_control(step, row) < 0)
        continue;
      const Interval own = allowed_by(set, step, row, control);
      range = {range.clamp(own.lower), range.clamp(own.upper)};
    }
  }
  return range;
}

void saturate(const Problem& problem, Step step, const Vector* previous,
              Eigen::Ref<Vector> control) {
  for (int j = 0; j < problem.controls; ++j) {
    if (previous != nullptr && !problem.rate_limits.empty()) {
      const Interval rate = problem.rate_limits.at(step, j);
      const double last = (*previous)[j];
      control[j] = Interval{last + rate.lower, last + rate.upper}.clamp(control[j]);
      // The sum was rounded, and the limit is on the difference as the user will compute it.
      if (rate.excess(control[j] - last) > 0) control[j] = std::nextafter(control[j], last);
    }
    control[j] = control_range(problem, step, j).clamp(control[j]);
  }
}

bool keep_actuator_limits(const Problem& problem, Step step, const VectorView& state,
                          const Vector* previous, Eigen::Ref<Vector> control) {
  saturate(problem, step, previous, control);
  for (int round = 0; round < kSettings.actuator.most_rounds; ++round) {
    bool moved = false;
    for_each_broken_row(
        problem, step, state, control, [&](double value, Interval limit, const auto& slopes) {
          const double rounding = 4 * kEpsilon * slopes.cwiseProduct(control).template lpNorm<1>();
          const double miss = limit.clamp(value) - value;
          if (!(slopes.squaredNorm() > 0) || std::abs(miss) + limit.width() <= rounding)
            return false;
          const double beyond =
              std::min(kSettings.actuator.overshoot * std::abs(miss) + rounding, limit.width() / 2);
          control += slopes * ((miss + std::copysign(beyond, miss)) / slopes.squaredNorm());
          return moved = true;
        });
    if (!moved) return true;
    saturate(problem, step, previous, control);
  }
  return false;
}

}  // namespace pathep
