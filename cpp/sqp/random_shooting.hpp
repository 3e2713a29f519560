// A first path for a nonlinear plant whose controls are limited.
//
// Such a plant may have to move away before it can come closer, which no linearisation sees. So a
// few rounds of random roll-outs look for a cheap path that keeps the limits, and EP starts there.
#pragma once

#include "problem/path.hpp"
#include "problem/problem.hpp"

namespace pathep {

// `path` gives the span, the first state and the controls to vary. It is replaced, and the result
// is true, only if a path that keeps the limits was found. The same input gives the same path.
bool random_shooting(const Problem& problem, Path& path);

}  // namespace pathep
