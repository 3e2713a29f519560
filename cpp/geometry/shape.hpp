// Discs and convex polygons, and the signed distance to them from a point or a segment.
// Queries never allocate.
#pragma once

#include <vector>

#include "base/types.hpp"
#include "geometry/point.hpp"

namespace pathep {

// on_query = on_shape + distance × normal.
struct Separation {
  double distance = 0;  // if negative, minus the shortest translation that ends the overlap
  Point normal;         // of unit length, out of the shape: the gradient of the distance
  Point on_query, on_shape;
  double share = 0;  // on_query = from + share (to − from), for a segment
};

class Shape {
 public:
  // Both may be called again to move the shape; that allocates only for more vertices than before.
  void set_disc(Point center, double radius);
  // `coordinates` holds x and y of each vertex of a convex polygon with an area, anticlockwise.
  // Repeated vertices are skipped.
  void set_polygon(const double* coordinates, int count);

  Separation separation(Point point) const;
  Separation separation(Point from, Point to) const;
  // The largest normal · p over the shape's points p, for a normal of unit length.
  double support(Point normal) const {
    double largest = is_disc() ? dot(normal, center_) + radius_ : -kInfinity;
    for (const Edge& edge : edges_) largest = std::max(largest, dot(normal, edge.from));
    return largest;
  }

  struct Edge {
    Point from, to, normal;
  };
  bool is_disc() const { return edges_.empty(); }
  // None for a disc.
  const std::vector<Edge>& edges() const { return edges_; }
  // A disc that holds the shape, and whose centre the shape holds.
  Point center() const { return center_; }
  double radius() const { return radius_; }

 private:
  Separation from_disc(Point from, Point to) const;
  Separation widest_gap(Point from, Point to) const;

  Point center_;
  double radius_ = 0;
  std::vector<Edge> edges_;
};

}  // namespace pathep
