// The margin at the edge of an obstacle.
#pragma once

#include <algorithm>

#include "sites/margins.hpp"

namespace pathep {

// An edge has no interval to limit its inset's growth, which would close the gaps.
inline Margin for_edge_of_region(Margin margin) {
  margin.last = std::min(margin.last, 3 * margin.first);
  return margin;
}

}  // namespace pathep
