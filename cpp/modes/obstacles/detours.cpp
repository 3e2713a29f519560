#include "modes/obstacles/detours.hpp"

#include <algorithm>
#include <utility>

#include "base/settings.hpp"
#include "geometry/routes.hpp"

namespace pathep {
namespace {

struct Approach {
  int step = 0;  // within the path
  Separation separation{kInfinity, {}, {}, {}, 0};
};

Approach nearest_approach(const Obstacle& obstacle, const Path& path, int first, int last) {
  Approach nearest;
  for (int i = first; i < last; ++i) {
    const Separation now =
        obstacle.at(path.front() + i)
            .separation(obstacle.point(path.states(), i), obstacle.point(path.states(), i + 1));
    if (now.distance < nearest.separation.distance) nearest = {i, now};
  }
  return nearest;
}

// The states from `first` to `last`, and the routes that may replace them.
struct Stretch {
  const Obstacle* plane;
  int first, last;
  std::vector<double> arcs;  // the length of the path up to each state
  std::vector<Route> routes;
  bool is_direct = false;  // the shortest route goes to the stretch's own end, and not far round

  // Each state keeps its share of the way.
  void follow(const Route& route, Path& path) const {
    std::size_t leg = 0;
    double passed = 0;
    for (int i = first + 1; i <= last; ++i) {
      const double wanted = route.length * arcs[i - first] / arcs.back();
      const auto span = [&] { return route.corners[leg + 1] - route.corners[leg]; };
      for (; leg + 2 < route.corners.size() && passed + norm(span()) < wanted; ++leg)
        passed += norm(span());
      plane->set_point(path.states(), i,
                       route.corners[leg] + (wanted - passed) / norm(span()) * span());
    }
  }
};

// The obstacles that share a plane.
class Plane {
 public:
  Plane(std::vector<const Obstacle*> obstacles, const Path& path, PlaneRules rules)
      : obstacles_(std::move(obstacles)), path_(path), rules_(std::move(rules)) {}

  void add_stretches(std::vector<Stretch>& stretches) const {
    for (int first = 0; first < path_.length();) {
      Stretch stretch{obstacles_[0], first, first, {0}, {}};
      for (int& last = stretch.last; last < path_.length(); ++last) {
        const double arc = stretch.arcs.back() + norm(point(last + 1) - point(last));
        if (last > first &&
            arc > kSettings.detours.straight * norm(point(last + 1) - point(first)) &&
            !is_inside(last))
          break;
        stretch.arcs.push_back(arc);
      }
      first = stretch.last;
      if (route(stretch)) stretches.push_back(std::move(stretch));
    }
  }

 private:
  Point point(int i) const { return obstacles_[0]->point(path_.states(), i); }
  bool is_inside(int i) const {
    return std::any_of(obstacles_.begin(), obstacles_.end(), [&](const Obstacle* obstacle) {
      return obstacle->at(path_.front() + i - 1).separation(point(i)).distance < rules_.clearance;
    });
  }

  // Returns whether any obstacle is near. One that moves is taken where it comes nearest.
  bool route(Stretch& stretch) const {
    RouteQuery query{point(stretch.first),
                     point(stretch.last),
                     rules_.clearance,
                     rules_.allows,
                     kSettings.detours.most_detours,
                     kSettings.detours.longest_route};
    std::vector<const Shape*> shapes;
    double nearest = kInfinity;
    for (const Obstacle* obstacle : obstacles_) {
      const Approach approach = nearest_approach(*obstacle, path_, stretch.first, stretch.last);
      const Shape& shape = obstacle->at(path_.front() + approach.step);
      nearest = std::min(nearest, approach.separation.distance);
      if (shape.separation(query.start).distance > 0) shapes.push_back(&shape);
    }
    const double chord = norm(query.goal - query.start);
    if (nearest > rules_.clearance + kSettings.detours.near * chord) return false;
    if (!(chord > 0)) return true;

    const bool moved = move_out(query.goal, unit(query.goal - query.start), shapes);
    stretch.routes = find_routes(shapes, query);
    const bool arrives = !stretch.routes.empty() && stretch.routes[0].arrives;
    stretch.is_direct =
        !moved && arrives && stretch.routes[0].length < kSettings.detours.straight * chord;
    if (!arrives && std::exchange(query.clearance, 0) > 0) {  // through a gap that leaves no margin
      for (Route& route : find_routes(shapes, query)) {
        if (route.arrives) stretch.routes.push_back(std::move(route));
      }
    }
    return true;
  }

  // Carries a goal that is inside a shape on to the far side.
  bool move_out(Point& goal, Point direction, const std::vector<const Shape*>& shapes) const {
    bool moved = false;
    for (bool inside = true; std::exchange(inside, false);) {
      for (const Shape* shape : shapes) {
        const double distance = shape->separation(goal).distance;
        if (distance > 0) continue;
        goal = goal + (rules_.clearance - distance + 0.01 * shape->radius() + 1e-12 * norm(goal)) *
                          direction;
        inside = moved = true;
      }
    }
    return moved;
  }

  std::vector<const Obstacle*> obstacles_;
  const Path& path_;
  PlaneRules rules_;
};

// The path until it first closes to within `clearance` of an obstacle, and at rest from there.
Path stopped_short(const std::vector<Obstacle>& obstacles, double clearance, Path path) {
  for (int i = 0; i < path.length(); ++i) {
    for (const Obstacle& obstacle : obstacles) {
      const Separation gap = nearest_approach(obstacle, path, i, i + 1).separation;
      if (gap.distance > (gap.share > 0 ? clearance : 0)) continue;
      for (int later = i + 1; later <= path.length(); ++later)
        obstacle.set_point(path.states(), later, obstacle.point(path.states(), i));
      return path;
    }
  }
  return path;
}

}  // namespace

std::vector<Path> find_detours(const std::vector<Obstacle>& obstacles, const Path& path,
                               const RulesFor& rules) {
  if (!path.states().allFinite()) return {path};
  std::vector<Stretch> stretches;
  double clearance = 0;
  for (const Obstacle& first : obstacles) {
    std::vector<const Obstacle*> same;
    for (const Obstacle& other : obstacles) {
      if (other.axes == first.axes) same.push_back(&other);
      if (!same.empty() && same[0] != &first) break;
    }
    if (same[0] != &first) continue;
    const PlaneRules own = rules(first);
    clearance = std::max(clearance, own.clearance);
    Plane(std::move(same), path, own).add_stretches(stretches);
  }

  struct Choice {
    double extra;  // length
    const Stretch* stretch;
    const Route* route;
  };
  std::vector<Choice> choices;
  std::vector<Path> guesses{path};
  for (const Stretch& stretch : stretches) {
    if (!stretch.routes.empty()) stretch.follow(stretch.routes[0], guesses[0]);
    for (std::size_t i = 1; i < stretch.routes.size(); ++i) {
      choices.push_back(
          {stretch.routes[i].length - stretch.routes[0].length, &stretch, &stretch.routes[i]});
    }
  }
  std::stable_sort(choices.begin(), choices.end(),
                   [](const Choice& a, const Choice& b) { return a.extra < b.extra; });
  choices.resize(std::min(choices.size(), kSettings.detours.most_detours - 1));
  for (const Choice& choice : choices) {
    guesses.push_back(Path(guesses[0]));
    choice.stretch->follow(*choice.route, guesses.back());
  }
  // A cost does not have to be reached: it may be better not to go round at all.
  if (std::any_of(stretches.begin(), stretches.end(),
                  [](const Stretch& stretch) { return !stretch.is_direct; })) {
    guesses.push_back(stopped_short(obstacles, clearance, path));
  }
  return guesses;
}

std::vector<Path> find_swerves(const std::vector<Obstacle>& obstacles, const Path& path,
                               const RulesFor& rules) {
  std::vector<std::pair<Approach, const Obstacle*>> near;
  for (const Obstacle& obstacle : obstacles) {
    if (!obstacle.moves()) continue;
    const Approach approach = nearest_approach(obstacle, path, 0, path.length());
    const double radius = obstacle.at(path.front() + approach.step).radius();
    if (approach.separation.distance < radius + 2 * rules(obstacle).clearance)
      near.emplace_back(approach, &obstacle);
  }
  std::stable_sort(near.begin(), near.end(), [](const auto& a, const auto& b) {
    return a.first.separation.distance < b.first.separation.distance;
  });
  near.resize(std::min(near.size(), kSettings.detours.most_swerves));

  std::vector<Path> guesses;
  for (const auto& pair : near) {
    const Obstacle& obstacle = *pair.second;
    const Point across = -1 * pair.first.separation.normal;
    const auto is_abreast = [&](int i) {
      const Shape& shape = obstacle.at(path.front() + i - 1);
      return std::abs(cross(across, obstacle.point(path.states(), i) - shape.center())) <
             shape.radius();
    };
    int first = pair.first.step, last = first + 1;
    while (first > 0 && is_abreast(first)) --first;
    while (last < path.length() && is_abreast(last)) ++last;
    if (first == 0) continue;  // too late
    const double clearance = rules(obstacle).clearance;
    Path& guess = guesses.emplace_back(path);
    for (int i = first; i <= last; ++i) {
      const Point point = obstacle.point(path.states(), i);
      const double gap = beyond(obstacle.at(path.front() + i - 1), across).distance(point);
      obstacle.set_point(guess.states(), i, point + std::max(clearance - gap, 0.0) * across);
    }
  }
  return guesses;
}

}  // namespace pathep
