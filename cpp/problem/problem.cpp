#include "problem/problem.hpp"

#include <algorithm>

#include "base/settings.hpp"
#include "math/linear_algebra.hpp"

namespace pathep {
namespace {

// The violation of a row with these slopes that the solvers' rounding may leave.
template <class Slopes>
double rounding_of(const Slopes& slopes, const VectorView& from, const VectorView& to) {
  return slopes.cwiseAbs().dot(kSettings.rounding_of_move * (to - from).cwiseAbs() +
                               256 * kEpsilon * to.cwiseAbs());
}

template <class Slopes>
double rounding_of(const Slopes& slopes, const VectorView& control) {
  return kSettings.rounding_of_move * slopes.cwiseAbs().dot(control.cwiseAbs());
}

template <class Test>
bool any_row(const std::vector<Bounds>& all, Test test) {
  for (const Bounds& set : all) {
    for (int row = 0; row < set.rows(); ++row) {
      if (test(set, row)) return true;
    }
  }
  return false;
}

}  // namespace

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

bool Problem::noise_varies() const {
  return noise_cov.varies() || disturbance_cov.varies() || estimate_cov.varies();
}

bool Problem::has_noise() const {
  return !noise_cov.values().isZero(0) || !disturbance_cov.values().isZero(0) ||
         !estimate_cov.values().isZero(0);
}

bool Problem::has_function_limits() const {
  return std::any_of(constraints.begin(), constraints.end(),
                     [](const Constraint& own) { return own.as<FunctionLimit>() != nullptr; });
}

bool Problem::has_soft_bounds() const {
  return any_row(bounds,
                 [](const Bounds& set, int row) { return !set.enforcement[row].is_hard(); });
}

VaryingSteps Problem::varying_bounds() const {
  VaryingSteps steps;
  for (const Bounds& set : bounds)
    steps.note({&set.matrix, &set.control_matrix, &set.limits.lower, &set.limits.upper});
  return steps;
}

VaryingSteps Problem::varying_limits() const {
  return varying_bounds().note(
      {&control_limits.lower, &control_limits.upper, &rate_limits.lower, &rate_limits.upper});
}

VaryingSteps Problem::varying_data() const {
  VaryingSteps steps =
      varying_limits().note({&linear.transition, &linear.input, &linear.offset, &rate_cost});
  for (const Quadratic* cost : {&control_cost, &state_cost})
    steps.note({&cost->weight, &cost->target, &cost->linear});
  return steps;
}

bool Problem::limits_states() const {
  return !constraints.empty() || any_row(bounds, [](const Bounds& set, int row) {
    return set.enforcement[row].is_hard() && (set.matrix.varies() || !set.limits_actuator(0, row));
  });
}

bool Problem::limits_controls() const {
  return !control_limits.empty() || !rate_limits.empty() || has_function_limits() ||
         any_row(bounds, [](const Bounds& set, int) { return !set.control_matrix.empty(); });
}

bool Problem::calls_interpreter() const {
  const auto calls = [](const FunctionPtr& part) { return part && part->calls_interpreter(); };
  return calls(nonlinear) || calls(state_function) || calls(end_function) ||
         std::any_of(constraints.begin(), constraints.end(), [&](const Constraint& own) {
           const auto* limit = own.as<FunctionLimit>();
           return limit != nullptr && calls(limit->function);
         });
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
  nonlinear->linearise({step}, as_point(state), as_point(control), Order::kFirst, result);
  return Eigen::Map<RowMatrix>(result.jacobian.data(), states, states + controls).leftCols(states);
}

double Problem::step_cost(Step step, const VectorView& state, const Vector* previous,
                          const VectorView& control, const VectorView& next) const {
  double cost = quadratic_cost(step, control, next);
  if (previous != nullptr) cost += move_cost(step, *previous, control);
  if (has_other_costs()) {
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
  for (const Constraint& constraint : constraints) constraint.add_costs(moves, costs);
  for (const Bounds& set : bounds) {
    for (int row = 0; row < set.rows(); ++row) {
      for (Eigen::Index i = 0; !set.enforcement[row].is_hard() && i < costs.size(); ++i) {
        const Step step = moves.steps[i];
        double value = set.matrix.matrix(step).row(row).dot(moves.to.row(i));
        if (!set.control_matrix.empty())
          value += set.control_matrix.matrix(step).row(row).dot(moves.controls.row(i));
        costs[i] += set.enforcement[row].price * set.limits.at(step, row).violation(value);
      }
    }
  }
}

double Problem::move_cost(Step step, const VectorView& previous, const VectorView& control) const {
  double total = 0;
  for (int j = 0; !rate_cost.empty() && j < controls; ++j)
    total +=
        0.5 * (control[j] - previous[j]) * rate_cost.matrix(step).row(j).dot(control - previous);
  return total;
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

Diagnosis Problem::bounds_violation(Step step, const VectorView& state, const VectorView& control,
                                    const VectorView& next) const {
  if (!next.allFinite()) return {step, kNoConstraint, 0, kInfinity};
  Diagnosis worst;
  for (const Bounds& set : bounds) {
    for (int row = 0; row < set.rows(); ++row) {
      const double excess = set.limits.at(step, row).excess(set.value(step, row, next, control));
      if (!(excess > worst.violation) || !set.enforcement[row].is_hard()) continue;
      double rounding = rounding_of(set.matrix.matrix(step).row(row), state, next);
      if (!set.control_matrix.empty())
        rounding += rounding_of(set.control_matrix.matrix(step).row(row), control);
      if (excess > rounding) worst = {step, set.index, row, excess};
    }
  }
  return worst;
}

Diagnosis Problem::violation(Step step, const VectorView& state, const VectorView& control,
                             const VectorView& next) const {
  Diagnosis worst = bounds_violation(step, state, control, next);
  if (worst.violation == kInfinity) return worst;
  for (const Constraint& constraint : constraints) {
    Linearisation local;
    local.values.resize(1, constraint.rows());
    constraint.values({{step}, as_point(state), as_point(control), as_point(next)}, local.values);
    const auto rounding = [&](int row) {
      const auto* limit = constraint.as<FunctionLimit>();
      if (limit == nullptr) return 0.0;
      if (local.jacobian.size() == 0)
        limit->function->linearise({step}, as_point(next), as_point(control), Order::kFirst, local);
      const auto slopes =
          local.jacobian.row(0).segment(row * (states + controls), states + controls);
      return rounding_of(slopes.head(states), state, next) +
             rounding_of(slopes.tail(controls), control);
    };
    for (int row = 0; row < constraint.rows(); ++row) {
      const double excess = constraint.limit(step, row).excess(local.values(0, row));
      if (excess > worst.violation && constraint.enforcement(row).is_hard() &&
          excess > rounding(row))
        worst = {step, constraint.source(row).index, constraint.source(row).row, excess};
    }
  }
  return worst;
}

Series square_roots(const Series& covariances) {
  return covariances.map([&](Step step) { return square_root(covariances.matrix(step)); });
}

}  // namespace pathep
