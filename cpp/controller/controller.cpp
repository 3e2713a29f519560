#include "controller/controller.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "problem/actuator.hpp"

#include "base/pacer.hpp"

namespace pathep {

Controller::Controller(std::shared_ptr<const Problem> problem)
    : problem_(std::move(problem)),
      sent_(Matrix::Zero(problem_->controls, problem_->delay + 1)),
      initial_{0, Vector(problem_->states), Vector::Zero(problem_->controls), false},
      pending_(problem_->controls, problem_->delay),
      control_(problem_->controls),
      next_(problem_->states) {}

// Fills initial_ by running the controls that are on their way; `path` gets the states passed.
void Controller::predict(const VectorView& state, Step t, const Vector* previous, Matrix* path) {
  const int delay = problem_->delay;
  initial_.state = state;
  initial_.step = t + delay;
  initial_.has_previous = previous != nullptr || last_step_ >= 0 || delay > 0;
  initial_.previous = previous != nullptr ? VectorView(*previous) : VectorView(sent_.col(delay));
  unavoidable_ = {};
  if (delay == 0) return;

  // A second call at one step replaces the newest control.
  pending_ = sent_.middleCols(t == last_step_ ? 0 : 1, delay);
  // With nothing sent yet, the plant is taken to have been running on `previous`.
  if (previous != nullptr) pending_.rightCols(last_step_ < 0 ? delay : 1).colwise() = *previous;
  for (int k = 0; k < delay && t + k < problem_->steps; ++k) {
    saturate(*problem_, t + k, nullptr, pending_.col(k));
    problem_->advance(t + k, initial_.state, pending_.col(k), next_);
    if (unavoidable_.step < 0)
      unavoidable_ = problem_->violation(t + k, initial_.state, pending_.col(k), next_);
    initial_.state.swap(next_);
    if (path != nullptr) path->col(k + 1) = initial_.state;
  }
  initial_.previous = pending_.col(delay - 1);
}

void Controller::finish(Vector& control, Outcome& outcome) const {
  if (unavoidable_.step >= 0) outcome = {Status::kInfeasible, unavoidable_, outcome.work};
  if (!control.allFinite()) {
    control = problem_->control_cost.target.vector(initial_.step);
    if (outcome.status == Status::kOk) outcome.status = Status::kNotConverged;
  }
  const bool kept =
      keep_actuator_limits(*problem_, initial_.step, initial_.state,
                           initial_.has_previous ? &initial_.previous : nullptr, control);
  if (!kept && outcome.status == Status::kOk) outcome.status = Status::kNotConverged;
}

// A plan's states begin before the delay.
Guess Controller::after_delay(Guess guess) const {
  const Eigen::Index kept = std::max<Eigen::Index>(guess.states.rows() - problem_->delay, 0);
  guess.states = guess.states.bottomRows(kept).eval();
  return guess;
}

const Vector& Controller::control(const VectorView& state, Step t, const Vector* previous) {
  predict(state, t, previous, nullptr);
  initial_.guess = guess_.controls.size() > 0 ? &guess_ : nullptr;
  margin_kept_ = MarginKept{};
  if (initial_.step < problem_->steps) {
    outcome_ = decide(initial_, control_);
    margin_kept_.reset();
  } else {  // it would act after the end
    outcome_ = {};
    control_ = initial_.previous;
  }
  if (initial_.guess != nullptr) guess_ = {};
  finish(control_, outcome_);
  sent_.leftCols(problem_->delay) = pending_;
  sent_.col(problem_->delay) = control_;
  last_step_ = t;
  return control_;
}

void Controller::prepare(const VectorView& state, Step t, const Vector* previous) {
  predict(state, t, previous, nullptr);
  if (initial_.step >= problem_->steps) return;
  initial_.guess = guess_.controls.size() > 0 ? &guess_ : nullptr;
  margin_kept_ = MarginKept{};
  outcome_ = warm_up(initial_);
  if (unavoidable_.step >= 0) outcome_ = {Status::kInfeasible, unavoidable_, outcome_.work};
  margin_kept_.reset();
  guess_ = {};
}

Plan Controller::plan(const VectorView& state, Step t, const Vector* previous, const Guess* guess) {
  const Problem& problem = *problem_;
  Matrix path(problem.states, problem.delay + 1);
  path.col(0) = state;
  predict(state, t, previous, &path);
  const Guess shifted = guess != nullptr ? after_delay(*guess) : Guess{};
  initial_.guess = guess != nullptr ? &shifted : nullptr;
  Plan plan;
  if (initial_.step < problem.steps) {
    plan = make_plan(initial_);
  } else {
    plan.controls.resize(0, problem.controls);
    plan.gains.resize(0, problem.controls * problem.states);
    plan.mean = initial_.state.transpose();
    plan.covariances.setZero(1, problem.states * problem.states);
  }
  const auto complete = [&](Plan& part) {
    // An unstable plant that nothing holds can overflow.
    for (RowMatrix* array : {&part.controls, &part.mean, &part.covariances, &part.gains}) {
      if (array->allFinite()) continue;
      *array = array->array().isFinite().select(*array, 0);
      part.outcome.status = Status::kNotConverged;
    }
    RowMatrix& spread = part.closed_loop_covariances;  // of a mode that no control holds
    spread = spread.array().isFinite().select(spread, std::numeric_limits<double>::max());
    if (unavoidable_.step >= 0)
      part.outcome = {Status::kInfeasible, unavoidable_, part.outcome.work};
    if (std::isnan(part.log_evidence)) part.log_evidence = -kInfinity;
    Vector before = initial_.previous, control;
    for (Eigen::Index k = 0; k < part.controls.rows(); ++k) {
      control = part.controls.row(k);
      keep_actuator_limits(problem, initial_.step + k, part.mean.row(k).transpose(),
                           k > 0 || initial_.has_previous ? &before : nullptr, control);
      part.controls.row(k) = before = control;
    }
    prepend_delay(part, path, t);
  };
  complete(plan);
  std::for_each(plan.modes.begin(), plan.modes.end(), complete);
  outcome_ = plan.outcome;
  margin_kept_ = plan.margin;
  return plan;
}

// Row k of the controls is sent at t + k. Those that would act past the plan repeat the last.
void Controller::prepend_delay(Plan& plan, const Matrix& path, Step t) const {
  const Eigen::Index lead = std::min<Step>(problem_->delay, problem_->steps - t);
  if (lead == 0) return;
  const int n = problem_->states, m = problem_->controls;
  const Eigen::Index planned = plan.controls.rows();
  const auto pad = [lead](RowMatrix& array, bool in_front) {
    RowMatrix padded = RowMatrix::Zero(array.rows() + lead, array.cols());
    padded.middleRows(in_front ? lead : 0, array.rows()) = array;
    array.swap(padded);
  };
  pad(plan.mean, true);
  plan.mean.topRows(lead) = path.leftCols(lead).transpose();
  pad(plan.covariances, true);
  pad(plan.controls, false);
  const Vector last = planned > 0 ? Vector(plan.controls.row(planned - 1)) : initial_.previous;
  plan.controls.bottomRows(lead).rowwise() = last.transpose();
  if (!has_gains()) return;
  Pacer pacer;
  for (Eigen::Index k = 0; k < planned; ++k) {  // feedback on the state seen when it is sent
    Eigen::Map<RowMatrix> gain(plan.gains.row(k).data(), m, n);
    for (Eigen::Index j = k + lead - 1; j >= k; --j) {
      pacer.spend(square(n + 16.0) * m);
      const Vector acting =
          j < lead ? Vector(pending_.col(j)) : Vector(plan.controls.row(j - lead));
      gain = gain.lazyProduct(problem_->transition(t + j, plan.mean.row(j).transpose(), acting))
                 .eval();
    }
  }
  pad(plan.gains, false);
}

const MarginKept& Controller::margin_kept() {
  if (!margin_kept_) margin_kept_ = find_margin_kept();
  return *margin_kept_;
}

void Controller::reset(Guess guess) {
  guess_ = after_delay(std::move(guess));
  margin_kept_ = MarginKept{};
  sent_.setZero();
  last_step_ = -1;
  outcome_ = {};
  forget();
}

void Controller::update(std::shared_ptr<const Problem> problem) {
  margin_kept();
  adopt(problem);
  problem_ = std::move(problem);
}

void Controller::archive(Archive& archive) {
  archive(sent_, last_step_, outcome_, margin_kept_, guess_.controls, guess_.states);
  archive_solver(archive);
}

}  // namespace pathep
