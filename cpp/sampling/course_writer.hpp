// Compiles a model, and EP's approximation of it if there is one, into a Course.
#pragma once

#include <vector>

#include "chain/chain.hpp"
#include "sampling/course.hpp"
#include "sampling/walls.hpp"

namespace pathep::sampling {

// With a null `guide` the noise comes from the prior, truncated only at the actuator's limits.
// Otherwise it comes from the guide's posterior transition, in which each linear limit that the
// noise decides is truncated exactly in place of its site. The chains' means must be up to date.
//
// `rivals` are the other modes. Each path is shared between the modes by how near its noise is to
// their means, so their courses' evidences add up.
Course write_course(const Formulation& formulation, const Situation& situation, Walls& walls,
                    Chain* guide, const std::vector<Chain*>& rivals);

}  // namespace pathep::sampling
