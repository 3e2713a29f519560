#include "ep/barrier.hpp"

#include <algorithm>
#include <cmath>

#include "math/threads.hpp"

namespace pathep {
namespace {

// Prices of a unit of violation, as multiples of the typical force.
constexpr double kMarginPrice = 1e2;
constexpr double kLimitPrice = 1e5;
constexpr double kStiffest = 1e12;  // keeps four digits in the Riccati pass
constexpr int kMostIterations = 120;

}  // namespace

double Barrier::Side::stiffness() const {
  return 1 / (slack / force + give / spare + 1 / kStiffest);
}

double Barrier::Side::preferred_gap(double barrier) const {
  return barrier / force - barrier / spare;
}

Barrier::Barrier(const ChainShape& shape) : sides_(std::size_t(4) * shape.rows * shape.capacity) {}

// The largest violation, in unit deviations, when a soft spring holds each row near its bounds.
// The springs keep this finite for an unstable plant.
double Barrier::typical_force(Chain& chain, const VectorView& start) {
  chain.clear_sites();
  chain.for_each_site([](int, Site& site) {
    if (!site.is_bounded()) return;
    site.precision = 1e-4 / site.unit_variance;
    site.shift = site.precision * site.bounds.clamp(std::isfinite(site.mean) ? site.mean : 0);
  });
  chain.propagate_means(start);
  double force = 1;
  chain.for_each_site([&](int, const Site& site) {
    if (!site.is_bounded()) return;
    force = std::max(force, site.bounds.excess(site.mean) / std::sqrt(site.unit_variance));
  });
  return force;
}

void Barrier::list_sides(Chain& chain, double force) {
  const double barrier = kLimitPrice * force * force;
  count_ = 0;
  chain.for_each_site([&](int, Site& site) {
    if (!site.is_bounded()) return;
    const auto add = [&](double sign, double bound, double price, bool elastic) {
      if (std::isinf(bound)) return;
      const double half = 0.5 * price * force, gap = barrier / half;
      sides_[count_++] = {&site,
                          sign,
                          bound,
                          1 / std::sqrt(site.unit_variance),
                          half,
                          gap,
                          elastic ? half : kInfinity,
                          elastic ? gap : 0,
                          0};
    };
    add(1, site.limit.lower, kLimitPrice, !site.firm);
    add(-1, site.limit.upper, kLimitPrice, !site.firm);
    if (site.bounds.lower > site.limit.lower) add(1, site.bounds.lower, kMarginPrice, true);
    if (site.bounds.upper < site.limit.upper) add(-1, site.bounds.upper, kMarginPrice, true);
  });
}

// Newton's equations make each force linear in its row, which is a Gaussian site:
// force + stiffness (preferred gap − gap).
void Barrier::write_sites(Chain& chain, double barrier) {
  chain.clear_sites();
  for (std::size_t i = 0; i < count_; ++i) {
    const Side& side = sides_[i];
    const double stiffness = side.stiffness(), precision = stiffness * square(side.inverse_unit);
    const double force_at_bound = side.force + stiffness * side.preferred_gap(barrier);
    side.site->precision += precision;
    side.site->shift += side.sign * force_at_bound * side.inverse_unit + precision * side.bound;
  }
}

// Moves as far toward the Newton point as keeps everything positive; returns that share.
double Barrier::take_step(double barrier) {
  const auto slack_step = [barrier](const Side& s) {
    return (barrier - s.slack * s.force_step) / s.force - s.slack;
  };
  const auto give_step = [barrier](const Side& s) {
    return (barrier + s.give * s.force_step) / s.spare - s.give;
  };
  double fastest_fall = 0;
  for (std::size_t i = 0; i < count_; ++i) {
    Side& side = sides_[i];
    const double gap = side.sign * (side.site->mean - side.bound) * side.inverse_unit;
    side.force_step = side.stiffness() * (side.preferred_gap(barrier) - gap);
    fastest_fall =
        std::max({fastest_fall, -side.force_step / side.force, -slack_step(side) / side.slack});
    if (side.elastic()) {
      fastest_fall =
          std::max({fastest_fall, side.force_step / side.spare, -give_step(side) / side.give});
    }
  }
  const double share = std::min(1.0, 0.99 / fastest_fall);
  for (std::size_t i = 0; i < count_; ++i) {
    Side& side = sides_[i];
    side.slack += share * slack_step(side);
    side.give += share * give_step(side);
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

bool Barrier::solve(Chain& chain, const VectorView& start, int& budget) {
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
