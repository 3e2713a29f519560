#include "ep/solver.hpp"

#include <algorithm>
#include <cmath>

#include "math/threads.hpp"

namespace pathep {
namespace {

constexpr double kAcceptableAfterBarrier = 0.3;
constexpr int kBarrierPasses = 60;  // with fewer left in the budget, more sweeps are a better use

// Moves each bound that the mean has crossed a little past the mean, as far as its limit allows.
bool shrink_margins(Chain& chain) {
  bool moved = false;
  chain.for_each_site([&](int, Site& site) {
    const double excess = site.bounds.excess(site.mean);
    if (!(excess > 0)) return;
    const double room = 0.1 * excess + 0.05 * std::sqrt(site.unit_variance);
    if (site.mean < site.bounds.lower) {
      site.bounds.lower = std::max(site.mean - room, site.limit.lower);
    } else {
      site.bounds.upper = std::min(site.mean + room, site.limit.upper);
    }
    moved = true;
  });
  return moved;
}

bool breaks_a_limit(Chain& chain, bool movable) {
  bool broken = false;
  chain.for_each_site(
      [&](int, const Site& site) { broken |= site.is_bounded() == movable && breaks_limit(site); });
  return broken;
}

// A stall may end outside an interval that is far narrower than the noise.
bool misses_an_interval(Chain& chain, const VectorView& start) {
  chain.propagate_means(start);
  bool missed = false;
  chain.for_each_site([&](int, const Site& site) {
    const double allowed =
        std::max(1e-4 * site.limit.width(), 1e-6 * std::sqrt(site.unit_variance));
    missed |= site.is_bounded() && site.limit.width() > 0 && site.limit.excess(site.mean) > allowed;
  });
  return missed;
}

}  // namespace

Solver::Solver(const ChainShape& shape)
    : barrier_(shape), before_(shape.noises), after_(shape.noises) {}

SolveReport Solver::solve(Chain& chain, const VectorView& start, const Accuracy& accuracy,
                          int window, bool first, int& budget) {
  SweepSettings settings{accuracy.cutoff, 1, accuracy.residual / 4, first};
  Status status = iterate(chain, start, accuracy, window, settings, budget);
  if (status != Status::kNotConverged) return {status};
  if (budget >= kBarrierPasses) return rescue(chain, start, accuracy, budget);
  settings.first = false;
  settings.step = 0.5;
  while (status == Status::kNotConverged && budget > 0 && after_.allFinite()) {
    status = iterate(chain, start, accuracy, chain.length(), settings, budget);
  }
  return {status, false, !after_.allFinite()};
}

Status Solver::iterate(Chain& chain, const VectorView& start, const Accuracy& accuracy, int window,
                       SweepSettings settings, int& budget) {
  double best = kInfinity;
  int fruitless = 0;
  chain.first_noise(start, after_);
  while (budget > 0) {
    --budget;
    before_.swap(after_);
    const int end = accuracy.whole_chain || window >= chain.length()
                        ? chain.length()
                        : std::max(window, chain.propagate_means(start));
    const SweepReport report = sweep(chain, start, end, settings);
    chain.first_noise(start, after_);
    const double move = (after_ - before_).norm();
    if (!std::isfinite(move + report.residual)) break;

    const double rounding = 1e3 * kEpsilon * after_.norm();
    const bool settled =
        report.residual <= accuracy.residual && move <= accuracy.first_noise + rounding;
    fruitless = report.residual < 0.9 * best ? 0 : fruitless + 1;
    best = std::min(best, report.residual);
    const bool stalled = fruitless >= accuracy.patience;
    if (settled || (stalled && std::max(report.residual, move - rounding) <= accuracy.acceptable)) {
      return report.unavoidable_violation ? Status::kInfeasible : Status::kOk;
    }
    if (stalled) break;
    settings.first = false;
    window = std::max(report.unsettled, 1);
    checkpoint();
  }
  return Status::kNotConverged;
}

SolveReport Solver::rescue(Chain& chain, const VectorView& start, const Accuracy& accuracy,
                           int& budget) {
  bool solved = barrier_.solve(chain, start, budget);
  // Many margins together, or a long lever, can outbid a limit that could be kept.
  if (!solved || breaks_a_limit(chain, true)) solved = barrier_.solve(chain, start, budget, true);
  if (breaks_a_limit(chain, true)) {
    return {solved ? Status::kInfeasible : Status::kNotConverged, false, true};
  }
  const bool bounds_moved = shrink_margins(chain);
  if (bounds_moved) barrier_.solve(chain, start, budget);

  Accuracy thorough = accuracy;
  thorough.patience *= 2;
  // Limits that leave almost no room trade force for ever, but from here that moves nothing.
  thorough.acceptable = kAcceptableAfterBarrier;
  for (const double step : {1.0, 0.5}) {
    const SweepSettings settings{accuracy.cutoff, step, accuracy.residual / 4, false};
    const Status status = iterate(chain, start, thorough, chain.length(), settings, budget);
    if (status != Status::kNotConverged && !misses_an_interval(chain, start))
      return {status, bounds_moved, false};
    // The barrier's path keeps the limits, which EP's last iterate may not.
    if (budget >= kBarrierPasses) barrier_.solve(chain, start, budget);
  }
  return {breaks_a_limit(chain, false) ? Status::kInfeasible : Status::kNotConverged, bounds_moved,
          true};
}

}  // namespace pathep
