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

struct Interval {
  double lower = -kInfinity;
  double upper = kInfinity;

  bool is_open() const { return lower == -kInfinity && upper == kInfinity; }
  double width() const { return upper - lower; }
  // The distance outside; negative inside.
  double excess(double z) const { return std::max(lower - z, z - upper); }
  double clamp(double z) const { return std::min(std::max(z, lower), upper); }
};

constexpr double square(double x) { return x * x; }

}  // namespace pathep
