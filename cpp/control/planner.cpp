#include "control/planner.hpp"

#include <algorithm>

#include "control/scout.hpp"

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

Path empty_path(const Formulation& formulation, bool needed) {
  const Model& model = formulation.model();
  return {needed ? formulation.shape().capacity : 0, model.states, model.controls};
}

}  // namespace

Planner::Planner(std::shared_ptr<const Formulation> formulation)
    : window_(std::move(formulation)),
      solver_(window_.chain().shape()),
      factors_(window_.formulation()),
      nominal_(empty_path(window_.formulation(), !factors_.empty())),
      solution_(nominal_),
      inside_(nominal_),
      control_(window_.chain().shape().noises) {}

void Planner::forget() {
  window_.forget();
  last_ = {};
  has_guess_ = interrupted_ = false;
}

void Planner::start_from(const Path& guess) {
  forget();
  nominal_ = guess;
  has_guess_ = true;
}

void Planner::inherit(Planner& other) {
  if (other.interrupted_ || other.window_.chain().length() == 0) return;
  if (!factors_.empty() && other.factors_.empty()) return;
  window_.inherit(other.window_);
  last_.sites_spoiled = other.last_.sites_spoiled;
  if (factors_.empty()) return;
  nominal_ = other.nominal_;
  has_guess_ = true;
}

// A site's variance changes with the ratio of its distances ahead, so one that is twice as far is
// fitted half as often. The solver adds the sites whose mean or bounds have moved.
int Planner::stages_due(Step moved) const {
  const Step step = window_.front();
  const Step all = window_.formulation().window(step);
  if (moved > 1 || step == 0) return static_cast<int>(all);
  const Step largest_power_of_two = std::min(step & -step, all);
  return static_cast<int>(std::min(all, kNearStages * largest_power_of_two));
}

Outcome Planner::solve(const Situation& situation, const Accuracy& accuracy, int& budget) {
  if (factors_.empty() || !window_.covers(situation.step))
    return solve_once(situation, accuracy, budget);
  try {
    return solve_once(situation, accuracy, budget);
  } catch (const OutsideDomain&) {  // the old plan may be to blame, and not the state
    return solve_once(situation, accuracy, budget);
  }
}

Outcome Planner::solve_once(const Situation& situation, const Accuracy& accuracy, int& budget) {
  if (interrupted_ || (last_.sites_spoiled && factors_.empty())) forget();
  interrupted_ = true;  // stays set if a user's function or Ctrl-C throws
  const bool unsure =
      last_.bounds_moved || last_.sites_spoiled || last_.status == Status::kNotConverged;
  const Step moved = situation.step - window_.front();
  if (!factors_.empty()) move_nominal(situation);
  const bool warm = window_.move_to(situation);
  Chain& chain = window_.chain();
  if (last_.bounds_moved || moved > 1) window_.write_bounds(chain.length());

  const int due = warm && !unsure ? stages_due(moved) : chain.length();
  if (factors_.empty()) {
    solve_chain(accuracy, due, warm ? Warmth::kWarm : Warmth::kNew, budget);
  } else {
    solve_with_factors(accuracy, warm, due, budget);
  }
  Outcome outcome{window_.first_contradiction() >= 0 ? Status::kInfeasible : last_.status, {}};
  if (outcome.status != Status::kOk) outcome.diagnosis = diagnose();
  interrupted_ = false;
  return outcome;
}

void Planner::solve_chain(const Accuracy& accuracy, int due, Warmth warmth, int& budget) {
  Chain& chain = window_.chain();
  last_ = solver_.solve(chain, window_.start(), accuracy, due, warmth, budget);
  if (last_.status != Status::kInfeasible || budget <= 0 || !window_.bound_faint_rows()) return;
  if (last_.sites_spoiled) chain.clear_sites();
  last_ = solver_.solve(chain, window_.start(), accuracy, chain.length(), Warmth::kCold, budget);
  last_.bounds_moved = true;
}

// Brings the nominal path to the new step and state, before the window follows.
void Planner::move_nominal(const Situation& situation) {
  const Formulation& formulation = window_.formulation();
  const Model& model = formulation.model();
  const Step step = situation.step;
  const int length = formulation.window(step);
  scouted_ = false;
  if (window_.covers(step) || (has_guess_ && nominal_.front() == step)) {
    nominal_.shift(step, length);
    for (const int angle : model.angles) {
      const double jump = situation.state[angle] - nominal_.states()(0, angle);
      nominal_.states().col(angle).array() += jump - wrapped(jump);
    }
  } else {  // standing still, as a roll-out of an unstable plant could go anywhere
    nominal_.set_span(step, length);
    nominal_.states().rowwise() = situation.state.transpose();
    for (int i = 0; i < length; ++i) {
      formulation.prior().neutral(model, step + i, control_);
      model.saturate(step + i, nullptr, control_);
      nominal_.controls().row(i) = control_;
    }
    scouted_ = scout(model, nominal_);
  }
  nominal_.states().row(0) = situation.state;
}

// A step that leaves a function's domain is halved, toward the last path that was inside.
Change Planner::refit_factors(const Refit& refit, bool live_margins, bool all_margins) {
  for (int retreats = 0;; ++retreats) {
    try {
      window_.begin_refit(live_margins, all_margins);
      Change change{retreats > 0};
      for (auto& factor : factors_) {
        const Change own = factor->refit(window_, refit);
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

void Planner::solve_with_factors(const Accuracy& accuracy, bool warm, int due, int& budget) {
  const Formulation& formulation = window_.formulation();
  Chain& chain = window_.chain();
  const bool thorough = accuracy.whole_chain, new_factors = !warm || has_guess_;
  const PathAccuracy& wanted = thorough ? kConvergedPath : warm ? kWarmPath : kColdPath;
  // A first linearisation, about standing still, is no guide to the rows' variances.
  const Warmth first_warmth = formulation.model().nonlinear ? Warmth::kCold : Warmth::kNew;
  has_guess_ = false;
  step_control_.restart();
  path_settled_ = false;
  double best = kInfinity;
  int fruitless = 0;
  for (int iteration = 0; iteration < wanted.refits && budget > 0 && !path_settled_; ++iteration) {
    const Refit refit{nominal_, new_factors && iteration == 0, iteration, thorough};
    const bool settling = new_factors || thorough;
    const bool live_margins = iteration < (settling ? kRefitsWithLiveMargins : 4);
    const Change change = refit_factors(refit, live_margins, settling);

    if (iteration == 0 || change.altered) {
      if (last_.sites_spoiled) chain.clear_sites();
      if (last_.bounds_moved) window_.write_bounds(chain.length());
      solve_chain(accuracy, iteration == 0 || !settling ? due : chain.length(),
                  warm || iteration > 0 ? Warmth::kWarm : first_warmth, budget);
    }
    window_.read_path(solution_);
    for (auto& factor : factors_) factor->observe(window_);

    const StepControl::Size size = step_control_.measure(formulation, nominal_, solution_);
    if (size.whole == kInfinity) break;
    const double remaining = std::max(size.near, change.residual);
    fruitless = remaining < 0.9 * best ? 0 : fruitless + 1;
    best = std::min(best, remaining);
    path_settled_ = iteration > 0 && !change.altered;
    if (!refit.cold) {
      path_settled_ |= (remaining <= wanted.near && size.whole <= wanted.whole) ||
                       (fruitless >= accuracy.patience && remaining <= wanted.acceptable);
    }
    if (path_settled_ || (refit.cold && !scouted_)) {
      nominal_ = solution_;
    } else {
      step_control_.advance(formulation.model(), nominal_, solution_);
    }
  }
  if (!path_settled_ && last_.status == Status::kOk) last_.status = Status::kNotConverged;
}

void Planner::first_control(Eigen::Ref<Vector> out) {
  if (path_settled_) {
    window_.mean_control(0, out);
  } else {  // the last full step was not trusted
    out = nominal_.controls().row(0);
  }
}

// The first step at which the mean path breaks a limit.
Diagnosis Planner::diagnose() {
  Chain& chain = window_.chain();
  const Model& model = window_.formulation().model();
  chain.propagate_means(window_.start());
  const int contradiction = window_.first_contradiction();
  for (int i = 0; i < chain.length() && chain.mean(i).allFinite(); ++i) {
    bool broken = i == contradiction;
    for (int row = 0; row < chain.row_count(i); ++row) broken |= breaks_limit(chain.site(i, row));
    if (!broken) continue;
    window_.mean_control(i, control_);
    const VectorView before = i > 0 ? VectorView(chain.mean(i - 1)) : VectorView(window_.start());
    const Diagnosis found = model.violation(window_.front() + i, before.head(model.states),
                                            control_, chain.mean(i).head(model.states));
    if (found.step >= 0) return found;
  }
  return {};
}

double Planner::log_evidence() {
  Chain& chain = window_.chain();
  const Formulation& formulation = window_.formulation();
  const Model& model = formulation.model();
  double total = log_evidence_beyond_cost(chain, window_.start()), cost = 0;
  for (int i = 0; i < chain.length(); ++i) {
    window_.mean_control(i, control_);
    cost += model.quadratic_cost(window_.front() + i, control_, chain.mean(i).head(model.states));
  }
  if (formulation.has_end_cost(window_.front() + chain.length())) {
    cost += model.end_cost(0, chain.mean(chain.length() - 1).head(model.states), model.angles);
  }
  if (!factors_.empty()) {
    Vector costs = Vector::Zero(chain.length());
    model.add_other_costs(nominal_.moves(), costs);
    cost += costs.sum();
  }
  for (auto& factor : factors_) total += factor->log_evidence(window_);
  return total - cost / formulation.prior().temperature();
}

Plan Planner::plan(const Outcome& outcome) {
  Chain& chain = window_.chain();
  const Formulation& formulation = window_.formulation();
  const int n = formulation.model().states, m = formulation.model().controls;
  const int length = chain.length();
  Plan plan;
  plan.outcome = outcome;
  plan.log_evidence = log_evidence();
  Path path = empty_path(formulation, true);
  window_.read_path(path);
  plan.controls = path.controls();
  plan.mean = path.states();
  plan.covariances.setZero(length + 1, n * n);
  chain.visit_marginals(window_.start(), {}, [&](int i, const MatrixView& covariance) {
    const auto own = covariance.topLeftCorner(n, n);
    Eigen::Map<Matrix>(plan.covariances.row(i + 1).data(), n, n) = 0.5 * (own + own.transpose());
  });
  plan.gains.resize(length, m * n);
  for (int i = 0; i < length; ++i) {
    const auto spread = formulation.prior().spread().matrix(window_.front() + i);
    Eigen::Map<RowMatrix>(plan.gains.row(i).data(), m, n) =
        spread.lazyProduct(chain.feedback(i).leftCols(n));
  }
  return plan;
}

void Planner::archive(Archive& archive) {
  window_.archive(archive);
  nominal_.archive(archive);
  for (auto& factor : factors_) factor->archive(archive);
  archive(last_, has_guess_, interrupted_, path_settled_);
}

}  // namespace pathep
