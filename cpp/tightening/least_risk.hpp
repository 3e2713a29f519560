// The risk that no controller can avoid, as an interval is too narrow for the noise.
#pragma once

#include "problem/problem.hpp"

namespace pathep {

struct LeastRisk {
  double risk = 0;  // a lower bound
  Diagnosis where;  // the row and the step that add most to it
};

// Over the first so many steps. It knows only the linear limits of a linear plant.
LeastRisk least_risk(const Problem& problem, Step steps);

}  // namespace pathep
