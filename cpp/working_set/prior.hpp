// The Gaussian that a window's costs alone give its outputs: the rows stage by stage, then the last
// state, then the first noise. Their mean is a constant + by_start × the chain's first state.
#pragma once

#include <vector>

#include "riccati/chain.hpp"
#include "working_set/columns.hpp"

namespace pathep {

struct OutputLayout {
  int rows = 0, length = 0;  // of a stage, and of the window
  int end_states = 0;        // none without a terminal set
  int noises = 0;

  int end_state() const { return rows * length; }
  int first_noise() const { return end_state() + end_states; }
  int size() const { return first_noise() + noises; }
  int padded() const { return in_whole_lines(size()); }
};

class Prior {
 public:
  // From a chain with no sites, after its backward pass. So many leading states can start nonzero.
  Prior(Chain& chain, const OutputLayout& layout, int starts);

  const OutputLayout& layout() const { return layout_; }
  const Matrix& by_start() const { return by_start_; }
  const Vector& deviations() const { return deviations_; }
  // Of every output with this one. It is worked out when it is first asked for.
  const double* covariances(int output) {
    if (!is_known_[output]) find_covariances(output);
    return &covariances_(0, output);
  }
  void find_all_covariances();

 private:
  void find_covariances(int output);

  OutputLayout layout_;
  Matrix by_start_, root_;  // covariances = root rootᵀ; a column for each noise of each stage
  Matrix covariances_;
  Vector deviations_, weights_;
  std::vector<char> is_known_;
};

}  // namespace pathep
