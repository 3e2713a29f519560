// Values on a regular grid of one or two axes: interpolation of logs, and its adjoint for masses.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "base/settings.hpp"
#include "base/types.hpp"

namespace pathep::grid {

struct Axis {
  static constexpr int kStencil = 6;  // an axis has one node, or at least this many

  static constexpr int kPadding = kStencil / 2 - 1;

  double first = 0, spacing = 1;
  int count = 1;

  static Axis at(double position) { return {position, 1, 1}; }
  // Nodes from one end to the other, `spacing` apart or less if `most` of them allow it.
  static Axis over(Interval range, double spacing, int most);
  // With more nodes at both ends, so that stencils are centred over the whole former range.
  Axis padded() const;

  double operator[](int node) const { return first + node * spacing; }
};

// Lagrange interpolation at one position. Past the ends it holds the end's value.
class Stencil {
 public:
  Stencil(const Axis& axis, double position);

  int first() const { return first_; }
  int size() const { return size_; }
  double weight(int k) const { return weights_[k]; }

  // Interpolates logs, given from node first() on. Near a cliff or a −inf, where a polynomial
  // would overshoot and invent a better path, it falls back on the nearest nodes. It never passes
  // them by more than `headroom`.
  double of_logs(const double* values, double headroom) const;

 private:
  double tamed(const double* values, double smooth, double chord) const;

  int first_ = 0, size_ = 1, left_ = 0;  // the position is between nodes left_ and left_ + 1
  double fraction_ = 0;
  std::array<double, Axis::kStencil> weights_{1};
};

inline Stencil::Stencil(const Axis& axis, double position) {
  if (axis.count == 1) return;
  const double given = (position - axis.first) * (1 / axis.spacing);
  const double node = given > 0 ? std::min<double>(given, axis.count - 1) : 0;
  const int left = std::min(static_cast<int>(node), axis.count - 2);
  size_ = Axis::kStencil;
  first_ = std::clamp(left - Axis::kPadding, 0, axis.count - size_);
  left_ = left - first_;
  fraction_ = node - left;
  const double a = node - first_, b = a - 1, c = a - 2, d = a - 3, e = a - 4, f = a - 5;
  const double ab = a * b, cd = c * d, ef = e * f;
  weights_ = {b * cd * ef * (-1.0 / 120), a * cd * ef * (1.0 / 24),  ab * d * ef * (-1.0 / 12),
              ab * c * ef * (1.0 / 12),   ab * cd * f * (-1.0 / 24), ab * cd * e * (1.0 / 120)};
}

inline double Stencil::of_logs(const double* values, double headroom) const {
  if (size_ == 1) return values[0];
  const double* near = values + left_;
  const double chord = near[0] + fraction_ * (near[1] - near[0]);
  const auto pair = [&](int k) {
    return weights_[k] * values[k] + weights_[k + 1] * values[k + 1];
  };
  const double smooth = pair(0) + pair(2) + pair(4);
  return std::abs(smooth - chord) < kSettings.grid.harmless_bulge
             ? smooth
             : std::min(tamed(values, smooth, chord), std::max(near[0], near[1]) + headroom);
}

struct Table {
  std::array<Axis, 2> axes;
  Matrix values;  // axes[0] runs down the columns

  Table() = default;
  explicit Table(const std::array<Axis, 2>& over)
      : axes(over), values(Matrix::Zero(over[0].count, over[1].count)) {}

  double log_at(const Eigen::Vector2d& point, double headroom) const;
  // Shares a mass between nodes so that its moments are kept. Some shares are negative.
  void deposit(const Eigen::Vector2d& point, double mass);
};

}  // namespace pathep::grid
