#include "qp/sweep.hpp"

#include <algorithm>
#include <cmath>

#include "qp/site_fitter.hpp"
#include "riccati/passes.hpp"

namespace pathep {
namespace {

// log of [∫ cavity × limit] / [∫ cavity × site], with both factors scaled to 1 at the row's mean.
double site_log_evidence(const Row& row, const Site& site, double mean, double variance) {
  // A margin that gives way is not charged for, as each mode has its own price for that.
  if (is_immovable(row, site, variance) || std::abs(site.multiplier()) > row.margin_force) return 0;
  const Cavity cavity(site, mean, variance);
  const double of_site = 0.5 * square(mean - cavity.mean) * cavity.precision +
                         0.5 * std::log(cavity.variance / variance);
  Interval centred{row.bounds.lower - cavity.mean, row.bounds.upper - cavity.mean};
  if (!row.is_hard()) {
    return of_site + penalised_moments(0.0, cavity.variance, centred, row.price).log_mass +
           row.price * row.bounds.violation(mean);
  }
  if (centred.width() == 0) {  // an equality counts as the narrowest of intervals
    centred.upper += kEqualityWidth *
                     std::max(std::sqrt(reference_variance(row, site)), std::abs(centred.upper));
  }
  const double share = square(row.spread_share);
  return of_site + share * truncated_moments(0.0, share * cavity.variance, centred).log_mass;
}

}  // namespace

SweepReport sweep(Chain& chain, const Rows& rows, const VectorView& start, int end,
                  const SweepOptions& options) {
  chain.backward();
  chain.touch(end - 1);
  return with_kernels(chain.padded(), [&](auto kernels) {
    SiteFitter fitter(options);
    const Row* row = rows.data() + chain.index(0, 0);
    forward_pass<true>(
        kernels, chain, start, end,
        [&](Site& site, double mean, double variance, Correction& correction) __attribute__((
            always_inline)) { return fitter.fit(*row++, site, mean, variance, correction); },
        [&](int i, double*, double*) {
          fitter.finish_stage(i);
          row = rows.data() + chain.index(i + 1, 0);
        });
    return fitter.report();
  });
}

double log_evidence_of_sites(Chain& chain, const Rows& rows, const VectorView& start) {
  double total = 0;
  chain.visit_marginals(start,
                        [&](const Site& site, double mean, double variance) {
                          total += site_log_evidence(rows[chain.index(site)], site, mean, variance);
                        },
                        {});
  return total;
}

}  // namespace pathep
