// Chooses which samples are overwritten by copies of which. No parent is ever overwritten.
#pragma once

#include <vector>

#include "smc/draws.hpp"

namespace pathep::smc {

struct Copy {
  int child, parent;
};

class Resampler {
 public:
  void resize(int samples);

  // The paper's rule: each sample whose bit in `alive` is clear gets a random survivor for a
  // parent. Returns the number of survivors; with none, there are no copies.
  int replace_dead(const BlockMask* alive, const NoiseSource& source);

  // Systematic resampling, with `offset` in [0, 1). A weight of 0 is never drawn, and one at least
  // must be positive. Afterwards surplus(i) is sample i's offspring less its expectation.
  void resample(const float* weights, double offset);
  float surplus(int sample) const { return surplus_[sample]; }

  const Copy* begin() const { return copies_.data(); }
  const Copy* end() const { return copies_.data() + count_; }

 private:
  int samples_ = 0, count_ = 0;
  std::vector<Copy> copies_;
  std::vector<int> survivor_;  // the identity between calls
  std::vector<float> surplus_;
};

struct WeightSums {
  double largest;  // log weight
  double total, squares;
};

// Writes exp(log weight − largest) for whole blocks, with 0 past `samples` and for NaN.
WeightSums exponentiate(double* log_weights, int samples, float* weights);

}  // namespace pathep::smc
