#include "geometry/track.hpp"

#include <algorithm>
#include <cmath>

namespace pathep {
namespace {

// Where the track turns straight back, it has no direction.
Point unit_or_zero(Point a) { return squared_norm(a) > 0 ? unit(a) : a; }

}  // namespace

Track::Track(const RowMatrix& vertices, bool closed) : closed_(closed) {
  const int points = static_cast<int>(vertices.rows()), total = closed ? points : points - 1;
  const auto vertex = [&](int i) {
    return Point{vertices(i % points, 0), vertices(i % points, 1)};
  };
  double along = 0;
  for (int i = 0; i <= total; ++i) {
    const int own = closed ? i : std::min(i, total - 1);
    const int before = closed ? i + points - 1 : std::max(i - 1, 0);
    const Point chord = vertex(own + 1) - vertex(own), tangent = unit(chord);
    const Point direction = unit_or_zero(tangent + unit(vertex(before + 1) - vertex(before)));
    const Interval reach{!closed && i == 0 ? -kInfinity : 0,
                         !closed && i == total - 1 ? kInfinity : norm(chord)};
    segments_.push_back({vertex(i), tangent, norm(chord), along, reach, direction,
                         vertices(i % points, 2), vertices(i % points, 3)});
    along += norm(chord);
  }
  group_size_ = static_cast<int>(std::ceil(std::sqrt(total / 2.0)));
  for (int first = 0; first < total; first += group_size_) {
    const int last = std::min(first + group_size_, total);
    Group group{segments_[(first + last) / 2].start, 0};
    for (int i = first; i <= last; ++i)
      group.radius = std::max(group.radius, norm(segments_[i].start - group.centre));
    groups_.push_back(group);
  }
}

// The straight continuations count only once their end segment is nearest.
double Track::squared_distance(Point point, int segment) const {
  const Segment& s = segments_[segment];
  const Point from = point - s.start;
  return squared_norm(from - std::clamp(dot(from, s.tangent), 0.0, s.length) * s.tangent);
}

Track::Place Track::place(Point point, int segment) const {
  const Segment &s = segments_[segment], &next = segments_[segment + 1];
  const Point from = point - s.start;
  const double projected = dot(from, s.tangent), run = s.reach.clamp(projected);
  const double share = std::clamp(run / s.length, 0.0, 1.0);
  const auto blend = [share](auto a, auto b) { return (1 - share) * a + share * b; };
  const Point direction = unit_or_zero(blend(s.start_direction, next.start_direction));
  const Point away = from - run * s.tangent;
  Point normal = turned_left(s.tangent);
  if (run != projected && norm(away) > 0) {  // round the outside of a corner
    normal = (cross(direction, away) < 0 ? -1 : 1) * unit(away);
  }
  return {segment,
          s.along + run,
          dot(away, normal),
          {-blend(s.right, next.right), blend(s.left, next.left)},
          normal,
          direction};
}

Track::Place Track::locate(Point point) const {
  double bound = kInfinity;  // each centre is a vertex
  for (const Group& group : groups_) bound = std::min(bound, squared_norm(point - group.centre));
  bound = std::sqrt(bound);
  double best = kInfinity;
  int nearest = 0;
  for (int g = 0; g < static_cast<int>(groups_.size()); ++g) {
    if (squared_norm(point - groups_[g].centre) > square(1.001 * (bound + groups_[g].radius)))
      continue;
    for (int i = g * group_size_; i < std::min((g + 1) * group_size_, count()); ++i) {
      const double distance = squared_distance(point, i);
      if (distance < best) best = distance, nearest = i;
    }
  }
  return place(point, nearest);
}

Track::Place Track::follow(Point point, int segment) const {
  double best = squared_distance(point, segment);
  for (const int way : {1, -1}) {
    for (;;) {
      int next = segment + way;
      if (next < 0 || next == count()) {
        if (!closed_) break;
        next -= way * count();
      }
      const double distance = squared_distance(point, next);
      if (!(distance < best)) break;
      best = distance, segment = next;
    }
  }
  return place(point, segment);
}

double Track::advance(double from, double to) const {
  return closed_ ? std::remainder(to - from, segments_.back().along) : to - from;
}

}  // namespace pathep
