// What an island reports, and the estimate that all islands give together.
//
// A family is the descendants of one first sample. Errors come from how the final weight is shared
// between families, which allows for shared ancestors (Chan and Lai, 2013; Lee and Whiteley, 2018).
#pragma once

#include <vector>

#include "base/status.hpp"
#include "base/types.hpp"

namespace pathep::smc {

inline constexpr double kNegligibleShare = 1e-9;  // of the weight

// W is a family's share of the final weight, and u its first control less the neutral one.
struct Tally {
  double log_evidence = -kInfinity;
  double concentration = 0;     // Σ W²
  int paths = 0, families = 0;  // whose share is not negligible
  double baseline = 0;  // what Σ W² would be from the number of samples and from copying alone
  Vector control;       // Σ W u
  Vector first_moment, second_moment;  // Σ W² (u − control), and the same of its square
  RowMatrix means, covariances;        // if asked for: a row per stage, of (x, w) and of x
  Diagnosis extinction;                // where the last sample died, if none is left

  bool survived() const { return log_evidence > -kInfinity; }
};

struct Estimate {
  double log_evidence = -kInfinity, log_evidence_error = kInfinity, effective_samples = 0;
  bool degenerate = false;  // so few samples have any weight that even the errors mean nothing
  Vector control, control_error;
  RowMatrix means, covariances;
  Diagnosis extinction;

  bool survived() const { return log_evidence > -kInfinity; }
};

// The evidences are summed. `control_variance` is that of one sample's first control.
// With `by_islands` the islands must be alike, and their spread gives the error of the evidence.
Estimate pool(const std::vector<Tally>& tallies, std::int64_t samples, bool by_islands,
              const VectorView& control_variance);

}  // namespace pathep::smc
