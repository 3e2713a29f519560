#include "geometry/shape.hpp"

namespace pathep {
namespace {

Separation along_normal(double distance, Point normal, Point from, Point to, double share) {
  const Point on_query = from + share * (to - from);
  return {distance, normal, on_query, on_query - distance * normal, share};
}

}  // namespace

void Shape::set_disc(Point center, double radius) {
  center_ = center;
  radius_ = radius;
  edges_.clear();
}

void Shape::set_polygon(const double* coordinates, int count) {
  const auto vertex = [&](int i) { return Point{coordinates[2 * i], coordinates[2 * i + 1]}; };
  Point sum;
  for (int i = 0; i < count; ++i) sum = sum + vertex(i);
  set_disc((1.0 / count) * sum, 0);
  for (int i = 0; i < count; ++i) radius_ = std::max(radius_, norm(vertex(i) - center_));
  edges_.reserve(count);
  for (int i = 0; i < count; ++i) {
    const Point from = vertex(i), to = vertex(i + 1 == count ? 0 : i + 1);
    const double length = norm(to - from);
    // The normal of an edge as short as rounding could point anywhere.
    if (length > 1e-9 * radius_) {
      edges_.push_back({from, to, (-1 / length) * turned_left(to - from)});
    }
  }
}

Separation Shape::separation(Point point) const { return separation(point, point); }

Separation Shape::separation(Point from, Point to) const {
  if (is_disc()) return from_disc(from, to);
  const Separation gap = widest_gap(from, to);
  if (gap.distance <= 0) return gap;

  // Apart, one of the two nearest points is a vertex or an end of the segment.
  double least = kInfinity, share = 0;
  Point offset;
  const auto consider = [&](double at, Point on_shape) {
    const Point between = from + at * (to - from) - on_shape;
    if (squared_norm(between) < least) least = squared_norm(between), share = at, offset = between;
  };
  for (const Edge& edge : edges_) {
    consider(nearest_share(from, to, edge.from), edge.from);
    for (const double end : {0.0, 1.0}) {
      const Point point = end == 0 ? from : to;
      if (dot(edge.normal, point - edge.from) <= 0) continue;
      consider(end, edge.from + nearest_share(edge.from, edge.to, point) * (edge.to - edge.from));
    }
  }
  const double distance = std::sqrt(least);
  // At a touch the offset is all rounding, and has no direction.
  const Point normal = distance > 1e-12 * radius_ ? (1 / distance) * offset : gap.normal;
  return along_normal(distance, normal, from, to, share);
}

Separation Shape::from_disc(Point from, Point to) const {
  const double share = nearest_share(from, to, center_);
  const Point span = to - from;
  if (share > 0 && share < 1) {  // this form keeps its direction on a line through the centre
    const Point left = unit(turned_left(span));
    const double side = dot(left, from - center_);
    return along_normal(std::abs(side) - radius_, std::copysign(1.0, side) * left, from, to, share);
  }
  const Point offset = (share == 0 ? from : to) - center_;
  const double length = norm(offset);
  Point normal{1, 0};
  if (length > 0) {
    normal = (1 / length) * offset;
  } else if (norm(span) > 0) {
    normal = unit(turned_left(span));
  }
  return along_normal(length - radius_, normal, from, to, share);
}

// The separating-axis test, over the normals of the edges and of the segment. For an overlap the
// widest gap is the signed distance; otherwise it is positive and no more than the distance.
Separation Shape::widest_gap(Point from, Point to) const {
  double widest = -kInfinity, share = 0;
  Point normal;
  for (const Edge& edge : edges_) {
    const double at_from = dot(edge.normal, from - edge.from);
    const double at_to = dot(edge.normal, to - edge.from);
    if (std::min(at_from, at_to) > widest) {
      widest = std::min(at_from, at_to), normal = edge.normal, share = at_to < at_from ? 1 : 0;
    }
  }
  const double length = norm(to - from);
  if (length > 0) {
    for (const double sign : {1.0, -1.0}) {
      const Point axis = (sign / length) * turned_left(to - from);
      const auto foremost = std::max_element(
          edges_.begin(), edges_.end(),
          [&](const Edge& a, const Edge& b) { return dot(axis, a.from - b.from) < 0; });
      const double gap = dot(axis, from - foremost->from);
      if (gap > widest)
        widest = gap, normal = axis, share = nearest_share(from, to, foremost->from);
    }
  }
  return along_normal(widest, normal, from, to, share);
}

}  // namespace pathep
