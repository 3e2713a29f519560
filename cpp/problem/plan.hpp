// A solver's answer over the steps ahead.
#pragma once

#include <vector>

#include "base/status.hpp"

namespace pathep {

// Rows are steps; a row of `covariances` or `gains` is one matrix, row by row.
struct Plan {
  Outcome outcome;
  MarginKept margin;
  RowMatrix controls, mean, covariances;
  double log_evidence = 0;
  RowMatrix gains;                    // empty unless from EP
  RowMatrix closed_loop_covariances;  // by EP, if it ran; these begin before the delay
  double weight = 1;
  std::vector<Plan> modes;
  Vector control_error;  // empty unless from a sampler
  double log_evidence_error = 0, effective_samples = 0;
};

}  // namespace pathep
