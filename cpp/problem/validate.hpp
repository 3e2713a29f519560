// The core's own check of a problem, so that no caller can make it read outside an array.
#pragma once

#include "problem/problem.hpp"

namespace pathep {

// Throws std::invalid_argument, which names the part at fault.
void validate(const Problem& problem);

}  // namespace pathep
