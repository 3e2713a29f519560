// The site rule: a site is fitted so that its row has the moments that its bounds would give it.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "math/tabled_moments.hpp"
#include "qp/sweep.hpp"
#include "riccati/passes.hpp"

namespace pathep {

inline constexpr const Settings::Ep& kEp = kSettings.ep;
inline constexpr double kImmovable = 1e-20;  // a variance below this share of the unit is rounding

inline const TabledMoments kTabledMoments;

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

PATHEP_INLINE bool is_immovable(const Row& row, const Site& site, double variance) {
  return row.bounds.is_open() || !(variance > kImmovable * reference_variance(row, site));
}

// Where the bounds would take more than the margin's force, the row goes as far past them as that
// force leaves it, up to its limit. The site softens as it comes near, so that it never jumps.
// Returns whether it goes past.
inline bool yield(const Row& row, const Cavity& cavity, Moments<double>& tilted) {
  const double move = tilted.mean - cavity.mean, force = std::abs(move) * cavity.precision;
  const double nearness = std::min(2 * force / row.margin_force - 1, 1.0);
  const double hard = std::max(1 / tilted.variance - cavity.precision, 0.0);
  tilted.variance =
      1 / (cavity.precision + 1 / (1 / hard + square(nearness) * row.margin_compliance));
  const double most = std::max(row.margin_force, (row.margin_force * row.margin_compliance +
                                                  row.bounds.excess(cavity.mean)) /
                                                     (row.margin_compliance + cavity.variance));
  if (force <= most) return false;
  tilted.mean = cavity.mean + std::copysign(most * cavity.variance, move);
  if (row.limit.is_open()) return true;
  const double seen_share = square(row.spread_share);
  const auto limited = truncated_moments(tilted.mean, seen_share * tilted.variance, row.limit);
  tilted.mean = limited.mean, tilted.variance = limited.variance / seen_share;
  return true;
}

PATHEP_INLINE double laxity_at(int stage) {
  return std::clamp(kEp.laxity_per_stage * (stage - kEp.near_stages), 0.0, 1.0);
}

class SiteFitter {
 public:
  explicit SiteFitter(const SweepOptions& options)
      : options_(options),
        far_(square(kEp.cutoff[options.effort])),
        settled_(square(kEp.residual[options.effort] / 4)) {}

  PATHEP_INLINE bool fit(const Row& row, Site& site, double mean, double variance,
                         Correction& correction) {
    site.mean = mean;
    if (is_immovable(row, site, variance)) {
      // Rounding can take the variance of a row that does move. So that keeps its site, and if it
      // is outside, the fall-back decides.
      const bool may_move = has_sides(row, site);
      if (!may_move) site.precision = site.shift = 0;
      site.trusted = row.limit;
      (may_move ? stage_outside_ : report_.immovable_outside) |= is_outside(row, site, mean);
      return false;
    }
    const double seen_share = square(row.spread_share);
    if (site.precision == 0 && site.shift == 0) {
      if (row.unit_variance == 0) {
        if (site.variance_ratio == 0) site.variance_ratio = variance;
      } else if (options_.first) {
        site.variance_ratio = std::min(variance / row.unit_variance, 1.0);
      }
      if (is_far(row.bounds, mean, seen_share * variance)) {
        const double gap = (kEp.trusted_gap - laxity_) * std::sqrt(seen_share * variance);
        site.trusted = {row.bounds.lower + gap, row.bounds.upper - gap};
        return false;
      }
    }
    const Cavity cavity(site, mean, variance);
    double new_mean = cavity.mean, new_variance = cavity.variance, precision = 0;
    if (!is_far(row.bounds, cavity.mean, seen_share * cavity.variance)) {
      const double widening = 1 / row.spread_share;
      auto tilted = tilt(row, cavity, widening);
      tilted.variance *= square(widening);
      if (2 * std::abs(tilted.mean - cavity.mean) * cavity.precision > row.margin_force)
        report_.yielded |= yield(row, cavity, tilted);
      const double cap = std::min(kEp.sharpest / reference_variance(row, site),
                                  kEp.sharpening * site.precision + cavity.precision);
      new_mean = tilted.mean;
      new_variance = std::max(tilted.variance, 1 / (cavity.precision + cap));
      precision = std::max(1 / new_variance - cavity.precision, 0.0);
    }
    const double bluntest =
        options_.blunting * site.precision - kEp.negligible_site * cavity.precision;
    if (precision < bluntest) {
      precision = bluntest;
      new_variance = 1 / (cavity.precision + precision);
    }
    double shift = (new_mean - cavity.mean) * cavity.precision + precision * new_mean;
    const double inverse_variance = 1 / variance;
    const double variance_scale = std::min(inverse_variance, kEp.pinned * cavity.precision);
    note_change(mean, new_mean - mean, (new_variance - variance) * variance_scale,
                inverse_variance);
    stage_outside_ |= is_outside(row, site, mean);
    if (options_.step < 1) {
      precision = site.precision + options_.step * (precision - site.precision);
      shift = site.shift + options_.step * (shift - site.shift);
      new_variance = 1 / (cavity.precision + precision);
      new_mean = cavity.mean + new_variance * (shift - precision * cavity.mean);
    }
    site.precision = precision;
    site.shift = shift;
    site.mean = new_mean;
    const double drift = (kEp.trusted_drift + laxity_) * std::sqrt(new_variance) * row.spread_share;
    site.trusted = {new_mean - drift, new_mean + drift};
    correction = {(new_mean - mean) * inverse_variance,
                  (new_variance - variance) * square(inverse_variance)};
    return true;
  }

  PATHEP_INLINE void finish_stage(int i) {
    if (stage_outside_ || !(stage_change_ <= settled_)) report_.unsettled = i + 1;
    report_.outside |= stage_outside_;
    largest_change_ = std::max(largest_change_, stage_change_);
    stage_change_ = 0;
    stage_outside_ = false;
    laxity_ = laxity_at(i);
  }

  // The same outside a sweep of the chain. A site that has changed much is not yet trusted.
  PATHEP_INLINE bool fit_alone(int stage, const Row& row, Site& site, double mean,
                               double variance) {
    Correction correction;
    const bool has_factor = fit(row, site, mean, variance, correction);
    if (std::abs(correction.variance_gain * variance) > kEp.trusted_change + laxity_at(stage))
      site.distrust();
    largest_change_ = std::exchange(stage_change_, 0);
    return has_factor;
  }

  SweepReport report() {
    report_.residual = std::sqrt(largest_change_);
    return report_;
  }

 private:
  PATHEP_INLINE Moments<double> tilt(const Row& row, const Cavity& cavity, double widening) const {
    if (!row.is_hard())
      return penalised_moments(cavity.mean, cavity.variance, row.bounds, row.price);
    const double deviation = row.spread_share * std::sqrt(cavity.variance);
    const double inverse_deviation = widening * std::sqrt(cavity.precision);
    if (settled_ > square(TabledMoments::kError)) {
      if (const auto tabled = kTabledMoments(cavity.mean, deviation, inverse_deviation, row.bounds))
        return *tabled;
    }
    return truncated_moments<false>(cavity.mean, deviation, inverse_deviation, row.bounds.lower,
                                    row.bounds.upper);
  }

  PATHEP_INLINE bool is_far(Interval bounds, double mean, double variance) const {
    const double gap = -bounds.excess(mean);
    return gap * std::abs(gap) > far_ * variance;
  }

  PATHEP_INLINE void note_change(double mean, double move, double variance_change,
                                 double inverse_variance) {
    const double real_move = std::max(std::abs(move) - 8 * rounding_of_row(std::abs(mean)), 0.0);
    const double change =
        std::max(square(real_move) * inverse_variance, square(0.5 * variance_change));
    stage_change_ = std::max(stage_change_, change);
  }

  SweepOptions options_;
  double far_, settled_, stage_change_ = 0, largest_change_ = 0;  // all squared
  double laxity_ = 0;
  bool stage_outside_ = false;
  SweepReport report_;
};

}  // namespace pathep
