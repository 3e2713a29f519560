// How a solve ended. The values are those of pathep.Status.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/types.hpp"

namespace pathep {

enum class Status : std::uint8_t {
  kOk,
  kNotConverged,
  kInfeasible,
  kNoSurvivors,
  kOutOfReach,
  kStartInCollision,
  kPathCollides,
  kNotFound,
};

// Values of Diagnosis::constraint that are not an index into the problem's constraints.
inline constexpr int kNoConstraint = -1;
inline constexpr int kEndCost = -2;

// Where a limit breaks: on the step from x[step] to x[step + 1]. A negative step means nowhere.
struct Diagnosis {
  Step step = -1;
  int constraint = kNoConstraint;
  int row = 0;
  double violation = 0;  // in the constraint's own units
};

// What a solve took.
struct Work {
  int sweeps = 0;       // passes over the horizon, of EP and of the fall-back
  double residual = 0;  // of EP's last sweep
  bool fell_back = false;
  bool margins_relaxed = false;
  bool is_cut_short = false;  // by the budget of the call
};

struct Outcome {
  Status status = Status::kOk;
  Diagnosis diagnosis;
  Work work;
};

// Where a plan comes nearest to a hard limit, in deviations of that row. It is infinite if there is
// none, and NaN if the controller does not know.
struct MarginKept {
  double deviations = NAN;
  Step step = -1;
  int constraint = kNoConstraint, row = 0;
};

}  // namespace pathep
