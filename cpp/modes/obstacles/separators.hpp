// For each step of a path, a half-plane that leaves out an obstacle. A step with both ends in its
// half-plane cannot touch the obstacle, however thin that is.
#pragma once

#include "problem/obstacle.hpp"
#include "problem/path.hpp"

namespace pathep {

// Each is as near to holding its step as can be. Where the path runs through the obstacle, those
// would push it both ways, so they all push it to the nearer side.
void find_separators(const Obstacle& obstacle, const Path& path, HalfPlane* out);

// Whether two paths from one state pass the obstacle on different sides, or end on them.
bool pass_differently(const Obstacle& obstacle, const Path& first, const Path& second);

}  // namespace pathep
