#include "qp/solver.hpp"

#include <algorithm>
#include <cmath>

#include "base/threads.hpp"

namespace pathep {
namespace {

constexpr double kRoundingOfNoise = 1e-8;  // relative: the sharpest sites cost w[0] half its digits

bool breaks_immovable_limit(Chain& chain, const Rows& rows) {
  for (int i = 0; i < chain.length(); ++i) {
    for (int row = 0; row < chain.row_count(i); ++row) {
      const Site& site = chain.site(i, row);
      if (!has_sides(rows[chain.index(i, row)], site) && breaks_limit(chain, rows, i, row))
        return true;
    }
  }
  return false;
}

// The later sites of a sweep, and its rounding, may have moved the earlier rows.
bool means_keep_limits(Chain& chain, const Rows& rows, const VectorView& start) {
  chain.propagate_means(start);
  bool kept = true;
  chain.for_each_site([&](int, const Site& site) {
    const Row& row = rows[chain.index(site)];
    kept &= !has_sides(row, site) || !is_outside(row, site, site.mean);
  });
  return kept;
}

bool any_yields(Chain& chain, const Rows& rows) {
  bool found = false;
  chain.for_each_site(
      [&](int, const Site& site) { found |= rows[chain.index(site)].yields_at(site.mean); });
  return found;
}

}  // namespace

Solver::Solver(const ChainShape& shape, bool has_rate_rows)
    : has_rate_rows_(has_rate_rows),
      elastic_(shape),
      relaxed_(paced_vector<Rows>(std::size_t(shape.rows) * shape.capacity)),
      before_(shape.noises),
      after_(shape.noises) {}

// Returns whether it converged.
bool Solver::iterate(Chain& chain, const Rows& rows, const VectorView& start, SweepOptions options,
                     int stall_limit, int due, Budget& budget) {
  const Settings::Ep& ep = kSettings.ep;
  const Effort effort = options.effort;
  const bool may_narrow = state_.settled && effort == Effort::kRealTime;
  const int free_sweeps = may_narrow && !has_rate_rows_ ? ep.unblunted_sweeps : 0;
  double best = kInfinity;
  chain.first_noise(start, after_);
  for (int sweeps = 0, stalls = 0; budget.allows_pass({Piece::kSweep}, chain.length());
       options.first = false) {
    const Budget::Timer timer(budget, Piece::kSweep, chain.length());
    budget.spend();
    options.blunting = sweeps++ < free_sweeps ? 0 : ep.blunting;
    before_.swap(after_);
    const int end = effort == Effort::kConverged || due >= chain.length()
                        ? chain.length()
                        : std::max(due, chain.propagate_means(start));
    const SweepReport& report = last_sweep_ = sweep(chain, rows, start, end, options);
    state_.may_yield |= report.yielded;
    chain.first_noise(start, after_);
    const double move = (after_ - before_).norm() - kRoundingOfNoise * after_.norm();

    if (!std::isfinite(move + report.residual)) return false;

    stalls = report.residual < ep.progress * best ? 0 : stalls + 1;
    best = std::min(best, report.residual);
    const bool converged =
        stalls < stall_limit
            ? report.residual <= ep.residual[effort] && move <= ep.first_noise[effort]
            : std::max(report.residual, move) <= ep.acceptable[effort];
    if (converged && !report.outside) {
      return chain.condition_number() <= ep.largest_condition &&
             ((stalls < stall_limit && !state_.fell_back) || effort == Effort::kRealTime ||
              means_keep_limits(chain, rows, start));
    }
    if (stalls >= stall_limit) return false;

    due = std::max(report.unsettled, 1);
    if (may_narrow && !heeds_far_stages_ && report.residual <= ep.nearly_settled)
      due = std::min(due, ep.nearest_stages);
    checkpoint();
  }
  return false;
}

Outcome Solver::solve(Chain& chain, const Rows& rows, const VectorView& start, Effort effort,
                      bool warm, int due, Budget& budget) {
  const int spent_before = budget.spent();

  warm &= state_.sites_finite;
  if (!warm) chain.clear_sites();
  if (!warm || !state_.settled) due = chain.length();
  const bool yielded = warm && state_.may_yield;
  state_ = {};
  state_.may_yield = yielded;
  state_.settled = warm;
  // A cold start gives up where a plan does, so that both relax the same margins.
  const Effort fall_back_effort = warm ? effort : Effort::kConverged;
  const int stall_limit = kSettings.ep.stall_limit[fall_back_effort];
  bool converged = iterate(chain, rows, start, {effort, !warm}, stall_limit, due, budget);

  Outcome outcome;
  if (!converged && !allows_long_solve(budget, chain.length())) {
    converged = iterate(chain, rows, start, {effort, false, kSettings.ep.damping},
                        kSettings.ep.most_sweeps, chain.length(), budget);

    if (!converged) outcome.status = Status::kNotConverged;
  } else if (!converged) {
    outcome.status = elastic_.solve(chain, rows, start, relaxed_, fall_back_effort, budget);
    elastic_.write_solution(chain, relaxed_);
    state_.fell_back = state_.may_yield = true;
    if (outcome.status == Status::kInfeasible ||
        !iterate(chain, relaxed_, start, {effort}, stall_limit, chain.length(), budget)) {
      elastic_.write_solution(chain, relaxed_);
      state_.sites_fitted = false;
      state_.has_means = true;
    } else if (outcome.status == Status::kNotConverged && means_keep_limits(chain, rows, start)) {
      outcome.status = Status::kOk;  // EP has finished what the fall-back could not
    }
  }
  state_.settled = converged;
  heeds_far_stages_ = false;
  state_.sites_finite = chain.noise_mean(0).allFinite();
  if (outcome.status == Status::kOk && (last_sweep_.immovable_outside || state_.fell_back)) {
    complete_means(chain, start);  // a row that no control moves is its own certificate
    if (breaks_immovable_limit(chain, rows)) outcome.status = Status::kInfeasible;
  }
  state_.may_yield = state_.may_yield && any_yields(chain, rows);
  outcome.work.margins_relaxed = state_.may_yield || outcome.status == Status::kInfeasible;

  outcome.work.sweeps = budget.spent() - spent_before;
  outcome.work.residual = state_.sites_fitted ? last_sweep_.residual : 0;
  outcome.work.fell_back = state_.fell_back;
  return outcome;
}

void Solver::complete_means(Chain& chain, const VectorView& start) {
  if (!state_.has_means) chain.propagate_means(start);
  state_.has_means = true;
}

void Solver::costate(Chain& chain, int i, Eigen::Ref<Vector> out) {
  if (state_.sites_fitted) {
    chain.costate(i, out);
  } else {
    out = elastic_.costate(i);
  }
}

// Without EP's sites, it is Laplace's approximation.
double Solver::log_evidence_beyond_cost(Chain& chain, const Rows& rows,
                                        const VectorView& start) const {
  const double volume = chain.log_volume();
  if (!state_.sites_fitted) return volume;
  return volume + log_evidence_of_sites(chain, state_.fell_back ? relaxed_ : rows, start);
}

}  // namespace pathep
