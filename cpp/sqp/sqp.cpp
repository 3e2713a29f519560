#include "sqp/sqp.hpp"

#include <algorithm>

#include "sqp/random_shooting.hpp"

namespace pathep {
namespace {

constexpr int kNearStages = 9;

// When the nominal path counts as settled, and how many refits it may take.
struct PathAccuracy {
  double near, whole, acceptable;
  int refits;
};
constexpr PathAccuracy kWarmPath{0.3, 30, 1, 25};
constexpr PathAccuracy kColdPath{0.1, 0.3, 1, 150};
constexpr PathAccuracy kConvergedPath{1e-6, 1e-6, 0.05, 300};
// Margins jump when a row's reach does, so after this many refits they stay as they are.
constexpr int kRefitsWithLiveMargins = 40;
constexpr int kMostRetreats = 12;

Path empty_path(const Transcription& transcription, bool needed) {
  const Problem& problem = transcription.problem();
  return {needed ? transcription.shape().capacity : 0, problem.states, problem.controls};
}

}  // namespace

Sqp::Sqp(std::shared_ptr<const Transcription> transcription)
    : qp_(std::move(transcription)),
      solver_(qp_.chain().shape()),
      linearisers_(qp_.transcription()),
      nominal_(empty_path(qp_.transcription(), !linearisers_.empty())),
      solution_(nominal_),
      inside_(nominal_),
      control_(qp_.chain().shape().noises) {}

void Sqp::forget() {
  qp_.forget();
  last_ = {};
  has_guess_ = interrupted_ = false;
}

void Sqp::start_from(const Path& guess) {
  forget();
  nominal_ = guess;
  has_guess_ = true;
}

void Sqp::inherit(Sqp& other) {
  if (other.interrupted_ || other.qp_.chain().length() == 0) return;
  if (!linearisers_.empty() && other.linearisers_.empty()) return;
  qp_.inherit(other.qp_);
  last_.sites_spoiled = other.last_.sites_spoiled;
  if (linearisers_.empty()) return;
  nominal_ = other.nominal_;
  has_guess_ = true;
}

// A site's variance changes with the ratio of its distances ahead, so one that is twice as far is
// fitted half as often. The solver adds the sites whose mean or bounds have moved.
int Sqp::stages_due(Step moved) const {
  const Step step = qp_.front();
  const Step all = qp_.transcription().window(step);
  if (moved > 1 || step == 0) return static_cast<int>(all);
  const Step largest_power_of_two = std::min(step & -step, all);
  return static_cast<int>(std::min(all, kNearStages * largest_power_of_two));
}

Outcome Sqp::solve(const InitialCondition& initial, const Accuracy& accuracy, int& budget) {
  if (linearisers_.empty() || !qp_.covers(initial.step))
    return solve_once(initial, accuracy, budget);
  try {
    return solve_once(initial, accuracy, budget);
  } catch (const OutsideDomain&) {  // the old plan may be to blame, and not the state
    return solve_once(initial, accuracy, budget);
  }
}

Outcome Sqp::solve_once(const InitialCondition& initial, const Accuracy& accuracy, int& budget) {
  if (interrupted_ || (last_.sites_spoiled && linearisers_.empty())) forget();
  interrupted_ = true;  // stays set if a user's function or Ctrl-C throws
  const bool unsure =
      last_.bounds_moved || last_.sites_spoiled || last_.status == Status::kNotConverged;
  const Step moved = initial.step - qp_.front();
  if (!linearisers_.empty()) move_nominal(initial);
  const bool warm = qp_.move_to(initial);
  Chain& chain = qp_.chain();
  if (last_.bounds_moved || moved > 1) qp_.write_bounds(chain.length());

  const int due = warm && !unsure ? stages_due(moved) : chain.length();
  if (linearisers_.empty()) {
    solve_chain(accuracy, due, warm ? Warmth::kWarm : Warmth::kNew, budget);
  } else {
    solve_with_linearisers(accuracy, warm, due, budget);
  }
  Outcome outcome{qp_.first_contradiction() >= 0 ? Status::kInfeasible : last_.status, {}};
  if (outcome.status != Status::kOk) outcome.diagnosis = diagnose();
  interrupted_ = false;
  return outcome;
}

void Sqp::solve_chain(const Accuracy& accuracy, int due, Warmth warmth, int& budget) {
  Chain& chain = qp_.chain();
  last_ = solver_.solve(chain, qp_.start(), accuracy, due, warmth, budget);
  if (last_.status != Status::kInfeasible || budget <= 0 || !qp_.bound_faint_rows()) return;
  if (last_.sites_spoiled) chain.clear_sites();
  last_ = solver_.solve(chain, qp_.start(), accuracy, chain.length(), Warmth::kCold, budget);
  last_.bounds_moved = true;
}

// Brings the nominal path to the new step and state, before the window follows.
void Sqp::move_nominal(const InitialCondition& initial) {
  const Transcription& transcription = qp_.transcription();
  const Problem& problem = transcription.problem();
  const Step step = initial.step;
  const int length = transcription.window(step);
  scouted_ = false;
  if (qp_.covers(step) || (has_guess_ && nominal_.front() == step)) {
    nominal_.shift(step, length);
    for (const int angle : problem.angles) {
      const double jump = initial.state[angle] - nominal_.states()(0, angle);
      nominal_.states().col(angle).array() += jump - wrapped(jump);
    }
  } else {  // standing still, as a roll-out of an unstable plant could go anywhere
    nominal_.set_span(step, length);
    nominal_.states().rowwise() = initial.state.transpose();
    for (int i = 0; i < length; ++i) {
      transcription.passive().cheapest(problem, step + i, control_);
      problem.saturate(step + i, nullptr, control_);
      nominal_.controls().row(i) = control_;
    }
    scouted_ = random_shooting(problem, nominal_);
  }
  nominal_.states().row(0) = initial.state;
}

// A step that leaves a function's domain is halved, toward the last path that was inside.
Change Sqp::refit_linearisers(const Refit& refit, bool live_margins, bool all_margins) {
  for (int retreats = 0;; ++retreats) {
    try {
      qp_.begin_refit(live_margins, all_margins);
      Change change{retreats > 0};
      for (auto& lineariser : linearisers_) {
        const Change own = lineariser->refit(qp_, refit);
        change = {change.altered || own.altered, std::max(change.residual, own.residual)};
      }
      inside_ = nominal_;
      return change;
    } catch (const OutsideDomain&) {
      if (refit.iteration == 0 || retreats == kMostRetreats) throw;
      nominal_.move_toward(inside_, 0.5);
    }
  }
}

void Sqp::solve_with_linearisers(const Accuracy& accuracy, bool warm, int due, int& budget) {
  const Transcription& transcription = qp_.transcription();
  Chain& chain = qp_.chain();
  const bool thorough = accuracy.whole_chain, new_linearisers = !warm || has_guess_;
  const PathAccuracy& wanted = thorough ? kConvergedPath : warm ? kWarmPath : kColdPath;
  // A first linearisation, about standing still, is no guide to the rows' variances.
  const Warmth first_warmth = transcription.problem().nonlinear ? Warmth::kCold : Warmth::kNew;
  has_guess_ = false;
  line_search_.restart();
  path_settled_ = false;
  double best = kInfinity;
  int stalls = 0;
  for (int iteration = 0; iteration < wanted.refits && budget > 0 && !path_settled_; ++iteration) {
    const Refit refit{nominal_, new_linearisers && iteration == 0, iteration, thorough};
    const bool settling = new_linearisers || thorough;
    const bool live_margins = iteration < (settling ? kRefitsWithLiveMargins : 4);
    const Change change = refit_linearisers(refit, live_margins, settling);

    if (iteration == 0 || change.altered) {
      if (last_.sites_spoiled) chain.clear_sites();
      if (last_.bounds_moved) qp_.write_bounds(chain.length());
      solve_chain(accuracy, iteration == 0 || !settling ? due : chain.length(),
                  warm || iteration > 0 ? Warmth::kWarm : first_warmth, budget);
    }
    qp_.read_path(solution_);
    for (auto& lineariser : linearisers_) lineariser->observe(qp_);

    const LineSearch::Size size = line_search_.measure(transcription, nominal_, solution_);
    if (size.whole == kInfinity) break;
    const double remaining = std::max(size.near, change.residual);
    stalls = remaining < 0.9 * best ? 0 : stalls + 1;
    best = std::min(best, remaining);
    path_settled_ = iteration > 0 && !change.altered;
    if (!refit.cold) {
      path_settled_ |= (remaining <= wanted.near && size.whole <= wanted.whole) ||
                       (stalls >= accuracy.stall_limit && remaining <= wanted.acceptable);
    }
    if (path_settled_ || (refit.cold && !scouted_)) {
      nominal_ = solution_;
    } else {
      line_search_.advance(transcription.problem(), nominal_, solution_);
    }
  }
  if (!path_settled_ && last_.status == Status::kOk) last_.status = Status::kNotConverged;
}

void Sqp::first_control(Eigen::Ref<Vector> out) {
  if (path_settled_) {
    qp_.mean_control(0, out);
  } else {  // the last full step was not trusted
    out = nominal_.controls().row(0);
  }
}

// The first step at which the mean path breaks a limit.
Diagnosis Sqp::diagnose() {
  Chain& chain = qp_.chain();
  const Problem& problem = qp_.transcription().problem();
  chain.propagate_means(qp_.start());
  const int contradiction = qp_.first_contradiction();
  for (int i = 0; i < chain.length() && chain.mean(i).allFinite(); ++i) {
    bool broken = i == contradiction;
    for (int row = 0; row < chain.row_count(i); ++row) broken |= breaks_limit(chain.site(i, row));
    if (!broken) continue;
    qp_.mean_control(i, control_);
    const VectorView before = i > 0 ? VectorView(chain.mean(i - 1)) : VectorView(qp_.start());
    const Diagnosis found = problem.violation(qp_.front() + i, before.head(problem.states),
                                              control_, chain.mean(i).head(problem.states));
    if (found.step >= 0) return found;
  }
  return {};
}

double Sqp::log_evidence() {
  Chain& chain = qp_.chain();
  const Transcription& transcription = qp_.transcription();
  const Problem& problem = transcription.problem();
  double total = log_evidence_beyond_cost(chain, qp_.start()), cost = 0;
  for (int i = 0; i < chain.length(); ++i) {
    qp_.mean_control(i, control_);
    cost += problem.quadratic_cost(qp_.front() + i, control_, chain.mean(i).head(problem.states));
  }
  if (transcription.has_end_cost(qp_.front() + chain.length())) {
    cost +=
        problem.end_cost(0, chain.mean(chain.length() - 1).head(problem.states), problem.angles);
  }
  if (!linearisers_.empty()) {
    Vector costs = Vector::Zero(chain.length());
    problem.add_other_costs(nominal_.moves(), costs);
    cost += costs.sum();
  }
  for (auto& lineariser : linearisers_) total += lineariser->log_evidence(qp_);
  return total - cost / transcription.passive().temperature();
}

Plan Sqp::plan(const Outcome& outcome) {
  Chain& chain = qp_.chain();
  const Transcription& transcription = qp_.transcription();
  const int n = transcription.problem().states, m = transcription.problem().controls;
  const int length = chain.length();
  Plan plan;
  plan.outcome = outcome;
  plan.log_evidence = log_evidence();
  Path path = empty_path(transcription, true);
  qp_.read_path(path);
  plan.controls = path.controls();
  plan.mean = path.states();
  plan.covariances.setZero(length + 1, n * n);
  chain.visit_marginals(qp_.start(), {}, [&](int i, const MatrixView& covariance) {
    const auto own = covariance.topLeftCorner(n, n);
    Eigen::Map<Matrix>(plan.covariances.row(i + 1).data(), n, n) = 0.5 * (own + own.transpose());
  });
  plan.gains.resize(length, m * n);
  for (int i = 0; i < length; ++i) {
    const auto spread = transcription.passive().spread().matrix(qp_.front() + i);
    Eigen::Map<RowMatrix>(plan.gains.row(i).data(), m, n) =
        spread.lazyProduct(chain.feedback(i).leftCols(n));
  }
  return plan;
}

void Sqp::archive(Archive& archive) {
  qp_.archive(archive);
  nominal_.archive(archive);
  for (auto& lineariser : linearisers_) lineariser->archive(archive);
  archive(last_, has_guess_, interrupted_, path_settled_);
}

}  // namespace pathep
