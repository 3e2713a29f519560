#include "transcription/stage_writer.hpp"

namespace pathep {

StageWriter::StageWriter(const Transcription& transcription)
    : transcription_(&transcription),
      transition_(Matrix::Zero(transcription.shape().states, transcription.shape().states)),
      noise_(transcription.shape().states, transcription.shape().noises),
      centre_(transcription.shape().noises) {
  const int n = transcription.problem().states, m = transcription.problem().controls;
  if (transcription.carries_rate()) transition_.block(n + m, n, m, m).diagonal().setConstant(-1);
}

void StageWriter::write_dynamics(Chain& chain, int i, Step step, const Jacobians& plant,
                                 const VectorView& offset, bool matrices) {
  const Problem& problem = transcription_->problem();
  const PassiveDynamics& passive = transcription_->passive();
  const int n = problem.states, m = problem.controls, states = chain.shape().states;
  const auto input = plant.by_control(step), spread = passive.spread().matrix(step);
  if (matrices) {
    transition_.topLeftCorner(n, n) = plant.by_state(step);
    noise_.topRows(n) = input.lazyProduct(spread);
    for (int row = n; row < states; row += m) noise_.middleRows(row, m) = spread;
    chain.set_dynamics(i, transition_, noise_);
  }
  transcription_->centre(step, centre_);
  auto total = chain.offset(i);
  total.head(n) = offset + input.lazyProduct(centre_);
  for (int row = n; row < states; row += m) total.segment(row, m) = centre_;
  if (transcription_->prices_noises()) {
    chain.noise_shift(i) =
        spread.transpose().lazyProduct(problem.control_cost.linear.vector(step)) /
        -passive.temperature();
  }
}

void StageWriter::write_costs(Chain& chain, int i, Step step, bool with_move) const {
  const Problem& problem = transcription_->problem();
  const double temperature = transcription_->passive().temperature();
  write_quadratic(problem.state_cost, step, temperature, chain.precision(i), chain.shift(i));
  if (!with_move || problem.rate_cost.empty()) return;
  chain.precision(i).bottomRightCorner(problem.controls, problem.controls) =
      problem.rate_cost.matrix(step) / temperature;
}

void write_quadratic(const Quadratic& cost, Step step, double temperature,
                     Chain::MatrixMap precision, Chain::VectorMap shift) {
  precision.setZero();
  shift.setZero();
  if (cost.empty()) return;
  const int n = cost.weight.rows();
  const auto given = cost.weight.matrix(step);
  precision.topLeftCorner(n, n) = given / temperature;
  shift.head(n) =
      (given.lazyProduct(cost.target.vector(step)) - cost.linear.vector(step)) / temperature;
}

}  // namespace pathep
