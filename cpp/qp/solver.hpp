// Runs EP on a chain until it converges, and falls back on the barrier method when it stalls.
#pragma once

#include "base/status.hpp"
#include "qp/interior_point.hpp"
#include "qp/sweep.hpp"
#include "riccati/chain.hpp"

namespace pathep {

struct Accuracy {
  double first_noise;          // converged when a sweep moves w[0] by less than this,
  double residual;             // and no site by more than this
  double nearly_settled;       // below this residual, only the nearest stages are fitted again
  double acceptable;           // a stall below this residual is rounding, not failure
  double cutoff;               // see SweepSettings
  int stall_limit;             // sweeps without progress that make a stall
  bool whole_chain;            // fit every site in every sweep, even the trusted ones
  bool after_barrier = false;  // a stall is acceptable too if w[0] stands still
};

inline constexpr Accuracy kConverged{1e-8, 1e-8, 0, 1e-2, 8.5, 12, true};
inline constexpr Accuracy kRealTime{0.045, 0.09, 0.35, 0.15, 4.0, 5, false};

// Of a chain's sites: fitted to an earlier state, or not at all. New ones also take their unit
// variances from the first sweep.
enum class Warmth { kWarm, kCold, kNew };

struct SolveReport {
  Status status = Status::kOk;
  bool bounds_moved = false;   // margins gave way, so the caller must write its bounds again
  bool sites_spoiled = false;  // the sites are no start for another solve
};

class Solver {
 public:
  explicit Solver(const ChainShape& shape);

  // Starts from the sites as they are. The first sweep covers at least `window` stages. Each pass
  // takes one from `budget`. Afterwards chain.noise_mean(0) is the answer; other means need
  // Chain::propagate_means.
  SolveReport solve(Chain& chain, const VectorView& start, const Accuracy& accuracy, int window,
                    Warmth warmth, int& budget);

 private:
  Status iterate(Chain& chain, const VectorView& start, const Accuracy& accuracy, int window,
                 SweepSettings settings, int& budget);
  bool is_unavoidable_early(Chain& chain, const VectorView& start, int& budget);
  SolveReport rescue(Chain& chain, const VectorView& start, const Accuracy& accuracy, int& budget);

  InteriorPoint barrier_;
  Vector before_, after_;
};

}  // namespace pathep
