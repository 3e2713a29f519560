// How hard each limit presses, and the weights that make a feedback optimal for that: the condition
// of Messerer and Diehl's SIRO. docs/formulation.md has the equations.
#pragma once

#include <vector>

#include "riccati/closed_loop.hpp"
#include "tightening/margins.hpp"

namespace pathep {

class Transcription;

inline constexpr const Settings::Tube& kTube = kSettings.tube;
inline constexpr double kLargestDeviation = 1e100;  // of a mode that no feedback holds

class Pressures {
 public:
  // The transcription must outlive this object and its copies.
  explicit Pressures(const Transcription& transcription);

  void forget();
  // Takes over those of the same rows, at a temperature this many times as high.
  void inherit(const Pressures& other, double rescale);
  // Takes in a plan's multipliers and gaps, with this share against those known.
  void observe(const PlannedRows& plan, double share, bool in_conflict);

  // A fit repeats these three. The deviations, a row per lookahead, and the variance of w are those
  // that the weights gave.
  double find_wanted_weights();
  void step_weights(bool is_first);
  void take_deviations(const PlannedRows& plan, const Eigen::Ref<const RowMatrix>& deviations,
                       double effort);

  bool is_fitted() const { return fitted_; }
  const FeedbackWeights& weights() const { return weights_; }
  // Of the pressed limits' noise: what EP's own stand-off does not pay for.
  double unplanned_share() const { return unplanned_share_; }
  double margin_of(int row) { return limit_of(row).margin; }

  void archive(Archive& archive) {
    archive(fitted_, limits_, weights_.rows, weights_.effort, unplanned_share_, effort_);
  }

 private:
  // One row over all the steps; obstacles, which share their rows, are one limit.
  struct Limit {
    double force = 0;                                // its multiplier, by the mean over the steps
    double gap = kInfinity, half_width = kInfinity;  // the first by the mean too
    double pinned = 0;  // the share of the steps at which the plan is on its bound
    double margin = 0, least_deviation = 0, unit_variance = 0, unplanned = 0;
    double typical = 0, largest = 0;  // of its deviations
    double weight = 0;
    double wanted = 0, stiffness = 0;  // the weight that is optimal at these, and ∂log/∂log σ
    double last_step = 0, damping = 1;
  };

  Limit& limit_of(int row) { return limits_[std::min<std::size_t>(row, limits_.size() - 1)]; }
  double pressure() const;
  void write_weights();

  const Transcription* transcription_;
  std::vector<Limit> limits_, observed_;
  FeedbackWeights weights_;
  double unplanned_share_ = 0, effort_ = 0;
  bool fitted_ = false;
};

}  // namespace pathep
