#include "qp/interior_point.hpp"

#include <algorithm>
#include <cmath>

#include "base/threads.hpp"
#include "math/simd.hpp"
#include "qp/sweep.hpp"

namespace pathep {
namespace {

// Prices of a unit of violation, as multiples of the typical force.
constexpr Interval kMarginPrices{30, 1e5};
constexpr double kLimitPrice = 1e6, kLoneLimitPrice = 1e8, kFirmPrice = 1e30;
constexpr double kStiffest = 1e12;    // keeps four digits in the Riccati pass
constexpr double kLargestFall = 0.9;  // of a force, a slack, a spare or a give, in one step
constexpr int kMostIterations = 400;  // 20 is usual, but the worst unstable plants wander for long

// Giving up the whole of any margin costs about the same, but the nearest are dearest: the others
// will be planned again before they matter.
double margin_price(double inset_in_units, int stage) {
  return kMarginPrices.clamp(300 / inset_in_units * (1 + 100 / square(1.0 + stage)));
}

}  // namespace

InteriorPoint::InteriorPoint(Eigen::Index most_sides) : state_(most_sides, kFields) {
  sides_.reserve(most_sides);
}

// The largest violation, in unit deviations, when a soft spring holds each row near its bounds.
// The springs keep this finite for an unstable plant.
double InteriorPoint::typical_force(Chain& chain, const VectorView& start) {
  chain.clear_sites();
  const auto wanted = [this](const Site& site) {
    return scope_ == kLimitsOnly ? site.limit : site.bounds;
  };
  chain.for_each_site([&](int stage, Site& site) {
    if (!counts(stage, site)) return;
    const double anchor = wanted(site).clamp(std::isfinite(site.mean) ? site.mean : 0);
    site.precision = 1 / std::max(1e4 * site.unit_variance, square(wanted(site).excess(anchor)));
    site.shift = site.precision * anchor;
  });
  chain.propagate_means(start);
  double force = 1;
  chain.for_each_site([&](int stage, const Site& site) {
    if (!counts(stage, site)) return;
    force = std::max(force, wanted(site).excess(site.mean) / std::sqrt(site.unit_variance));
  });
  return force;
}

// Puts a side on the central path.
void InteriorPoint::place_side(int side, double slack, double price, double barrier) {
  const double force = barrier / slack, spare = price - force;
  state_.row(side).head<4>() << force, slack, spare, barrier / spare;
}

// Forces start at half their price: they fall readily, but steps jam where they have to rise far.
void InteriorPoint::list_sides(Chain& chain, double force) {
  const double limit_price = scope_ == kLimitsOnly ? kLoneLimitPrice : kLimitPrice;
  const double barrier = limit_price * square(force);
  sides_.clear();
  chain.for_each_site([&](int stage, Site& site) {
    if (!counts(stage, site)) return;
    const double inverse_unit = 1 / std::sqrt(site.unit_variance);
    const auto add = [&](const Side& side, double price) {
      const double slack = 2 * barrier / (std::min(price, limit_price) * force);
      place_side(count(), std::max(slack, side.gap()), price * force, barrier);
      sides_.push_back(side);
    };
    const auto add_both = [&](double limit, double bound, double scale) {
      if (std::isinf(limit)) return;
      add({&site, limit, scale, false}, site.firm ? kFirmPrice : limit_price);
      if (scope_ == kLimitsOnly || bound == limit) return;
      add({&site, bound, scale, true}, margin_price((bound - limit) * scale, stage));
    };
    add_both(site.limit.lower, site.bounds.lower, inverse_unit);
    add_both(site.limit.upper, site.bounds.upper, -inverse_unit);
  });
}

// Newton's equations make each force linear in its row, which is a Gaussian site:
// force + stiffness (preferred gap − gap).
void InteriorPoint::write_sites(Chain& chain, double barrier) {
  all(kStiffness) = 1 / (all(kSlack) / all(kForce) + all(kGive) / all(kSpare) + 1 / kStiffest);
  all(kPreferredGap) = barrier / all(kForce) - barrier / all(kSpare);
  chain.clear_sites();
  for (int i = 0; i < count(); ++i) {
    const Side& side = sides_[i];
    const double stiffness = state_(i, kStiffness), precision = stiffness * square(side.scale);
    const double force_at_bound = state_(i, kForce) + stiffness * state_(i, kPreferredGap);
    side.site->precision += precision;
    side.site->shift += force_at_bound * side.scale + precision * side.bound;
  }
}

// Moves toward the Newton point, and returns the least share of the way that any side went. The
// chain is solved afresh each time, so a side is only a point to linearise about, and each may go
// as far as keeps it positive. One share for all would take a quarter more steps, and jam oftener.
double InteriorPoint::take_step(double barrier) {
  for (int i = 0; i < count(); ++i) state_(i, kGap) = sides_[i].gap();
  double least = 1;
  simd::for_each_pack(count(), [&](auto zero, int i) {
    using V = decltype(zero);
    const auto get = [&](Field field) { return simd::load<V>(&state_(i, field)); };
    const V force = get(kForce), slack = get(kSlack), spare = get(kSpare), give = get(kGive);
    // Relative changes. Each pair's product goes to the barrier weight, to first order.
    const V force_step = get(kStiffness) * (get(kPreferredGap) - get(kGap));
    const V of_force = force_step / force, of_spare = -force_step / spare;
    const V of_slack = barrier / (force * slack) - 1 - of_force;
    const V of_give = barrier / (spare * give) - 1 - of_spare;
    const auto share = [](V a, V b) {
      return kLargestFall / simd::max(-simd::min(a, b), simd::fill<V>(kLargestFall));
    };
    const V dual = share(of_force, of_spare), primal = share(of_slack, of_give);
    simd::store(&state_(i, kForce), force + dual * force_step);
    simd::store(&state_(i, kSpare), spare - dual * force_step);
    simd::store(&state_(i, kSlack), slack * (1 + primal * of_slack));
    simd::store(&state_(i, kGive), give * (1 + primal * of_give));
    least = std::min(least, simd::least(simd::min(dual, primal)));
  });
  return least;
}

bool InteriorPoint::iterate(Chain& chain, const VectorView& start, int& budget) {
  double share = 1;
  for (int iteration = 0; iteration < kMostIterations && budget > 0; ++iteration, --budget) {
    checkpoint();
    const double current =
        (all(kForce) * all(kSlack) + all(kSpare) * all(kGive)).sum() / std::max(2 * count(), 1);
    if (!std::isfinite(current)) return false;
    const double centring = std::clamp(square(1 - share), 0.01, 0.3);
    const double barrier = std::max(centring * current, final_barrier_);
    write_sites(chain, barrier);
    chain.propagate_means(start);
    share = take_step(barrier);
    if (share == 1 && current < 2 * final_barrier_) return true;
  }
  return false;
}

bool InteriorPoint::solve(Chain& chain, const VectorView& start, int& budget, Scope scope,
                          int stages) {
  stages_ = stages;
  scope_ = scope;
  const double force = typical_force(chain, start);
  list_sides(chain, force);
  final_barrier_ = std::max(1.0, square(1e-5 * force));
  return iterate(chain, start, budget);
}

bool InteriorPoint::gave_up_a_limit() const {
  bool gave = false;
  for (int i = 0; i < count(); ++i) {
    const Side& side = sides_[i];
    const double given = state_(i, kGive) - state_(i, kSlack);
    const double rounding = 1e-6 * std::abs(side.site->mean * side.scale);
    if (std::abs(side.gap() + given) > 0.1 * (1 + std::abs(given)) + rounding) return false;
    gave |= !side.is_margin && given > 0 && breaks_limit(*side.site);
  }
  return gave;
}

bool InteriorPoint::follow_bounds(Chain& chain, const VectorView& start, int& budget) {
  if (scope_ == kLimitsOnly) return solve(chain, start, budget, kWithMargins);
  for (int i = 0; i < count(); ++i) {
    Side& side = sides_[i];
    const double bound = side.scale > 0 ? side.site->bounds.lower : side.site->bounds.upper;
    if (!side.is_margin || bound == side.bound) continue;
    side.bound = bound;
    const double price = state_(i, kForce) + state_(i, kSpare);
    place_side(i, std::max(side.gap(), 2 * final_barrier_ / price), price, final_barrier_);
  }
  return iterate(chain, start, budget);
}

}  // namespace pathep
