// Values on a regular grid of one or two axes: interpolation of logs, and its adjoint for masses.
#pragma once

#include <array>

#include "math/types.hpp"

namespace pathep::exact {

struct Axis {
  static constexpr int kStencil = 6;  // an axis has one node, or at least this many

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
  // would overshoot and invent a better path, it falls back on the nearest nodes.
  double of_logs(const double* values) const;

 private:
  int first_ = 0, size_ = 1, left_ = 0;  // the position is between nodes left_ and left_ + 1
  double fraction_ = 0;
  std::array<double, Axis::kStencil> weights_{1};
};

struct Table {
  std::array<Axis, 2> axes;
  Matrix values;  // axes[0] runs down the columns

  Table() = default;
  explicit Table(const std::array<Axis, 2>& over)
      : axes(over), values(Matrix::Zero(over[0].count, over[1].count)) {}

  double log_at(const Eigen::Vector2d& point) const;
  // Shares a mass between nodes so that its moments are kept. Some shares are negative.
  void deposit(const Eigen::Vector2d& point, double mass);
};

}  // namespace pathep::exact
