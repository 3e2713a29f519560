#include "riccati/chain.hpp"

#include <cmath>

#include "riccati/passes.hpp"

namespace pathep {
namespace {

// Carries the message exp(s·x − xᵀSx/2) back through stages [first, end). Returns the
// largest gᵀSg.
template <class K>
double backward_pass(const K k, Chain& chain, int first, int end) {
  const int first_row = chain.shape().first_state_row();
  const int n = k.size(), noises = chain.shape().noises, block = chain.coupled_block();
  PassMemory<K> memory(k, chain);
  double *precision = memory.matrix(), *shift = memory.vector(), *cross = memory.spare(0);
  k.copy(precision, chain.stage(end - 1).later_precision, n);
  k.copy(shift, chain.stage(end - 1).later_shift);
  Pacer pacer;
  double stiffest = 0;
  for (int i = end - 1; i >= first; --i) {
    const Stage stage = chain.stage(i);
    pace(k, stage, noises, pacer);
    k.save_and_add(precision, stage.later_precision, stage.precision);
    k.copy(stage.later_shift, shift);
    k.add(shift, shift, stage.shift);
    for (int row = first_row; row < stage.row_count; ++row) {
      const Site& site = stage.sites[row];
      if (K::kSize != 4 && is_on_axis<K>(site)) {
        precision[site.axis * (n + 1)] += site.precision;
        shift[site.axis] += site.shift;
      } else if (K::kSize == 1 || site.precision != 0 || site.shift != 0) {
        k.add_outer(precision, stage.rows + row * n, site.precision);
        k.add_scaled(shift, stage.rows + row * n, site.shift);
      }
    }
    stiffest = std::max(stiffest, eliminate_noises(k, stage, noises, first_row > 0, precision,
                                                   shift, memory.product()));
    k.multiply(cross, precision, stage.offset);
    k.add_scaled(shift, cross, -1.0);
    k.multiply(cross, stage.transposed, shift);
    k.copy(shift, cross);
    k.congruence(precision, stage.transposed, block, memory.product());
  }
  k.copy(chain.front_precision().data(), precision, n);
  k.copy(chain.front_shift().data(), shift);
  return stiffest;
}

template <class K>
int mean_pass(const K k, Chain& chain, const VectorView& start) {
  const int noises = chain.shape().noises, first_row = chain.shape().first_state_row();
  PassMemory<K> memory(k, chain);
  double* mean = memory.vector();
  memory.set_vector(start);
  int untrusted = 0;
  for (int i = 0, length = chain.length(); i < length; ++i) {
    const Stage stage = chain.stage(i);
    advance_mean(k, stage, noises, mean, memory.spare(0));
    k.copy(stage.mean, mean);
    for (int row = 0; row < stage.row_count; ++row) {
      Site& site = stage.sites[row];
      site.mean = row < first_row       ? stage.noise_mean[row]
                  : is_on_axis<K>(site) ? stage.mean[site.axis]
                                        : k.dot(stage.rows + row * k.size(), mean);
      if (!(site.mean >= site.trusted.lower && site.mean <= site.trusted.upper)) untrusted = i + 1;
    }
  }
  return untrusted;
}

}  // namespace

Chain::Chain(const ChainShape& shape)
    : shape_(shape),
      padded_(padded_size(shape.states)),
      coupled_block_(padded_ <= 4 || shape.coupled == 0 ? padded_
                                                        : padded_size(std::max(shape.coupled, 3))),
      dynamics_(padded_ * (2 * padded_ + shape.noises), shape.capacity, shape.shared_dynamics),
      precisions_(padded_ * padded_, shape.capacity, shape.shared_precision),
      rows_(padded_ * shape.rows, shape.capacity, shape.shared_rows),
      own_(padded_ * (padded_ + shape.noises + 4) + padded_size(5 * shape.noises), shape.capacity,
           false),
      end_(padded_ * (padded_ + 1)),
      scratch_(padded_ * (2 * padded_ + 3)),
      sites_(paced_vector<std::vector<Site>>(std::size_t(shape.rows) * shape.capacity)),
      row_counts_(shape.capacity, shape.rows) {
  for (int i = 0; i < shape.capacity; ++i) per_noise(stage(i).noise_precision).setOnes();
}

void Chain::push_back() { stale_ = ++length_; }

void Chain::pop_front(int count) {
  head_ = slot(count);
  length_ -= count;
  stale_ = std::max(stale_ - count, 0);
}

void Chain::set_dynamics(int i, const MatrixView& transition, const MatrixView& noise) {
  touch(i);
  const Stage at = stage(i);
  square_matrix(at.transition) = transition;
  square_matrix(at.transposed) = transition.transpose();
  matrix(at.noise, shape_.noises) = noise;
}

void Chain::set_row(int i, int row, const VectorView& direction) {
  touch(i);
  this->row(i, row) = direction;
  int axis = -1, entries = 0;
  for (int j = 0; j < shape_.states; ++j) {
    entries += static_cast<int>(direction[j] != 0);
    if (direction[j] == 1) axis = j;
  }
  site(i, row).axis = entries == 1 ? axis : -1;
}

void Chain::clear_sites() {
  for_each_site([](int, Site& site) { site.clear(); });
  stale_ = length_;
}

void Chain::pass_back(int first, int end) {
  if (end == length_) {
    const Stage last = stage(length_ - 1);
    std::copy_n(end_.data(), padded_, last.later_shift);
    std::copy_n(end_.data() + padded_, padded_ * padded_, last.later_precision);
  }
  const double stiffest = with_kernels(
      padded_, [&](auto kernels) { return backward_pass(kernels, *this, first, end); });
  stiffest_ = end - first == length_ ? stiffest : std::max(stiffest_, stiffest);
  stale_ = 0;
}

void Chain::backward() {
  if (is_stale()) pass_back(0, stale_);
}

void Chain::backward_through_last() { pass_back(length_ - 1, length_); }

int Chain::propagate_means(const VectorView& start) {
  backward();
  return with_kernels(padded_, [&](auto kernels) { return mean_pass(kernels, *this, start); });
}

void Chain::visit_marginals(
    const VectorView& start, const std::function<void(const Site&, double, double)>& on_site,
    const std::function<void(int, const VectorView&, const MatrixView&)>& on_stage) {
  backward();
  with_kernels(padded_, [&](auto kernels) {
    forward_pass<false>(
        kernels, *this, start, length_,
        [&](Site& site, double mean, double variance, Correction&) {
          if (on_site) on_site(site, mean, variance);
          return false;
        },
        [&](int i, double* mean, double* covariance) {
          if (on_stage) on_stage(i, vector(mean), square_matrix(covariance));
        });
  });
}

void Chain::first_noise(const VectorView& start, Eigen::Ref<Vector> out) {
  backward();
  with_kernels(padded_, [&](auto kernels) {
    PassMemory<decltype(kernels)> memory(kernels, *this);
    memory.set_vector(start);
    advance_mean(kernels, stage(0), shape_.noises, memory.vector(), memory.spare(0));
  });
  out = noise_mean(0);
}

void Chain::costate(int i, Eigen::Ref<Vector> out) {
  const Stage at = stage(i);
  out = (square_matrix(at.later_precision) + square_matrix(at.precision))
            .lazyProduct(vector(at.mean)) -
        vector(at.later_shift) - vector(at.shift);
  for (int r = 0; r < at.row_count; ++r) {
    out -= at.sites[r].multiplier() * row(i, r);
  }
}

double Chain::row_magnitude(int i, int row) {
  return row < shape_.first_state_row() ? std::abs(noise_mean(i)[row])
                                        : this->row(i, row).cwiseProduct(mean(i)).lpNorm<1>();
}

double Chain::condition_number() {
  backward();
  return stiffest_ * per_noise(stage(0).variances).maxCoeff();
}

double Chain::log_volume() {
  backward();
  double total = 0;
  for (int i = 0; i < length_; ++i) {
    const double* variances = stage(i).variances;
    for (int j = 0; j < shape_.noises; ++j) total += 0.5 * std::log(variances[j]);
  }
  return total;
}

void Chain::archive(Archive& archive) {
  archive(head_, length_, stale_, stiffest_, dynamics_.data, precisions_.data, rows_.data,
          own_.data, end_, sites_, row_counts_);
}

}  // namespace pathep
