#include "modes/terminal/end_cost_lineariser.hpp"

#include <algorithm>
#include <cmath>
#include "problem/actuator.hpp"

#include "base/settings.hpp"
#include "math/linear_algebra.hpp"
#include "modes/terminal/basin_search.hpp"

namespace pathep {
namespace {

// The end states as the chain has them while it holds no site for the end cost. A nonlinear plant
// may come to move where its linearisation cannot, so with `widen` no direction is ruled out.
TiltedDensity density_of(LinearisedQp& qp, bool widen = false) {
  const Transcription& transcription = qp.transcription();
  const Problem& problem = transcription.problem();
  Chain& chain = qp.chain();
  const int last = chain.length() - 1;
  Vector mean;
  Matrix covariance;
  chain.visit_marginals(qp.start(), {}, [&](int i, const VectorView& means, const MatrixView& all) {
    if (i == last)
      mean = means(problem.end_states), covariance = all(problem.end_states, problem.end_states);
  });
  if (!covariance.allFinite()) covariance.setZero();
  TiltedDensity density(problem, transcription.passive().temperature(), mean, covariance);
  if (!widen || density.rank() == mean.size()) return density;
  covariance.diagonal().array() += 0.1 * covariance.diagonal().maxCoeff();
  return {problem, transcription.passive().temperature(), mean, covariance};
}

// A basin that the controls cannot reach shows itself thus: the harder the site pulls, the tighter
// the limits hold, and the farther out in the cavity the basin lies.
bool pulls_far_harder(const TiltedDensity& density, const EndSite& site, const EndSite& old) {
  const auto force = [&](const EndSite& of) {
    return density.cavity().root.transpose().lazyProduct(of.slope).norm();
  };
  return !old.empty() && force(site) > std::max(8.0, 3 * force(old));
}

// Whether the plan's controls, clipped to their limits, lead to an infinite end cost.
bool clipped_plan_fails(LinearisedQp& qp) {
  const Problem& problem = qp.transcription().problem();
  if (!problem.limits_controls()) return false;
  Vector state = qp.start().head(problem.states), next = state, control(problem.controls);
  for (int i = 0; i < qp.chain().length(); ++i, state.swap(next)) {
    qp.mean_control(qp.chain(), i, control);
    saturate(problem, qp.front() + i, nullptr, control);
    if (!control.allFinite()) return false;
    problem.advance(qp.front() + i, state, control, next);
  }
  return state.allFinite() && problem.final_cost(state) == kInfinity;
}

}  // namespace

Change EndCostLineariser::refit(LinearisedQp& qp, const Iterate& iterate) {
  if (suspended_) return {};
  if (iterate.iteration == 0) {
    fitter_.drop_nodes();
    last_move_.resize(0);
    share_ = 1;
    failures_ = 0;
  }
  // The other sites are missing at first, and the cavity without them could lead out of the basin.
  const bool waits = iterate.cold && !basin_.site.empty();
  const double residual = waits                                          ? kInfinity
                          : failures_ < kSettings.end_cost.most_failures ? fit(qp, iterate)
                                                                         : 0;
  const EndSite& site = basin_.site;
  if (site.empty()) return {};
  const std::vector<int>& states = qp.transcription().problem().end_states;
  qp.chain().end_precision()(states, states) += site.precision;
  qp.chain().end_shift()(states) += (site.precision.lazyProduct(site.anchor) - site.slope).eval();
  return {true, residual};
}

// Returns how far the end states' marginal moves, in its deviations.
double EndCostLineariser::fit(LinearisedQp& qp, const Iterate& iterate) {
  TiltedDensity density = density_of(qp);
  const Frame before = basin_.site.marginal(density);
  if (iterate.iteration <
          (iterate.effort == Effort::kConverged ? kSettings.end_cost.refits_with_live_insets : 1) ||
      insets_.size() == 0) {
    size_insets(qp, density, density.cavity().place(before), iterate.nominal);
  }
  const Resolution resolution =
      iterate.effort == Effort::kConverged ? Resolution::kThorough : Resolution::kRealTime;
  density.set_insets(insets_);
  std::optional<Basin> found = fitter_.fit(density, before, resolution);
  if (!insets_.isZero(0) && !basin_.site.empty()) {
    density.set_insets({});
    const bool runs_away = !found || pulls_far_harder(density, found->site, basin_.site);
    const bool may_be_spent =
        iterate.iteration > 0 || qp.transcription().problem().limits_controls();
    const bool again = std::exchange(ran_away_, runs_away) && runs_away && may_be_spent;
    if ((again || !found) && hold(density, before)) return 0;
  }
  if (!found && !insets_.isZero(0)) {
    density.set_insets(insets_.setZero());
    found = fitter_.fit(density, before, resolution);
  }
  lost_ = !found;
  failures_ = found && found->resolved ? 0 : failures_ + 1;
  if (lost_) return 0;  // the old site still leads to where the cost was last finite
  const EndSite old = std::exchange(basin_, *found).site;
  return density.rank() > 0 ? relax(density, old, before) : 0;
}

// The margin is out of reach. The site stays, as a spring toward it, if that brings the end states
// to a finite cost; returns whether it does.
bool EndCostLineariser::hold(const TiltedDensity& density, const Frame& marginal) {
  const Vector mean = density.cavity().place(marginal).centre;
  const double cost = density.costs(mean.transpose())[0];
  if (cost == kInfinity) return false;
  basin_.log_mass = basin_.log_site_mass + basin_.site.energy(mean) - cost;
  basin_.resolved = true;
  lost_ = false;
  return true;
}

// Takes only a share of the update from `old` while updates turn against each other. Returns the
// size of the whole.
double EndCostLineariser::relax(const TiltedDensity& density, const EndSite& old,
                                const Frame& before) {
  const Frame after = basin_.site.marginal(density);
  const Matrix whitening =
      inverse_square_root(after.root.lazyProduct(after.root.transpose())).transpose();
  const Vector move = after.centre - before.centre;
  const double change_of_spread =
      std::abs(std::log(whitening.lazyProduct(before.root).squaredNorm() / density.rank())) / 2;
  if (last_move_.size() > 0) {
    const bool turns_back =
        whitening.lazyProduct(density.whitening().lazyProduct(last_move_).eval())
            .dot(whitening.lazyProduct(move)) < 0;
    share_ = std::clamp(share_ * (turns_back ? 0.6 : 1.3), kSettings.end_cost.least_update, 1.0);
  }
  last_move_ = density.cavity().root.lazyProduct(move);
  if (!old.empty() && share_ < 1) {
    basin_.site.damp(old, share_);
    const Frame damped = basin_.site.marginal(density);
    basin_.log_site_mass += 0.5 * (after.centre.squaredNorm() - damped.centre.squaredNorm()) -
                            basin_.site.energy(density.cavity().place(damped).centre);
  }
  return std::max(whitening.lazyProduct(move).norm(), change_of_spread);
}

// Looks along each end state for an infinite cost. Where one is near, that state gets the margin
// that a bound on it would have.
void EndCostLineariser::size_insets(LinearisedQp& qp, const TiltedDensity& density,
                                    const Frame& marginal, const Path& nominal) {
  const Problem& problem = qp.transcription().problem();
  const Eigen::Index count = marginal.centre.size();
  if (insets_.size() == 0) insets_.setZero(count);
  const double margin = qp.transcription().margins().of_states;
  if (margin == 0) return;
  const int last = qp.chain().length() - 1;
  const bool has_rows = qp.transcription().end_rows() > 0;
  const int first_row = qp.transcription().first_obstacle_row() - static_cast<int>(count);
  std::vector<RowResponse> responses;
  Matrix probes =
      marginal.centre.transpose().replicate(2 * count * kSettings.end_cost.probes + 1, 1);
  for (Eigen::Index j = 0; j < count; ++j) {
    responses.push_back(qp.response_of(last, Vector::Unit(problem.states, problem.end_states[j])));
    // An edge that has a row stays in sight.
    const Interval known =
        has_rows ? qp.row(last, first_row + static_cast<int>(j)).limit : Interval{};
    const double gap = known.is_open() ? 0 : -known.excess(marginal.centre[j]);
    const double length =
        1.5 * std::max(margin * responses[j].deviation, gap) + 4 * marginal.root.row(j).norm();
    for (int i = 0; i < 2 * kSettings.end_cost.probes; ++i) {
      probes(2 * j * kSettings.end_cost.probes + i, j) +=
          (i < kSettings.end_cost.probes ? -length : length) * (i % kSettings.end_cost.probes + 1) /
          kSettings.end_cost.probes;
    }
  }
  const Vector costs = density.costs(probes);
  if (costs[costs.size() - 1] == kInfinity) return;  // no place to look from
  const bool is_near_edge = !costs.allFinite();
  for (Eigen::Index j = 0; j < count; ++j) {
    const auto edge = [&](Eigen::Index first, double none) {
      double reached = 0;
      for (Eigen::Index i = first; i < first + kSettings.end_cost.probes; ++i) {
        if (costs[i] == kInfinity) return reached;
        reached = probes(i, j) - marginal.centre[j];
      }
      return none;
    };

    const double above = edge((2 * j + 1) * kSettings.end_cost.probes, kInfinity),
                 below = edge(2 * j * kSettings.end_cost.probes, -kInfinity);
    const double width = above - below;
    if (has_rows) {
      qp.write_end_row(first_row + static_cast<int>(j), problem.end_states[j],
                       {marginal.centre[j] + below, marginal.centre[j] + above}, nominal);
    }
    const Interval inside = inset({0, width}, margin * responses[j].deviation);
    insets_[j] = is_near_edge && last >= responses[j].relative_degree ? inside.lower : 0;
  }
  fitter_.drop_nodes();
}

double EndCostLineariser::log_evidence(LinearisedQp& qp) {
  if (suspended_) return 0;
  if (lost_ || basin_.site.empty()) return -kInfinity;
  Chain& chain = qp.chain();
  const Vector mean = chain.mean(chain.length() - 1)(qp.transcription().problem().end_states);
  return basin_.log_mass - basin_.log_site_mass - basin_.site.energy(mean);
}

void EndCostLineariser::suspend() {
  *this = {};
  suspended_ = true;
}

int EndCostLineariser::find_branches(LinearisedQp& qp, const Path& /*path*/) {
  if (!suspended_) return 0;
  const Problem& problem = qp.transcription().problem();
  Chain& chain = qp.chain();
  const int last = chain.length() - 1;
  std::vector<std::pair<Vector, Interval>> limits;  // those on the end states alone
  for (int row = 0; row < qp.transcription().limits().size(); ++row) {
    const Vector direction = chain.row(last, row)(problem.end_states);
    if (qp.row(last, row).is_hard() &&
        (direction.array() != 0).count() == (chain.row(last, row).array() != 0).count()) {
      limits.emplace_back(direction, qp.row(last, row).limit);
    }
  }
  branches_ =
      find_basins(density_of(qp, problem.nonlinear != nullptr), [&](const Matrix& states, int row) {
        return std::all_of(limits.begin(), limits.end(), [&](const auto& limit) {
          return limit.second.excess(states.row(row).dot(limit.first)) <= 0;
        });
      });
  if (branches_.empty()) branches_.emplace_back();  // the fits will start from the cavity
  return static_cast<int>(branches_.size());
}

void EndCostLineariser::take_branch(int branch, Path& /*guess*/) {
  basin_ = branches_[branch];
  branches_.clear();
  suspended_ = false;
}

bool EndCostLineariser::is_same_branch(const Path& /*path*/, const Branching& other,
                                       const Path& /*other_path*/) const {
  const Basin& theirs = static_cast<const EndCostLineariser&>(other).basin_;
  if (basin_.site.empty() || theirs.site.empty()) return basin_.site.empty() == theirs.site.empty();
  return basin_.overlaps(theirs);
}

void EndCostLineariser::inherit(const Branching& other, double rescale) {
  basin_ = static_cast<const EndCostLineariser&>(other).basin_;
  basin_.site.precision *= rescale;
  basin_.site.slope *= rescale;
}

// A search cannot show that no end state has a finite cost, so this is never called infeasible.
void EndCostLineariser::amend(LinearisedQp& qp, Outcome& outcome) {
  if (suspended_ || outcome.diagnosis.step >= 0) return;
  // A site can pull an unsettled plan into a basin that the real actuator cannot reach.
  lost_ |= outcome.status == Status::kNotConverged && clipped_plan_fails(qp);
  if (lost_ || !basin_.resolved) outcome.status = Status::kNotConverged;
  if (lost_) {
    outcome.diagnosis = {qp.front() + qp.chain().length() - 1, kEndCost, 0, kInfinity};
  }
}

void EndCostLineariser::archive(Archive& archive) {
  basin_.archive(archive);
  archive(insets_, suspended_, lost_, ran_away_);
}

}  // namespace pathep
