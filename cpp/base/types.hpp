// The array types that every layer shares.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <limits>
#include <vector>

namespace pathep {

using Step = std::int64_t;
using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using VectorView = Eigen::Ref<const Vector>;
using MatrixView = Eigen::Ref<const Matrix>;
using AlignedDoubles = std::vector<double, Eigen::aligned_allocator<double>>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
inline constexpr double kLogRootOfTwoPi = 0.9189385332046727;
// For its probability, an equality counts as an interval of this many deviations.
inline constexpr double kEqualityWidth = 1e-12;

struct Interval {
  double lower = -kInfinity;
  double upper = kInfinity;

  bool is_open() const { return lower == -kInfinity && upper == kInfinity; }
  double width() const { return upper - lower; }
  // The distance outside; negative inside.
  double excess(double z) const { return std::max(lower - z, z - upper); }
  double violation(double z) const { return std::max(excess(z), 0.0); }
  double clamp(double z) const { return std::min(std::max(z, lower), upper); }
};

inline constexpr Interval kEmptyInterval{kInfinity, -kInfinity};

inline Interval intersection(Interval a, Interval b) {
  return {std::max(a.lower, b.lower), std::min(a.upper, b.upper)};
}

// The least interval that holds both.
inline Interval hull(Interval a, Interval b) {
  return {std::min(a.lower, b.lower), std::max(a.upper, b.upper)};
}

constexpr double square(double x) { return x * x; }

}  // namespace pathep
