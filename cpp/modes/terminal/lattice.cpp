#include "modes/terminal/lattice.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pathep {
namespace {

Matrix turned_axes(int dimensions) {
  Matrix axes = Matrix::Identity(dimensions, dimensions);
  double angle = std::atan((std::sqrt(5.0) - 1) / 2);  // the slope that fractions fit worst
  for (int i = 0; i < dimensions; ++i) {
    for (int j = 0; j < i; ++j, angle += 0.1) {
      const Vector first = axes.col(i), second = axes.col(j);
      axes.col(i) = std::cos(angle) * first + std::sin(angle) * second;
      axes.col(j) = std::cos(angle) * second - std::sin(angle) * first;
    }
  }
  return axes;
}

}  // namespace

Lattice::Lattice(int dimensions, double spacing, double radius)
    : spacing_(spacing), radius_(radius), steps_(spacing * turned_axes(dimensions)) {
  const int half = static_cast<int>(radius / spacing) + 1, side = 2 * half + 1;
  std::vector<int> strides{1};
  for (int axis = 0; axis < dimensions; ++axis) strides.push_back(side * strides.back());
  const auto coordinate = [&](int cell, int axis) { return cell / strides[axis] % side - half; };

  std::vector<std::pair<double, int>> inside;  // squared distance and cell
  for (int cell = 0; cell < strides.back(); ++cell) {
    double distance = 0;
    for (int axis = 0; axis < dimensions; ++axis) distance += square(coordinate(cell, axis));
    if (distance < square(radius / spacing)) inside.emplace_back(distance, cell);
  }
  std::sort(inside.begin(), inside.end());

  const int count = static_cast<int>(inside.size());
  std::vector<int> node_in(strides.back(), kNone);
  for (int node = 0; node < count; ++node) node_in[inside[node].second] = node;
  nodes_.setZero(count, dimensions);
  for (int node = 0; node < count; ++node) {
    const int cell = inside[node].second;
    for (int axis = 0; axis < dimensions; ++axis) {
      nodes_.row(node) += coordinate(cell, axis) * steps_.col(axis);
      neighbours_.push_back(node_in[cell - strides[axis]]);
      neighbours_.push_back(node_in[cell + strides[axis]]);
    }
  }
}

bool Lattice::is_on_rim(int node) const {
  const auto first = neighbours_.begin() + 2 * nodes_.cols() * node,
             last = first + 2 * nodes_.cols();
  return std::find(first, last, kNone) != last;
}

// Each node points at its lowest neighbour, which makes a forest with a tree per hollow. The trees
// are then joined in order of the passes between them.
std::vector<int> Lattice::basins(const Vector& heights, double depth) const {
  const Eigen::Index degree = 2 * nodes_.cols();
  const auto is_lower = [&](int a, int b) {
    return heights[a] < heights[b] || (heights[a] == heights[b] && a < b);
  };
  std::vector<int> down(size(), kNone);
  int hollows = 0;
  for (int node = 0; node < size(); ++node) {
    if (!(heights[node] < kInfinity)) continue;
    down[node] = node;
    for (int side = 0; side < degree; ++side) {
      const int other = neighbours_[node * degree + side];
      if (other != kNone && is_lower(other, down[node])) down[node] = other;
    }
    hollows += static_cast<int>(down[node] == node);
  }
  const auto bottom = [&](int node) {
    while (down[node] != node) node = down[node] = down[down[node]];
    return node;
  };
  const auto flatten = [&] {
    for (int node = 0; node < size(); ++node) {
      if (down[node] != kNone) down[node] = bottom(node);
    }
  };
  flatten();
  if (hollows < 2) return down;

  struct Pass {
    double height;
    int from, to;
  };
  std::vector<Pass> passes;
  for (int node = 0; node < size(); ++node) {
    for (int side = 0; side < degree && down[node] != kNone; side += 2) {
      const int other = neighbours_[node * degree + side];
      if (other == kNone || down[other] == kNone || down[other] == down[node]) continue;
      const double height = std::max(heights[node], heights[other]);
      if (height - std::max(heights[down[node]], heights[down[other]]) < depth) {
        passes.push_back({height, node, other});
      }
    }
  }
  std::sort(passes.begin(), passes.end(),
            [](const Pass& a, const Pass& b) { return a.height < b.height; });
  for (const Pass& pass : passes) {
    int low = bottom(pass.from), high = bottom(pass.to);
    if (is_lower(high, low)) std::swap(low, high);
    if (pass.height - heights[high] < depth) down[high] = low;
  }
  flatten();
  return down;
}

}  // namespace pathep
