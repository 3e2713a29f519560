#include "exact/atlas.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "math/threads.hpp"

namespace pathep::exact {

Atlas::Atlas(std::shared_ptr<const Formulation> formulation, int nodes, Step front,
             const Plan& guess)
    : formulation_(std::move(formulation)),
      setting_{&formulation_->model(), formulation_->prior().temperature(), nodes},
      front_(front),
      survey_(formulation_->model(), formulation_->prior(), front, guess),
      walls_(*formulation_) {
  const Step steps = formulation_->model().steps - front;
  for (Tables* tables : {&with_margins_, &without_margins_}) {
    tables->steady.resize(steps);
    tables->nearest.resize(steps);
  }
  walls_.look_from({front, {}, Vector::Zero(formulation_->model().controls), false}, true);
  for (int lookahead = 0; lookahead < steps; ++lookahead) {
    for (const LimitRow& row : walls_.rows(lookahead))
      steady_ = std::max(steady_, row.margin.steady_from());
  }
}

Stage Atlas::make_stage(Step step, int lookahead, bool with_margins, const Stage* next) {
  walls_.look_from({step - lookahead, {}, Vector::Zero(setting_.model->controls), false},
                   with_margins);
  return {setting_, step, survey_.frame(step), walls_.rows(lookahead), next, lookahead == 0};
}

// A table spans all that the true limits allow, so that it serves any margins of the step before.
Atlas::StagePtr Atlas::make_table(Step step, int lookahead, bool with_margins, const Stage* next) {
  const auto box = make_stage(step - 1, 0, false, nullptr).domain().image(survey_.frame(step));
  auto stage = std::make_shared<Stage>(make_stage(step, lookahead, with_margins, next));
  stage->tabulate(box, next);
  return stage;
}

Atlas::StagePtr Atlas::steady_table(Step step, bool with_margins) {
  const Step end = setting_.model->steps;
  if (step >= end) return nullptr;
  std::vector<StagePtr>& tables = tables_for(with_margins).steady;
  Step known = step;
  while (known < end && !tables[known - front_]) ++known;
  for (; known > step; --known) {
    const Stage* next = known < end ? tables[known - front_].get() : nullptr;
    tables[known - 1 - front_] = make_table(known - 1, steady_, with_margins, next);
  }
  return tables[step - front_];
}

// The tables of the steps after `step`, and a null for the end; unless `whole`, only the first.
std::vector<Atlas::StagePtr> Atlas::tables_ahead(Step step, bool with_margins, bool whole) {
  const Step remaining = setting_.model->steps - step;
  StagePtr& nearest = tables_for(with_margins).nearest[step - front_];
  if (nearest && !whole) return {nearest};
  const int unsteady = static_cast<int>(std::min<Step>(with_margins ? steady_ : 1, remaining));
  std::vector<StagePtr> ahead(whole ? remaining : unsteady);
  for (int lookahead = static_cast<int>(ahead.size()); lookahead > 0; --lookahead) {
    ahead[lookahead - 1] = lookahead >= unsteady ? steady_table(step + lookahead, with_margins)
                                                 : make_table(step + lookahead, lookahead,
                                                              with_margins, ahead[lookahead].get());
  }
  nearest = ahead[0];
  return ahead;
}

Plan Atlas::plan(Step step, const VectorView& state, bool with_margins, bool whole) {
  std::unique_lock<std::timed_mutex> lock(mutex_, std::defer_lock);
  // By the system's clock, as gcc 12's thread sanitizer does not see a wait by the steady one.
  while (!lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(20))) {
    checkpoint();
  }
  const std::vector<StagePtr> ahead = tables_ahead(step, with_margins, whole);
  const Stage first = make_stage(step, 0, with_margins, ahead[0].get());
  lock.unlock();

  const int n = setting_.model->states;
  const auto start = pad<Point>(state);
  Plan plan;
  Table masses(first.axes_at(start));
  plan.log_evidence = first.integrate(masses.axes, ahead[0].get()).values(0, 0);
  if (!(plan.log_evidence > -kInfinity)) return plan;
  if (!first.domain().admits(start)) plan.outcome.status = Status::kInfeasible;

  const Eigen::Index steps = whole ? static_cast<Eigen::Index>(ahead.size()) : 1;
  plan.controls.resize(steps, setting_.model->controls);
  plan.mean.resize(steps + 1, n);
  plan.mean.row(0) = state;
  plan.covariances.setZero(steps + 1, n * n);
  masses.values.setOnes();
  for (Eigen::Index i = 0; i < steps; ++i) {
    checkpoint();
    const Stage &stage = i == 0 ? first : *ahead[i - 1], *next = ahead[i].get();
    Table next_masses = i + 1 < steps ? Table(next->table().axes) : Table();
    const StepMoments moments =
        stage.propagate(masses, next, i + 1 < steps ? &next_masses : nullptr);
    plan.controls.row(i) = moments.control;
    plan.mean.row(i + 1) = moments.mean.head(n);
    Eigen::Map<Matrix>(plan.covariances.row(i + 1).data(), n, n) =
        moments.covariance.topLeftCorner(n, n);
    masses = std::move(next_masses);
  }
  return plan;
}

}  // namespace pathep::exact
