// Keeps two of the states between the edges of a track, and may reward the distance along it.
// EP sees the edges as one interval on the offset from the centre line.
#pragma once

#include <array>

#include "geometry/track.hpp"
#include "problem/constraint.hpp"

namespace pathep {

std::shared_ptr<const Constraint> corridor(int index, std::shared_ptr<const Track> track,
                                           std::array<int, 2> axes, double progress_reward);

}  // namespace pathep
