// Each row's deviation at each lookahead, from the closed loop's covariance, under a feedback that
// is chosen for the limits that press.
#pragma once

#include "base/budget.hpp"
#include "tightening/plant_noise.hpp"
#include "tightening/pressures.hpp"

namespace pathep {

class Tube final : private CovarianceVisitor {
 public:
  // The transcription must outlive this object and its copies.
  explicit Tube(const Transcription& transcription);

  // Until the first fit there is no feedback, and every deviation is 0.
  void forget();
  bool is_fitted() const { return pressures_.is_fitted(); }
  // Takes in a plan's multipliers and gaps, with this share against those known.
  void observe(const PlannedRows& plan, double share, bool in_conflict) {
    pressures_.observe(plan, share, in_conflict);
  }
  // Whether those ask for another feedback than the one in force.
  bool has_drifted() { return pressures_.find_wanted_weights() > kTube.drift; }
  // Finds that feedback, and its deviations, in one round and, unless the loop is running, as many
  // more as the budget allows.
  // Returns the largest relative change of one.
  double fit(const PlannedRows& plan, Budget& budget, bool is_running);
  // The deviations alone, with the weights as they are.
  void find_deviations(const PlannedRows& plan, double tolerance = kTube.settled_again);
  // Whether the deviations depend on the step and the plan, and not only on the lookahead;
  bool varies() const { return varies_; }
  // if so, this works them out again, with the weights as they are.
  void follow(const PlannedRows& plan);
  // Takes over the weights of a tube with the same rows, at a temperature this many times as high.
  void inherit(const Tube& other, double rescale);

  double deviation(int lookahead, int row) const {
    return deviations_(std::min(lookahead, stages_ - 1), row);
  }
  // From this lookahead on, they hardly change.
  int steady_from() const { return steady_from_; }
  // The covariance of each state, a row each, from the one that was measured before the delay. The
  // feedback is that of the plan's own costs and sites. It allocates.
  RowMatrix predict_covariances(const PlannedRows& plan) const;

  void archive(Archive& archive);

 private:
  const StepNoise& noise(int i) override;
  bool visit(int i, const MatrixView& covariance, const VectorView& rows,
             const VectorView& noises) override;

  void propagate(const PlannedRows& plan, int stages);

  const Transcription* transcription_;
  bool varies_;
  Pressures pressures_;
  double effort_ = 0, last_effort_ = 0;  // the variance of w: by the mean, and at the last stage
  ClosedLoop loop_;
  PlantNoise noise_;
  RowMatrix deviations_, before_;
  int stages_ = 1, steady_from_ = 0;
  const PlannedRows* plan_ = nullptr;  // during a pass
};

}  // namespace pathep
