// One sweep of Expectation Propagation: each site is fitted in turn so that its row has the
// moments that the true interval would give it.
#pragma once

#include "riccati/chain.hpp"

namespace pathep {

struct SweepSettings {
  double cutoff = 8.5;  // a bound this many deviations away gets no factor
  double step = 1;      // the share of each update that is taken
  double settled = 0;   // the residual up to which a site counts as settled
  bool first = false;   // no site has been fitted yet
};

struct SweepReport {
  double residual = 0;  // the largest change in a row's mean or deviation, over that deviation
  int unsettled = 0;    // the leading stages that hold all the unsettled sites
  bool unavoidable_violation = false;  // a row that no control can move is outside its limit
};

// Fits the sites of the first `end` stages.
SweepReport sweep(Chain& chain, const VectorView& start, int end, const SweepSettings& settings);

// EP's log evidence, less the costs of the mean path (w·w/2 among them), which the caller knows.
// Taking every factor at the mean path keeps large offsets from cancelling.
double log_evidence_beyond_cost(Chain& chain, const VectorView& start);

// Whether the site's mean is outside its true limit by more than the solvers' own error.
inline bool breaks_limit(const Site& site) {
  const double excess = site.limit.excess(site.mean) - 16 * kEpsilon * std::abs(site.mean);
  return excess > 0 && square(excess) > 1e-6 * site.unit_variance;
}

}  // namespace pathep
