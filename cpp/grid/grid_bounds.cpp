#include "grid/grid_bounds.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>

#include "base/settings.hpp"
#include "math/linear_algebra.hpp"

namespace pathep::grid {
namespace {

constexpr double kSingular = 1e-10;  // of the determinant of a correlation matrix
constexpr double kNoNoise = 1e-7;    // stands for the noise of a step that has none

Square padded_or_zero(const Series& series, Step step) {
  return series.empty() ? Square::Zero() : pad<Square>(series.matrix(step));
}

Square through_input(const Problem& problem, Step step, const MatrixView& covariance) {
  const auto input = problem.linear.input.matrix(step);
  return pad<Square>(input.lazyProduct(covariance).eval().lazyProduct(input.transpose()));
}

Square planning_noise(const Problem& problem, const PassiveDynamics& passive, Step step) {
  const auto spread = passive.spread().matrix(step);
  return through_input(problem, step, spread.lazyProduct(spread.transpose()));
}

// Turns the axes of two noises to those of a tube that lies thinly across them.
void align(Square& basis, const Square& covariance) {
  const Square seen = basis.inverse() * covariance * basis.inverse().transpose();
  if (square(seen(0, 1)) < square(kSettings.grid.strong_correlation) * seen(0, 0) * seen(1, 1))
    return;
  basis = basis * Square(spectrum(seen).vectors);
}

// Gives even a state that nothing moves some width.
Square thickened(Square covariance, const Point& centre) {
  covariance.diagonal() += 1e-6 * covariance.diagonal() + (1e-9 * centre).cwiseAbs2();
  covariance.diagonal() = (covariance.diagonal().array() > 0).select(covariance.diagonal(), 1e-20);
  return covariance;
}

}  // namespace

GridBounds::GridBounds(const Problem& problem, const PassiveDynamics& passive, Step front,
                       const Plan& plan)
    : front_(front) {
  const auto start = pad<Point>(plan.mean.row(0).transpose());
  if (plan.modes.empty()) tubes_.push_back(follow(problem, passive, start, &plan));
  for (const Plan& mode : plan.modes) tubes_.push_back(follow(problem, passive, start, &mode));
  if (problem.end_function || problem.state_function)
    tubes_.push_back(follow(problem, passive, start, nullptr));
  for (Step step = front; step < problem.steps; ++step)
    frames_.push_back(make_frame(problem, passive, step));
}

// With no plan, the tube of the uncontrolled plant.
GridBounds::Tube GridBounds::follow(const Problem& problem, const PassiveDynamics& passive,
                                    const Point& start, const Plan* plan) const {
  const int n = problem.states, m = problem.controls;
  Tube tube{{start},
            {},
            plan ? kSettings.grid.reach : kSettings.grid.reach_of_noise,
            plan ? kSettings.grid.trusted : kSettings.grid.trusted_of_noise};
  const auto first = pad<Square>(problem.linear.transition.matrix(front_));
  const Square noise = planning_noise(problem, passive, front_);
  Square covariance =
      noise + first * noise * first.transpose() + padded_or_zero(problem.estimate_cov, front_);
  tube.covariances.push_back(thickened(covariance, start));
  Vector cheapest(m), next(n);
  for (Step step = front_; step < problem.steps; ++step) {
    auto transition = pad<Square>(problem.linear.transition.matrix(step));
    Square added = planning_noise(problem, passive, step), seen = Square::Zero();
    if (plan != nullptr) {
      const Eigen::Map<const RowMatrix> gain(plan->gains.row(step - front_).data(), m, n);
      const auto feedback = pad<Square>(problem.linear.input.matrix(step).lazyProduct(gain));
      seen = padded_or_zero(problem.estimate_cov, step);
      transition += feedback;
      added += (1 + problem.delay) * (through_input(problem, step, problem.noise_cov.matrix(step)) +
                                      padded_or_zero(problem.disturbance_cov, step)) +
               feedback * seen * feedback.transpose();
      next = plan->mean.row(step - front_ + 1);
    } else {
      passive.cheapest(problem, step, cheapest);
      problem.advance(step, tube.centres.back().head(n), cheapest, next);
    }
    covariance = transition * covariance * transition.transpose() + added;
    tube.centres.push_back(pad<Point>(next));
    tube.covariances.push_back(thickened(covariance + seen, tube.centres.back()));
  }
  return tube;
}

GridFrame GridBounds::make_frame(const Problem& problem, const PassiveDynamics& passive,
                                 Step step) const {
  const int n = problem.states, m = problem.controls;
  const std::size_t after = step - front_ + 1;
  const auto input = problem.linear.input.matrix(step);
  const auto spread = passive.spread().matrix(step);
  Matrix response = Matrix::Zero(2, m);
  response.topRows(n) = input.lazyProduct(spread);
  const Square noise = planning_noise(problem, passive, step);
  const Point scale = tubes_[0].covariances[after].diagonal().cwiseSqrt();

  GridFrame frame;
  frame.rank = noise.determinant() > kSingular * noise(0, 0) * noise(1, 1) ? 2 : 1;
  if (frame.rank == 2) {
    frame.basis = m == 2 ? response : square_root(noise);
    if (!problem.limits_controls()) align(frame.basis, tubes_[0].covariances[after]);
  } else {  // the second axis is the state that the noise moves least
    const int most = noise(1, 1) / square(scale[1]) > noise(0, 0) / square(scale[0]) ? 1 : 0;
    frame.basis.col(0) = noise(most, most) > 0
                             ? Point(noise.col(most) / std::sqrt(noise(most, most)))
                             : kNoNoise * scale[most] * Point::Unit(most);
    frame.basis.col(1) = scale[1 - most] * Point::Unit(1 - most);
    // Or it is the tube's long way, to which the edges of ψ's support are parallel.
    if (tubes_.size() == 1) {
      const Point normal(-frame.basis(1, 0), frame.basis(0, 0));
      const Point along = tubes_[0].covariances[after] * normal;
      frame.basis.col(1) = along / std::sqrt(normal.dot(along));
    }
  }
  frame.inverse = frame.basis.inverse();
  frame.to_control = spread.lazyProduct(frame.inverse.lazyProduct(response).eval().transpose());
  if (frame.rank == 1) frame.to_control.col(1).setZero();
  if (frame.rank == 2 && problem.limits_controls()) frame.to_control = spread;  // without rounding
  frame.cheapest.resize(m);
  passive.cheapest(problem, step, frame.cheapest);
  frame.to_eta = frame.inverse * pad<Square>(problem.linear.transition.matrix(step));
  frame.eta_offset = frame.inverse * pad<Point>(problem.linear.offset.vector(step) +
                                                input.lazyProduct(frame.cheapest));

  frame.region.fill(kEmptyInterval);
  for (const Tube& tube : tubes_) {
    const Point centre = frame.inverse * tube.centres[after];
    const Square covariance = frame.inverse * tube.covariances[after] * frame.inverse.transpose();
    for (int axis = 0; axis < 2; ++axis) {
      const double reach = tube.reach * std::sqrt(covariance(axis, axis));
      frame.region[axis] = hull(frame.region[axis], {centre[axis] - reach, centre[axis] + reach});
    }
  }
  return frame;
}

bool GridBounds::serves(Step step, const Point& state) const {
  return step >= front_ && std::any_of(tubes_.begin(), tubes_.end(), [&](const Tube& tube) {
           const Point offset = state - tube.centres[step - front_];
           return offset.dot(tube.covariances[step - front_].inverse() * offset) <=
                  square(tube.trusted);
         });
}

}  // namespace pathep::grid
