#include "geometry/routes.hpp"

#include <cstdint>
#include <queue>

#include "base/settings.hpp"
#include "base/threads.hpp"
#include "math/random.hpp"

namespace pathep {
namespace {

constexpr double kLargestTurn = 2 * M_PI / kSettings.detours.disc_corners;  // at a corner of a ring
constexpr int kStart = 0, kGoal = 1;

// A place to turn. With `side` 1 its shape is passed on the route's left, and with −1 on the right.
struct Corner {
  Point at;
  Point to_before, to_after;  // its neighbours on the ring
  int side = 0;

  bool is_tangent(Point direction) const {
    const double rounding = -1e-9 * squared_norm(direction);
    return side * cross(direction, to_before) >= rounding &&
           side * cross(direction, to_after) >= rounding;
  }
};

struct Leg {
  int to;
  double length;
  std::uint64_t crossings;  // a hash that adds up along a route
};

struct Arrival {
  int corner, parent;
  double length;
  std::uint64_t crossings;
};

// Anticlockwise, and nowhere nearer to the shape than `clearance`.
std::vector<Point> ring_round(const Shape& shape, double clearance) {
  std::vector<Point> ring;
  const auto add_arc = [&](Point center, double radius, double from, double span) {
    const int count = std::max(static_cast<int>(std::ceil(span / kLargestTurn - 1e-9)), 1);
    for (int i = 0; i < count; ++i) {
      const double angle = from + (i + 0.5) * span / count;
      ring.push_back(center +
                     radius / std::cos(span / count / 2) * Point{std::cos(angle), std::sin(angle)});
    }
  };
  if (shape.is_disc()) add_arc(shape.center(), shape.radius() + clearance, 0, 2 * M_PI);
  for (std::size_t i = 0; i < shape.edges().size(); ++i) {
    const Shape::Edge &edge = shape.edges()[i],
                      &next = shape.edges()[(i + 1) % shape.edges().size()];
    const double turn = std::atan2(cross(edge.normal, next.normal), dot(edge.normal, next.normal));
    add_arc(edge.to, clearance, std::atan2(edge.normal.y, edge.normal.x),
            std::max(std::abs(turn), 1e-9));
  }
  return ring;
}

bool segments_cross(Point a, Point b, Point c, Point d) {
  return cross(b - a, c - a) * cross(b - a, d - a) < 0 &&
         cross(d - c, a - c) * cross(d - c, b - c) < 0;
}

class Router {
 public:
  Router(const std::vector<const Shape*>& shapes, const RouteQuery& query)
      : shapes_(shapes), query_(query) {
    corners_ = {{query.start, {}, {}, 0}, {query.goal, {}, {}, 0}};
    for (const Shape* shape : shapes) {
      const Words hash = threefry<std::uint32_t>({}, {static_cast<std::uint32_t>(hashes_.size())});
      hashes_.push_back(std::uint64_t{hash[0]} << 32 | hash[1]);
      clearances_.push_back(
          std::min({wanted_clearance(*shape), shape->separation(query.start).distance,
                    shape->separation(query.goal).distance}));
    }
    for (const Shape* shape : shapes) add_corners(ring_round(*shape, wanted_clearance(*shape)));
    legs_.resize(corners_.size());
    has_legs_.resize(corners_.size());
    seen_.resize(corners_.size());
  }

  std::vector<Route> routes() {
    using Entry = std::pair<double, int>;  // the least length of a route through an arrival
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> open;
    std::vector<Route> found;
    arrivals_ = {{kStart, -1, 0, 0}};
    open.emplace(0, 0);
    int nearest = 0;
    while (!open.empty() && static_cast<int>(found.size()) < query_.most) {
      const auto [least, index] = open.top();
      open.pop();
      if (!found.empty() && least > query_.longest * found[0].length) break;
      if (arrivals_.size() > kSettings.detours.most_arrivals ||
          pairs_ > kSettings.detours.most_pairs)
        break;
      const Arrival here = arrivals_[index];
      if (!is_new(here)) continue;
      if (here.corner == kGoal) {
        found.push_back(route_to(index));
        continue;
      }
      if (squared_norm(query_.goal - place_of(index)) <
          squared_norm(query_.goal - place_of(nearest)))
        nearest = index;
      for (const Leg& leg : legs_from(here.corner)) {
        if (!may_go_on(index, corners_[leg.to].at)) continue;
        open.emplace(here.length + leg.length + norm(query_.goal - corners_[leg.to].at),
                     arrivals_.size());
        arrivals_.push_back(
            {leg.to, index, here.length + leg.length, here.crossings + leg.crossings});
      }
    }
    if (found.empty() && nearest > 0) found.push_back(route_to(nearest));
    return found;
  }

 private:
  double wanted_clearance(const Shape& shape) const {
    return std::max(query_.clearance, 1e-4 * shape.radius());
  }

  void add_corners(const std::vector<Point>& ring) {
    for (std::size_t i = 0; i < ring.size(); ++i) {
      const Point at = ring[i];
      if (!is_clear(at, at) || !query_.allows(at)) continue;
      const Point before = ring[(i + ring.size() - 1) % ring.size()],
                  after = ring[(i + 1) % ring.size()];
      for (const int side : {1, -1}) corners_.push_back({at, before - at, after - at, side});
    }
  }

  bool is_clear(Point from, Point to) const {
    for (std::size_t i = 0; i < shapes_.size(); ++i) {
      const Shape& shape = *shapes_[i];
      const double least = 0.99 * clearances_[i];
      const Point nearest = from + nearest_share(from, to, shape.center()) * (to - from);
      if (squared_norm(nearest - shape.center()) > square(shape.radius() + least)) continue;
      if (shape.separation(from, to).distance < least) return false;
    }
    return true;
  }

  const std::vector<Leg>& legs_from(int index) {
    if (has_legs_[index]) return legs_[index];
    has_legs_[index] = true;
    pairs_ += corners_.size();
    checkpoint();
    const Corner& from = corners_[index];
    for (int other = kGoal; other < static_cast<int>(corners_.size()); ++other) {
      const Corner& to = corners_[other];
      const Point direction = to.at - from.at;
      // From between a shape and its ring no line is a tangent.
      const bool is_tangent =
          (from.is_tangent(direction) || (other == kGoal && is_near(from, to.at))) &&
          (to.is_tangent(direction) || (index == kStart && is_near(to, from.at)));
      if (!is_tangent || squared_norm(direction) == 0 || !is_clear(from.at, to.at)) continue;
      std::uint64_t crossings = 0;
      for (std::size_t i = 0; i < shapes_.size(); ++i) {
        crossings +=
            hashes_[i] * static_cast<std::uint64_t>(ray_crossing(from.at - shapes_[i]->center(),
                                                                 to.at - shapes_[i]->center()));
      }
      legs_[index].push_back({other, norm(direction), crossings});
    }
    return legs_[index];
  }

  static bool is_near(const Corner& corner, Point point) {
    return squared_norm(point - corner.at) <
           std::max(squared_norm(corner.to_before), squared_norm(corner.to_after));
  }

  bool is_new(const Arrival& arrival) {
    std::vector<std::uint64_t>& seen = seen_[arrival.corner];
    if (static_cast<int>(seen.size()) >= query_.most ||
        std::count(seen.begin(), seen.end(), arrival.crossings) > 0)
      return false;
    seen.push_back(arrival.crossings);
    return true;
  }

  // A route bends only toward the shape that it turns at, and never crosses itself.
  bool may_go_on(int index, Point next) const {
    const Arrival& here = arrivals_[index];
    if (here.parent < 0) return true;
    const Corner& corner = corners_[here.corner];
    const Point in = corner.at - place_of(here.parent), out = next - corner.at;
    if (corner.side * cross(in, out) < -1e-9 * squared_norm(in)) return false;
    for (int earlier = here.parent; arrivals_[earlier].parent >= 0;
         earlier = arrivals_[earlier].parent) {
      const Point at = place_of(earlier);
      if (squared_norm(at - next) == 0 ||
          segments_cross(corner.at, next, at, place_of(arrivals_[earlier].parent)))
        return false;
    }
    return true;
  }

  Point place_of(int arrival) const { return corners_[arrivals_[arrival].corner].at; }

  Route route_to(int index) const {
    Route route{{}, arrivals_[index].length, arrivals_[index].corner == kGoal};
    for (; index >= 0; index = arrivals_[index].parent) route.corners.push_back(place_of(index));
    std::reverse(route.corners.begin(), route.corners.end());
    return route;
  }

  const std::vector<const Shape*>& shapes_;
  const RouteQuery& query_;
  std::vector<double> clearances_;
  std::vector<std::uint64_t> hashes_;
  std::vector<Corner> corners_;
  std::vector<std::vector<Leg>> legs_;
  std::vector<bool> has_legs_;
  std::vector<std::vector<std::uint64_t>> seen_;
  std::vector<Arrival> arrivals_;
  std::size_t pairs_ = 0;  // of corners, that have been tried as legs
};

}  // namespace

std::vector<Route> find_routes(const std::vector<const Shape*>& shapes, const RouteQuery& query) {
  return Router(shapes, query).routes();
}

}  // namespace pathep
