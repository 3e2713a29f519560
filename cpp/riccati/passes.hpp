// The forward pass over a chain, with a hook at each site, and the pieces that all passes share.
#pragma once

#include "base/pacer.hpp"
#include "riccati/chain.hpp"
#include "riccati/kernels.hpp"

namespace pathep {

// Two matrices and three vectors: on the stack for small sizes, where they can stay in registers.
template <class K>
class PassMemory {
  static constexpr bool kOnStack = K::kSize > 0 && K::kSize <= 4;

 public:
  PATHEP_INLINE PassMemory(const K& kernels, Chain& chain) : n_(kernels.size()) {
    if constexpr (!kOnStack) heap_ = chain.scratch();
  }
  PATHEP_INLINE double* matrix() { return at(0); }
  PATHEP_INLINE double* product() { return at(n() * n()); }
  PATHEP_INLINE double* vector() { return at(2 * n() * n()); }
  PATHEP_INLINE double* spare(int which) { return at(2 * n() * n() + (1 + which) * n()); }

  PATHEP_INLINE void set_vector(const VectorView& from) {
    for (int i = 0; i < n(); ++i) vector()[i] = i < from.size() ? from[i] : 0.0;
  }

 private:
  PATHEP_INLINE int n() const { return K::kSize > 0 ? K::kSize : n_; }
  PATHEP_INLINE double* at(int offset) { return (kOnStack ? stack_ : heap_) + offset; }

  int n_;
  double* heap_ = nullptr;
  alignas(32) double stack_[kOnStack ? 2 * K::kSize * K::kSize + 3 * K::kSize : 1];
};

// Picking one entry beats a dot product only once vectors are long.
template <class K>
PATHEP_INLINE bool is_on_axis(const Site& site) {
  return (K::kSize == 0 || K::kSize >= 4) && site.axis >= 0;
}

// Paces a pass by its stages. At the fixed sizes they are too quick to need it.
template <class K>
PATHEP_INLINE void pace(const K& k, const Stage& stage, int noises, Pacer& pacer) {
  if constexpr (K::kSize == 0)
    pacer.spend(square(k.size()) * (k.size() + noises + stage.row_count));
}

// Large matrices take several noises in one update, which saves passes over them.
template <class K>
constexpr int kNoisesAtOnce = K::kSize == 0 || K::kSize >= 8 ? 8 : 1;

// Integrates noises [first, end) out of the message, the last one first. `crosses` gets S g for
// each, as it is when its turn comes. `stiffest` rises to the largest gᵀSg.
template <class K>
PATHEP_INLINE void eliminate(const K& k, const Stage& stage, int first, int end, bool sited,
                             double* precision, double* shift, double* crosses, double& stiffest) {
  const int n = k.size(), count = kNoisesAtOnce<K> == 1 ? 1 : end - first;
  const double* noises = stage.noise + first * n;
  double* gains = stage.gains + first * n;
  for (int j = 0; j < count; ++j) k.multiply(crosses + j * n, precision, noises + j * n);
  for (int j = count - 1; j >= 0; --j) {
    const double *noise = noises + j * n, *cross = crosses + j * n;
    double own_precision = stage.noise_precision[first + j],
           own_shift = stage.noise_shift[first + j];
    if (sited) {
      own_precision += stage.sites[first + j].precision;
      own_shift += stage.sites[first + j].shift;
    }
    const double curvature = std::max(k.dot(noise, cross), 0.0);
    const double variance = 1 / (own_precision + curvature);
    stiffest = std::max(stiffest, curvature);
    const double feedforward = (k.dot(noise, shift) + own_shift) * variance;
    stage.variances[first + j] = variance;
    stage.feedforward[first + j] = feedforward;
    k.scaled(gains + j * n, cross, variance);
    if constexpr (K::kSize == 1) {  // the same update, without its cancellation
      shift[0] = (shift[0] * own_precision - cross[0] * own_shift) * variance;
      precision[0] = precision[0] * own_precision * variance;
    } else {
      k.add_scaled(shift, cross, -feedforward);
      if constexpr (kNoisesAtOnce<K> == 1) k.add_outer(precision, cross, -variance);
    }
    for (int l = 0; l < j; ++l)
      k.add_scaled(crosses + l * n, cross, -variance * k.dot(cross, noises + l * n));
  }
  if constexpr (kNoisesAtOnce<K> > 1) k.subtract_product(precision, crosses, gains, count);
}

// The same for all of a stage's noises. Returns the largest gᵀSg.
template <class K>
PATHEP_INLINE double eliminate_noises(const K& k, const Stage& stage, int noises, bool sited,
                                      double* precision, double* shift, double* crosses) {
  double stiffest = 0;
  for (int left = noises; left > 0; left -= kNoisesAtOnce<K>) {
    eliminate(k, stage, std::max(left - kNoisesAtOnce<K>, 0), left, sited, precision, shift,
              crosses, stiffest);
  }
  return stiffest;
}

template <class K>
PATHEP_INLINE void drift_mean(const K& k, const Stage& stage, double* mean, double* spare) {
  k.multiply(spare, stage.transition, mean);
  k.add(mean, spare, stage.offset);
}

// Adds noise j to `mean`, and returns that noise's own mean.
template <bool Records = true, class K>
PATHEP_INLINE double add_noise_mean(const K& k, const Stage& stage, int j, double* mean) {
  const double noise = stage.feedforward[j] - k.dot(stage.gains + j * k.size(), mean);
  if constexpr (Records) stage.noise_mean[j] = noise;
  k.add_scaled(mean, stage.noise + j * k.size(), noise);
  return noise;
}

// Moves `mean` from x[i] to x[i+1] under the posterior.
template <class K>
PATHEP_INLINE void advance_mean(const K& k, const Stage& stage, int noises, double* mean,
                                double* spare) {
  drift_mean(k, stage, mean, spare);
  for (int j = 0; j < noises; ++j) add_noise_mean(k, stage, j, mean);
}

// Adds noise j to the covariance, P = (I − g kᵀ) P (I − g kᵀ)ᵀ + variance g gᵀ. Returns that
// noise's variance, and leaves its covariance with the state in `cross`.
template <class K>
PATHEP_INLINE double add_noise_covariance(const K& k, const Stage& stage, int j, double* covariance,
                                          double* cross, double* spare) {
  const double *gain = stage.gains + j * k.size(), *noise = stage.noise + j * k.size();
  k.multiply(spare, covariance, gain);
  const double variance = k.dot(gain, spare) + stage.variances[j];
  if constexpr (K::kSize == 1) {  // the same update, without its cancellation
    covariance[0] =
        square(1 - noise[0] * gain[0]) * covariance[0] + stage.variances[j] * square(noise[0]);
  } else {
    k.scaled(cross, noise, 0.5 * variance);
    k.add_scaled(cross, spare, -1.0);
    k.add_symmetric(covariance, noise, cross);
  }
  k.scaled(cross, noise, variance);
  k.add_scaled(cross, spare, -1.0);
  return variance;
}

// What a site hook asks for, with p = Cov(x, z): mean += mean_gain p, cov += variance_gain p pᵀ.
struct Correction {
  double mean_gain = 0, variance_gain = 0;
};

// Pushes mean and covariance through the first `end` stages. At each site it calls
// on_site(site, mean of z, variance of z, correction), which returns whether to apply the
// correction; after each stage, on_stage(i, padded mean, padded covariance). The transitions of
// later stages depend only on later sites, so a hook may refit its own site at once. With `Records`
// it stores the means.
template <bool Records, class K, class OnSite, class OnStage>
void forward_pass(const K k, Chain& chain, const VectorView& start, int end, OnSite on_site,
                  OnStage on_stage) {
  const int n = k.size(), noises = chain.shape().noises, block = chain.coupled_block();
  const int first_row = chain.shape().first_state_row();
  PassMemory<K> memory(k, chain);
  double *covariance = memory.matrix(), *mean = memory.vector(), *cross = memory.spare(0);
  memory.set_vector(start);
  std::fill_n(covariance, n * n, 0.0);
  Pacer pacer;
  for (int i = 0; i < end; ++i) {
    const Stage stage = chain.stage(i);
    pace(k, stage, noises, pacer);
    drift_mean(k, stage, mean, cross);
    if (i > 0) k.congruence(covariance, stage.transition, block, memory.product());
    for (int j = first_row; j < noises; ++j) {  // all of them, or none if they have sites
      add_noise_mean<Records>(k, stage, j, mean);
      add_noise_covariance(k, stage, j, covariance, cross, memory.spare(1));
    }
    for (int row = 0; row < stage.row_count; ++row) {
      Site& site = stage.sites[row];
      double row_mean, row_variance;
      if (row < first_row) {
        row_mean = add_noise_mean<Records>(k, stage, row, mean);
        row_variance = add_noise_covariance(k, stage, row, covariance, cross, memory.spare(1));
      } else if (is_on_axis<K>(site)) {
        k.copy(cross, covariance + site.axis * n);
        row_mean = mean[site.axis];
        row_variance = covariance[site.axis * (n + 1)];
      } else {
        const double* direction = stage.rows + row * n;
        k.multiply(cross, covariance, direction);
        row_mean = k.dot(direction, mean);
        row_variance = k.dot(direction, cross);
      }
      Correction correction;
      if (!on_site(site, row_mean, row_variance, correction)) continue;
      k.add_scaled(mean, cross, correction.mean_gain);
      k.add_outer(covariance, cross, correction.variance_gain);
    }
    if constexpr (Records) k.copy(stage.mean, mean);
    on_stage(i, mean, covariance);
  }
}

}  // namespace pathep
