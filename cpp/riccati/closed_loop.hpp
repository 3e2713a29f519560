// A linear feedback on a chain's dynamics, and the covariance that the plant has under it. The
// chain is only read. Stages past its end are like its last. Nothing allocates after construction.
#pragma once

#include "base/archive.hpp"
#include "riccati/chain.hpp"

namespace pathep {

// The feedback minimises  Σ rows[r] z_r² + effort × (|w|² + the cost of the controls' moves).
struct FeedbackWeights {
  Vector rows;  // of a stage's leading rows
  double effort = 1;
  int move_states = 0;  // the chain's last so many states are the move
};

// What one step adds, on the leading states.
struct StepNoise {
  Matrix seen;     // the covariance that the next control can answer
  Matrix unseen;   // and what is still hidden by a delay; empty if there is none
  Matrix misread;  // a root of the covariance that the estimate's error gives; may be empty
};

// What ClosedLoop::propagate asks for and tells, stage by stage.
class CovarianceVisitor {
 public:
  virtual const StepNoise& noise(int i) = 0;
  // The covariance of x[i+1], and the variances of the rows and of w[i]. Returns whether to go on.
  virtual bool visit(int i, const MatrixView& covariance, const VectorView& rows,
                     const VectorView& noises) = 0;

 protected:
  ~CovarianceVisitor() = default;
};

class ClosedLoop {
 public:
  // With `one_gain`, every stage has that of the last.
  ClosedLoop(const ChainShape& shape, int rows, bool one_gain);

  void forget() { is_warm_ = false; }
  bool is_warm() const { return is_warm_; }
  // Repeats the last stage's Riccati step, until it changes by less than `tolerance`. It starts
  // from zero, or from where it last settled.
  void settle(Chain& chain, const FeedbackWeights& weights, int most_steps, double tolerance);
  // Whether the last stage is still, within that tolerance, the one that it settled on.
  bool is_settled(Chain& chain, const FeedbackWeights& weights, double tolerance);
  // Goes on from there through the earlier stages.
  void pass_back(Chain& chain, const FeedbackWeights& weights);
  // Takes the gains of the chain's own backward pass instead.
  void take_gains(Chain& chain);
  // The cost of the last stage's state, its own rows included, after settle().
  Chain::MatrixMap settled_precision() {
    return {settled_.data(), states_, states_, Eigen::OuterStride<>(padded_)};
  }

  // From a covariance of zero at the front, over so many stages.
  void propagate(Chain& chain, int stages, CovarianceVisitor& visitor);

  void archive(Archive& archive) { archive(is_warm_, settled_, gains_); }

 private:
  double* gains(int i) { return gains_.data() + (one_gain_ ? 0 : i) * padded_ * noises_; }
  Stage stage(Chain& chain, int i);
  template <class K>
  void add_weights(const K& k, Chain& chain, const Stage& stage, const FeedbackWeights& weights);
  bool is_near_settled(double tolerance) const;
  template <class K>
  void step_back(const K& k, Chain& chain, const Stage& stage, const FeedbackWeights& weights);
  template <class K>
  void propagate(const K& k, Chain& chain, int stages, CovarianceVisitor& visitor);

  int states_, padded_, noises_;
  bool one_gain_, is_warm_ = false;
  AlignedDoubles matrix_, product_, settled_, vectors_, gains_;
  Vector noise_precision_, zeros_, variances_, feedforward_, row_variances_, noise_variances_;
};

}  // namespace pathep
