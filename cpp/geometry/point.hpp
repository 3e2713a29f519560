// Points and vectors in the plane.
#pragma once

#include <algorithm>
#include <cmath>

namespace pathep {

struct Point {
  double x = 0, y = 0;
};

inline Point operator+(Point a, Point b) { return {a.x + b.x, a.y + b.y}; }
inline Point operator-(Point a, Point b) { return {a.x - b.x, a.y - b.y}; }
inline Point operator*(double scale, Point a) { return {scale * a.x, scale * a.y}; }
inline double dot(Point a, Point b) { return a.x * b.x + a.y * b.y; }
inline double cross(Point a, Point b) { return a.x * b.y - a.y * b.x; }
inline double squared_norm(Point a) { return dot(a, a); }
inline double norm(Point a) { return std::sqrt(dot(a, a)); }
inline Point unit(Point a) { return (1 / norm(a)) * a; }
inline Point turned_left(Point a) { return {-a.y, a.x}; }

// The s in [0, 1] for which from + s (to − from) is nearest to `point`.
inline double nearest_share(Point from, Point to, Point point) {
  const Point span = to - from;
  const double projection = dot(point - from, span), whole = squared_norm(span);
  return projection <= 0 ? 0 : projection >= whole ? 1 : projection / whole;
}

}  // namespace pathep
