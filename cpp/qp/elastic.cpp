#include "qp/elastic.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace pathep {
namespace {

constexpr const Settings::InteriorPoint& kElastic = kSettings.interior_point;

constexpr double kLargestGap = 1e100;  // a side this far off could overflow, and is never near

double& end_of(Interval& interval, double inward) {
  return inward > 0 ? interval.lower : interval.upper;
}

// The highest rank of a hard limit that is below `rank`.
std::optional<int> rank_below(Chain& chain, const Rows& rows, int rank) {
  std::optional<int> highest;
  chain.for_each_site([&](int, const Site& site) {
    const Row& row = rows[chain.index(site)];
    if (row.is_hard() && row.rank < rank && has_sides(row, site))
      highest = std::max(highest.value_or(row.rank), row.rank);
  });
  return highest;
}

}  // namespace

// From where EP stalled, springs draw each row within reach toward its bounds. The controls are
// clipped only if they were outside their limits, as that may lose an unstable plant. Returns the
// largest pivot of the cost alone.
double ElasticSolver::find_start(Chain& chain, const Rows& rows, const VectorView& start) {
  NewtonSteps& path = method_.path();
  auto stiffness = path.rows(NewtonSteps::kStiffness), force = path.rows(NewtonSteps::kForce);
  const auto values = path.rows(NewtonSteps::kValue);
  chain.propagate_means(start);
  path.begin(chain, start);
  stiffness = force = 0;
  const double curvature = path.factorise(chain, 1, 0);
  const auto excess = [&](const Site& site, Interval Row::* interval) {  // in unit deviations
    const Row& row = rows[chain.index(site)];
    if (!has_sides(row, site)) return -kInfinity;
    return (row.*interval).excess(values[chain.index(site)]) /
           std::sqrt(reference_variance(row, site));
  };
  const auto worst_excess = [&](int least_rank) {
    double most = 1;
    chain.for_each_site([&](int, const Site& site) {
      if (rows[chain.index(site)].rank >= least_rank)
        most = std::max(most, excess(site, &Row::bounds));
    });
    return most;
  };
  const double reach = kElastic.certified_radius * worst_excess(std::numeric_limits<int>::min());
  bool clips = false;
  chain.for_each_site([&](int, const Site& site) {
    clips |= rows[chain.index(site)].rank >= kActuatorRank && excess(site, &Row::limit) > 1;
  });
  chain.for_each_site([&](int, const Site& site) {
    const std::size_t index = chain.index(site);
    if (!(excess(site, &Row::bounds) > -reach)) return;
    stiffness[index] = kElastic.start_spring / reference_variance(rows[index], site);
    force[index] = stiffness[index] * (rows[index].bounds.clamp(values[index]) - values[index]);
  });
  path.factorise(chain, 1 / curvature, 1);
  const auto limit_of = [&](std::size_t index) {
    return clips && rows[index].rank >= kActuatorRank ? rows[index].bounds : Interval{};
  };
  path.take_clipped_step(chain, std::cref(limit_of));
  // To clip one control can move another, and that can grow from step to step.
  if (clips && worst_excess(kActuatorRank) > reach) path.begin(chain, start);
  return curvature;
}

// Calls choose(row, unit deviation, add) for each row, where add(interval, price, curvature, final
// μ) lists the ends of an interval. Prices are per unit of z.
template <class Choose>
void ElasticSolver::list_sides(Chain& chain, const Rows& rows, Choose choose) {
  method_.sides().clear();
  chain.for_each_site([&](int, const Site& site) {
    const std::size_t index = chain.index(site);
    const Row& row = rows[index];
    if (!has_sides(row, site)) return;
    const double unit = std::sqrt(reference_variance(row, site));
    const double tolerance = kElastic.tolerance * reference_length(row, site) / unit;
    choose(row, unit, [&](Interval interval, double price, double curvature, double final_mu) {
      for (const double inward : {1.0, -1.0}) {
        if (!(std::abs(end_of(interval, inward)) < kLargestGap * unit)) continue;
        method_.sides().push_back({index, end_of(interval, inward), inward / unit, price * unit,
                                   interval.width() / unit, final_mu, tolerance,
                                   curvature * square(unit)});
      }
    });
  });
}

// Moves each violated limit a little past the path, which ends its margin. Returns whether any
// breaks.
bool ElasticSolver::relax_limits(Rows& rows) {
  bool broken = false;
  int i = -1;
  for (const Side& side : method_.sides()) {
    const double violation = method_.violation(++i), tolerance = method_.tolerance(i);
    if (!(violation > 0)) continue;
    Row& row = rows[side.index];
    const double move = (1 + kElastic.limit_room) * violation + tolerance;
    end_of(row.bounds, side.scale) = side.bound - move / side.scale;
    row.limit = hull(row.limit, row.bounds);
    row.margin_force = kInfinity;
    broken |= !row.is_past_horizon &&
              violation > std::max(kElastic.violation / kElastic.tolerance * side.tolerance,
                                   16 * tolerance);
  }

  return broken;
}

// The least violation may end on the limit for good, where noise breaks it again, as the way inside
// can lead further out at first. So a limit that must break is measured from its bounds instead.
void ElasticSolver::head_for_margins(Chain& chain, const Rows& rows, Rows& relaxed, int rank,
                                     double curvature, Budget& budget) {
  const auto is_broken = [&](std::size_t index) {
    return rows[index].rank == rank && broken_[index % broken_.size()];
  };

  const auto values = method_.path().rows(NewtonSteps::kValue);
  std::fill(broken_.begin(), broken_.end(), false);
  double depth = 0;  // in deviations; far outside, the margins make no difference
  chain.for_each_site([&](int, const Site& site) {
    const std::size_t index = chain.index(site);
    const double excess = rows[index].limit.excess(values[index]);
    if (rows[index].rank != rank || !(excess > 0) || rows[index].margin_force == kInfinity) return;
    broken_[index % broken_.size()] = true;
    depth = std::max(depth, excess / rows[index].deviation);
  });
  if (rank >= kActuatorRank || depth == 0 || depth > kElastic.certified_radius) return;
  list_sides(chain, relaxed, [&](const Row& row, double unit, auto add) {
    const std::size_t index = &row - relaxed.data();
    if (is_broken(index)) return add(rows[index].bounds, 1 / unit, 0, 0);
    if (row.is_hard() && row.rank >= rank) add(row.limit, kInfinity, 0, 0);
  });
  if (!method_.minimise_violation(chain, curvature, budget)) return;
  bool goes_further = false;
  chain.for_each_site([&](int, const Site& site) {
    const std::size_t index = chain.index(site);
    goes_further |= is_broken(index) && relaxed[index].limit.excess(values[index]) >
                                            kSettings.margins.accuracy * rows[index].deviation;
  });
  if (!goes_further) return;
  chain.for_each_site([&](int, const Site& site) {
    if (is_broken(chain.index(site))) relaxed[chain.index(site)] = rows[chain.index(site)];
  });
  relax_limits(relaxed);
}

Status ElasticSolver::solve(Chain& chain, const Rows& rows, const VectorView& start, Rows& relaxed,
                            Effort effort, Budget& budget) {
  relaxed = rows;
  const double curvature = find_start(chain, rows, start);
  bool converged = true, broken = false, proved = false;
  for (auto rank = rank_below(chain, rows, kControlRangeRank); rank;
       rank = rank_below(chain, rows, *rank)) {
    list_sides(chain, relaxed, [&](const Row& row, double unit, auto add) {
      if (row.is_hard() && row.rank >= *rank)
        add(row.limit, row.rank > *rank ? kInfinity : 1 / unit, 0, 0);
    });
    converged &= method_.minimise_violation(chain, curvature, budget);
    if (!relax_limits(relaxed)) continue;
    broken = true;
    proved = proved || method_.has_certificate(chain);
    head_for_margins(chain, rows, relaxed, *rank, curvature, budget);
  }

  // A barrier of weight λ keeps about as far from a bound as EP does.
  list_sides(chain, relaxed, [&](const Row& row, double, auto add) {
    const double final_mu = square(row.spread_share);
    if (row.margin_force == kInfinity) return add(row.limit, row.price, 0, final_mu);
    add(row.bounds, row.margin_force, 1 / row.margin_compliance, final_mu);
    add(row.limit, kInfinity, 0, kSettings.margins.accuracy * final_mu);
  });
  converged &= method_.minimise_cost(chain, effort, budget);
  return proved ? Status::kInfeasible : converged && !broken ? Status::kOk : Status::kNotConverged;
}

}  // namespace pathep
