// One sweep of Expectation Propagation over a chain, which fits each site in turn.
#pragma once

#include "qp/row.hpp"
#include "riccati/chain.hpp"

namespace pathep {

struct SweepOptions {
  Effort effort = Effort::kConverged;
  bool first = false;  // no site has been fitted yet, so the variances are the costs' own
  double step = 1;     // the share of each update that is taken
  double blunting = kSettings.ep.blunting;
};

struct SweepReport {
  double residual = 0;   // the largest change in a row's mean or deviation, over that deviation
  int unsettled = 0;     // the leading stages that hold all the unsettled sites
  bool outside = false;  // a site found its row outside its hard limit
  bool yielded = false;  // a site found its margin too dear
  bool immovable_outside = false;  // so is a row that no control moves
};

// Fits the sites of the first `end` stages.
SweepReport sweep(Chain& chain, const Rows& rows, const VectorView& start, int end,
                  const SweepOptions& options);

// What the sites add to EP's log evidence, beside Chain::log_volume and the costs of the mean path.
// Taking every factor at the mean path keeps large offsets from cancelling.
double log_evidence_of_sites(Chain& chain, const Rows& rows, const VectorView& start);

}  // namespace pathep
