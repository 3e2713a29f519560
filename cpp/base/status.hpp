// How a solve ended. The values are those of pathep.Status.
#pragma once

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

struct Outcome {
  Status status = Status::kOk;
  Diagnosis diagnosis;
};

}  // namespace pathep
