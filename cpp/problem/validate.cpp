#include "problem/validate.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "base/pacer.hpp"
#include "math/linear_algebra.hpp"

namespace pathep {
namespace {

constexpr double kSinglePrecision = 2e-6;  // users' matrices may have been computed in it

void require(bool holds, const char* name, const char* wanted) {
  if (!holds) throw std::invalid_argument(std::string(name) + " must " + wanted);
}

void check_shape(const char* name, const Series& series, int rows, int columns) {
  require(series.has_shape(rows, columns), name, "have the shape that the problem's sizes give");
}

void check_finite(const char* name, const Series& series, int rows, int columns = 1) {
  check_shape(name, series, rows, columns);
  require(series.values().allFinite(), name, "be finite");
}

void check_semidefinite(const char* name, const Series& series, int size) {
  if (series.empty()) return;
  check_finite(name, series, size, size);
  Pacer pacer;
  for (Step step = series.start(); step < series.end(); ++step) {
    pacer.spend(square(size + 16.0) * size);
    require(has_eigenvalues_above(series.matrix(step), -kSinglePrecision), name,
            "be positive semidefinite");
  }
}

void check_cost(const char* name, const Quadratic& cost, int size) {
  if (cost.empty()) return;
  check_semidefinite(name, cost.weight, size);
  check_finite(name, cost.target, size);
  check_finite(name, cost.linear, size);
}

void check_limits(const char* name, const IntervalSeries& limits, int rows) {
  check_shape(name, limits.lower, rows, 1);
  check_shape(name, limits.upper, rows, 1);
  const auto [first, end] = limits.steps();
  for (Step step = first; step < end; ++step) {
    const auto lower = limits.lower.vector(step).array(), upper = limits.upper.vector(step).array();
    require((lower <= upper && lower < kInfinity && upper > -kInfinity).all(), name,
            "have a real number between each lower and upper bound");
  }
}

void check_enforcement(const std::vector<Enforcement>& rows, int count) {
  require(static_cast<int>(rows.size()) == count, "constraints",
          "have a price and a priority for each row");
  for (const Enforcement& row : rows) {
    require(row.price >= 0, "soft", "be at least 0");
    require(std::abs(row.priority) <= kLargestPriority, "priority", "be at most a million in size");
  }
}

template <class Indices>
void check_states(const char* name, const Indices& indices, int states) {
  for (const int index : indices)
    require(index >= 0 && index < states, name, "be indices of states");
}

void check_constraint(const FunctionLimit& limit, int /*states*/) {
  require(limit.function != nullptr, "constraints", "have a function");
  check_limits("constraints", limit.limits, limit.function->outputs());
  check_enforcement(limit.enforcement, limit.function->outputs());
}

void check_constraint(const Corridor& corridor, int states) {
  require(corridor.track != nullptr, "constraints", "have a track");
  require(std::isfinite(corridor.progress_reward), "progress_reward", "be finite");
  check_states("axes", corridor.axes, states);
}

void check_constraint(const ObstacleField& field, int states) {
  require(!field.obstacles.empty(), "constraints", "have an obstacle in each field");
  for (const Obstacle& obstacle : field.obstacles) {
    require(!obstacle.shapes.empty(), "constraints", "have a shape for each obstacle");
    check_states("axes", obstacle.axes, states);
  }
}

}  // namespace

void validate(const Problem& problem) {
  const int n = problem.states, m = problem.controls;
  require(n > 0 && m > 0, "dynamics", "have a state and a control");
  require(problem.steps > 0 && problem.steps <= kEndless, "steps", "be at least 1");
  require(problem.delay >= 0, "delay", "be at least 0");
  if (problem.nonlinear) {
    require(problem.nonlinear->outputs() == n, "dynamics", "give each state");
  } else {
    check_finite("A", problem.linear.transition, n, n);
    check_finite("B", problem.linear.input, n, m);
    check_finite("offset", problem.linear.offset, n);
  }
  check_states("angles", problem.angles, n);

  require(!problem.noise_cov.empty(), "noise_cov", "be given");
  check_semidefinite("noise_cov", problem.noise_cov, m);
  check_semidefinite("disturbance_cov", problem.disturbance_cov, n);
  check_semidefinite("estimate_cov", problem.estimate_cov, n);

  require(!problem.control_cost.empty(), "control_cost", "be given");
  check_cost("control_cost", problem.control_cost, m);
  check_semidefinite("control_rate_cost", problem.rate_cost, m);
  check_cost("state_cost", problem.state_cost, n);
  check_cost("end_cost", problem.end_cost, n);
  require(!problem.state_function || problem.state_function->outputs() == 1, "state_cost",
          "give one value");
  require(!problem.end_function || problem.end_function->outputs() == 1, "end_cost",
          "give one value");
  check_states("the states of end_cost", problem.end_states, n);

  if (!problem.control_limits.empty()) check_limits("control_limits", problem.control_limits, m);
  if (!problem.rate_limits.empty()) check_limits("control_rate_limits", problem.rate_limits, m);
  for (const Bounds& set : problem.bounds) {
    check_finite("the matrix of Bounds", set.matrix, set.rows(), n);
    if (!set.control_matrix.empty())
      check_finite("control_matrix", set.control_matrix, set.rows(), m);
    check_limits("constraints", set.limits, set.rows());
    check_enforcement(set.enforcement, set.rows());
  }
  for (const Constraint& constraint : problem.constraints)
    std::visit([n](const auto& kind) { check_constraint(kind, n); }, constraint.kind);
  require(
      std::count_if(problem.constraints.begin(), problem.constraints.end(),
                    [](const Constraint& own) { return own.as<ObstacleField>() != nullptr; }) <= 1,
      "constraints", "have all obstacles in one field");
}

}  // namespace pathep
