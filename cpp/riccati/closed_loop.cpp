#include "riccati/closed_loop.hpp"

#include <algorithm>
#include <cmath>

#include "riccati/passes.hpp"

namespace pathep {
namespace {

constexpr double kOverflowing = 1e150;  // a mode that grows and has no input gets there

}  // namespace

ClosedLoop::ClosedLoop(const ChainShape& shape, int rows, bool one_gain)
    : states_(shape.states),
      padded_(padded_size(shape.states)),
      noises_(shape.noises),
      one_gain_(one_gain),
      matrix_(padded_ * padded_),
      product_(matrix_),
      settled_(matrix_),
      vectors_(3 * padded_),
      gains_(paced_vector<AlignedDoubles>(std::size_t(padded_) * noises_ *
                                          (one_gain ? 1 : shape.capacity))),
      noise_precision_(noises_),
      zeros_(Vector::Zero(noises_)),
      variances_(noises_),
      feedforward_(noises_),
      row_variances_(rows),
      noise_variances_(noises_) {}

// The chain's stage, with this loop's gains in place of its own.
Stage ClosedLoop::stage(Chain& chain, int i) {
  const int at = std::min(i, chain.length() - 1);
  Stage own = chain.stage(at);
  own.gains = gains(at);
  own.noise_precision = noise_precision_.data();
  own.noise_shift = zeros_.data();
  own.variances = variances_.data();
  own.feedforward = feedforward_.data();
  own.row_count = std::min<int>(own.row_count, row_variances_.size());
  return own;
}

template <class K>
void ClosedLoop::add_weights(const K& k, Chain& chain, const Stage& stage,
                             const FeedbackWeights& weights) {
  const int n = k.size();
  for (int row = chain.shape().first_state_row(); row < stage.row_count; ++row) {
    if (weights.rows[row] > 0) k.add_outer(matrix_.data(), stage.rows + row * n, weights.rows[row]);
  }
  for (int column = states_ - weights.move_states; column < states_; ++column) {
    for (int row = states_ - weights.move_states; row < states_; ++row)
      matrix_[column * n + row] += weights.effort * stage.precision[column * n + row];
  }
}

template <class K>
void ClosedLoop::step_back(const K& k, Chain& chain, const Stage& stage,
                           const FeedbackWeights& weights) {
  for (int j = 0; j < noises_; ++j)
    noise_precision_[j] = weights.effort + (chain.shape().noise_sites ? weights.rows[j] : 0);
  double* shift = vectors_.data();
  k.clear(shift);
  eliminate_noises(k, stage, noises_, false, matrix_.data(), shift, product_.data());
  k.congruence(matrix_.data(), stage.transposed, chain.coupled_block(), product_.data());
}

bool ClosedLoop::is_near_settled(double tolerance) const {
  for (int j = 0; j < states_; ++j) {
    const double now = matrix_[j * (padded_ + 1)];
    if (!(std::abs(now - settled_[j * (padded_ + 1)]) <= tolerance * std::abs(now))) return false;
  }
  return true;
}

bool ClosedLoop::is_settled(Chain& chain, const FeedbackWeights& weights, double tolerance) {
  matrix_ = settled_;
  const Stage last = stage(chain, chain.length() - 1);
  with_kernels(padded_, [&](auto k) {
    step_back(k, chain, last, weights);
    add_weights(k, chain, last, weights);
  });
  return is_near_settled(tolerance);
}

void ClosedLoop::settle(Chain& chain, const FeedbackWeights& weights, int most_steps,
                        double tolerance) {
  if (!is_warm_) std::fill(settled_.begin(), settled_.end(), 0.0);
  matrix_ = settled_;
  const Stage last = stage(chain, chain.length() - 1);
  with_kernels(padded_, [&](auto k) {
    if (is_warm_) step_back(k, chain, last, weights);
    is_warm_ = false;
    Pacer pacer;
    bool steady = false;
    for (int step = 0; step < most_steps && !steady; ++step) {
      pace(k, last, noises_, pacer);
      add_weights(k, chain, last, weights);
      for (int j = 0; j < states_; ++j) {
        if (!(matrix_[j * (padded_ + 1)] < kOverflowing)) return;
      }
      steady = is_near_settled(tolerance);
      k.copy(settled_.data(), matrix_.data(), k.size());
      step_back(k, chain, last, weights);
    }
    is_warm_ = true;
  });
}

void ClosedLoop::pass_back(Chain& chain, const FeedbackWeights& weights) {
  if (one_gain_) return;
  matrix_ = settled_;
  with_kernels(padded_, [&](auto k) {
    Pacer pacer;
    for (int i = chain.length() - 1; i > 0; --i) {
      const Stage own = stage(chain, i);
      pace(k, own, noises_, pacer);
      if (i < chain.length() - 1) add_weights(k, chain, own, weights);
      step_back(k, chain, own, weights);
    }
  });
}

void ClosedLoop::take_gains(Chain& chain) {
  chain.backward();
  for (int i = 0; i < chain.length(); ++i)
    std::copy_n(chain.stage(i).gains, padded_ * noises_, gains(i));
}

// The first control is already chosen, so the estimate's error passes straight into x[1]. Later it
// enters through the feedback.
template <class K>
void ClosedLoop::propagate(const K& k, Chain& chain, int stages, CovarianceVisitor& visitor) {
  const int n = k.size(), first_row = chain.shape().first_state_row();
  double *covariance = matrix_.data(), *cross = vectors_.data(), *spare = cross + n;
  const auto as_matrix = [&](double* data, Eigen::Index size) {
    return Chain::MatrixMap(data, size, size, Eigen::OuterStride<>(n));
  };
  std::fill(matrix_.begin(), matrix_.end(), 0.0);
  variances_.setZero();
  feedforward_.setZero();
  noise_variances_.setZero();
  Pacer pacer;
  for (int i = 0; i < stages; ++i) {
    const Stage own = stage(chain, i);
    pace(k, own, noises_, pacer);
    if (i > 0) {
      k.congruence(covariance, own.transition, chain.coupled_block(), product_.data());
      for (int j = 0; j < noises_; ++j)
        noise_variances_[j] = add_noise_covariance(k, own, j, covariance, cross, spare);
    }
    const StepNoise& noise = visitor.noise(i);
    const Eigen::Index size = noise.seen.rows();
    for (Eigen::Index column = 0; column < noise.misread.cols(); ++column) {
      k.clear(cross);
      Chain::VectorMap error(cross, size);
      error = noise.misread.col(column);
      for (int j = 0; i > 0 && j < noises_; ++j)
        noise_variances_[j] += square(add_noise_mean<false>(k, own, j, cross));
      if (i > 0) error -= noise.misread.col(column);
      k.add_outer(covariance, cross, 1.0);
    }
    for (int column = 0; column < size; ++column) {
      for (int row = 0; row < size; ++row) covariance[column * n + row] += noise.seen(row, column);
    }
    double* whole = covariance;
    if (noise.unseen.size() > 0) {
      k.copy(whole = product_.data(), covariance, n);
      as_matrix(whole, size) += noise.unseen;
    }
    for (int row = 0; row < own.row_count; ++row) {
      if (row < first_row) {
        row_variances_[row] = noise_variances_[row];
      } else if (const int axis = own.sites[row].axis; axis >= 0) {
        row_variances_[row] = whole[axis * (n + 1)];
      } else {
        k.multiply(cross, whole, own.rows + row * n);
        row_variances_[row] = k.dot(own.rows + row * n, cross);
      }
    }
    if (!visitor.visit(i, as_matrix(whole, states_), row_variances_.head(own.row_count),
                       noise_variances_))
      return;
  }
}

void ClosedLoop::propagate(Chain& chain, int stages, CovarianceVisitor& visitor) {
  with_kernels(padded_, [&](auto k) { propagate(k, chain, stages, visitor); });
}

}  // namespace pathep
