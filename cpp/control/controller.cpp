#include "control/controller.hpp"

#include <algorithm>
#include <utility>

#include "math/pacer.hpp"

namespace pathep {

Controller::Controller(std::shared_ptr<const Model> model)
    : model_(std::move(model)),
      sent_(Matrix::Zero(model_->controls, model_->delay + 1)),
      situation_{0, Vector(model_->states), Vector::Zero(model_->controls), false},
      pending_(model_->controls, model_->delay),
      control_(model_->controls),
      next_(model_->states) {}

// Fills situation_ by running the controls that are on their way; `path` gets the states passed.
void Controller::predict(const VectorView& state, Step t, const Vector* previous, Matrix* path) {
  const int delay = model_->delay;
  situation_.state = state;
  situation_.step = t + delay;
  situation_.has_previous = previous != nullptr || last_step_ >= 0 || delay > 0;
  situation_.previous = previous != nullptr ? VectorView(*previous) : VectorView(sent_.col(delay));
  doomed_ = {};
  if (delay == 0) return;

  // A second call at one step replaces the newest control.
  pending_ = sent_.middleCols(t == last_step_ ? 0 : 1, delay);
  // With nothing sent yet, the plant is taken to have been running on `previous`.
  if (previous != nullptr) pending_.rightCols(last_step_ < 0 ? delay : 1).colwise() = *previous;
  for (int k = 0; k < delay && t + k < model_->steps; ++k) {
    model_->saturate(t + k, nullptr, pending_.col(k));
    model_->advance(t + k, situation_.state, pending_.col(k), next_);
    if (doomed_.step < 0)
      doomed_ = model_->violation(t + k, situation_.state, pending_.col(k), next_);
    situation_.state.swap(next_);
    if (path != nullptr) path->col(k + 1) = situation_.state;
  }
  situation_.previous = pending_.col(delay - 1);
}

void Controller::finish(Vector& control, Outcome& outcome) const {
  if (doomed_.step >= 0) outcome = {Status::kInfeasible, doomed_};
  if (!control.allFinite()) {
    control = model_->control_cost.target.vector(situation_.step);
    if (outcome.status == Status::kOk) outcome.status = Status::kNotConverged;
  }
  model_->saturate(situation_.step, situation_.has_previous ? &situation_.previous : nullptr,
                   control);
}

const Vector& Controller::control(const VectorView& state, Step t, const Vector* previous) {
  predict(state, t, previous, nullptr);
  if (situation_.step < model_->steps) {
    outcome_ = decide(situation_, control_);
  } else {  // it would act after the end
    outcome_ = {};
    control_ = situation_.previous;
  }
  finish(control_, outcome_);
  sent_.leftCols(model_->delay) = pending_;
  sent_.col(model_->delay) = control_;
  last_step_ = t;
  return control_;
}

Plan Controller::plan(const VectorView& state, Step t) {
  const Model& model = *model_;
  Matrix path(model.states, model.delay + 1);
  path.col(0) = state;
  predict(state, t, nullptr, &path);
  Plan plan;
  if (situation_.step < model.steps) {
    plan = make_plan(situation_);
  } else {
    plan.controls.resize(0, model.controls);
    plan.gains.resize(0, model.controls * model.states);
    plan.mean = situation_.state.transpose();
    plan.covariances.setZero(1, model.states * model.states);
  }
  const auto complete = [&](Plan& part) {
    // An unstable plant that nothing holds can overflow.
    for (RowMatrix* array : {&part.controls, &part.mean, &part.covariances, &part.gains}) {
      if (array->allFinite()) continue;
      *array = array->array().isFinite().select(*array, 0);
      part.outcome.status = Status::kNotConverged;
    }
    if (doomed_.step >= 0) part.outcome = {Status::kInfeasible, doomed_};
    if (std::isnan(part.log_evidence)) part.log_evidence = -kInfinity;
    Vector previous = situation_.previous, control;
    for (Eigen::Index k = 0; k < part.controls.rows(); ++k) {
      control = part.controls.row(k);
      model.saturate(situation_.step + k, k > 0 || situation_.has_previous ? &previous : nullptr,
                     control);
      part.controls.row(k) = previous = control;
    }
    prepend_delay(part, path, t);
  };
  complete(plan);
  std::for_each(plan.modes.begin(), plan.modes.end(), complete);
  outcome_ = plan.outcome;
  return plan;
}

// Row k of the controls is sent at t + k. Those that would act past the plan repeat the last.
void Controller::prepend_delay(Plan& plan, const Matrix& path, Step t) const {
  const Eigen::Index lead = std::min<Step>(model_->delay, model_->steps - t);
  if (lead == 0) return;
  const int n = model_->states, m = model_->controls;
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
  const Vector last = planned > 0 ? Vector(plan.controls.row(planned - 1)) : situation_.previous;
  plan.controls.bottomRows(lead).rowwise() = last.transpose();
  if (!has_gains()) return;
  Pacer pacer;
  for (Eigen::Index k = 0; k < planned; ++k) {  // feedback on the state seen when it is sent
    Eigen::Map<RowMatrix> gain(plan.gains.row(k).data(), m, n);
    for (Eigen::Index j = k + lead - 1; j >= k; --j) {
      pacer.spend(square(n + 16.0) * m);
      const Vector acting =
          j < lead ? Vector(pending_.col(j)) : Vector(plan.controls.row(j - lead));
      gain =
          gain.lazyProduct(model_->transition(t + j, plan.mean.row(j).transpose(), acting)).eval();
    }
  }
  pad(plan.gains, false);
}

void Controller::reset() {
  sent_.setZero();
  last_step_ = -1;
  outcome_ = {};
  forget();
}

void Controller::update(std::shared_ptr<const Model> model) {
  adopt(model);
  model_ = std::move(model);
}

void Controller::archive(Archive& archive) {
  archive(sent_, last_step_, outcome_);
  archive_solver(archive);
}

}  // namespace pathep
