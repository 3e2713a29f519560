// A centre line of straight segments, with widths to each side that vary linearly along them.
// An open track goes on straight past both ends.
#pragma once

#include <vector>

#include "base/types.hpp"
#include "geometry/point.hpp"

namespace pathep {

class Track {
 public:
  // A point, seen from the nearest point of the centre line.
  struct Place {
    int segment;
    double along;       // the distance from the start of the track
    double offset;      // to the left
    Interval edges;     // the offsets of the right and the left edge
    Point left_normal;  // the slope of the offset
    Point direction;    // of travel; it turns smoothly from one segment to the next
  };

  // A row per vertex: x, y, left width, right width. Neighbouring vertices must differ.
  Track(const RowMatrix& vertices, bool closed);

  Place locate(Point point) const;
  // The nearest place that can be reached from a segment by getting ever nearer. Unlike locate, it
  // never jumps to another part of the track that passes close by.
  Place follow(Point point, int segment) const;
  // The distance travelled between two values of `along`, the short way round.
  double advance(double from, double to) const;

 private:
  struct Segment {
    Point start, tangent;
    double length, along;
    Interval reach;         // how far along the tangent the segment owns
    Point start_direction;  // the mean of the two tangents that meet there
    double left, right;
  };
  // A circle round a run of segments.
  struct Group {
    Point centre;
    double radius;
  };

  double squared_distance(Point point, int segment) const;
  Place place(Point point, int segment) const;
  int count() const { return static_cast<int>(segments_.size()) - 1; }

  std::vector<Segment> segments_;  // and one more, which holds the last one's end
  std::vector<Group> groups_;
  int group_size_;
  bool closed_;
};

}  // namespace pathep
