// Which first sample each of an island's samples descends from, and what follows from that: the
// first control, and the sums from which tally.hpp gets the errors.
#pragma once

#include <vector>

#include "smc/resampling.hpp"
#include "smc/tally.hpp"

namespace pathep::smc {

class Families {
 public:
  // Each sample founds a family, with its row of `first_noise`.
  void found(const MatrixView& first_noise);
  // Follows the copies that Resampler::replace_dead has chosen, or Resampler::resample.
  void follow_replacement(const Resampler& resampler);
  void follow_resampling(const Resampler& resampler);
  // From the samples' final weights. `spread` turns the first noise into a control.
  void tally(const float* weights, const MatrixView& spread, Tally& tally);

 private:
  int samples() const { return static_cast<int>(family_.size()); }
  void copy(const Resampler& resampler);

  std::vector<int> family_;  // of each sample
  Matrix first_noise_;
  Vector shares_, controls_;  // by family
  double baseline_ = 0;       // see Tally
};

}  // namespace pathep::smc
