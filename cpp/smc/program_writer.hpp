// Compiles a problem, and EP's approximation of it if there is one, into a Program.
#pragma once

#include <vector>

#include "riccati/chain.hpp"
#include "smc/program.hpp"
#include "smc/tightened_limits.hpp"

namespace pathep::smc {

// A chain to draw from, with its means up to date, and how many samples do so.
struct Proposal {
  Chain* chain;
  int samples;
};

// With no proposals the noise comes from the prior, truncated only at the actuator's limits.
// Otherwise it comes from the posterior transition of proposals[own], in which each linear limit
// that the noise decides is truncated exactly in place of its site.
//
// Each path is shared between the proposals in proportion to how often they would draw it (the
// balance heuristic of Veach and Guibas), so the evidences of their courses add up.
Program write_program(const Transcription& transcription, const InitialCondition& initial,
                      TightenedLimits& limits, const std::vector<Proposal>& proposals, int own);

}  // namespace pathep::smc
