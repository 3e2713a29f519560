#include "sqp/linearised_qp.hpp"

#include <algorithm>
#include <utility>

namespace pathep {
namespace {

// Entry by entry, so that a state's units do not hide another's change.
template <class Old, class New>
bool differs(const Old& old, const New& now) {
  return ((old - now).array().abs() > kUnchanged * now.array().abs()).any();
}

}  // namespace

LinearisedQp::LinearisedQp(std::shared_ptr<const Transcription> transcription)
    : HorizonQp(std::move(transcription)),
      direction_(transcription_->problem().states + 2 * transcription_->problem().controls) {
  costates_.setZero(1, chain_.shape().states);
}

void LinearisedQp::begin_linearising(bool live, bool all) {
  responses_live_ = live;
  all_responses_ = all;
  write_end(chain_);
  if (!transcription_->refits_stage_costs()) return;
  curvature_.setZero(chain_.length(), chain_.shape().states);
  for (int i = 0; i < chain_.length(); ++i)
    writer_.write_costs(chain_, i, front_ + i, i > 0 || has_previous());
}

// Each stage passes a place in the window that is a multiple of the period.
bool LinearisedQp::response_is_due(int i, int index) {
  const Settings::Sqp& sqp = kSettings.sqp;
  if (!std::exchange(state_of(i, index).has_response, true)) return true;
  return responses_live_ &&
         (all_responses_ || i < sqp.near_responses || i % sqp.response_period == 0);
}

RowResponse LinearisedQp::response_of_direction(int i) {
  const Problem& problem = transcription_->problem();
  const int n = problem.states, m = problem.controls;
  return responder_.of(plant(), front_ + i, problem.first_known_step(front_), direction_.head(n),
                       direction_.segment(n, m), direction_.tail(m));
}

RowResponse LinearisedQp::response_of(int i, const VectorView& on_state) {
  direction_.setZero();
  direction_.head(on_state.size()) = on_state;
  return response_of_direction(i);
}

bool LinearisedQp::write_dynamics(int i, const Eigen::Map<const RowMatrix>& jacobian,
                                  const VectorView& offset) {
  const int n = jacobians_.states, m = jacobians_.controls;
  const Eigen::Index at = (front_ + i) % jacobians_.of_state.rows();
  Eigen::Map<RowMatrix> by_state(jacobians_.of_state.row(at).data(), n, n);
  Eigen::Map<RowMatrix> by_control(jacobians_.of_control.row(at).data(), n, m);
  const bool changed =
      differs(by_state, jacobian.leftCols(n)) || differs(by_control, jacobian.rightCols(m));
  by_state = jacobian.leftCols(n);
  by_control = jacobian.rightCols(m);
  writer_.write_dynamics(chain_, i, front_ + i, jacobians_, offset);
  return changed;
}

void LinearisedQp::refit_linear_responses() {
  direction_.setZero();
  for (int i = 0; i < chain_.length(); ++i) {
    for (int index = 0; index < limits_.size(); ++index) {
      if (!response_is_due(i, index)) continue;
      direction_.head(chain_.shape().states) = chain_.row(i, index);
      set_limit(i, index, row(i, index).limit, response_of_direction(i));
    }
  }
}

bool LinearisedQp::write_row(int i, int index, const Path& nominal, const LinearisedRow& given) {
  const Problem& problem = transcription_->problem();
  direction_.setZero();
  direction_.head(given.slopes.size()) = given.slopes;
  const auto on_state = direction_.head(problem.states),
             on_control = direction_.segment(problem.states, problem.controls);
  const double from_state = on_state.dot(nominal.states().row(i + 1));
  const double offset = given.value - from_state - on_control.dot(nominal.controls().row(i));
  RowState& state = state_of(i, index);
  const double moved = offset - std::exchange(state.offset, offset);
  const bool changed =
      differs(chain_.row(i, index), direction_.head(chain_.shape().states)) ||
      std::abs(moved) > kUnchanged * std::abs(given.value) + rounding_of_row(std::abs(offset));
  chain_.set_row(i, index, direction_.head(chain_.shape().states));

  Site& site = chain_.site(i, index);
  site.shift -= site.precision * moved;
  site.mean -= moved;
  site.trusted = {site.trusted.lower - moved, site.trusted.upper - moved};

  state.source = given.source;
  state.on_control = !on_control.isZero(0);
  Row& row = rows_[chain_.index(i, index)];
  state.price = given.enforcement.price / transcription_->passive().temperature();
  row.rank = state.on_control && on_state.isZero(0) && given.enforcement.is_hard()
                 ? kActuatorRank
                 : rank_of(given.enforcement);

  RowResponse own = response(i, index);
  const bool due = response_is_due(i, index);
  if (due || i < kSettings.sqp.near_responses) {
    const RowResponse now = response_of_direction(i);
    // A held deviation may still grow, which cannot cycle.
    if (due || (now.relative_degree == own.relative_degree && now.deviation > own.deviation))
      own = now;
  }

  set_limit(i, index, {given.limit.lower - offset, given.limit.upper - offset}, own);
  return changed;
}

void LinearisedQp::write_end_row(int index, int state, Interval limit, const Path& nominal) {
  const int last = chain_.length() - 1;
  for (int i = 0; i < last; ++i) {
    if (!row(i, index).limit.is_open()) clear_row(i, index);
  }
  write_row(last, index, nominal,
            {nominal.states()(last + 1, state),
             Vector::Unit(transcription_->problem().states, state),
             limit,
             {kEndCost, 0},
             {}});
  rows_[chain_.index(last, index)].is_past_horizon = true;
  chain_.site(last, index).distrust();
}

void LinearisedQp::clear_row(int i, int index) {
  chain_.site(i, index) = {};
  chain_.touch(i);
  rows_[chain_.index(i, index)] = {};
  state_of(i, index) = {};
  set_limit(i, index, {}, {});
}

// It is centred on the nominal path, and so pulls on nothing at convergence.
void LinearisedQp::add_curvature(int i, int j, double curvature, const Path& nominal) {
  const int n = transcription_->problem().states;
  if (!(curvature > 0 && curvature < kInfinity) || j >= chain_.shape().states) return;
  curvature_(i, j) += curvature;
  chain_.precision(i)(j, j) += curvature;
  chain_.shift(i)[j] +=
      curvature * (j < n ? nominal.states()(i + 1, j) : nominal.controls()(i, j - n));
}

void LinearisedQp::note_costates(Solver& solver) {
  if (!transcription_->problem().nonlinear) return;
  costates_.resize(chain_.length(), chain_.shape().states);
  for (int i = 0; i < chain_.length(); ++i) solver.costate(chain_, i, costates_.row(i).transpose());
  costates_front_ = front_;
}

void LinearisedQp::archive(Archive& archive) {
  archive_stages(archive);
  archive(costates_, costates_front_, expansions_.plant.step_shares,
          expansions_.running_cost.step_shares);
}

}  // namespace pathep
