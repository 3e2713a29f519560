#include "control/window.hpp"

#include <algorithm>
#include <utility>

#include "math/threads.hpp"
#include "sites/edge_margin.hpp"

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
    : formulation_(std::move(formulation)),
      chain_(formulation_->shape()),
      writer_(*formulation_),
      limits_(formulation_->limits()),
      margins_(formulation_->model(), formulation_->prior(), formulation_->margin()),
      slots_(chain_.shape().capacity),
      row_states_(slots_.size() * chain_.shape().rows),
      start_(Vector::Zero(chain_.shape().states)),
      direction_(formulation_->model().states + 2 * formulation_->model().controls),
      control_(formulation_->model().controls) {
  const Model& model = formulation_->model();
  if (model.nonlinear) {
    slopes_.states = model.states;
    slopes_.controls = model.controls;
    slopes_.of_state.setZero(chain_.shape().capacity, model.states * model.states);
    slopes_.of_control.setZero(chain_.shape().capacity, model.states * model.controls);
  } else {
    measure_feedback();
  }
}

const Jacobians& Window::plant() const {
  const Model& model = formulation_->model();
  return model.nonlinear ? static_cast<const Jacobians&>(slopes_) : model.linear;
}

bool Window::move_to(const Situation& situation) {
  const Step step = situation.step;
  const bool warm = covers(step);
  if (warm) {
    chain_.pop_front(static_cast<int>(step - front_));
  } else {
    chain_.clear(static_cast<int>(step % chain_.shape().capacity));
  }
  front_ = step;
  const int kept = chain_.length(), length = formulation_->window(step);
  while (chain_.length() < length) append();
  if (end_written_ != step + length) {
    end_written_ = step + length;
    formulation_->write_end(chain_, end_written_);
  }
  write_bounds(warm ? std::min(changing_stages_, length) : length);
  for (int i = kept; warm && i < length; ++i) start_like_previous_stage(i);
  set_start(situation);
  return warm;
}

void Window::append() {
  const int i = chain_.length();
  chain_.push_back();
  if (slots_[chain_.slot(i)].step != front_ + i) load(i);
  const int fixed_rows = formulation_->model().nonlinear ? 0 : limits_.size();
  for (int row = 0; row < chain_.shape().rows; ++row) {
    Site& site = chain_.site(i, row);
    site.clear();
    site.unit_variance = margin(i, row).unit_variance;
    state_of(i, row).has_margin = row < fixed_rows;
  }
}

void Window::load(int i) {
  if (i % 256 == 255) checkpoint();
  const Model& model = formulation_->model();
  const ChainShape& shape = chain_.shape();
  const Step step = front_ + i;
  if (!model.nonlinear) {
    writer_.write_dynamics(chain_, i, step, model.linear, model.linear.offset.vector(step),
                           !(shape.shared_dynamics && shared_parts_written_));
  }
  writer_.write_state_cost(chain_, i, step);
  Slot slot{step, false};
  int index = 0;
  for (const LimitRow& row :
       model.nonlinear ? limits_.at(step) : limits_.at(step, margins_, model.linear)) {
    chain_.set_row(i, index, row.direction.head(shape.states));
    Site& site = chain_.site(i, index);
    site.firm = row.firm;
    site.spread_share = row.on_control ? formulation_->control_spread_share() : 1;
    set_limit(i, index++, row.limit, row.margin);
    slot.contradictory |= row.contradictory;
  }
  slots_[chain_.slot(i)] = slot;
  any_contradiction_ |= slot.contradictory;
  shared_parts_written_ = true;
}

void Window::start_like_previous_stage(int i) {
  for (int row = 0; row < chain_.shape().rows; ++row) {
    Site& site = chain_.site(i, row);
    const Site& before = chain_.site(i - 1, row);
    site.bounds = margin(i, row).apply(site.limit, i);
    const bool alike = site.limit.lower == before.limit.lower &&
                       site.limit.upper == before.limit.upper &&
                       chain_.row(i, row) == chain_.row(i - 1, row);
    if (row < limits_.size() && !alike) continue;
    site.precision = before.precision;
    site.shift = before.shift;
    site.trusted = before.trusted;
    state_of(i, row).offset = state_of(i - 1, row).offset;
  }
}

void Window::set_limit(int i, int row, Interval limit, const Margin& margin) {
  Site& site = chain_.site(i, row);
  site.limit = limit;
  site.bounds = margin.apply(limit, i);
  site.unit_variance = margin.unit_variance;
  state_of(i, row).margin = margin;
  changing_stages_ = std::max(changing_stages_, margin.steady_from() + 1);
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
                       Interval limit) {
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
  site.spread_share = on_control.isZero(0) ? 1 : formulation_->control_spread_share();
  Margin own = margin(i, row);
  if (margin_is_due(i, row)) {
    own = margins_.of(plant(), front_ + i, formulation_->model().nonlinear ? front_ : 0, on_state,
                      on_control, direction_.tail(m));
    if (slopes.size() == n && std::isinf(limit.width())) own = for_edge_of_region(own);
  }
  if (own.reserve > 0) {
    formulation_->prior().neutral(formulation_->model(), front_ + i, control_);
    own.neutral = from_state + on_control.dot(control_);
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

void Window::write_bounds(int count) {
  for (int i = 0; i < count; ++i) {
    for (int row = 0; row < chain_.row_count(i); ++row) {
      Site& site = chain_.site(i, row);
      const Interval old = std::exchange(site.bounds, margin(i, row).apply(site.limit, i));
      // A site with no factor stays trusted while its bounds only widen.
      const bool moved = site.bounds.lower != old.lower || site.bounds.upper != old.upper;
      const bool narrowed = site.bounds.lower > old.lower || site.bounds.upper < old.upper;
      if (narrowed || (moved && site.precision > 0)) site.distrust();
    }
  }
}

void Window::set_start(const Situation& situation) {
  const Model& model = formulation_->model();
  start_.head(model.states) = situation.state;
  if (!limits_.any_on_rate()) return;
  auto previous = start_.segment(model.states, model.controls);
  previous = situation.previous;
  model.saturate(front_, nullptr, previous);  // so that both kinds of limit can be met
  int index = 0;
  for (const LimitRow& row : limits_.at(front_)) {
    if (row.on_rate) {
      set_limit(0, index, situation.has_previous ? row.limit : Interval{}, margin(0, index));
      slots_[chain_.slot(0)].step = -1;
    }
    ++index;
  }
}

int Window::first_contradiction() const {
  for (int i = 0; any_contradiction_ && i < chain_.length(); ++i) {
    if (slots_[chain_.slot(i)].contradictory) return i;
  }
  return -1;
}

void Window::mean_control(int i, Eigen::Ref<Vector> out) {
  const Prior& prior = formulation_->prior();
  prior.neutral(formulation_->model(), front_ + i, out);
  out += prior.spread().matrix(front_ + i).lazyProduct(chain_.noise_mean(i));
}

void Window::read_path(Path& path) {
  const int n = formulation_->model().states;
  chain_.propagate_means(start_);
  path.set_span(front_, chain_.length());
  path.states().row(0) = start_.head(n);
  for (int i = 0; i < chain_.length(); ++i) {
    mean_control(i, control_);
    path.controls().row(i) = control_;
    path.states().row(i + 1) = chain_.mean(i).head(n);
  }
}

void Window::inherit(Window& other) {
  Chain& old = other.chain_;

  const Model& model = formulation_->model();
  move_to({other.front_, other.start_.head(model.states), Vector::Zero(model.controls), false});
  if (old.shape().states != chain_.shape().states) return;
  const double rescale =
      other.formulation_->prior().temperature() / formulation_->prior().temperature();
  for (int row = 0; row < limits_.size(); ++row) {
    for (int was = 0; was < other.limits_.size(); ++was) {
      if (chain_.row(0, row) != old.row(0, was)) continue;
      for (int i = 0; i < chain_.length(); ++i) {
        Site& site = chain_.site(i, row);
        site.precision = rescale * old.site(i, was).precision;
        site.shift = rescale * old.site(i, was).shift;
      }
    }
  }
}

void Window::archive(Archive& archive) {
  chain_.archive(archive);
  margins_.archive(archive);
  archive(slopes_.of_state, slopes_.of_control);
  archive(slots_, row_states_, start_, front_, end_written_, changing_stages_,
          shared_parts_written_, any_contradiction_);
}

}  // namespace pathep
