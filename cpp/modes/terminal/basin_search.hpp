// Finds the basins of an end cost, given nothing but the function.
//
// Lattices of doubling radius are laid over the cavity until no point farther out could matter.
// Each hollow that they show is a seed, and the seeds that run down into no known basin are fitted.
#pragma once

#include <functional>
#include <vector>

#include "modes/terminal/basin.hpp"

namespace pathep {

// The heaviest first. `allowed` says whether end states keep the limits; no seed is sought where
// they do not.
std::vector<Basin> find_basins(const TiltedDensity& density,
                               const std::function<bool(const Matrix& states, int row)>& allowed);

}  // namespace pathep
