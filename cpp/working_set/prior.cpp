#include "working_set/prior.hpp"

#include <cmath>

namespace pathep {

// Back from the end, `slopes` is that of the outputs in the state, under the chain's feedback. The
// outputs of earlier stages are still zero there, and are skipped.
Prior::Prior(Chain& chain, const OutputLayout& layout, int starts)
    : layout_(layout),
      root_(Matrix::Zero(layout.padded(), layout.length * layout.noises)),
      covariances_(layout.padded(), layout.first_noise()),
      weights_(root_.cols()),
      is_known_(layout.first_noise(), 0) {
  const int n = chain.shape().states, m = layout.noises, padded = chain.padded();
  const int noise_rows = chain.shape().first_state_row();
  Matrix slopes = Matrix::Zero(layout.padded(), n), earlier = slopes;
  slopes.block(layout.end_state(), 0, layout.end_states, n).setIdentity();
  for (int i = layout.length - 1; i >= 0; --i) {
    const Stage stage = chain.stage(i);
    const int first = i * layout.rows / kLine * kLine, size = layout.padded() - first;
    for (int row = noise_rows; row < layout.rows; ++row)
      slopes.row(i * layout.rows + row) = chain.row(i, row);
    for (int j = m - 1; j >= 0; --j) {
      double* response = &root_(first, i * m + j);
      combine(response, nullptr, size, n, stage.noise + j * padded, columns_of(slopes, first));
      if (j < noise_rows) root_(i * layout.rows + j, i * m + j) = 1;
      if (i == 0) root_(layout.first_noise() + j, j) = 1;
      for (int k = 0; k < n; ++k)
        add_scaled(&slopes(first, k), response, -stage.gains[j * padded + k], size);
      root_.col(i * m + j) *= std::sqrt(stage.variances[j]);
    }
    for (int k = 0; k < n; ++k) {
      combine(&earlier(first, k), nullptr, size, n, stage.transition + k * padded,
              columns_of(slopes, first));
    }
    slopes.swap(earlier);
  }
  by_start_ = slopes.leftCols(starts);
  deviations_ = root_.rowwise().norm();
}

void Prior::find_covariances(int output) {
  const int noises = std::min(output / layout_.rows + 1, layout_.length) * layout_.noises;
  weights_ = root_.row(output);
  combine(&covariances_(0, output), nullptr, layout_.size(), noises, weights_.data(),
          columns_of(root_));
  is_known_[output] = 1;
}

void Prior::find_all_covariances() {
  for (int output = 0; output < layout_.first_noise(); ++output) covariances(output);
}

}  // namespace pathep
