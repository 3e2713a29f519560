// Each row's deviation at each lookahead, from the closed loop's covariance, under a feedback that
// is chosen for the limits that press. After Messerer and Diehl's SIRO; docs/formulation.md has the
// equations.
#pragma once

#include <vector>

#include "riccati/closed_loop.hpp"
#include "tightening/margins.hpp"
#include "tightening/plant_noise.hpp"

namespace pathep {

class Transcription;

class Tube final : private CovarianceVisitor {
 public:
  // The transcription must outlive this object and its copies.
  explicit Tube(const Transcription& transcription);

  // Until the first fit there is no feedback, and every deviation is 0.
  void forget();
  bool is_fitted() const { return fitted_; }
  // Takes in a plan's multipliers and gaps, with this share against those known.
  void observe(const PlannedRows& plan, double share, bool in_conflict);
  // Whether those ask for another feedback than the one in force.
  bool has_drifted();
  // Finds that feedback, and its deviations. Returns the largest relative change of one.
  double fit(const PlannedRows& plan);
  // Whether the deviations depend on the step and the plan, and not only on the lookahead;
  bool varies() const { return varies_; }
  // if so, this works them out again, with the weights as they are.
  void follow(const PlannedRows& plan);
  // Takes over the weights of a tube with the same rows, at a temperature this many times as high.
  void inherit(const Tube& other, double rescale);

  double deviation(int lookahead, int row) const {
    return deviations_(std::min(lookahead, stages_ - 1), row);
  }
  int steady_from() const { return steady_from_; }
  // The covariance of each state, a row each, from the one that was measured before the delay. The
  // feedback is that of the plan's own costs and sites. It allocates.
  RowMatrix predict_covariances(const PlannedRows& plan) const;

  void archive(Archive& archive);

 private:
  // One row over all the steps; obstacles, which share their rows, are one limit.
  struct Limit {
    double force = 0;                                // its multiplier, by the mean over the steps
    double gap = kInfinity, half_width = kInfinity;  // the first by the mean too
    double pinned = 0;
    double margin = 0, least_deviation = 0, unit_variance = 0, unplanned = 0;
    double typical = 0, largest = 0;  // of its deviations
    double weight = 0;
    double wanted = 0, stiffness = 0;  // the weight that is optimal at these, and ∂log/∂log σ
    double last_step = 0, damping = 1;
  };

  const StepNoise& noise(int i) override;
  bool visit(int i, const MatrixView& covariance, const VectorView& rows,
             const VectorView& noises) override;

  Limit& limit_of(int row) { return limits_[std::min<std::size_t>(row, limits_.size() - 1)]; }
  double pressure() const;
  double find_wanted_weights();
  void step_weights();
  void write_weights();
  void propagate(const PlannedRows& plan, int stages);
  void summarise(const PlannedRows& plan);

  const Transcription* transcription_;
  bool varies_, fitted_ = false;
  std::vector<Limit> limits_, observed_;
  FeedbackWeights weights_;
  double unplanned_share_ = 0;  // of the limits' noise: what EP's own stand-off does not pay for
  double effort_ = 0, last_effort_ = 0;  // the variance of w, by the mean over the steps
  ClosedLoop loop_;
  PlantNoise noise_;
  RowMatrix deviations_, before_;
  int stages_ = 1, steady_from_ = 0;
  const PlannedRows* plan_ = nullptr;  // during a pass
};

}  // namespace pathep
