#include "qp/solver.hpp"

#include <algorithm>
#include <cmath>

#include "base/threads.hpp"

namespace pathep {
namespace {

constexpr double kRoundingOfNoise = 1e-8;  // relative: the sharpest sites cost w[0] half its digits
constexpr double kStill = 1e-3;            // a move of w[0] that is of no account
constexpr int kStillSweeps = 6;
constexpr double kLargestStillResidual = 100;

constexpr int kNearestStages = 3;
constexpr double kAcceptableAfterBarrier = 0.3;
constexpr int kBarrierPasses = 60;  // with fewer left in the budget, more sweeps are a better use

// Moves each bound that the mean has crossed a little past the mean, as far as its limit allows.
bool shrink_margins(Chain& chain) {
  bool moved = false;
  chain.for_each_site([&](int, Site& site) {
    const double excess = site.bounds.excess(site.mean);
    if (!(excess > 0)) return;
    const double room = 0.1 * excess + 0.02 * std::sqrt(site.unit_variance);
    if (site.mean < site.bounds.lower) {
      site.bounds.lower = std::max(site.mean - room, site.limit.lower);
    } else {
      site.bounds.upper = std::min(site.mean + room, site.limit.upper);
    }
    moved = true;
  });
  return moved;
}

template <class Test>
bool any_site(Chain& chain, Test test) {
  bool found = false;
  chain.for_each_site([&](int, const Site& site) { found |= test(site); });
  return found;
}

bool has_margin(const Site& site) {
  return site.is_bounded() &&
         (site.bounds.lower != site.limit.lower || site.bounds.upper != site.limit.upper);
}

bool breaks_movable_limit(const Site& site) { return site.is_bounded() && breaks_limit(site); }

// Stricter, as a stall may end outside an interval that is far narrower than the noise.
bool misses_limit(const Site& site) {
  const double width = site.limit.width();
  const double size = std::isfinite(width) && width > 0 ? width : std::abs(site.mean);
  const double allowed = std::max(1e-5 * size, 1e-7 * std::sqrt(site.unit_variance));
  return site.is_bounded() && site.limit.excess(site.mean) > allowed;
}

}  // namespace

Solver::Solver(const ChainShape& shape)
    : barrier_(shape), before_(shape.noises), after_(shape.noises) {}

SolveReport Solver::solve(Chain& chain, const VectorView& start, const Accuracy& accuracy,
                          int window, Warmth warmth, int& budget) {
  SweepSettings settings{accuracy.cutoff, 1, accuracy.residual / 4, warmth == Warmth::kNew};
  Accuracy wanted = accuracy;
  if (warmth != Warmth::kWarm) {  // it gives up where a plan does, so both shrink the same margins
    wanted.stall_limit = kConverged.stall_limit;
    wanted.nearly_settled = 0;
  }
  Status status = iterate(chain, start, wanted, window, settings, budget);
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
  int stalls = 0, still = 0;

  chain.first_noise(start, after_);
  while (budget > 0) {
    --budget;
    before_.swap(after_);
    const int end = accuracy.whole_chain || window >= chain.length()
                        ? chain.length()
                        : std::max(window, chain.propagate_means(start));
    const SweepReport report = sweep(chain, start, end, settings);
    chain.first_noise(start, after_);
    const double move = (after_ - before_).norm() - kRoundingOfNoise * after_.norm();
    if (!std::isfinite(move + report.residual)) break;

    const Status result = report.unavoidable_violation ? Status::kInfeasible : Status::kOk;
    if (report.residual <= accuracy.residual && move <= accuracy.first_noise) return result;

    stalls = report.residual < 0.9 * best ? 0 : stalls + 1;
    best = std::min(best, report.residual);
    still = move <= kStill && report.residual <= kLargestStillResidual ? still + 1 : 0;
    if (stalls >= accuracy.stall_limit) {
      const bool is_near = std::max(report.residual, move) <= accuracy.acceptable;
      // Limits that leave almost no room trade force for ever, but that moves nothing.
      if (!is_near && !(accuracy.after_barrier && still >= kStillSweeps)) break;
      chain.propagate_means(start);
      return any_site(chain, misses_limit) ? Status::kNotConverged : result;
    }
    settings.first = false;
    window = std::max(report.unsettled, 1);
    if (report.residual <= accuracy.nearly_settled) window = std::min(window, kNearestStages);
    checkpoint();
  }
  return Status::kNotConverged;
}

// An unstable plant that has been lost outgrows double precision, but its first stages do not.
bool Solver::is_unavoidable_early(Chain& chain, const VectorView& start, int& budget) {
  if (budget < kBarrierPasses) return false;
  for (int stages = 1; stages < chain.length() && budget >= 2 * kBarrierPasses; stages *= 2) {
    if (!barrier_.solve(chain, start, budget, InteriorPoint::kLimitsOnly, stages)) break;
    if (barrier_.gave_up_a_limit()) return true;
  }
  barrier_.solve(chain, start, budget, InteriorPoint::kLimitsOnly);
  return false;
}

SolveReport Solver::rescue(Chain& chain, const VectorView& start, const Accuracy& accuracy,
                           int& budget) {
  // Many margins together, or a long lever, can outbid a limit that could be kept.
  const bool kept = any_site(chain, has_margin) &&
                    barrier_.solve(chain, start, budget, InteriorPoint::kWithMargins) &&
                    !any_site(chain, breaks_movable_limit);
  if (!kept) {
    const bool solved = barrier_.solve(chain, start, budget, InteriorPoint::kLimitsOnly);
    if (any_site(chain, breaks_movable_limit)) {
      const bool proved =
          (solved && barrier_.gave_up_a_limit()) || is_unavoidable_early(chain, start, budget);
      return {proved ? Status::kInfeasible : Status::kNotConverged, false, true};
    }
  }
  const bool bounds_moved = shrink_margins(chain);
  if (bounds_moved) barrier_.follow_bounds(chain, start, budget);

  Accuracy thorough = accuracy;
  thorough.stall_limit *= 2;
  thorough.acceptable = kAcceptableAfterBarrier;
  thorough.after_barrier = true;
  for (const double step : {1.0, 0.5}) {
    const SweepSettings settings{accuracy.cutoff, step, accuracy.residual / 4, false};
    const Status status = iterate(chain, start, thorough, chain.length(), settings, budget);
    if (status != Status::kNotConverged) return {status, bounds_moved, false};
    // The barrier's path keeps the limits, which EP's last iterate may not.
    if (budget >= kBarrierPasses) barrier_.solve(chain, start, budget, InteriorPoint::kWithMargins);
  }
  const bool unavoidable =
      any_site(chain, [](const Site& site) { return !site.is_bounded() && breaks_limit(site); });
  return {unavoidable ? Status::kInfeasible : Status::kNotConverged, bounds_moved, true};
}

}  // namespace pathep
