#include "grid/fixed_walls.hpp"

#include <algorithm>
#include <cmath>

#include "base/threads.hpp"
#include "grid/gauss_legendre.hpp"
#include "tightening/passive_dynamics.hpp"

namespace pathep {
namespace {

// Here the walls are at 0 and 1, and τ is the variance that the motion has time to gain. Below
// kLong the sum over mirror images is used, and above it the sine series.
constexpr double kLong = 0.05;
constexpr int kImages = 3, kHarmonics = 13;
constexpr double kAtTheWall = 1e-9;
constexpr double kReach = 7;  // deviations

struct Survival {
  double log, slope;  // log ψ and its derivative
};

double relative_decay(int harmonic, double tau) {
  return std::exp(-0.5 * (square(harmonic) - 1) * square(M_PI) * tau);
}

Survival survival(double z, double tau) {
  if (tau == 0) return {0, 0};
  const double near = std::min(z, 1 - z), side = z < 0.5 ? 1 : -1;
  double value = 0, slope = 0;
  if (tau >= kLong) {
    for (int k = 1; k <= kHarmonics; k += 2) {
      value += 4 / (k * M_PI) * std::sin(k * M_PI * near) * relative_decay(k, tau);
      slope += 4 * std::cos(k * M_PI * near) * relative_decay(k, tau);
    }
    return {std::log(value) - 0.5 * square(M_PI) * tau, side * slope / value};
  }
  const double c = 1 / std::sqrt(2 * tau);
  value = std::erf(near * c);
  slope = std::exp(-square(near * c));
  for (int k = 1, sign = -1; k <= kImages; ++k, sign = -sign) {
    value += sign * (std::erfc((k - near) * c) - std::erfc((k + near) * c));
    slope += sign * (std::exp(-square((k - near) * c)) + std::exp(-square((k + near) * c)));
  }
  return {std::log(value), side * M_2_SQRTPI * c * slope / value};
}

// The density of the surviving paths from z, at y, up to a factor that depends on τ alone.
double density(double y, double z, double tau) {
  double total = 0;
  if (tau >= kLong) {
    for (int k = 1; k <= kHarmonics; ++k) {
      total += std::sin(k * M_PI * y) * std::sin(k * M_PI * z) * relative_decay(k, tau);
    }
    return total;
  }
  for (int k = -kImages; k <= kImages; ++k) {
    const double image = k % 2 == 0 ? k + z : k + 1 - z;
    total += (k % 2 == 0 ? 1 : -1) * std::exp(-square(y - image) / (2 * tau));
  }
  return total;
}

}  // namespace

FixedWalls::FixedWalls(const std::shared_ptr<const Problem>& problem) : Controller(problem) {
  measure(*problem);
}

void FixedWalls::measure(const Problem& problem) {
  Interval walls;
  for (const Bounds& set : problem.bounds) {
    for (int row = 0; row < set.matrix.rows(); ++row) {
      const double scale = set.matrix.matrix(0)(row, 0);
      const Interval limit = set.limits.at(0, row);
      const auto [lower, upper] = std::minmax({limit.lower / scale, limit.upper / scale});
      walls = intersection(walls, {lower, upper});
    }
  }
  if (!(walls.width() > 0 && walls.width() < kInfinity)) {
    throw std::invalid_argument("problem must have a wall on each side, with room between them");
  }
  const double noise = problem.noise_cov.matrix(0)(0, 0);
  walls_ = walls;
  gain_ = problem.linear.input.matrix(0)(0, 0) / walls.width();
  variance_ = square(gain_) *
              (noise > 0 ? noise : square(PassiveDynamics(problem).spread().matrix(0)(0, 0)));
}

// The continuous law is infinite at a wall, so a step is cut short at the middle of the corridor.
Outcome FixedWalls::decide(const InitialCondition& initial, Vector& control) {
  const double z = (initial.state[0] - walls_.lower) / walls_.width();
  double move = 0.5 - z;
  if (z > 0 && z < 1) {
    const double wanted =
        variance_ * survival(z, variance_ * (problem().steps - initial.step)).slope;
    if (std::abs(wanted) < std::abs(move)) move = wanted;
  }
  control[0] = move / gain_;
  return {};
}

Plan FixedWalls::make_plan(const InitialCondition& initial) {
  const Step steps = problem().steps - initial.step;
  const double z = (initial.state[0] - walls_.lower) / walls_.width();
  const double from = std::clamp(z, kAtTheWall, 1 - kAtTheWall);
  Plan plan;
  plan.log_evidence = z > 0 && z < 1 ? survival(z, variance_ * steps).log : -kInfinity;
  plan.mean.resize(steps + 1, 1);
  plan.covariances.resize(steps + 1, 1);
  plan.mean(0, 0) = initial.state[0];
  plan.covariances(0, 0) = 0;
  const auto& rule = grid::GaussLegendre::rule();
  for (Step k = 1; k <= steps; ++k) {
    checkpoint();
    const double past = variance_ * k, future = variance_ * (steps - k);
    const double lower = std::max(from - kReach * std::sqrt(past), 0.0);
    const double upper = std::min(from + kReach * std::sqrt(past), 1.0);
    const grid::GaussLegendre::Points nodes = lower + (upper - lower) * rule.nodes;
    const double largest = survival(0.5, future).log;
    const grid::GaussLegendre::Points masses = rule.weights * nodes.unaryExpr([&](double y) {
      return density(y, from, past) * std::exp(survival(y, future).log - largest);
    });
    const double mean = (masses * nodes).sum() / masses.sum();
    plan.mean(k, 0) = walls_.lower + walls_.width() * mean;
    plan.covariances(k, 0) =
        square(walls_.width()) * (masses * (nodes - mean).square()).sum() / masses.sum();
  }
  plan.controls =
      (plan.mean.bottomRows(steps) - plan.mean.topRows(steps)) / (gain_ * walls_.width());
  Vector first(1);
  decide(initial, first);
  plan.controls.row(0) = first;
  return plan;
}

}  // namespace pathep
