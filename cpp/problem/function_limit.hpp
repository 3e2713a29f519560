// lower <= g(x[t+1], u[t]) <= upper, for any function g. EP linearises it along the plan.
#pragma once

#include "problem/constraint.hpp"
#include "problem/series.hpp"

namespace pathep {

std::shared_ptr<const Constraint> function_limit(int index, FunctionPtr function,
                                                 IntervalSeries limits);

}  // namespace pathep
