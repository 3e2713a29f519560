#include "qp/sweep.hpp"

#include <algorithm>
#include <cmath>

#include "math/tabled_moments.hpp"
#include "riccati/passes.hpp"

namespace pathep {
namespace {

// Precision × unit variance never passes this. Sharper sites would cost the cavity its digits.
// A capped site still gives its row the right mean, as in the method of multipliers.
constexpr double kSharpest = 1e6;
// A sweep at most doubles the precision of a row: while the set of active limits is still unknown,
// hard sites fight each other.
constexpr double kSharpening = 2;
constexpr double kPinned = 30;                // a row with this many times its cavity's precision
constexpr double kRounding = 512 * kEpsilon;  // of a mean, after a pass over the chain
constexpr double kImmovable = 1e-20;          // a variance below this share of the unit is rounding
// A fitted site is right to first order in its row's mean, so that may drift this many deviations.
constexpr double kTrustedDrift = 0.3;
constexpr double kTrustedGap = 3.3;  // and a row with no factor may come this near to a bound
// Far stages matter less to the first control, so both are eased, by up to one deviation.
constexpr double kLaxityPerStage = 0.03;
constexpr int kStrictStages = 9;

const TabledMoments kTabledMoments;

// The row's marginal with its own site divided out.
struct Cavity {
  double precision, variance, mean;

  PATHEP_INLINE Cavity(const Site& site, double row_mean, double row_variance) {
    const double kept = std::max(1 - site.precision * row_variance, 1e-9);
    precision = kept / row_variance;
    variance = row_variance / kept;
    mean = row_mean - variance * (site.shift - site.precision * row_mean);
  }
};

PATHEP_INLINE bool has_no_say(const Site& site, double variance) {
  return site.bounds.is_open() || !(variance > kImmovable * site.unit_variance);
}

PATHEP_INLINE void trust_while_far(Site& site, double variance, double laxity) {
  const double gap = (kTrustedGap - laxity) * std::sqrt(variance);
  site.trusted = {site.bounds.lower + gap, site.bounds.upper - gap};
}

class SiteFitter {
 public:
  explicit SiteFitter(const SweepSettings& settings)
      : settings_(settings), far_(square(settings.cutoff)) {}

  PATHEP_INLINE bool fit(Site& site, double mean, double variance, Correction& correction) {
    site.mean = mean;
    if (has_no_say(site, variance)) {
      site.precision = site.shift = 0;
      site.trusted = site.limit;
      violated_ |= breaks_limit(site);
      return false;
    }
    const double seen_share = square(site.spread_share);
    if (site.precision == 0 && site.shift == 0) {
      if (site.unit_variance == 0 || (settings_.first && variance < site.unit_variance))
        site.unit_variance = variance;
      if (is_far(site.bounds, mean, seen_share * variance)) {
        trust_while_far(site, seen_share * variance, laxity_);
        return false;
      }
    }
    const Cavity cavity(site, mean, variance);
    double new_mean = cavity.mean, new_variance = cavity.variance, precision = 0, shift = 0;
    if (!is_far(site.bounds, cavity.mean, seen_share * cavity.variance)) {
      const double widening = 1 / site.spread_share;
      const auto tilted = tilt(cavity.mean, site.spread_share * std::sqrt(cavity.variance),
                               widening * std::sqrt(cavity.precision), site.bounds);
      const double cap =
          std::min(kSharpest / site.unit_variance, kSharpening * site.precision + cavity.precision);
      new_mean = tilted.mean;
      new_variance = std::max(tilted.variance * square(widening), 1 / (cavity.precision + cap));
      precision = std::max(1 / new_variance - cavity.precision, 0.0);
      shift = (new_mean - cavity.mean) * cavity.precision + precision * new_mean;
    }
    const double inverse_variance = 1 / variance;
    // Once a site pins its row, how much sharper it gets matters little to the others.
    const double variance_scale = std::min(inverse_variance, kPinned * cavity.precision);
    note_change(mean, new_mean - mean, (new_variance - variance) * variance_scale,
                inverse_variance);
    if (settings_.step < 1) {
      precision = site.precision + settings_.step * (precision - site.precision);
      shift = site.shift + settings_.step * (shift - site.shift);
      new_variance = 1 / (cavity.precision + precision);
      new_mean = cavity.mean + new_variance * (shift - precision * cavity.mean);
    }
    site.precision = precision;
    site.shift = shift;
    site.mean = new_mean;
    const double drift = (kTrustedDrift + laxity_) * std::sqrt(new_variance) * site.spread_share;
    site.trusted = {new_mean - drift, new_mean + drift};
    correction = {(new_mean - mean) * inverse_variance,
                  (new_variance - variance) * square(inverse_variance)};
    return true;
  }

  PATHEP_INLINE void finish_stage(int i) {
    if (!(stage_change_ <= square(settings_.settled))) unsettled_ = i + 1;
    largest_change_ = std::max(largest_change_, stage_change_);
    stage_change_ = 0;
    laxity_ = std::clamp(kLaxityPerStage * (i - kStrictStages), 0.0, 1.0);
  }

  SweepReport report() const { return {std::sqrt(largest_change_), unsettled_, violated_}; }

 private:
  PATHEP_INLINE Moments<double> tilt(double mean, double deviation, double inverse_deviation,
                                     Interval bounds) const {
    const bool is_rough = settings_.settled > TabledMoments::kError;
    if (is_rough) {
      if (const auto tabled = kTabledMoments(mean, deviation, inverse_deviation, bounds))
        return *tabled;
    }
    return truncated_moments<false>(mean, deviation, inverse_deviation, bounds.lower, bounds.upper);
  }

  PATHEP_INLINE bool is_far(Interval bounds, double mean, double variance) const {
    const double gap = -bounds.excess(mean);
    return gap * std::abs(gap) > far_ * variance;
  }

  PATHEP_INLINE void note_change(double mean, double move, double variance_change,
                                 double inverse_variance) {
    const double real_move = std::max(std::abs(move) - kRounding * std::abs(mean), 0.0);
    const double change =
        std::max(square(real_move) * inverse_variance, square(0.5 * variance_change));
    stage_change_ = std::max(stage_change_, change);
  }

  SweepSettings settings_;
  double far_;
  double stage_change_ = 0, largest_change_ = 0;  // squared
  double laxity_ = 0;
  int unsettled_ = 0;
  bool violated_ = false;
};

// log of [∫ cavity × interval] / [∫ cavity × site], with the site scaled to 1 at the row's mean.
double site_log_evidence(const Site& site, double mean, double variance) {
  if (has_no_say(site, variance)) return 0;
  const Cavity cavity(site, mean, variance);
  const double share = square(site.spread_share);
  Interval centred{site.bounds.lower - cavity.mean, site.bounds.upper - cavity.mean};
  if (centred.width() == 0) {  // an equality counts as the narrowest of intervals
    centred.upper +=
        kEqualityWidth * std::max(std::sqrt(site.unit_variance), std::abs(centred.upper));
  }
  return share * truncated_moments(0.0, share * cavity.variance, centred).log_mass +
         0.5 * square(mean - cavity.mean) * cavity.precision +
         0.5 * std::log(cavity.variance / variance);
}

}  // namespace

SweepReport sweep(Chain& chain, const VectorView& start, int end, const SweepSettings& settings) {
  chain.backward();
  chain.touch(end - 1);
  return with_kernels(chain.padded(), [&](auto kernels) {
    SiteFitter fitter(settings);
    forward_pass(
        kernels, chain, start, end,
        [&](Site& site, double mean, double variance, Correction& correction)
            __attribute__((always_inline)) { return fitter.fit(site, mean, variance, correction); },
        [&](int i, double*) { fitter.finish_stage(i); });
    return fitter.report();
  });
}

double log_evidence_beyond_cost(Chain& chain, const VectorView& start) {
  double total = chain.log_volume();
  chain.visit_marginals(start,
                        [&](const Site& site, double mean, double variance) {
                          total += site_log_evidence(site, mean, variance);
                        },
                        {});
  return total;
}

}  // namespace pathep
