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
  RowMatrix gains, closed_loop_covariances;  // empty unless from EP
  double weight = 1;
  std::vector<Plan> modes;
  Vector control_error;  // empty unless from a sampler
  double log_evidence_error = 0, effective_samples = 0;
};

}  // namespace pathep
