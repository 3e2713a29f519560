// What a site stands for: a limit on its row z. The solvers only read it.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "base/settings.hpp"
#include "riccati/chain.hpp"

namespace pathep {

// Where hard limits conflict, the lower rank gives way.
inline constexpr int kControlRangeRank = std::numeric_limits<int>::max();  // it never conflicts
inline constexpr int kActuatorRank = kControlRangeRank - 1;

struct Row {
  Interval limit;   // the true one
  Interval bounds;  // the limit less its back-off; open if no control can move the row in time
  double unit_variance = 1;  // of z under one step's planning noise; 0 if that is not known
  double spread_share = 1;   // below 1, the bounds hold z's mean more than its spread
  double price = kInfinity;  // of a unit of violation, over λ; finite for a soft limit
  // Between the bounds and the limit, the multiplier is margin_force + depth / margin_compliance.
  double margin_force = kInfinity, margin_compliance = 0;
  double deviation = 0;  // that the margin counts in
  int rank = 0;
  bool is_past_horizon = false;  // the solvers hold it, but to miss it breaks no limit

  bool is_hard() const { return price == kInfinity; }
  // Whether the row has given up part of its margin at z.
  bool yields_at(double z) const {
    return bounds.excess(z) > kSettings.margins.accuracy * deviation && margin_force < kInfinity;
  }
};

inline bool is_state_limit(const Row& row) { return row.is_hard() && row.rank < kActuatorRank; }

using Rows = std::vector<Row>;  // by Chain::index

// A site with no factor stays trusted while its bounds only widen. To any other, a move of the
// bounds is like one of its mean, times `weight`.
inline void follow_bounds(Site& site, Interval from, Interval to, double weight = 1) {
  if (from.lower == to.lower && from.upper == to.upper) return;
  const double inward = std::isfinite(to.lower) ? to.lower - from.lower : from.upper - to.upper;
  const double lost = site.precision > 0 ? weight * std::abs(inward) : std::max(inward, 0.0);
  site.trusted = {site.trusted.lower + lost, site.trusted.upper - lost};
  if (!std::isfinite(inward) && (site.precision > 0 || !to.is_open())) site.distrust();
}

// The variance that caps and tolerances are relative to; 0 while nothing is known to move the row.
inline double reference_variance(const Row& row, const Site& site) {
  if (row.unit_variance == 0) return site.variance_ratio;
  return site.variance_ratio > 0 ? row.unit_variance * site.variance_ratio : row.unit_variance;
}

// Whether the elastic problem holds the row; otherwise no control moves it, and it is only checked.
inline bool has_sides(const Row& row, const Site& site) {
  return !row.bounds.is_open() && reference_variance(row, site) > 0;
}

// The length that tolerances are relative to.
inline double reference_length(const Row& row, const Site& site) {
  const double deviation = std::sqrt(reference_variance(row, site)), width = row.limit.width();
  return width > 0 ? std::min(deviation, width) : deviation;
}

// The error of a row whose terms have this magnitude, after a pass over the chain.
inline double rounding_of_row(double magnitude) { return 64 * kEpsilon * magnitude; }

// Whether a mean is outside the hard limit by more than the solvers aim for.
inline bool is_outside(const Row& row, const Site& site, double mean) {
  const double excess = row.limit.excess(mean);
  return excess > 0 && row.is_hard() &&
         excess > kSettings.interior_point.tolerance * reference_length(row, site) +
                      rounding_of_row(std::abs(mean));
}

// Whether a row's mean, plus `error`, is outside its hard limit by more than the solvers' own
// error.
inline bool breaks_limit(Chain& chain, const Rows& rows, int i, int index, double error = 0) {
  const Row& row = rows[chain.index(i, index)];
  const Site& site = chain.site(i, index);
  const double excess = row.limit.excess(site.mean + error);
  return row.is_hard() && !row.is_past_horizon && excess > 0 &&
         excess > kSettings.interior_point.violation * reference_length(row, site) +
                      16 * rounding_of_row(chain.row_magnitude(i, index));
}

}  // namespace pathep
