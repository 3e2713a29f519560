#include "transcription/safety_filter.hpp"

namespace pathep {

// Cyclic projections. The actuators' rows come first in a stage, and so last in a round.
void SafetyFilter::apply(HorizonQp& qp, Eigen::Ref<Vector> control) {
  const Transcription& transcription = qp.transcription();
  Chain& chain = qp.chain();
  const int n = chain.shape().states, m = chain.shape().noises;
  const Stage stage = chain.stage(0);
  const Eigen::OuterStride<> stride(chain.padded());
  const Chain::MatrixMap input(stage.noise, n, m, stride);
  drifted_ = Chain::MatrixMap(stage.transition, n, n, stride).lazyProduct(qp.start()) +
             Chain::VectorMap(stage.offset, n);
  transcription.centre(qp.front(), spare_);
  spare_ = control - spare_;
  noise_ = spread_.compute(transcription.passive().spread().matrix(qp.front())).solve(spare_);
  bool has_moved = false;
  for (int round = 0; round < kSettings.deadline.projection_rounds; ++round) {
    bool moves = false;
    for (int index = std::min(chain.row_count(0), transcription.stage_rows()) - 1; index >= 0;
         --index) {
      const Row& row = qp.row(0, index);
      if (!row.is_hard() || qp.response(0, index).relative_degree > 0) continue;
      slopes_ = input.transpose().lazyProduct(chain.row(0, index));
      if (index < chain.shape().first_state_row()) slopes_[index] = 1;
      const double value = chain.row(0, index).dot(drifted_) + slopes_.dot(noise_);
      const double miss = row.bounds.clamp(value) - value;
      if (!(std::abs(miss) > kSettings.margins.accuracy * row.deviation &&
            slopes_.squaredNorm() > 0))
        continue;
      noise_ += slopes_ * (miss / slopes_.squaredNorm());
      moves = has_moved = true;
    }
    if (!moves) break;
  }
  if (has_moved) transcription.control(qp.front(), noise_, control);
}

}  // namespace pathep
