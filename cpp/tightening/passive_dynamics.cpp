#include "tightening/passive_dynamics.hpp"

#include <algorithm>
#include <cmath>

#include "base/threads.hpp"
#include "math/linear_algebra.hpp"

namespace pathep {
namespace {

// Floors on the planning deviation, as shares of each scale that a problem may offer.
constexpr double kShareOfControlRange = 3e-5;
constexpr double kShareOfBoundWidth = 1e-6;
constexpr double kShareOfLoneBound = 1e-10;  // small, as its distance from 0 may be a mere offset
constexpr double kWithoutScale = 1e-7;
// Unless the plant's own noise is wider; but with more than the whole range, EP may not settle.
constexpr double kLargestShareOfControlRange = 1.0 / 8;
// Noise this many times wider than every bound makes the posterior uniform; more changes nothing.
constexpr double kLargestOverBounds = 120;

// Deviations below are in units of R^(−1/2), so that the temperature is their square.
double matched_deviation(const Problem& problem, const Series& unit_spread) {
  const Series& weight = problem.control_cost.weight;
  const Step last = std::max(weight.last_change(), problem.noise_cov.last_change());
  Step first = last;
  for (const Series* series : {&weight, &problem.noise_cov}) {
    if (series->varies()) first = std::min(first, series->start());
  }
  double temperature = 0;
  for (Step step = first; step <= last; ++step) {
    checkpoint();
    const Matrix whitening = weight.matrix(step).lazyProduct(unit_spread.matrix(step));
    const Matrix half = problem.noise_cov.matrix(step).lazyProduct(whitening);
    const Matrix whitened = whitening.transpose().lazyProduct(half);
    temperature = std::max(temperature, spectrum(whitened).values.maxCoeff());
  }
  return std::sqrt(temperature);
}

// Each row's largest finite size over time, or 0.
template <class Size>
double largest_over_time(const IntervalSeries& limits, int row, Size size) {
  const Step last = std::max(limits.lower.last_change(), limits.upper.last_change());
  double largest = 0;
  for (Step step = std::min(limits.lower.start(), last); step <= last; ++step) {
    const double value = size(limits.at(step, row));
    if (std::isfinite(value)) largest = std::max(largest, value);
  }
  return largest;
}

void lower_to(double& smallest, double value) {
  if (value > 0) smallest = std::min(smallest, value);
}

// The least, over the controls that have one, of size(range, the plant's own noise).
template <class Size>
double least_over_ranges(const Problem& problem, const MatrixView& unit_spread, Size size) {
  double least = kInfinity;
  for (const IntervalSeries* limits : {&problem.control_limits, &problem.rate_limits}) {
    for (int j = 0; !limits->empty() && j < problem.controls; ++j) {
      const double range = largest_over_time(*limits, j, [](Interval i) { return i.width(); });
      const double noise = std::sqrt(problem.noise_cov.matrix(0)(j, j));
      if (range > 0) lower_to(least, size(range, noise) / unit_spread.row(j).norm());
    }
  }
  return least;
}

// How far each row of `set` moves, at most, in the steps after a unit of noise.
Vector row_responses(const Problem& problem, const Bounds& set, const MatrixView& unit_spread) {
  Matrix response = problem.linear.input.matrix(0).lazyProduct(unit_spread);
  Vector strongest = Vector::Zero(set.matrix.rows());
  for (int lag = 0; lag < std::min(problem.states, 8); ++lag) {
    checkpoint();
    Matrix moved = set.matrix.matrix(0).lazyProduct(response);
    if (lag == 0 && !set.control_matrix.empty())
      moved += set.control_matrix.matrix(0).lazyProduct(unit_spread);
    strongest = strongest.cwiseMax(moved.rowwise().norm());
    response = problem.linear.transition.matrix(0).lazyProduct(response).eval();
  }
  return strongest;
}

// The deviations that double precision can plan with, given the sizes of the bounds.
Interval deviations_for_bounds(const Problem& problem, const MatrixView& unit_spread) {
  const auto size = [](Interval limit) {
    if (limit.is_open()) return std::numeric_limits<double>::max();
    return std::isfinite(limit.width()) ? limit.width()
                                        : std::min(std::abs(limit.lower), std::abs(limit.upper));
  };
  const auto finest = [&](Interval limit) {
    return limit.is_open()
               ? 0
               : (std::isfinite(limit.width()) ? kShareOfBoundWidth : kShareOfLoneBound) *
                     size(limit);
  };
  double floor = kInfinity, widest = 0;
  bool any_interval = false;
  for (const Bounds& set : problem.bounds) {
    if (problem.nonlinear) break;  // its response is not known yet
    const Vector responses = row_responses(problem, set, unit_spread);
    for (int row = 0; row < set.matrix.rows(); ++row) {
      const double own = largest_over_time(set.limits, row, finest);
      if (own == 0 || responses[row] == 0) continue;
      lower_to(floor, own / responses[row]);
      widest = std::max(widest, largest_over_time(set.limits, row, size) / responses[row]);
      any_interval |= std::isfinite(set.limits.at(0, row).width());
    }
  }
  return {floor, any_interval ? kLargestOverBounds * widest : kInfinity};
}

}  // namespace

PassiveDynamics::PassiveDynamics(const Problem& problem) {
  const Series& weight = problem.control_cost.weight;
  const Series unit_spread = weight.map([&](Step step) {
    checkpoint();
    return inverse_square_root(weight.matrix(step));
  });
  const Matrix first_spread = unit_spread.matrix(0);
  const double matched = matched_deviation(problem, unit_spread);
  const double range =
      least_over_ranges(problem, first_spread, [](double range, double) { return range; });
  const double ceiling = least_over_ranges(problem, first_spread, [](double range, double noise) {
    return std::max(kLargestShareOfControlRange * range, std::min(noise, range));
  });
  const Interval usable = deviations_for_bounds(problem, first_spread);
  double floor = std::isfinite(range) ? kShareOfControlRange * range : usable.lower;
  if (!std::isfinite(floor)) floor = matched > 0 ? matched * kEpsilon : kWithoutScale;
  const double deviation = std::max(std::min({matched, ceiling, usable.upper}), floor);
  floor_ = square(floor);
  temperature_ = square(deviation);
  spread_ =
      unit_spread.map([&](Step step) { return Matrix(deviation * unit_spread.matrix(step)); });
}

void PassiveDynamics::cheapest(const Problem& problem, Step step, Eigen::Ref<Vector> out) const {
  const auto spread = spread_.matrix(step);
  const auto linear = problem.control_cost.linear.vector(step);
  out = problem.control_cost.target.vector(step);
  for (int j = 0; j < problem.controls; ++j) {  // target − R⁻¹ linear
    out -= spread.col(j) * (spread.col(j).dot(linear) / temperature_);
  }
}

}  // namespace pathep
