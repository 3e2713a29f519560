#include "grid/value_tables.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/threads.hpp"

namespace pathep::grid {

ValueTables::ValueTables(std::shared_ptr<const Transcription> transcription, int nodes, Step front,
                         const Plan& guess, LinearisedQp& planned)
    : transcription_(std::move(transcription)),
      setting_{&transcription_->problem(), transcription_->passive().temperature(), nodes},
      front_(front),
      grid_bounds_(transcription_->problem(), transcription_->passive(), front, guess),
      limits_(*transcription_) {
  const Step steps = transcription_->problem().steps - front;
  for (Tables* tables : {&with_margins_, &without_margins_}) {
    tables->steady.resize(steps);
    tables->nearest.resize(steps);
  }
  limits_.take_margins(planned);
  steady_ = std::max(steady_, limits_.steady_from());
  limits_.look_from({front, {}, Vector::Zero(transcription_->problem().controls), false}, true);
  for (int lookahead = 0; lookahead < steps; ++lookahead) {
    for (const LimitRow& row : limits_.rows(lookahead)) {
      if (row.response.relative_degree != RowResponse::kNever)
        steady_ = std::max(steady_, row.response.relative_degree);
    }
  }
}

GridStage ValueTables::make_stage(Step step, int lookahead, bool with_margins,
                                  const GridStage* next) {
  limits_.look_from({step - lookahead, {}, Vector::Zero(setting_.problem->controls), false},
                    with_margins);
  return {setting_, step, grid_bounds_.frame(step), limits_.rows(lookahead), next, lookahead == 0};
}

// A table spans all that the true limits allow, so that it serves any margins of the step before.
ValueTables::StagePtr ValueTables::make_table(Step step, int lookahead, bool with_margins,
                                              const GridStage* next) {
  const auto box = make_stage(step - 1, 0, false, nullptr).domain().image(grid_bounds_.frame(step));
  auto stage = std::make_shared<GridStage>(make_stage(step, lookahead, with_margins, next));
  stage->tabulate(box, next);
  return stage;
}

ValueTables::StagePtr ValueTables::steady_table(Step step, bool with_margins) {
  const Step end = setting_.problem->steps;
  if (step >= end) return nullptr;
  std::vector<StagePtr>& tables = tables_for(with_margins).steady;
  Step known = step;
  while (known < end && !tables[known - front_]) ++known;
  for (; known > step; --known) {
    const GridStage* next = known < end ? tables[known - front_].get() : nullptr;
    tables[known - 1 - front_] = make_table(known - 1, steady_, with_margins, next);
  }
  return tables[step - front_];
}

// The tables of the steps after `step`, and a null for the end; unless `whole`, only the first.
std::vector<ValueTables::StagePtr> ValueTables::tables_ahead(Step step, bool with_margins,
                                                             bool whole) {
  const Step remaining = setting_.problem->steps - step;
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

Plan ValueTables::plan(Step step, const VectorView& state, bool with_margins, bool whole) {
  std::unique_lock<std::timed_mutex> lock(mutex_, std::defer_lock);
  // By the system's clock, as gcc 12's thread sanitizer does not see a wait by the steady one.
  while (!lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(20))) {
    checkpoint();
  }
  const std::vector<StagePtr> ahead = tables_ahead(step, with_margins, whole);
  const GridStage first = make_stage(step, 0, with_margins, ahead[0].get());
  lock.unlock();

  const int n = setting_.problem->states;
  const auto start = pad<Point>(state);
  Plan plan;
  Table masses(first.axes_at(start));
  plan.log_evidence = first.integrate(masses.axes, ahead[0].get()).values(0, 0);
  if (!(plan.log_evidence > -kInfinity)) return plan;
  if (!first.domain().admits(start)) plan.outcome.status = Status::kInfeasible;

  const Eigen::Index steps = whole ? static_cast<Eigen::Index>(ahead.size()) : 1;
  plan.controls.resize(steps, setting_.problem->controls);
  plan.mean.resize(steps + 1, n);
  plan.mean.row(0) = state;
  plan.covariances.setZero(steps + 1, n * n);
  masses.values.setOnes();
  for (Eigen::Index i = 0; i < steps; ++i) {
    checkpoint();
    const GridStage &stage = i == 0 ? first : *ahead[i - 1], *next = ahead[i].get();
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

}  // namespace pathep::grid
