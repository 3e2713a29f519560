#include "control/window.hpp"

#include <algorithm>

#include "math/threads.hpp"

namespace pathep {
namespace {

// An actuator's limit binds the command and not the noise on top of it.
constexpr double kControlSpreadShare = 0.2;

}  // namespace

Window::Window(std::shared_ptr<const Formulation> formulation)
    : formulation_(std::move(formulation)),
      chain_(formulation_->shape()),
      writer_(*formulation_),
      limits_(formulation_->limits()),
      margins_(formulation_->model(), formulation_->prior(), formulation_->margin()),
      slots_(chain_.shape().capacity),
      site_margins_(slots_.size() * chain_.shape().rows),
      start_(Vector::Zero(chain_.shape().states)) {
  margins_.measure_feedback(formulation_->model().linear, 0);
}

Margin& Window::margin_of(int i, int row) {
  return site_margins_[std::size_t(chain_.slot(i)) * chain_.shape().rows + row];
}

bool Window::move_to(const Situation& situation) {
  const Step step = situation.step;
  const bool warm = step >= front_ && step < front_ + chain_.length();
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
  for (int i = std::max(kept, 1); warm && i < length; ++i) {
    for (int row = 0; row < limits_.size(); ++row) {  // a new stage starts like the one before
      Site& site = chain_.site(i, row);
      const Site& before = chain_.site(i - 1, row);
      site.bounds = margin_of(i, row).apply(site.limit, i);
      if (site.bounds.lower != before.bounds.lower || site.bounds.upper != before.bounds.upper)
        continue;
      site = before;
    }
  }
  set_start(situation);
  return warm;
}

void Window::append() {
  const int i = chain_.length();
  chain_.push_back();
  if (slots_[chain_.slot(i)].step != front_ + i) load(i);
  for (int row = 0; row < chain_.shape().rows; ++row) {
    Site& site = chain_.site(i, row);
    site.clear();
    site.unit_variance = margin_of(i, row).unit_variance;
  }
}

void Window::load(int i) {
  if (i % 256 == 255) checkpoint();
  const Model& model = formulation_->model();
  const ChainShape& shape = chain_.shape();
  const Step step = front_ + i;
  writer_.write_dynamics(chain_, i, step, model.linear, model.linear.offset.vector(step),
                         !(shape.shared_dynamics && shared_parts_written_));
  writer_.write_state_cost(chain_, i, step);
  Slot slot{step, false};
  int index = 0;
  for (const LimitRow& row : limits_.at(step, margins_, model.linear)) {
    chain_.set_row(i, index, row.direction.head(shape.states));
    Site& site = chain_.site(i, index);
    site.firm = row.firm;
    site.spread_share = row.on_control ? kControlSpreadShare : 1;
    set_limit(i, index++, row.limit, row.margin);
    slot.contradictory |= row.contradictory;
  }
  slots_[chain_.slot(i)] = slot;
  any_contradiction_ |= slot.contradictory;
  shared_parts_written_ = true;
}

void Window::set_limit(int i, int row, Interval limit, const Margin& margin) {
  Site& site = chain_.site(i, row);
  site.limit = limit;
  site.bounds = margin.apply(limit, i);
  site.unit_variance = margin.unit_variance;
  margin_of(i, row) = margin;
  changing_stages_ = std::max(changing_stages_, margin.steady_from() + 1);
}

void Window::write_bounds(int count) {
  for (int i = 0; i < count; ++i) {
    for (int row = 0; row < chain_.row_count(i); ++row) {
      Site& site = chain_.site(i, row);
      site.bounds = margin_of(i, row).apply(site.limit, i);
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
      set_limit(0, index, situation.has_previous ? row.limit : Interval{}, margin_of(0, index));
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

void Window::inherit(Window& other) {
  Chain& old = other.chain_;
  if (old.length() == 0) return;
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
  archive(slots_, site_margins_, start_, front_, end_written_, changing_stages_,
          shared_parts_written_, any_contradiction_);
}

}  // namespace pathep
