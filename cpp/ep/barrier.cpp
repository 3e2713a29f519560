#include "ep/barrier.hpp"

#include <algorithm>
#include <cmath>

#include "math/threads.hpp"

namespace pathep {
namespace {

// Prices of a unit of violation, as multiples of the typical force.
constexpr double kLimitPrice = 1e6;
constexpr Interval kMarginPrices{30, 1e5};
constexpr double kStiffest = 1e12;  // keeps four digits in the Riccati pass
constexpr int kMostIterations = 120;

// Giving up the whole of any margin costs about the same, but the nearest are dearest: the others
// will be planned again before they matter.
double margin_price(double inset_in_units, int stage) {
  return kMarginPrices.clamp(300 / inset_in_units * (1 + 100 / square(1.0 + stage)));
}

}  // namespace

Barrier::Barrier(const ChainShape& shape) : sides_(std::size_t(4) * shape.rows * shape.capacity) {}

// The largest violation, in unit deviations, when a soft spring holds each row near its bounds.
// The springs keep this finite for an unstable plant.
double Barrier::typical_force(Chain& chain, const VectorView& start) {
  chain.clear_sites();
  const auto wanted = [this](const Site& site) { return limits_only_ ? site.limit : site.bounds; };
  chain.for_each_site([&](int, Site& site) {
    if (!site.is_bounded()) return;
    const double anchor = wanted(site).clamp(std::isfinite(site.mean) ? site.mean : 0);
    site.precision = 1 / std::max(1e4 * site.unit_variance, square(wanted(site).excess(anchor)));
    site.shift = site.precision * anchor;
  });
  chain.propagate_means(start);
  double force = 1;
  chain.for_each_site([&](int, const Site& site) {
    if (!site.is_bounded()) return;
    force = std::max(force, wanted(site).excess(site.mean) / std::sqrt(site.unit_variance));
  });
  return force;
}

void Barrier::list_sides(Chain& chain, double force) {
  // Forces start at half their price: they fall readily, but steps jam where they have to rise far.
  const double limit_price = limits_only_ ? 100 * kLimitPrice : kLimitPrice;
  const double barrier = limit_price * square(force);
  count_ = 0;
  chain.for_each_site([&](int stage, Site& site) {
    if (!site.is_bounded()) return;
    const double inverse_unit = 1 / std::sqrt(site.unit_variance);
    const auto add = [&](double sign, double bound, double price, bool elastic) {
      if (std::isinf(bound)) return;
      const double slack =
          std::max(2 * barrier / (price * force), sign * (site.mean - bound) * inverse_unit);
      const double spare = elastic ? price * force - barrier / slack : kInfinity;
      sides_[count_++] = {&site,           sign,  bound, inverse_unit,
                          barrier / slack, slack, spare, barrier / spare};
    };

    add(1, site.limit.lower, limit_price, !site.firm);
    add(-1, site.limit.upper, limit_price, !site.firm);
    if (limits_only_) return;
    const auto add_margin = [&](double sign, double bound, double limit) {
      if (bound != limit)
        add(sign, bound, margin_price(std::abs(bound - limit) * inverse_unit, stage), true);
    };
    add_margin(1, site.bounds.lower, site.limit.lower);
    add_margin(-1, site.bounds.upper, site.limit.upper);
  });
}

// Newton's equations make each force linear in its row, which is a Gaussian site:
// force + stiffness (preferred gap − gap).
void Barrier::write_sites(Chain& chain, double barrier) {
  chain.clear_sites();
  for (std::size_t i = 0; i < count_; ++i) {
    Side& side = sides_[i];
    const double per_force = 1 / side.force, per_spare = 1 / side.spare;
    side.stiffness = 1 / (side.slack * per_force + side.give * per_spare + 1 / kStiffest);
    side.preferred_gap = barrier * (per_force - per_spare);
    const double precision = side.stiffness * square(side.inverse_unit);
    const double force_at_bound = side.force + side.stiffness * side.preferred_gap;
    side.site->precision += precision;
    side.site->shift += side.sign * force_at_bound * side.inverse_unit + precision * side.bound;
  }
}

// Moves as far toward the Newton point as keeps everything positive; returns that share.
double Barrier::take_step(double barrier) {
  double share = 1;
  const auto keep_positive = [&share](double value, double step) {
    if (share * step < -0.99 * value) share = -0.99 * value / step;
  };
  // Each pair's product goes to the barrier weight, to first order. Both steps are times the force.
  const auto slack_step = [barrier](const Side& s) {
    return barrier - s.slack * (s.force + s.force_step);
  };
  const auto give_step = [barrier](const Side& s) {
    return barrier - s.give * (s.spare - s.force_step);
  };
  for (std::size_t i = 0; i < count_; ++i) {
    Side& side = sides_[i];
    const double gap = side.sign * (side.site->mean - side.bound) * side.inverse_unit;
    side.force_step = side.stiffness * (side.preferred_gap - gap);
    keep_positive(side.force, side.force_step);
    keep_positive(side.slack * side.force, slack_step(side));
    if (!side.elastic()) continue;
    keep_positive(side.spare, -side.force_step);
    keep_positive(side.give * side.spare, give_step(side));
  }
  for (std::size_t i = 0; i < count_; ++i) {
    Side& side = sides_[i];
    side.slack += share * slack_step(side) / side.force;
    if (side.elastic()) side.give += share * give_step(side) / side.spare;
    side.force += share * side.force_step;
    side.spare -= share * side.force_step;
  }
  return share;
}

double Barrier::mean_complementarity() const {
  double total = 0, pairs = 0;
  for (std::size_t i = 0; i < count_; ++i) {
    const Side& side = sides_[i];
    total += side.force * side.slack + (side.elastic() ? side.spare * side.give : 0);
    pairs += side.elastic() ? 2 : 1;
  }
  return total / std::max(pairs, 1.0);
}

bool Barrier::solve(Chain& chain, const VectorView& start, int& budget, bool limits_only) {
  limits_only_ = limits_only;
  const double force = typical_force(chain, start);
  list_sides(chain, force);
  const double final_barrier = std::max(1.0, square(1e-5 * force));
  double share = 1;
  for (int iteration = 0; iteration < kMostIterations && budget > 0; ++iteration, --budget) {
    checkpoint();
    const double current = mean_complementarity();
    if (!std::isfinite(current)) return false;
    const double centring = std::clamp(square(1 - share), 0.03, 0.5);
    const double barrier = std::max(centring * current, final_barrier);
    write_sites(chain, barrier);
    chain.propagate_means(start);
    share = take_step(barrier);
    if (share == 1 && current < 2 * final_barrier) return true;
  }
  return false;
}

}  // namespace pathep
