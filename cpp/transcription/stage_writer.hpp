// Writes a problem's dynamics and quadratic costs into a chain's stages.
#pragma once

#include "transcription/transcription.hpp"

namespace pathep {

class StageWriter {
 public:
  explicit StageWriter(const Transcription& transcription);

  // x[i+1] = A x[i] + B u + offset. With `matrices` false, A and B are taken to be in place.
  void write_dynamics(Chain& chain, int i, Step step, const Jacobians& plant,
                      const VectorView& offset, bool matrices = true);
  // The costs of the state and, if `with_move`, of the control's move.
  void write_costs(Chain& chain, int i, Step step, bool with_move = true) const;

 private:
  const Transcription* transcription_;
  Matrix transition_, noise_;
  Vector centre_;
};

// Sets a precision and a shift to cost/λ, on the leading states.
void write_quadratic(const Quadratic& cost, Step step, double temperature,
                     Chain::MatrixMap precision, Chain::VectorMap shift);

// Moves that cost's target by whole turns, to the nearest to `state`.
template <class State>
void turn_target(const Problem& problem, const Quadratic& cost, Step step, double temperature,
                 const State& state, Chain::VectorMap shift) {
  if (cost.empty()) return;
  for (const int angle : problem.angles) {
    const double error = state[angle] - cost.target.vector(step)[angle];
    shift.head(problem.states) +=
        cost.weight.matrix(step).col(angle) * ((error - wrapped(error)) / temperature);
  }
}

}  // namespace pathep
