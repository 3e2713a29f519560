// Shortens a way round the obstacles by Expectation Propagation.
//
// The path is a random walk in joint space, q[i+1] = q[i] + σ w[i], conditioned on the tip ending
// at the target. Its likeliest path is the shortest. Each joint limit and each linearised distance
// is a site. The chain's state is (q[i+1], q[i+1] − q[i]), so that a site can stand between
// waypoints. The path moves toward the posterior mean only as far as is proved free, and is
// linearised again.
#pragma once

#include "arm/scene.hpp"

namespace pathep::arm {

struct Refined {
  Path path;
  double cost = kInfinity;  // the length, increased by the share of the clearance that is lacking
};

// `way` must be free and end on the target; then so does the result.
Refined refine(const Scene& scene, const Task& task, const Path& way);

}  // namespace pathep::arm
