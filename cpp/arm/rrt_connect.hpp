// Finds the ways round the obstacles: rough free paths from the start to poses on the target.
//
// Two trees grow toward each other, as in RRT-Connect (Kuffner and LaValle, 2000). Once there is a
// way, further short searches look only at poses through which a shorter one could pass.
#pragma once

#include "arm/scene.hpp"

namespace pathep::arm {

// The distinct ways that are nearly as short as the best, shortest first; none if none was found.
std::vector<Path> find_branches(const Scene& scene, const Task& task);

}  // namespace pathep::arm
