#include "modes/terminal/tilted_density.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <optional>

#include "base/settings.hpp"
#include "base/threads.hpp"
#include "math/linear_algebra.hpp"

namespace pathep {
namespace {

constexpr double kImmovable = 1e-11;  // a deviation below this share of the mean is rounding
constexpr double kDependent = 1e-10;  // and so is an eigenvalue of the correlations below this

}  // namespace

Matrix Frame::place(const MatrixView& points) const {
  Matrix placed(points.rows(), centre.size());
  for (Eigen::Index i = 0; i < centre.size(); ++i) {
    placed.col(i).setConstant(centre[i]);
    for (Eigen::Index j = 0; j < root.cols(); ++j) placed.col(i) += root(i, j) * points.col(j);
  }
  return placed;
}

Frame Frame::place(const Frame& inner) const {
  return {centre + root.lazyProduct(inner.centre), root.lazyProduct(inner.root)};
}

TiltedDensity::TiltedDensity(const Problem& problem, double temperature, const Vector& mean,
                             const Matrix& covariance)
    : problem_(&problem), temperature_(temperature) {
  const Vector scale = covariance.diagonal().cwiseMax(0).cwiseSqrt();
  const Vector inverse =
      (scale.array() > kImmovable * mean.array().abs()).select(scale.cwiseInverse(), 0);
  const Spectrum parts = spectrum(inverse.asDiagonal() * covariance * inverse.asDiagonal());
  const Eigen::Index rank = (parts.values.array() > kDependent).count();
  const Vector deviations = parts.values.tail(rank).cwiseSqrt();
  const Matrix directions = parts.vectors.rightCols(rank);
  cavity_ = {mean, scale.asDiagonal() * directions * deviations.asDiagonal()};
  whitening_ =
      deviations.cwiseInverse().asDiagonal() * directions.transpose() * inverse.asDiagonal();
}

Frame TiltedDensity::whiten(const Frame& frame) const {
  return {whitening_.lazyProduct(frame.centre - cavity_.centre),
          whitening_.lazyProduct(frame.root)};
}

Vector TiltedDensity::costs(const Matrix& states) const {
  checkpoint();
  const Eigen::Index count = states.rows(), copies = 1 + 2 * (insets_.array() > 0).count();
  Matrix points = states.replicate(copies, 1), values(copies * count, 1);
  for (Eigen::Index j = 0, copy = 1; j < insets_.size(); ++j) {
    if (!(insets_[j] > 0)) continue;
    for (const double sign : {-1.0, 1.0})
      points.col(j).segment(count * copy++, count).array() += sign * insets_[j];
  }
  if (count == 0 || !points.allFinite()) return Vector::Constant(count, kInfinity);
  problem_->end_function->evaluate({}, points, points.leftCols(0), values);
  Vector result = values.topRows(count) / temperature_;
  for (Eigen::Index i = count; i < values.rows(); ++i) {
    if (values(i, 0) == kInfinity) result[i % count] = kInfinity;
  }
  return result;
}

double TiltedDensity::softening(const Vector& point, double cost) {
  return std::max({1.0, point.squaredNorm() / square(kSettings.end_cost.farthest),
                   std::abs(cost) / kSettings.end_cost.largest_energy});
}

const Lattice& lattice_for(Resolution resolution, int rank) {
  struct Size {
    double spacing, radius;
  };
  // The nodes number about 260, 380, 620 and 1,100 in real time; 500, 1,800, 5,600 and 12,000 in a
  // search; and 6,000, 14,000, 22,000 and 28,000 to convergence.
  static constexpr Size kSizes[3][kMostEndStates] = {
      {{0.05, 6.5}, {0.5, 5.5}, {0.95, 5}, {1.3, 5}},
      {{1 / 256.5, 1}, {1 / 24.1, 1}, {1 / 11.1, 1}, {1 / 7.1, 1}},
      {{0.004, 12}, {0.12, 8}, {0.4, 7}, {0.75, 6.5}}};
  static std::once_flag built[3][kMostEndStates];
  static std::optional<Lattice> lattices[3][kMostEndStates];
  const int kind = static_cast<int>(resolution);
  std::optional<Lattice>& lattice = lattices[kind][rank - 1];
  std::call_once(built[kind][rank - 1], [&] {
    lattice.emplace(rank, kSizes[kind][rank - 1].spacing, kSizes[kind][rank - 1].radius);
  });
  return *lattice;  // NOLINT(bugprone-unchecked-optional-access)
}

}  // namespace pathep
