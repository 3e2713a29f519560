#include "sqp/sqp.hpp"

#include <algorithm>

#include "sqp/first_guess.hpp"

namespace pathep {
namespace {

constexpr const Settings::Sqp& kSqp = kSettings.sqp;

Path empty_path(const Transcription& transcription, bool needed) {
  const Problem& problem = transcription.problem();
  return {needed ? transcription.shape().capacity : 0, problem.states, problem.controls};
}

}  // namespace

Sqp::Sqp(std::shared_ptr<const Transcription> transcription, Linearisers linearisers)
    : qp_(std::move(transcription)),
      solver_(qp_.chain().shape(), qp_.transcription().carries_rate()),
      linearisers_(std::move(linearisers)),
      nominal_(empty_path(qp_.transcription(),
                          !linearisers_.empty() || qp_.transcription().needs_reach(0))),
      solution_(nominal_),
      trial_(nominal_),
      filter_(qp_.chain().shape()) {}

void Sqp::forget(bool keep_margins) {
  elastic_mode_.leave(qp_);
  qp_.forget(keep_margins);
  last_ = {};
  calls_waited_ = calls_ = 0;
  has_guess_ = interrupted_ = false;
}

void Sqp::start_from(const Path& guess, bool may_be_saddle) {
  forget();
  may_be_saddle_ = may_be_saddle;
  nominal_ = guess;
  has_guess_ = true;
}

void Sqp::inherit(Sqp& other) {
  if (other.interrupted_ || other.qp_.chain().length() == 0) return;
  if (!linearisers_.empty() && other.linearisers_.empty()) return;
  qp_.inherit(other.qp_);
  solver_.inherit(other.solver_);
  last_ = other.last_, calls_ = other.calls_;
  if (linearisers_.empty()) return;
  nominal_ = other.nominal_;
  has_guess_ = true;
}

// A site's variance changes with the ratio of its distances ahead, so one that is twice as far is
// fitted half as often. The solver adds the sites whose mean or bounds have moved.
int Sqp::stages_due(Step moved) const {
  const Step step = qp_.front(), all = qp_.transcription().window(step);
  if (moved > 1 || step == 0) return static_cast<int>(all);
  const Step largest_power_of_two = std::min(step & -step, all);
  return static_cast<int>(std::min(all, kSettings.ep.near_stages * largest_power_of_two));
}

Outcome Sqp::solve(const InitialCondition& initial, Effort effort, Budget& budget) {
  if (interrupted_) forget();
  if (last_.status == Status::kInfeasible && linearisers_.empty()) forget(qp_.covers(initial.step));
  if (!linearisers_.empty() && qp_.covers(initial.step)) {
    try {
      return solve_from_last(initial, effort, budget);
    } catch (const OutsideDomain&) {  // the old plan may be to blame, and not the state
      forget();
    }
  }
  return solve_from_last(initial, effort, budget);
}

Outcome Sqp::solve_from_last(const InitialCondition& initial, Effort effort, Budget& budget) {
  interrupted_ = true;  // stays set if a user's function or Ctrl-C throws
  const int spent_before = budget.spent(), stages = qp_.transcription().window(initial.step);
  const Step moved = initial.step - qp_.front();

  qp_.restart_after_update(allows_long_solve(budget, stages));
  if (!linearisers_.empty()) move_nominal(initial, budget);
  const bool warm = qp_.move_to(initial);
  last_ = {};
  bool refreshes = false;
  {
    Budget::Part part(budget);
    part.take_passes(kSettings.ep.most_sweeps);
    qp_.leave_time_for_margins(part);
    iterate(effort, warm, stages_due(moved), budget);
    const bool is_first = qp_.is_in_first_rounds();
    settle_margins(effort, !warm, budget);
    refreshes = !is_first && effort == Effort::kRealTime;
    last_.work.is_cut_short = budget.is_limited() && last_.status == Status::kNotConverged &&
                              !can_iterate(budget, stages);
  }
  if (refreshes && (last_.status == Status::kOk || last_.work.is_cut_short))
    qp_.refresh_margins(last_.work.margins_relaxed, budget);
  if (qp_.first_contradiction() >= 0) last_.status = Status::kInfeasible;
  if (last_.status != Status::kOk) last_.diagnosis = diagnose();
  last_.work.sweeps = budget.spent() - spent_before;
  last_.work.margins_relaxed |= qp_.cuts_a_back_off();
  interrupted_ = false;
  return last_;
}

void Sqp::settle_margins(Effort effort, bool is_cold, Budget& budget) {
  const auto solve_again = [&] {
    solver_.heed_far_stages();
    const bool warm = last_.status != Status::kInfeasible || !linearisers_.empty();
    iterate(effort, warm, qp_.chain().length(), budget, is_cold);
  };
  const auto is_spent = [&] { return !can_iterate(budget, qp_.chain().length()); };
  const auto reprice = [&] {
    if (!last_.work.margins_relaxed || last_.status != Status::kOk || is_spent()) return;
    if (qp_.reprice_margins()) solve_again();
  };
  reprice();
  while (qp_.is_in_first_rounds()) {
    // A solve that its budget cut short goes on in the next calls, but is not waited for long.
    const bool is_cut = is_spent() && last_.status == Status::kNotConverged;
    const int tube_length = qp_.transcription().tube_length(qp_.front());
    if ((is_cut || !budget.has_time_for(Piece::kTubeRound, tube_length)) &&
        ++calls_waited_ < kSettings.margins.longest_period) {
      last_.status = Status::kNotConverged;
      break;
    }
    calls_waited_ = 0;
    solver_.complete_means(qp_.chain(), qp_.start());
    if (!qp_.fit_margins(last_, budget)) break;
    if (is_spent()) {
      if (last_.status == Status::kOk) last_.status = Status::kNotConverged;
      break;
    }
    solve_again();
    reprice();
  }
}

bool Sqp::can_iterate(Budget& budget, int stages) const {
  return linearisers_.empty()
             ? budget.allows_pass({Piece::kSweep}, stages)
             : budget.allows_pass({Piece::kLinearisation, Piece::kSweep, Piece::kLineSearch},
                                  stages);
}

void Sqp::solve_qp(Effort effort, bool warm, int due, Budget& budget) {
  const bool fell_back = last_.work.fell_back;
  if (qp_.is_held_by_terminal_set()) solver_.heed_far_stages();
  last_ = solver_.solve(qp_.chain(), qp_.rows(), qp_.start(), effort, warm, due, budget);
  last_.work.fell_back |= fell_back;
}

// Brings the nominal path to the new step and state, before the QP follows.
void Sqp::move_nominal(const InitialCondition& initial, Budget& budget) {
  const Transcription& transcription = qp_.transcription();
  if (qp_.covers(initial.step) || (has_guess_ && nominal_.covers(initial.step))) {
    nominal_.shift(initial.step, transcription.window(initial.step));
  } else {
    may_be_saddle_ = true;
    const int stages = transcription.window(initial.step);
    const bool has_time =
        initial.guess != nullptr ||
        (allows_long_solve(budget, stages) && budget.has_time_for(Piece::kFirstGuess, stages));
    Budget::Timer timer(budget, Piece::kFirstGuess, stages);
    if (!has_time) timer.discard();
    nominal_ =
        guess_path(transcription, initial, has_time ? Start::kDefault : Start::kStandingStill);
  }
  for (const int angle : transcription.problem().angles) {
    const double jump = initial.state[angle] - nominal_.states()(0, angle);
    nominal_.states().col(angle).array() += jump - wrapped(jump);
  }
  nominal_.states().row(0) = initial.state;
}

// Derivatives may need points just outside a function's domain. Then the path moves halfway back to
// the last one that had them, which `trial_` holds.
Change Sqp::linearise(const Iterate& iterate, bool live_responses, bool all_responses) {
  for (int retreats = 0;; ++retreats) {
    try {
      qp_.begin_linearising(live_responses, all_responses);
      Change change{retreats > 0};
      for (auto& lineariser : linearisers_) {
        const Change own = lineariser->refit(qp_, iterate);
        change = {change.altered || own.altered, std::max(change.residual, own.residual)};
      }
      qp_.finish_rows(live_responses && (all_responses || iterate.iteration == 0),
                      live_responses && all_responses);
      return change;
    } catch (const OutsideDomain&) {
      if (iterate.iteration == 0 || retreats == kSqp.most_backtracks) throw;
      nominal_.move_toward(trial_, 0.5);
    }
  }
}

Sqp::StepSize Sqp::measure_step() {
  step_ = solution_.controls() - nominal_.controls();
  if (!step_.allFinite()) return {kInfinity, kInfinity, false};
  const auto spread = qp_.transcription().passive().spread().matrix(nominal_.front());
  StepSize size{0, 0, true};
  for (Eigen::Index j = 0; j < step_.cols(); ++j) {
    const double least = kSqp.resolution * solution_.controls().col(j).cwiseAbs().maxCoeff();
    size.within_noise &= spread.row(j).norm() >= least;
    step_.col(j) /= std::max(spread.row(j).norm(), least);
  }
  double discount = 1;
  for (Eigen::Index i = 0; i < step_.rows(); ++i, discount *= kSqp.discount) {
    const double change = step_.row(i).cwiseAbs().maxCoeff();
    size.whole = std::max(size.whole, change);
    size.near = std::max(size.near, discount * change);
  }
  return size;
}

// Returns false if the path is outside a function's domain.
bool Sqp::find_errors(const Path& trial) {
  errors_.rows.setZero(trial.length(), qp_.chain().shape().rows);
  errors_.cost = 0;
  try {
    for (auto& lineariser : linearisers_) lineariser->add_errors(qp_, nominal_, trial, errors_);
  } catch (const OutsideDomain&) {
    return false;
  }
  return true;
}

// A step that is small against the controls may still not be small against a back-off.
bool Sqp::solution_keeps_limits(Effort effort) {
  const Transcription& transcription = qp_.transcription();
  if (!transcription.refits_stage_costs() || !transcription.problem().limits_states()) return true;
  const int stages =
      effort == Effort::kConverged ? solution_.length() : kSettings.ep.nearest_stages;
  return find_errors(solution_) && keeps_limits(qp_, errors_, stages);
}

void Sqp::search_line(bool is_inexact) {
  // The other linearisers never overstate a gain, and need no search.
  const bool smooth = qp_.transcription().refits_stage_costs();
  double length = relaxation_.propose(step_, smooth ? kSqp.largest_relaxation : 1);
  // A solution that was cut short errs by about its residual, and only so much of that is let in.
  if (is_inexact) length = std::min(length, kSettings.deadline.largest_error / last_.work.residual);
  if (smooth) {
    merit_.begin(qp_, nominal_, solution_);
    const auto change = [&](double share) {
      trial_.set_between(nominal_, solution_, share);
      return find_errors(trial_) ? merit_.change(qp_, share, errors_) : kInfinity;
    };
    length = backtrack(change, merit_.slope(), length, merit_.noise()).length;
  }

  relaxation_.record(step_, length);
  trial_ = nominal_;
  nominal_.move_toward(solution_, length);
}

void Sqp::read_solution() {
  solver_.complete_means(qp_.chain(), qp_.start());
  qp_.read_path(qp_.chain(), solution_);
}

double Sqp::cost_of(const Path& path) const {
  return path_cost(qp_.transcription(), path) / qp_.transcription().passive().temperature();
}

void Sqp::solve_subproblem(Effort effort, bool warm, int due, Budget& budget) {
  solve_qp(effort, warm, due, budget);
  read_solution();
  if (!qp_.transcription().refits_stage_costs()) return;
  const int all = qp_.chain().length();
  const auto solve_again = [&](bool from_sites) {
    solve_qp(effort, from_sites, all, budget);
    read_solution();
  };
  if (elastic_mode_.is_on() && last_.status == Status::kOk &&
      elastic_mode_.steer(qp_, cost_of(solution_)))
    solve_again(true);
  if (last_.status == Status::kInfeasible && elastic_mode_.enter(qp_, cost_of(solution_)))
    solve_again(false);
}

// Leaves elastic mode, and asks the QP with its hard limits. If that has a certificate, the elastic
// solution stands.
bool Sqp::stays_infeasible(Effort effort, Budget& budget) {
  elastic_mode_.leave(qp_);
  Chain elastic_solution = qp_.chain();
  solve_qp(effort, true, qp_.chain().length(), budget);
  if (last_.status != Status::kInfeasible) return false;
  solver_.complete_means(qp_.chain(), qp_.start());
  qp_.chain() = std::move(elastic_solution);
  return true;
}

void Sqp::iterate(Effort effort, bool warm, int due, Budget& budget, bool thorough) {
  if (linearisers_.empty()) return solve_qp(effort, warm, due, budget);
  const Transcription& transcription = qp_.transcription();
  const bool converges = effort == Effort::kConverged, fresh = !warm || has_guess_;
  const Settings::Sqp::Stop& final = converges           ? kSqp.converged
                                     : warm && !thorough ? kSqp.warm
                                                         : kSqp.cold;
  // A cold start first comes to rest roughly, and is then pushed off any saddle.
  bool perturbs = std::exchange(may_be_saddle_, false) && transcription.refits_stage_costs();
  has_guess_ = settled_ = false;
  relaxation_.restart();
  const int stages = qp_.chain().length();
  double best = kInfinity, last_size = kInfinity;
  for (int iteration = 0, stalls = 0, restarted = 0;
       iteration < final.iterations && (iteration == 0 || can_iterate(budget, stages));
       ++iteration) {
    const Iterate iterate{nominal_, fresh && iteration == 0, iteration, effort,
                          iteration == restarted};
    const bool all = fresh || converges || thorough;
    const int live = all ? kSqp.live_responses_cold : kSqp.live_responses_warm;
    Change change;
    {
      const Budget::Timer timer(budget, Piece::kLinearisation, stages);
      change = linearise(iterate, iteration - restarted < live, all);
    }
    const bool solves = iteration == 0 || change.altered;
    if (solves) {
      Budget::Part part(budget);
      part.leave_time_for(Piece::kLineSearch, stages);
      solve_subproblem(effort, warm || iteration > 0, iteration == 0 || !all ? due : stages,
                       budget);
    }
    const Budget::Timer timer(budget, Piece::kLineSearch, stages);
    if (solves) qp_.note_costates(solver_);

    const StepSize size = measure_step();
    if (size.whole == kInfinity) break;
    const Settings::Sqp::Stop& stop = perturbs ? kSqp.cold : final;
    const double remaining = std::max(size.near, change.residual);

    stalls = remaining < kSettings.ep.progress * best ? 0 : stalls + 1;
    best = std::min(best, remaining);
    const bool grows = restarted > 0 && (iteration < restarted + 2 || size.whole > last_size);
    last_size = size.whole;
    const bool is_small = remaining <= stop.near && size.whole <= stop.whole && !grows;
    const bool has_stalled =
        stalls >= kSettings.ep.stall_limit[effort] && remaining <= stop.acceptable;
    settled_ =
        !solves ||
        (!iterate.cold && (is_small || has_stalled) &&
         (perturbs || (converges ? is_small : size.within_noise) || solution_keeps_limits(effort)));
    if (!settled_) {
      search_line(budget.is_limited() && last_.status == Status::kNotConverged);
      continue;
    }
    trial_ = nominal_;
    nominal_ = solution_;
    if (elastic_mode_.is_on()) {
      if (stays_infeasible(effort, budget)) break;
      read_solution();
      settled_ = false, best = kInfinity;
      continue;
    }
    if (!std::exchange(perturbs, false) || !allows_long_solve(budget, stages)) break;
    perturb(qp_, nominal_);
    settled_ = false, restarted = iteration + 1, best = kInfinity;
    relaxation_.restart();
  }
  if (elastic_mode_.is_on()) stays_infeasible(effort, budget);
  if (!settled_ && last_.status == Status::kOk) last_.status = Status::kNotConverged;
}

// If the iteration has not settled, its last full step was not trusted.
void Sqp::first_control(Eigen::Ref<Vector> out) {
  if (linearisers_.empty()) {
    qp_.mean_control(qp_.chain(), 0, out);
  } else {
    out = nominal_.controls().row(0);
  }
  if (last_.work.is_cut_short) filter_.apply(qp_, out);
}

Path Sqp::path() {
  solver_.complete_means(qp_.chain(), qp_.start());
  if (!linearisers_.empty()) return nominal_;
  Path path = empty_path(qp_.transcription(), true);
  qp_.read_path(qp_.chain(), path);
  return path;
}

bool Sqp::is_short_sighted() {
  if (qp_.lacks_steps(last_)) return true;
  const int length = qp_.chain().length();
  const int period = std::clamp(length / kSettings.reach.period, 1, kSettings.reach.period);
  if (!qp_.transcription().needs_reach(qp_.front() + length) || calls_++ % period != 0)
    return false;
  if (linearisers_.empty()) read_solution();
  return qp_.meets_limit_out_of_reach(linearisers_.empty() ? solution_ : nominal_);
}

// The first step at which the mean path breaks a limit.
Diagnosis Sqp::diagnose() {
  Chain& chain = qp_.chain();
  const Problem& problem = qp_.transcription().problem();
  solver_.complete_means(chain, qp_.start());
  const int contradiction = qp_.first_contradiction();
  step_.resize(problem.controls, 1);
  for (int i = 0; i < chain.length() && chain.mean(i).allFinite(); ++i) {
    bool broken = i == contradiction;
    for (int row = 0; row < chain.row_count(i); ++row)
      broken |= breaks_limit(chain, qp_.rows(), i, row);
    if (!broken) continue;
    qp_.mean_control(chain, i, step_.col(0));
    const VectorView before = i > 0 ? VectorView(chain.mean(i - 1)) : VectorView(qp_.start());
    const Diagnosis found = problem.violation(qp_.front() + i, before.head(problem.states),
                                              step_.col(0), chain.mean(i).head(problem.states));
    if (found.step >= 0) return found;
  }
  return {};
}

MarginKept Sqp::margin_kept() {
  if (interrupted_ || qp_.chain().length() == 0) return {};
  solver_.complete_means(qp_.chain(), qp_.start());
  return qp_.margin_kept();
}

double Sqp::log_evidence() {
  const Transcription& transcription = qp_.transcription();
  const Problem& problem = transcription.problem();
  const Path mean = path();
  double cost = path_cost(transcription, mean);
  if (qp_.has_previous() && transcription.carries_rate())
    cost += problem.move_cost(qp_.front(), qp_.start().segment(problem.states, problem.controls),
                              mean.controls().row(0).transpose());
  double total = solver_.log_evidence_beyond_cost(qp_.chain(), qp_.rows(), qp_.start());
  for (auto& lineariser : linearisers_) total += lineariser->log_evidence(qp_);
  return total - cost / transcription.passive().temperature();
}

Plan Sqp::plan(const Outcome& outcome) {
  Chain& chain = qp_.chain();
  const Transcription& transcription = qp_.transcription();
  const int n = transcription.problem().states, m = transcription.problem().controls;
  const Path mean = path();
  Plan plan;
  plan.outcome = outcome;
  plan.margin = margin_kept();
  plan.log_evidence = log_evidence();
  plan.controls = mean.controls();
  plan.mean = mean.states();
  plan.covariances.setZero(chain.length() + 1, n * n);
  plan.closed_loop_covariances = qp_.predict_covariances();
  plan.gains.resize(chain.length(), m * n);
  visit_posterior(chain, qp_.start(), [&](int i, const Matrix& slope, const Matrix& covariance) {
    const auto spread = transcription.passive().spread().matrix(qp_.front() + i);
    Eigen::Map<RowMatrix>(plan.gains.row(i).data(), m, n) = spread.lazyProduct(slope.leftCols(n));
    Eigen::Map<Matrix>(plan.covariances.row(i + 1).data(), n, n) = covariance.topLeftCorner(n, n);
  });
  return plan;
}

void Sqp::archive(Archive& archive) {
  qp_.archive(archive);
  solver_.archive(archive);
  nominal_.archive(archive);
  for (auto& lineariser : linearisers_) lineariser->archive(archive);
  archive(last_, calls_, calls_waited_, has_guess_, may_be_saddle_, interrupted_);
}

}  // namespace pathep
