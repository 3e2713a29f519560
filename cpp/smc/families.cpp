#include "smc/families.hpp"

#include <numeric>

namespace pathep::smc {

void Families::found(const MatrixView& first_noise) {
  first_noise_ = first_noise;
  family_.resize(first_noise.rows());
  std::iota(family_.begin(), family_.end(), 0);
  baseline_ = 1.0 / samples();
}

void Families::copy(const Resampler& resampler) {
  int* const family = family_.data();
  for (const Copy& pair : resampler) family[pair.child] = family[pair.parent];
}

void Families::follow_replacement(const Resampler& resampler) {
  baseline_ += static_cast<double>(resampler.end() - resampler.begin()) / square(samples());
  copy(resampler);
}

void Families::follow_resampling(const Resampler& resampler) {
  shares_.setZero(samples());
  for (int i = 0; i < samples(); ++i) shares_[family_[i]] += resampler.surplus(i);
  baseline_ += shares_.squaredNorm() / square(samples());
  copy(resampler);
}

void Families::tally(const float* weights, const MatrixView& spread, Tally& tally) {
  shares_.setZero(samples());
  for (int i = 0; i < samples(); ++i) shares_[family_[i]] += weights[i];
  const double total = shares_.sum();
  shares_ /= total;
  tally.paths = static_cast<int>((Eigen::Map<const Eigen::ArrayXf>(weights, samples()) >
                                  static_cast<float>(kNegligibleShare * total))
                                     .count());
  tally.concentration = shares_.squaredNorm();
  tally.families = static_cast<int>((shares_.array() > kNegligibleShare).count());
  tally.baseline = baseline_;
  const Eigen::Index m = first_noise_.cols();
  for (Vector* moment : {&tally.control, &tally.first_moment, &tally.second_moment})
    moment->resize(m);
  for (int j = 0; j < m; ++j) {
    controls_.setZero(samples());
    for (int k = 0; k < m; ++k) {
      if (spread(j, k) != 0) controls_ += spread(j, k) * first_noise_.col(k);
    }
    tally.control[j] = shares_.dot(controls_);
    controls_ = shares_.array() * (controls_.array() - tally.control[j]);
    tally.first_moment[j] = shares_.dot(controls_);
    tally.second_moment[j] = controls_.squaredNorm();
  }
}

}  // namespace pathep::smc
