#include "sqp/linearised_qp.hpp"

#include <algorithm>
#include <utility>

namespace pathep {
namespace {

constexpr double kUnchanged = 1e-9;  // relative; about the error of a differenced slope
// Each stage passes a place in the window that is a multiple of the period, and is refitted there.
constexpr int kNearMargins = 4, kMarginPeriod = 8;

template <class Old, class New>
bool differs(const Old& old, const New& now) {
  return (old - now).cwiseAbs().maxCoeff() > kUnchanged * now.cwiseAbs().maxCoeff();
}

}  // namespace

LinearisedQp::LinearisedQp(std::shared_ptr<const Transcription> transcription)
    : HorizonQp(std::move(transcription)),
      direction_(transcription_->problem().states + 2 * transcription_->problem().controls) {
  const Problem& problem = transcription_->problem();
  if (!problem.nonlinear) return;
  jacobian_.states = problem.states;
  jacobian_.controls = problem.controls;
  jacobian_.of_state.setZero(chain_.shape().capacity, problem.states * problem.states);
  jacobian_.of_control.setZero(chain_.shape().capacity, problem.states * problem.controls);
}

const Jacobians& LinearisedQp::plant() const {
  const Problem& problem = transcription_->problem();
  return problem.nonlinear ? static_cast<const Jacobians&>(jacobian_) : problem.linear;
}

void LinearisedQp::begin_refit(bool live, bool all) {
  margins_live_ = live;
  all_margins_ = all;
  transcription_->write_end(chain_, end_written_);
  for (int i = 0; transcription_->refits_stage_costs() && i < chain_.length(); ++i) {
    writer_.write_state_cost(chain_, i, front_ + i);
  }
}

bool LinearisedQp::margin_is_due(int i, int row) {
  if (!std::exchange(state_of(i, row).has_margin, true)) return true;
  return margins_live_ && (all_margins_ || i < kNearMargins || i % kMarginPeriod == 0);
}

bool LinearisedQp::write_dynamics(int i, const Eigen::Map<const RowMatrix>& jacobian,
                                  const VectorView& offset) {
  const int n = jacobian_.states, m = jacobian_.controls;
  Eigen::Map<RowMatrix> by_state(jacobian_.of_state.row(chain_.slot(i)).data(), n, n);
  Eigen::Map<RowMatrix> by_control(jacobian_.of_control.row(chain_.slot(i)).data(), n, m);
  const bool changed =
      differs(by_state, jacobian.leftCols(n)) || differs(by_control, jacobian.rightCols(m));
  by_state = jacobian.leftCols(n);
  by_control = jacobian.rightCols(m);
  writer_.write_dynamics(chain_, i, front_ + i, jacobian_, offset);
  return changed;
}

void LinearisedQp::refit_linear_margins() {
  const int n = jacobian_.states, m = jacobian_.controls;
  direction_.setZero();
  for (int i = 0; i < chain_.length(); ++i) {
    for (int row = 0; row < limits_.size(); ++row) {
      if (!margin_is_due(i, row)) continue;
      direction_.head(chain_.shape().states) = chain_.row(i, row);
      set_limit(i, row, chain_.site(i, row).limit,
                tightening_.of(jacobian_, front_ + i, front_, direction_.head(n),
                               direction_.segment(n, m), direction_.tail(m)));
    }
  }
}

bool LinearisedQp::write_row(int i, int row, const Path& nominal, double value,
                             const VectorView& jacobian, Interval limit, bool is_edge) {
  const int n = transcription_->problem().states, m = transcription_->problem().controls;
  direction_.setZero();
  direction_.head(jacobian.size()) = jacobian;
  const auto on_state = direction_.head(n), on_control = direction_.segment(n, m);
  const double from_state = on_state.dot(nominal.states().row(i + 1));
  const double offset = value - from_state - on_control.dot(nominal.controls().row(i));
  const double moved = offset - std::exchange(state_of(i, row).offset, offset);
  const bool changed = differs(chain_.row(i, row), direction_.head(chain_.shape().states)) ||
                       std::abs(moved) > kUnchanged * (std::abs(value) + std::abs(offset));
  chain_.set_row(i, row, direction_.head(chain_.shape().states));

  Site& site = chain_.site(i, row);
  site.shift -= site.precision * moved;
  site.trusted = {site.trusted.lower - moved, site.trusted.upper - moved};

  BackOff own = margin(i, row);
  if (margin_is_due(i, row)) {
    own = tightening_.of(plant(), front_ + i, transcription_->problem().nonlinear ? front_ : 0,
                         on_state, on_control, direction_.tail(m));
    if (is_edge) own = own.at_edge();
  }
  site.spread_share = on_control.isZero(0) ? 1 : transcription_->control_spread_share();
  if (own.reserve.size > 0 && !on_control.isZero(0)) {
    transcription_->passive().cheapest(transcription_->problem(), front_ + i, control_);
    own.reserve.cheapest = from_state + on_control.dot(control_);
  }
  set_limit(i, row, {limit.lower - offset, limit.upper - offset}, own);
  return changed;
}

void LinearisedQp::clear_row(int i, int row) {
  chain_.site(i, row) = {};
  chain_.touch(i);
  state_of(i, row) = {};
}

BackOff LinearisedQp::margin_of(int i, const VectorView& on_state) {
  const Problem& problem = transcription_->problem();
  const Vector none = Vector::Zero(problem.controls);
  return tightening_.of(plant(), front_ + i, problem.nonlinear ? front_ : 0, on_state, none, none);
}

void LinearisedQp::archive(Archive& archive) {
  archive_stages(archive);
  archive(jacobian_.of_state, jacobian_.of_control);
}

}  // namespace pathep
