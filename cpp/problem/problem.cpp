#include "problem/problem.hpp"

#include <algorithm>

#include "math/linear_algebra.hpp"

namespace pathep {

double Quadratic::operator()(Step step, const VectorView& z, const std::vector<int>& angles) const {
  if (empty()) return 0;
  const auto w = weight.matrix(step);
  const auto centre = target.vector(step), slope = linear.vector(step);
  if (!angles.empty()) {
    Vector error = z - centre;
    for (const int angle : angles) error[angle] = wrapped(error[angle]);
    return 0.5 * error.dot(w.lazyProduct(error)) + slope.dot(z);
  }
  double total = 0;
  for (Eigen::Index i = 0; i < z.size(); ++i) {
    total += 0.5 * (z[i] - centre[i]) * w.row(i).dot(z - centre) + slope[i] * z[i];
  }
  return total;
}

double Bounds::value(Step step, int row, const VectorView& next, const VectorView& control) const {
  const double from_state = matrix.matrix(step).row(row).dot(next);
  return control_matrix.empty() ? from_state
                                : from_state + control_matrix.matrix(step).row(row).dot(control);
}

bool Problem::noise_varies() const {
  return noise_cov.varies() || disturbance_cov.varies() || estimate_cov.varies() ||
         control_cost.weight.varies() || control_cost.target.varies() ||
         control_cost.linear.varies();
}

bool Problem::limits_controls() const {
  return !control_limits.empty() || !rate_limits.empty() ||
         std::any_of(bounds.begin(), bounds.end(),
                     [](const Bounds& set) { return !set.control_matrix.empty(); }) ||
         std::any_of(constraints.begin(), constraints.end(),
                     [](const auto& limit) { return limit->involves_control(); });
}

bool Problem::calls_interpreter() const {
  const auto calls = [](const auto& part) { return part && part->calls_interpreter(); };
  return calls(nonlinear) || calls(state_function) || calls(end_function) ||
         std::any_of(constraints.begin(), constraints.end(), calls);
}

void Problem::advance(Step step, const VectorView& state, const VectorView& control,
                      Eigen::Ref<Vector> next) const {
  if (nonlinear) {
    nonlinear->evaluate({step}, as_point(state), as_point(control),
                        Eigen::Map<Matrix>(next.data(), 1, states));
    return;
  }
  next = linear.transition.matrix(step).lazyProduct(state) +
         linear.input.matrix(step).lazyProduct(control) + linear.offset.vector(step);
}

void Problem::advance_points(Step step, const MatrixView& from, const MatrixView& acting,
                             Eigen::Ref<Matrix> to) const {
  nonlinear->evaluate({step}, from, acting, to);
  for (const int angle : nonlinear->angles()) {
    to.col(angle) = from.col(angle) + (to.col(angle) - from.col(angle)).unaryExpr(&wrapped);
  }
}

RowMatrix Problem::transition(Step step, const VectorView& state, const VectorView& control) const {
  if (!nonlinear) return linear.transition.matrix(step);
  Linearisation result;
  nonlinear->linearise({step}, as_point(state), as_point(control), false, result);
  return Eigen::Map<RowMatrix>(result.jacobian.data(), states, states + controls).leftCols(states);
}

double Problem::step_cost(Step step, const VectorView& state, const VectorView& control,
                          const VectorView& next) const {
  double cost = quadratic_cost(step, control, next);
  if (state_function || !constraints.empty()) {
    add_other_costs({{step}, as_point(state), as_point(control), as_point(next)},
                    Eigen::Map<Vector>(&cost, 1));
  }
  return cost;
}

double Problem::quadratic_cost(Step step, const VectorView& control, const VectorView& next) const {
  return control_cost(step, control) + state_cost(step, next, angles);
}

void Problem::add_other_costs(const Moves& moves, Eigen::Ref<Vector> costs) const {
  if (state_function) {
    Matrix values(costs.size(), 1);
    state_function->evaluate(moves.steps, moves.to, moves.to.leftCols(0), values);
    costs += state_function_scale * values;
  }
  for (const auto& constraint : constraints) constraint->add_costs(moves, costs);
}

double Problem::final_cost(const VectorView& state) const {
  double cost = end_cost(0, state, angles);
  add_end_function(as_point(state), Eigen::Map<Vector>(&cost, 1));
  return cost;
}

void Problem::add_end_function(const MatrixView& points, Eigen::Ref<Vector> costs) const {
  if (!end_function) return;
  const Matrix named = points(Eigen::all, end_states);
  Matrix values(costs.size(), 1);
  end_function->evaluate({}, named, named.leftCols(0), values);
  costs += values;
}

Diagnosis Problem::bounds_violation(Step step, const VectorView& control,
                                    const VectorView& next) const {
  if (!next.allFinite()) return {step, kNoConstraint, 0, kInfinity};
  Diagnosis worst;
  for (const Bounds& set : bounds) {
    for (int row = 0; row < set.matrix.rows(); ++row) {
      const double excess = set.limits.at(step, row).excess(set.value(step, row, next, control));
      if (excess > worst.violation) worst = {step, set.index, row, excess};
    }
  }
  return worst;
}

Diagnosis Problem::violation(Step step, const VectorView& state, const VectorView& control,
                             const VectorView& next) const {
  Diagnosis worst = bounds_violation(step, control, next);
  if (worst.violation == kInfinity) return worst;
  for (const auto& constraint : constraints) {
    Matrix values(1, constraint->rows());
    constraint->values({{step}, as_point(state), as_point(control), as_point(next)}, values);
    for (int row = 0; row < constraint->rows(); ++row) {
      const double excess = constraint->limit(step, row).excess(values(0, row));
      if (!(excess > worst.violation)) continue;
      const Constraint::Source source = constraint->source(row);
      worst = {step, source.index, source.row, excess};
    }
  }
  return worst;
}

void Problem::saturate(Step step, const Vector* previous, Eigen::Ref<Vector> control) const {
  for (int j = 0; j < controls; ++j) {
    if (previous != nullptr && !rate_limits.empty()) {
      const Interval rate = rate_limits.at(step, j);
      const double last = (*previous)[j];
      control[j] = Interval{last + rate.lower, last + rate.upper}.clamp(control[j]);
      // The sum was rounded, and the limit is on the difference as the user will compute it.
      if (rate.excess(control[j] - last) > 0) control[j] = std::nextafter(control[j], last);
    }
    if (!control_limits.empty()) control[j] = control_limits.at(step, j).clamp(control[j]);
  }
}

Series square_roots(const Series& covariances) {
  return covariances.map([&](Step step) { return square_root(covariances.matrix(step)); });
}

}  // namespace pathep
