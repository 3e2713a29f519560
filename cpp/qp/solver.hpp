// Runs EP on a chain until it converges. If it stalls, the elastic problem says what must give way,
// and EP goes on from that solution; if it stalls again, that solution is the answer.
#pragma once

#include "base/status.hpp"
#include "qp/elastic.hpp"
#include "qp/sweep.hpp"

namespace pathep {

// Whether there is room for the fall-back, or for a cold start.
inline bool allows_long_solve(Budget& budget, int stages) {
  return budget.allows({Piece::kSweep}, stages, kSettings.interior_point.least_budget);
}

class Solver {
 public:
  explicit Solver(const ChainShape& shape, bool has_rate_rows = false);

  // Starts from the chain's sites if `warm`. The first sweep covers at least `due` stages. Each
  // pass takes one from `budget`. Afterwards chain.noise_mean(0) is the answer.
  Outcome solve(Chain& chain, const Rows& rows, const VectorView& start, Effort effort, bool warm,
                int due, Budget& budget);

  // The next solve settles the far stages as well as the near ones.
  void heed_far_stages() { heeds_far_stages_ = true; }
  // The chain has new sites, none of which is trusted.
  void restart() { state_ = {}, state_.may_yield = true; }
  // After the sites of `other` have been taken over.
  void inherit(const Solver& other) {
    state_.sites_finite = other.state_.sites_finite, state_.settled = other.state_.settled;
  }

  // Of the last solve. The means of all stages are worked out only when they are asked for.
  void complete_means(Chain& chain, const VectorView& start);
  // The slope of the cost from x[i+1] on, limits included, at the complete means.
  void costate(Chain& chain, int i, Eigen::Ref<Vector> out);
  // EP's log evidence, less the costs of the mean path.
  double log_evidence_beyond_cost(Chain& chain, const Rows& rows, const VectorView& start) const;

  void archive(Archive& archive) { archive(relaxed_, state_); }

 private:
  bool iterate(Chain& chain, const Rows& rows, const VectorView& start, SweepOptions options,
               int stall_limit, int due, Budget& budget);

  struct State {
    bool fell_back = false;
    bool may_yield = false;    // some row may have given up margin
    bool sites_fitted = true;  // by EP, and not by the interior-point method
    bool sites_finite = true;
    bool settled = false;  // so that a sweep may skip the sites that are trusted
    bool has_means = false;
  };

  bool has_rate_rows_, heeds_far_stages_ = false;
  ElasticSolver elastic_;
  Rows relaxed_;
  State state_;
  SweepReport last_sweep_;
  Vector before_, after_;
};

}  // namespace pathep
