// The link-to-obstacle distances along a path, linearised: at each waypoint, and at each closest
// approach between two waypoints, since a thin obstacle can pass between them.
#pragma once

#include "arm/scene.hpp"

namespace pathep::arm {

struct Contact {
  int name;      // the same for the same link, shape and kind of place, from one path to the next
  double share;  // of the segment; 1 is its last waypoint
  Configuration normal;  // the unit direction in joint space in which the distance grows
  double slack;          // how far the pose may move against the normal and keep the clearance
};

class Contacts {
 public:
  Contacts(const Scene& scene, const Task& task);

  // Finds those with a slack below `range`. Returns the largest share of the clearance that the
  // path lacks anywhere.
  double find(const Path& path, double range);
  std::vector<Contact>& on_segment(int i) { return segments_[i]; }

 private:
  struct Distance {
    double value;
    Configuration gradient;
  };
  struct Pair {
    int link;
    const Shape* shape;
    double clearance, clearance_at_goal;  // less than asked for if the base or the target has less
  };

  Distance measure(const Pair& pair, const Kinematics& kinematics) const;
  void add_closest_approach(int index, const Path& path, int i, const Distance& first,
                            const Distance& last);
  void add(int i, int name, double share, const Distance& distance, double clearance);

  const Scene& scene_;
  std::vector<Pair> pairs_;
  std::vector<Kinematics> skeletons_;
  std::vector<std::array<double, kMostLinks + 1>> speeds_;
  std::vector<std::vector<Contact>> segments_;
  double range_ = 0, shortfall_ = 0;
};

}  // namespace pathep::arm
