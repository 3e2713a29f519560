// Finds modes. The problem is solved with its forks left out; the first fork lists its ways from
// that solution, each of which is solved for the next fork, and so on.
#pragma once

#include <vector>

#include "control/mode.hpp"

namespace pathep {

// Adds the modes that are not yet in `modes`, which must have been solved at this situation.
void search_for_modes(const std::shared_ptr<const Formulation>& formulation,
                      const Situation& situation, std::vector<Mode>& modes);

// Sorts by rank, and drops repeats.
void rank_modes(std::vector<Mode>& modes);

}  // namespace pathep
