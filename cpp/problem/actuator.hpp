// A limit on the control alone is an actuator's, however it is stated: as `control_limits`, as a
// row of Bounds with no state in it, or as a function with no slope in the state.
#pragma once

#include "problem/problem.hpp"

namespace pathep {

// What the limits on one control by itself leave of it. Where they disagree, the first wins.
Interval control_range(const Problem& problem, Step step, int control);

// Clips a control that acts at `step` to its rate limits, if `previous` is not null, and then to
// its ranges.
void saturate(const Problem& problem, Step step, const Vector* previous,
              Eigen::Ref<Vector> control);

// Saturates, and moves the control inside the limits that join several controls, by the relaxation
// method of Agmon, Motzkin and Schoenberg. Returns false if it found no such control.
bool keep_actuator_limits(const Problem& problem, Step step, const VectorView& state,
                          const Vector* previous, Eigen::Ref<Vector> control);

}  // namespace pathep
