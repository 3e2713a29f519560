// Guesses at the ways round obstacles. They need not follow the dynamics: each only has to be on
// the right side of every obstacle for the first linearisation.
#pragma once

#include <functional>
#include <vector>

#include "problem/obstacle.hpp"
#include "problem/path.hpp"

namespace pathep {

// What a detour must respect in the plane of one obstacle.
struct PlaneRules {
  double clearance;
  std::function<bool(Point)> allows;
};
using RulesFor = std::function<PlaneRules(const Obstacle&)>;

// From a path that ignores the obstacles, the shortest first. It is cut into nearly straight
// stretches, and each that meets an obstacle is routed round. There is at least one.
std::vector<Path> find_detours(const std::vector<Obstacle>& obstacles, const Path& path,
                               const RulesFor& rules);

// Routes take no account of time. So for each moving obstacle that a path comes near, this is the
// path on its other side.
std::vector<Path> find_swerves(const std::vector<Obstacle>& obstacles, const Path& path,
                               const RulesFor& rules);

}  // namespace pathep
