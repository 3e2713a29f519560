// Poses that put the tip on the target. Two links have two elbows, in each winding that the limits
// allow. More links have a continuum, which is sampled.
#pragma once

#include <optional>

#include "arm/draws.hpp"
#include "arm/scene.hpp"

namespace pathep::arm {

// The target, moved by less than the tolerance if that brings it into reach or out of an obstacle.
Point aim_point(const Scene& scene, const Task& task);

// Whether a pose within the limits puts the tip on the target, obstacles aside. For more than two
// links with limits, "no" means that a thousand starts of Newton's method found none.
bool is_in_reach(const Arm& arm, const Task& task);

class Goals {
 public:
  Goals(const Scene& scene, const Task& task);

  // The arm with limits that hold every useful pose: finite, and where the first link can turn to.
  const Arm& room() const { return room_; }
  bool are_endless() const { return room_.links() > 2; }
  // Free of collisions, the nearest to the start first. Unless they are endless, these are all.
  const Path& first() const { return first_; }
  // The goal that Newton's method reaches from `seed`, if it is free.
  std::optional<Configuration> near(Configuration seed) const;

 private:
  const Scene& scene_;
  const Task& task_;
  Arm room_;
  Path first_;
};

}  // namespace pathep::arm
