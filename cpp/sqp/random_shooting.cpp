#include "sqp/random_shooting.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/threads.hpp"
#include "math/random.hpp"

namespace pathep {
namespace {

constexpr int kRollouts = 96;
constexpr int kRounds = 3;  // each varies the best of the last, half as widely

bool has_finite_control_limits(const Problem& problem, Step step) {
  for (int j = 0; !problem.control_limits.empty() && j < problem.controls; ++j) {
    if (!std::isfinite(problem.control_limits.at(step, j).width())) return false;
  }
  return !problem.control_limits.empty();
}

// Roll-out 0 keeps the centre's controls. The others add a sinusoid to each control: half a period
// to about eight over the path, and wide enough to saturate.
void vary_controls(const Problem& problem, const Path& centre, int round,
                   std::vector<Matrix>& controls) {
  const Stream stream(0, Purpose::kSearch);
  Matrix sizes(kRollouts, problem.controls), rates = sizes, phases = sizes;
  for (std::uint32_t k = 0; k < kRollouts; ++k) {
    for (std::uint32_t j = 0; j < sizes.cols(); ++j) {
      const auto [size, rate] = stream.uniforms({k, j, static_cast<std::uint32_t>(round), 0});
      sizes(k, j) = k == 0 ? 0 : std::ldexp(2 * square(size), -round);
      rates(k, j) = M_PI * std::pow(16, rate) / centre.length();
      phases(k, j) = 2 * M_PI * stream.uniforms({k, j, static_cast<std::uint32_t>(round), 1})[0];
    }
  }
  Vector control, previous;
  for (int i = 0; i < centre.length(); ++i) {
    const Step step = centre.front() + i;
    controls[i] = sizes.array() * (phases + i * rates).array().sin();
    for (int k = 0; k < kRollouts; ++k) {
      control = centre.controls().row(i);
      for (int j = 0; j < problem.controls; ++j) {
        const double range = problem.control_limits.at(step, j).width();
        if (std::isfinite(range)) control[j] += controls[i](k, j) * range;
      }
      if (i > 0) previous = controls[i - 1].row(k);
      problem.saturate(step, i > 0 ? &previous : nullptr, control);
      controls[i].row(k) = control;
    }
  }
}

// A move that breaks a limit costs infinitely much.
void add_move_costs(const Problem& problem, const Moves& moves, Vector& costs) {
  const Step step = moves.steps.first;
  problem.add_other_costs(moves, costs);
  Vector control, next;
  for (int k = 0; k < kRollouts; ++k) {
    control = moves.controls.row(k);
    next = moves.to.row(k);
    costs[k] += problem.bounds_violation(step, control, next).step < 0
                    ? problem.quadratic_cost(step, control, next)
                    : kInfinity;
  }
  for (const auto& constraint : problem.constraints) {
    Matrix values(kRollouts, constraint->rows());
    constraint->values(moves, values);
    for (int row = 0; row < constraint->rows(); ++row) {
      const Interval limit = constraint->limit(step, row);
      costs = (values.col(row).array() < limit.lower || values.col(row).array() > limit.upper)
                  .select(kInfinity, costs);
    }
  }
}

bool improve(const Problem& problem, int round, Path& path) {
  const int length = path.length();
  std::vector<Matrix> controls(length),
      states(length + 1, path.states().row(0).replicate(kRollouts, 1));
  vary_controls(problem, path, round, controls);
  Vector costs = Vector::Zero(kRollouts);
  for (int i = 0; i < length; ++i) {
    checkpoint();
    const Steps steps{path.front() + i};
    problem.advance_points(steps.first, states[i], controls[i], states[i + 1]);
    add_move_costs(problem, {steps, states[i], controls[i], states[i + 1]}, costs);
    if (!(costs.array() < kInfinity).any()) return false;
  }
  int best = -1;
  for (int k = 0; k < kRollouts; ++k) {
    costs[k] += problem.end_cost(0, states[length].row(k).transpose(), problem.angles);
    if (costs[k] < (best < 0 ? kInfinity : costs[best])) best = k;
  }
  for (int i = 0; best >= 0 && i < length; ++i) {
    path.controls().row(i) = controls[i].row(best);
    path.states().row(i + 1) = states[i + 1].row(best);
  }
  return best >= 0;
}

}  // namespace

bool random_shooting(const Problem& problem, Path& path) {
  if (!problem.nonlinear || problem.end_function ||
      !has_finite_control_limits(problem, path.front()))
    return false;
  int round = 0;
  try {
    while (round < kRounds && improve(problem, round, path)) ++round;
  } catch (const OutsideDomain&) {  // NOLINT(bugprone-empty-catch)
    // A random path left a function's domain. If the plan does too, the solve reports it.
  }
  return round > 0;
}

}  // namespace pathep
