// Finds modes. The problem is solved with its branchings left out; the first branching lists its
// ways from that solution, each of which is solved for the next branching, and so on.
#pragma once

#include <vector>

#include "modes/mode.hpp"

namespace pathep {

// Adds the modes that are not yet in `modes`, which must have been solved from this initial
// condition.
void search_for_modes(const std::shared_ptr<const Transcription>& transcription,
                      const InitialCondition& initial, std::vector<Mode>& modes);

// Sorts by rank, and drops repeats.
void rank_modes(std::vector<Mode>& modes);

}  // namespace pathep
