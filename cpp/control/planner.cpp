#include "control/planner.hpp"

#include <algorithm>

namespace pathep {
namespace {

constexpr int kNearStages = 6;

}  // namespace

Planner::Planner(std::shared_ptr<const Formulation> formulation)
    : window_(std::move(formulation)),
      solver_(window_.chain().shape()),
      control_(window_.chain().shape().noises) {}

void Planner::forget() {
  window_.forget();
  last_ = {};
}

// A site's variance changes with the ratio of its distances ahead, so one that is twice as far is
// fitted half as often. The solver adds the sites whose mean has moved.
int Planner::stages_due(Step moved) const {
  const Step step = window_.front();
  const Step all = window_.formulation().window(step);
  if (moved > 1 || step == 0) return static_cast<int>(all);
  const Step largest_power_of_two = std::min(step & -step, all);
  return static_cast<int>(
      std::min(all, std::max<Step>(kNearStages * largest_power_of_two, window_.changing_stages())));
}

Outcome Planner::solve(const Situation& situation, const Accuracy& accuracy, int& budget) {
  if (last_.sites_spoiled) forget();
  const bool unsure = last_.bounds_moved || last_.status == Status::kNotConverged;
  last_.sites_spoiled = true;  // until this solve returns
  const Step moved = situation.step - window_.front();
  const bool warm = window_.move_to(situation);
  Chain& chain = window_.chain();
  if (last_.bounds_moved || moved > 1) window_.write_bounds(chain.length());

  const int due = warm && !unsure ? stages_due(moved) : chain.length();
  last_ = solver_.solve(chain, window_.start(), accuracy, due, !warm, budget);
  Outcome outcome{window_.first_contradiction() >= 0 ? Status::kInfeasible : last_.status, {}};
  if (outcome.status != Status::kOk) outcome.diagnosis = diagnose();
  return outcome;
}

// The first step at which the mean path breaks a limit.
Diagnosis Planner::diagnose() {
  Chain& chain = window_.chain();
  const Model& model = window_.formulation().model();
  chain.propagate_means(window_.start());
  const int contradiction = window_.first_contradiction();
  for (int i = 0; i < chain.length(); ++i) {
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
  const double beyond_cost = log_evidence_beyond_cost(chain, window_.start());
  double cost = 0;
  for (int i = 0; i < chain.length(); ++i) {
    window_.mean_control(i, control_);
    cost += model.step_cost(window_.front() + i, control_, chain.mean(i).head(model.states));
  }
  if (window_.front() + chain.length() == model.steps || model.steps == kEndless) {
    cost += model.end_cost(0, chain.mean(chain.length() - 1).head(model.states));
  }
  return beyond_cost - cost / formulation.prior().temperature();
}

Plan Planner::plan(const Outcome& outcome) {
  Chain& chain = window_.chain();
  const Formulation& formulation = window_.formulation();
  const int n = formulation.model().states, m = formulation.model().controls;
  const int length = chain.length();
  Plan plan;
  plan.outcome = outcome;
  plan.log_evidence = log_evidence();
  plan.controls.resize(length, m);
  plan.gains.resize(length, m * n);
  plan.mean.resize(length + 1, n);
  plan.covariances.setZero(length + 1, n * n);
  plan.mean.row(0) = window_.start().head(n);
  chain.visit_marginals(window_.start(), {}, [&](int i, const MatrixView& covariance) {
    const auto own = covariance.topLeftCorner(n, n);
    Eigen::Map<Matrix>(plan.covariances.row(i + 1).data(), n, n) = 0.5 * (own + own.transpose());
  });
  for (int i = 0; i < length; ++i) {
    window_.mean_control(i, control_);
    plan.controls.row(i) = control_;
    plan.mean.row(i + 1) = chain.mean(i).head(n);
    Eigen::Map<RowMatrix>(plan.gains.row(i).data(), m, n) =
        formulation.prior()
            .spread()
            .matrix(window_.front() + i)
            .lazyProduct(chain.feedback(i).leftCols(n));
  }
  return plan;
}

void Planner::archive(Archive& archive) {
  window_.archive(archive);
  archive(last_);
}

}  // namespace pathep
