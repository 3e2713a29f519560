// The shortest ways between two points among shapes, each passing them on different sides.
//
// It is A* on the tangents between rings of corners round the shapes. A corner keeps one arrival
// for each way of reaching it, and ways are told apart by the rays from the shapes that they cross.
#pragma once

#include <functional>
#include <vector>

#include "geometry/shape.hpp"

namespace pathep {

struct Route {
  std::vector<Point> corners;  // from the start to the goal
  double length = 0;
  bool arrives = true;  // otherwise it ends at the corner nearest to the goal
};

struct RouteQuery {
  Point start, goal;
  double clearance = 0;               // from each shape, where the start and the goal allow
  std::function<bool(Point)> allows;  // whether a route may turn at a point
  int most = 1;
  double longest = 1;  // over the length of the shortest
};

// The shortest first; if the goal is shut off or the search grows too large, at most one that does
// not arrive.
std::vector<Route> find_routes(const std::vector<const Shape*>& shapes, const RouteQuery& query);

// 1 if the segment crosses the ray from the origin along x anticlockwise, −1 if clockwise, or 0.
inline int ray_crossing(Point from, Point to) {
  if ((from.y >= 0) == (to.y >= 0)) return 0;
  const int sign = to.y >= 0 ? 1 : -1;
  return sign * cross(from, to) > 0 ? sign : 0;
}

}  // namespace pathep
