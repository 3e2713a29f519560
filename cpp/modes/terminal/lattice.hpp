// The points of a cubic grid that lie in a ball: a quadrature rule with equal weights, on which
// basins can be told apart. The grid is turned, so that no edge of a user's is likely to follow it.
#pragma once

#include <vector>

#include "base/types.hpp"

namespace pathep {

class Lattice {
 public:
  static constexpr int kNone = -1;

  Lattice(int dimensions, double spacing, double radius);

  // A row per node, in order of distance from the centre.
  const Matrix& nodes() const { return nodes_; }
  int size() const { return static_cast<int>(nodes_.rows()); }
  double spacing() const { return spacing_; }
  double radius() const { return radius_; }
  // Column j is one step along the grid's axis j.
  const Matrix& steps() const { return steps_; }
  // The next node along an axis, forward or back. Past the rim, and from kNone, it is kNone.
  int next(int node, int axis, bool forward) const {
    return node == kNone ? kNone
                         : neighbours_[(node * nodes_.cols() + axis) * 2 + (forward ? 1 : 0)];
  }
  bool is_on_rim(int node) const;

  // For each node the lowest one of its basin, or kNone if its height is infinite. A basin that is
  // less than `depth` below the pass to a lower one is a part of that.
  std::vector<int> basins(const Vector& heights, double depth) const;

 private:
  double spacing_, radius_;
  Matrix nodes_, steps_;
  std::vector<int> neighbours_;
};

}  // namespace pathep
