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

// From where EP stalled, springs draw each row within reach toward its bounds, and the controls are
// clipped. Returns the largest pivot of the cost alone.
double ElasticSolver::find_start(Chain& chain, const Rows& rows, const VectorView& start) {
  NewtonSteps& path = method_.path();
  auto stiffness = path.rows(NewtonSteps::kStiffness), force = path.rows(NewtonSteps::kForce);
  chain.propagate_means(start);
  path.begin(chain, start);
  stiffness = force = 0;
  const double curvature = path.factorise(chain, 1, 0);
  const auto excess = [&](const Site& site) {  // in unit deviations
    const Row& row = rows[chain.index(site)];
    if (!has_sides(row, site)) return -kInfinity;
    return row.bounds.excess(path.rows(NewtonSteps::kValue)[chain.index(site)]) /
           std::sqrt(reference_variance(row, site));
  };
  double worst = 1;
  chain.for_each_site([&](int, const Site& site) { worst = std::max(worst, excess(site)); });
  chain.for_each_site([&](int, const Site& site) {
    const std::size_t index = chain.index(site);
    if (!(excess(site) > -kElastic.certified_radius * worst)) return;
    const double value = path.rows(NewtonSteps::kValue)[index];
    stiffness[index] = kElastic.start_spring / reference_variance(rows[index], site);
    force[index] = stiffness[index] * (rows[index].bounds.clamp(value) - value);
  });
  path.factorise(chain, 1 / curvature, 1);
  path.take_clipped_step(chain, [&](std::size_t index) {
    return rows[index].rank >= kActuatorRank ? rows[index].bounds : Interval{};
  });
  return curvature;
}

// Calls choose(stage, row, back-off, unit deviation, add) for each end of each row, where
// add(interval, price, final μ) lists that end of an interval. Prices are per unit of z.
template <class Choose>
void ElasticSolver::list_sides(Chain& chain, const Rows& rows, Choose choose) {
  method_.sides().clear();
  chain.for_each_site([&](int stage, const Site& site) {
    const std::size_t index = chain.index(site);
    const Row& row = rows[index];
    if (!has_sides(row, site)) return;
    const double unit = std::sqrt(reference_variance(row, site));
    const double tolerance = kElastic.tolerance * reference_length(row, site) / unit;
    for (const double inward : {1.0, -1.0}) {
      Interval limit = row.limit, bounds = row.bounds;
      if (!(std::abs(end_of(limit, inward)) < kLargestGap * unit)) continue;
      const double back_off = inward * (end_of(bounds, inward) - end_of(limit, inward));
      choose(stage, row, back_off, unit, [&](Interval interval, double price, double final_mu) {
        method_.sides().push_back({index, end_of(interval, inward), inward / unit, price * unit,
                                   interval.width() / unit, final_mu, tolerance});
      });
    }
  });
}

// Moves each violated limit a little past the path; its margin is gone. Returns whether any breaks.
bool ElasticSolver::relax_limits(Rows& rows) {
  bool broken = false;
  int i = -1;
  for (const Side& side : method_.sides()) {
    const double violation = method_.violation(++i), tolerance = method_.tolerance(i);
    if (!(violation > 0)) continue;
    Row& row = rows[side.index];
    const double move = (1 + kElastic.limit_room) * violation + tolerance;
    end_of(row.bounds, side.scale) = end_of(row.limit, side.scale) = side.bound - move / side.scale;
    broken |= violation >
              std::max(kElastic.violation / kElastic.tolerance * side.tolerance, 16 * tolerance);
  }

  return broken;
}

// The same for the margins, which stop at their limits. Returns whether any gave way.
bool ElasticSolver::relax_margins(Rows& rows) {
  bool relaxed = false;
  int i = -1;
  for (const Side& side : method_.sides()) {
    const double violation = method_.violation(++i);
    if (side.price == kInfinity || !(violation > 0)) continue;
    Row& row = rows[side.index];
    const double move = (1 + kElastic.margin_room) * violation + kElastic.least_margin_room;
    end_of(row.bounds, side.scale) = row.limit.clamp(side.bound - move / side.scale);
    relaxed |= violation * side.price > kElastic.margin_accuracy;
  }
  return relaxed;
}

ElasticReport ElasticSolver::solve(Chain& chain, const Rows& rows, const VectorView& start,
                                   Rows& relaxed, Effort effort, int& budget) {
  relaxed = rows;
  const double curvature = find_start(chain, rows, start);
  bool converged = true, broken = false, proved = false;
  for (auto rank = rank_below(chain, rows, kControlRangeRank); rank;
       rank = rank_below(chain, rows, *rank)) {
    list_sides(chain, relaxed, [&](int, const Row& row, double, double unit, auto add) {
      if (row.is_hard() && row.rank >= *rank)
        add(row.limit, row.rank > *rank ? kInfinity : 1 / unit, 0);
    });
    converged &= method_.minimise_violation(chain, curvature, budget);
    if (!relax_limits(relaxed)) continue;
    broken = true;
    proved = proved || method_.has_certificate(chain);
  }

  list_sides(chain, relaxed, [&](int stage, const Row& row, double back_off, double, auto add) {
    if (!row.is_hard()) return;
    add(row.limit, kInfinity, kElastic.margin_accuracy);
    const double weight = 1 + kElastic.near_margin_weight / square(1.0 + stage);
    if (back_off > 0) add(row.bounds, weight / back_off, kElastic.margin_accuracy);
  });
  converged &= method_.minimise_violation(chain, curvature, budget);
  const bool margins_relaxed = relax_margins(relaxed);

  // A barrier of weight λ keeps about as far from a bound as EP does.
  list_sides(chain, relaxed, [&](int, const Row& row, double, double, auto add) {
    add(row.bounds, row.price, square(row.spread_share));
  });
  converged &= method_.minimise_cost(chain, effort, budget);
  return {proved                 ? Status::kInfeasible
          : converged && !broken ? Status::kOk
                                 : Status::kNotConverged,
          margins_relaxed || broken};
}

}  // namespace pathep
