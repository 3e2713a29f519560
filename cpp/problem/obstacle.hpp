// A disc or a convex polygon to stay out of, in the plane of two states.
// On the step from x[t] to x[t+1] it stands where row t of its data puts it.
#pragma once

#include <array>
#include <vector>

#include "base/types.hpp"
#include "geometry/shape.hpp"

namespace pathep {

// The points p with normal·p >= offset.
struct HalfPlane {
  Point normal;
  double offset = 0;

  double distance(Point point) const { return dot(normal, point) - offset; }
};

struct Obstacle {
  int index = 0;  // in the problem's constraints
  std::array<int, 2> axes{};
  std::vector<Shape> shapes;  // from step `start` on; the first and the last are held
  Step start = 0;

  bool moves() const { return shapes.size() > 1; }
  const Shape& at(Step step) const {
    return shapes[std::clamp<Step>(step - start, 0, static_cast<Step>(shapes.size()) - 1)];
  }
  template <class States>
  Point point(const States& states, Eigen::Index row) const {
    return {states(row, axes[0]), states(row, axes[1])};
  }
  template <class States>
  void set_point(States&& states, Eigen::Index row, Point point) const {
    states(row, axes[0]) = point.x;
    states(row, axes[1]) = point.y;
  }
};

// The largest half-plane with that normal that leaves out the shape.
inline HalfPlane beyond(const Shape& shape, Point normal) {
  return {normal, shape.support(normal)};
}

}  // namespace pathep
