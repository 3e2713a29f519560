// The problem as a solver meets it: at the step when the next control will act.
#pragma once

#include "base/types.hpp"

namespace pathep {

// Where a nonlinear solve starts, a row per step. The last control is held. The states, which begin
// with the first, may be fewer or none: the plant gives the rest.
struct Guess {
  RowMatrix controls, states;
};

struct InitialCondition {
  Step step = 0;
  Vector state;     // predicted, if there is a delay
  Vector previous;  // the control that acts one step earlier
  bool has_previous = false;
  const Guess* guess = nullptr;  // for a cold start
};

}  // namespace pathep
