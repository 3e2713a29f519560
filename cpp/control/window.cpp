#include "control/window.hpp"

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

Window::Window(std::shared_ptr<const Formulation> formulation)
    : LinearWindow(std::move(formulation)),
      direction_(formulation_->model().states + 2 * formulation_->model().controls) {
  const Model& model = formulation_->model();
  if (!model.nonlinear) return;
  slopes_.states = model.states;
  slopes_.controls = model.controls;
  slopes_.of_state.setZero(chain_.shape().capacity, model.states * model.states);
  slopes_.of_control.setZero(chain_.shape().capacity, model.states * model.controls);
}

const Jacobians& Window::plant() const {
  const Model& model = formulation_->model();
  return model.nonlinear ? static_cast<const Jacobians&>(slopes_) : model.linear;
}

void Window::begin_refit(bool live, bool all) {
  margins_live_ = live;
  all_margins_ = all;
  formulation_->write_end(chain_, end_written_);
  for (int i = 0; formulation_->refits_stage_costs() && i < chain_.length(); ++i) {
    writer_.write_state_cost(chain_, i, front_ + i);
  }
}

bool Window::margin_is_due(int i, int row) {
  if (!std::exchange(state_of(i, row).has_margin, true)) return true;
  return margins_live_ && (all_margins_ || i < kNearMargins || i % kMarginPeriod == 0);
}

bool Window::write_dynamics(int i, const Eigen::Map<const RowMatrix>& slopes,
                            const VectorView& offset) {
  const int n = slopes_.states, m = slopes_.controls;
  Eigen::Map<RowMatrix> by_state(slopes_.of_state.row(chain_.slot(i)).data(), n, n);
  Eigen::Map<RowMatrix> by_control(slopes_.of_control.row(chain_.slot(i)).data(), n, m);
  const bool changed =
      differs(by_state, slopes.leftCols(n)) || differs(by_control, slopes.rightCols(m));
  by_state = slopes.leftCols(n);
  by_control = slopes.rightCols(m);
  writer_.write_dynamics(chain_, i, front_ + i, slopes_, offset);
  return changed;
}

void Window::refit_linear_margins() {
  const int n = slopes_.states, m = slopes_.controls;
  direction_.setZero();
  for (int i = 0; i < chain_.length(); ++i) {
    for (int row = 0; row < limits_.size(); ++row) {
      if (!margin_is_due(i, row)) continue;
      direction_.head(chain_.shape().states) = chain_.row(i, row);
      set_limit(i, row, chain_.site(i, row).limit,
                margins_.of(slopes_, front_ + i, front_, direction_.head(n),
                            direction_.segment(n, m), direction_.tail(m)));
    }
  }
}

bool Window::write_row(int i, int row, const Path& nominal, double value, const VectorView& slopes,
                       Interval limit, bool is_edge) {
  const int n = formulation_->model().states, m = formulation_->model().controls;
  direction_.setZero();
  direction_.head(slopes.size()) = slopes;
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

  Margin own = margin(i, row);
  if (margin_is_due(i, row)) {
    own = margins_.of(plant(), front_ + i, formulation_->model().nonlinear ? front_ : 0, on_state,
                      on_control, direction_.tail(m));
    if (is_edge) own = own.at_edge();
  }
  site.spread_share = on_control.isZero(0) ? 1 : formulation_->control_spread_share();
  if (own.reserve.size > 0 && !on_control.isZero(0)) {
    formulation_->prior().neutral(formulation_->model(), front_ + i, control_);
    own.reserve.neutral = from_state + on_control.dot(control_);
  }
  set_limit(i, row, {limit.lower - offset, limit.upper - offset}, own);
  return changed;
}

void Window::clear_row(int i, int row) {
  chain_.site(i, row) = {};
  chain_.touch(i);
  state_of(i, row) = {};
}

Margin Window::margin_of(int i, const VectorView& on_state) {
  const Model& model = formulation_->model();
  const Vector none = Vector::Zero(model.controls);
  return margins_.of(plant(), front_ + i, model.nonlinear ? front_ : 0, on_state, none, none);
}

void Window::archive(Archive& archive) {
  archive_stages(archive);
  archive(slopes_.of_state, slopes_.of_control);
}

}  // namespace pathep
