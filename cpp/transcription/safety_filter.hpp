// What makes the control of a solve that was cut short safe for its own step.
#pragma once

#include <Eigen/LU>

#include "transcription/horizon_qp.hpp"

namespace pathep {

class SafetyFilter {
 public:
  explicit SafetyFilter(const ChainShape& shape)
      : spread_(shape.noises),
        noise_(shape.noises),
        slopes_(shape.noises),
        spare_(shape.noises),
        drifted_(shape.states) {}

  // Moves the control, by little in w, until the first stage's hard rows are within their bounds.
  void apply(HorizonQp& qp, Eigen::Ref<Vector> control);

 private:
  Eigen::PartialPivLU<Matrix> spread_;
  Vector noise_, slopes_, spare_, drifted_;
};

}  // namespace pathep
