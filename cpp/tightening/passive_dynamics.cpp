#include "tightening/passive_dynamics.hpp"

#include <algorithm>
#include <cmath>

#include "base/settings.hpp"
#include "base/threads.hpp"
#include "math/linear_algebra.hpp"
#include "problem/actuator.hpp"

namespace pathep {
namespace {

constexpr const Settings::Scaling& kScaling = kSettings.scaling;
constexpr double kSingular = 1e-12;  // an eigenvalue of a matrix with a unit diagonal

// Calls visit(lag, Aˡᵃᵍ B) for the first steps, by which a control has reached most states.
template <class Visit>
void for_each_response(const Problem& problem, Visit visit) {
  Matrix response = problem.linear.input.matrix(0);
  for (int lag = 0; lag < std::min(problem.states, kScaling.response_steps); ++lag) {
    checkpoint();
    visit(lag, response);
    response = problem.linear.transition.matrix(0).lazyProduct(response).eval();
  }
}

// Each entry's largest size over time.
Matrix largest_entries(const Series& series) {
  Matrix largest = series.matrix(0).cwiseAbs();
  for (Step step = series.start(); step < series.end(); ++step)
    largest = largest.cwiseMax(series.matrix(step).cwiseAbs());
  return largest;
}

// A row's largest finite size over time, or infinity if it has none.
template <class Size>
double largest_over_time(const IntervalSeries& limits, int row, Size size) {
  const auto [first, end] = limits.steps();
  double largest = 0;
  for (Step step = first; step < end; ++step) {
    const double value = size(limits.at(step, row));
    if (std::isfinite(value)) largest = std::max(largest, value);
  }
  return largest > 0 ? largest : kInfinity;
}

double width_of(Interval interval) { return interval.width(); }

// Its width, or the size of its end, whichever is less.
double length_of(Interval interval) {
  double least = kInfinity;
  for (const double length :
       {interval.width(), std::abs(interval.lower), std::abs(interval.upper)}) {
    if (length > 0) least = std::min(least, length);
  }
  return least;
}

// The least size(interval) of a control's range and of its rate limit.
template <class Size>
double actuator_size(const Problem& problem, int control, Size size) {
  double least = kInfinity;
  for (const IntervalSeries* limits : {&problem.control_limits, &problem.rate_limits}) {
    if (!limits->empty()) least = std::min(least, largest_over_time(*limits, control, size));
  }
  const double stated_as_bounds = size(control_range(problem, 0, control));
  return problem.control_limits.lower.varies() || problem.control_limits.upper.varies() ||
                 !(stated_as_bounds > 0)
             ? least
             : std::min(least, stated_as_bounds);
}

// What the costs on moves and on states add to each control's weight. A nonlinear plant's response
// is not known yet, and is taken to be 1.
Vector added_curvature(const Problem& problem) {
  Vector total = Vector::Zero(problem.controls);
  if (!problem.rate_cost.empty()) total = largest_entries(problem.rate_cost).diagonal();
  for (const Quadratic* cost : {&problem.state_cost, &problem.end_cost}) {
    if (cost->empty()) continue;
    const Vector weights = largest_entries(cost->weight).diagonal();
    if (problem.nonlinear) {
      total.array() += weights.sum();
      continue;
    }
    for_each_response(problem, [&](int, const Matrix& response) {
      total += response.cwiseAbs2().transpose().lazyProduct(weights);
    });
  }
  return total;
}

// Deviations below are in units of R^(−1/2), so that the temperature is their square.
double matched_deviation(const Problem& problem, const Series& weight, const Series& unit_spread) {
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

// Planning noise may be as wide as an actuator's range only if the plant's own noise is.
double largest_deviation(const Problem& problem, const MatrixView& unit_spread) {
  double least = kInfinity;
  for (int j = 0; j < problem.controls; ++j) {
    const double range = actuator_size(problem, j, width_of);
    const double noise = std::sqrt(problem.noise_cov.matrix(0)(j, j));
    const double widest = std::max(kScaling.largest_share_of_range * range, std::min(noise, range));
    least = std::min(least, widest / unit_spread.row(j).norm());
  }
  return least;
}

// The shortest length that the limits or the targets offer.
double shortest_length(const Problem& problem, const MatrixView& unit_spread) {
  double least = kInfinity;
  for (int j = 0; j < problem.controls; ++j)
    least = std::min(least, actuator_size(problem, j, length_of) / unit_spread.row(j).norm());
  for (const Quadratic* cost : {&problem.state_cost, &problem.end_cost}) {
    if (cost->empty()) continue;
    const double at_zero = largest_entries(cost->weight)
                               .diagonal()
                               .dot(largest_entries(cost->target).col(0).cwiseAbs2());
    if (at_zero > 0) least = std::min(least, std::sqrt(at_zero));
  }
  for (const Bounds& set : problem.bounds) {
    if (problem.nonlinear) break;
    Vector strongest = Vector::Zero(set.rows());
    for_each_response(problem, [&](int lag, const Matrix& response) {
      Matrix moved = set.matrix.matrix(0).lazyProduct(response);
      if (lag == 0 && !set.control_matrix.empty()) moved += set.control_matrix.matrix(0);
      strongest = strongest.cwiseMax(moved.lazyProduct(unit_spread).rowwise().norm());
    });
    for (int row = 0; row < set.rows(); ++row)
      least = std::min(least, largest_over_time(set.limits, row, length_of) / strongest[row]);
  }
  return least;
}

// Tikhonov's regularisation, sized by what else the control costs.
Series definite_weight(const Problem& problem) {
  const Series& weight = problem.control_cost.weight;
  bool definite = true;
  for (Step step = weight.start(); definite && step < weight.end(); ++step) {
    checkpoint();
    definite = has_eigenvalues_above(weight.matrix(step), kSingular);
  }
  if (definite) return weight;
  Vector curvature = added_curvature(problem);
  const Vector prices = largest_entries(problem.control_cost.linear),
               own = largest_entries(weight).diagonal();
  for (int j = 0; j < problem.controls; ++j) {
    double range = actuator_size(problem, j, width_of);
    if (range == kInfinity && curvature[j] == 0)
      range = shortest_length(problem, Vector::Unit(problem.controls, j));
    const double of_unit_cost = std::isfinite(range) ? 1 / square(std::min(range, 1e50)) : 1;
    if (problem.nonlinear && problem.rate_cost.empty())
      curvature[j] = std::min(curvature[j], of_unit_cost);
    curvature[j] += own[j] + prices[j] / range;
    if (!(curvature[j] > 1e-100)) curvature[j] = of_unit_cost;
  }
  return weight.map([&](Step step) -> Matrix {
    return weight.matrix(step) + RowMatrix(kScaling.regularisation * curvature.asDiagonal());
  });
}

double noise_free_deviation(const Problem& problem, const Series& weight,
                            const MatrixView& unit_spread) {
  const auto own = weight.matrix(0).diagonal().array();
  const double share_of_cost = (own / (own + added_curvature(problem).array())).minCoeff();
  const double cost = share_of_cost * (problem.end_function || !problem.end_cost.weight.empty()
                                           ? kScaling.noise_free_cost_with_end_cost
                                           : kScaling.noise_free_cost);
  return std::min(std::sqrt(cost),
                  kScaling.noise_free_share * shortest_length(problem, unit_spread));
}

}  // namespace

PassiveDynamics::PassiveDynamics(const Problem& problem) : weight_(definite_weight(problem)) {
  const Series unit_spread = weight_.map([&](Step step) {
    checkpoint();
    return inverse_square_root(weight_.matrix(step));
  });
  const Matrix first_spread = unit_spread.matrix(0);
  const double matched = matched_deviation(problem, weight_, unit_spread);
  noise_free_ = !(matched > 0);
  const double deviation = noise_free_
                               ? noise_free_deviation(problem, weight_, first_spread)
                               : std::min(matched, largest_deviation(problem, first_spread));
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
