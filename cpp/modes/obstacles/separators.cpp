#include "modes/obstacles/separators.hpp"

#include "base/settings.hpp"
#include "geometry/routes.hpp"

namespace pathep {
namespace {

class Crossing {
 public:
  // Steps `first` to `last` touch the obstacle.
  Crossing(const Obstacle& obstacle, const Path& path, int first, int last)
      : obstacle_(obstacle), path_(path), first_(first), last_(last) {}

  // Returns the last step that it has dealt with.
  int resolve(HalfPlane* planes) const {
    const int end = path_.length() - 1;
    if (is_graze(planes)) return last_;
    if (first_ == 0) {  // the first state cannot move, so the others come to its side
      const Separation start = shape(0).separation(point(0));
      const int held = start.distance > 0 ? end : last_;
      face(planes, start.normal, held);
      return held;
    }
    if (last_ == end && shape(end).separation(point(end + 1)).distance < 0) {
      face(planes, planes[first_ - 1].normal, end);  // it ends inside, so it stops short
      return end;
    }
    const Point chord =
        (point(last_ + 1) - shape(last_).center()) - (point(first_) - shape(first_).center());
    const Point left = norm(chord) > 0 ? unit(turned_left(chord)) : planes[first_ - 1].normal;
    face(planes, depth(left) <= depth(-1 * left) ? left : -1 * left, last_);
    return last_;
  }

 private:
  Point point(int i) const { return obstacle_.point(path_.states(), i); }
  const Shape& shape(int i) const { return obstacle_.at(path_.front() + i); }

  bool is_graze(const HalfPlane* planes) const {
    Point before = first_ > 0 ? planes[first_ - 1].normal : shape(0).separation(point(0)).normal;
    for (int i = first_; i <= std::min(last_ + 1, path_.length() - 1);
         before = planes[i++].normal) {
      if (dot(before, planes[i].normal) < kSettings.obstacles.graze) return false;
    }
    return dot(planes[first_].normal, planes[last_].normal) > -kSettings.obstacles.graze;
  }

  double depth(Point normal) const {
    double deepest = -kInfinity;
    for (int i = first_; i <= last_; ++i) {
      const HalfPlane plane = beyond(shape(i), normal);
      deepest = std::max({deepest, -plane.distance(point(i)), -plane.distance(point(i + 1))});
    }
    return deepest;
  }

  void face(HalfPlane* planes, Point normal, int last) const {
    for (int i = first_; i <= last; ++i) planes[i] = beyond(shape(i), normal);
  }

  const Obstacle& obstacle_;
  const Path& path_;
  int first_, last_;
};

// Up to a constant: the angle at which the path ends, seen from the obstacle and counted on through
// whole turns.
double swept_angle(const Obstacle& obstacle, const Path& path) {
  Point seen = obstacle.point(path.states(), 0) - obstacle.at(path.front()).center();
  int turns = 0;
  for (int i = 0; i < path.length(); ++i) {
    const Point next =
        obstacle.point(path.states(), i + 1) - obstacle.at(path.front() + i).center();
    turns += ray_crossing(seen, next);
    seen = next;
  }
  const double angle = std::atan2(seen.y, seen.x);
  return angle + 2 * M_PI * (turns + (seen.y < 0 ? 1 : 0));
}

}  // namespace

void find_separators(const Obstacle& obstacle, const Path& path, HalfPlane* out) {
  const auto states = path.states();
  const int length = path.length();
  int first_touch = length;
  for (int i = length - 1; i >= 0; --i) {
    const Shape& shape = obstacle.at(path.front() + i);
    const Point from = obstacle.point(states, i), to = obstacle.point(states, i + 1);
    const bool starts_inside = i == 0 && shape.separation(from).distance <= 0;
    const Separation separation = shape.separation(starts_inside ? to : from, to);
    out[i] = beyond(shape, separation.normal);
    if (separation.distance < 0) first_touch = i;
  }
  const auto touches = [&](int i) {
    return std::min(out[i].distance(obstacle.point(states, i)),
                    out[i].distance(obstacle.point(states, i + 1))) < 0;
  };
  for (int first = first_touch; first < length; ++first) {
    if (!touches(first)) continue;
    int last = first;
    while (last + 1 < length && touches(last + 1)) ++last;
    first = Crossing(obstacle, path, first, last).resolve(out);
  }
}

bool pass_differently(const Obstacle& obstacle, const Path& first, const Path& second) {
  if (std::abs(swept_angle(obstacle, first) - swept_angle(obstacle, second)) > M_PI) return true;
  const Shape& shape = obstacle.at(first.front() + first.length() - 1);
  const Point one = obstacle.point(first.states(), first.length()),
              other = obstacle.point(second.states(), second.length());
  return shape.separation(one, other).distance < 0 &&
         dot(shape.separation(one).normal, shape.separation(other).normal) < 0;
}

}  // namespace pathep
