#include "transcription/horizon_qp.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/pacer.hpp"
#include "qp/sweep.hpp"

namespace pathep {
namespace {

constexpr int kEndStages = 5;

// How far an interval has moved, or NaN if it has changed its width.
double translation(Interval from, Interval to) {
  if (from.lower == to.lower && from.upper == to.upper) return 0;
  const double width = from.width();
  if (std::isfinite(width) ? std::abs(to.width() - width) > 1e-6 * width
                           : std::isfinite(to.width()))
    return NAN;
  const double moved = std::isfinite(from.lower) ? to.lower - from.lower : to.upper - from.upper;
  return std::isfinite(moved) ? moved : NAN;
}

}  // namespace

HorizonQp::HorizonQp(std::shared_ptr<const Transcription> transcription)
    : transcription_(std::move(transcription)),
      chain_(transcription_->shape()),
      writer_(*transcription_),
      limits_(transcription_->limits()),
      tightening_(transcription_->problem(), transcription_->passive(), transcription_->margin()),
      slots_(chain_.shape().capacity),
      row_states_(paced_vector<decltype(row_states_)>(slots_.size() * chain_.shape().rows)),
      start_(Vector::Zero(chain_.shape().states)),
      control_(transcription_->problem().controls) {
  const Problem& problem = transcription_->problem();
  if (!problem.nonlinear) tightening_.measure_feedback(problem.linear, 0);
}

bool HorizonQp::move_to(const InitialCondition& initial) {
  const Step step = initial.step;
  const bool warm = covers(step);
  if (warm) {
    chain_.pop_front(static_cast<int>(step - front_));
  } else {
    chain_.clear(static_cast<int>(step % chain_.shape().capacity));
  }
  front_ = step;
  const bool was_current = warm && !chain_.is_stale();
  const int kept = chain_.length(), length = transcription_->window(step);
  const ChainShape& shape = chain_.shape();
  for (Pacer pacer; chain_.length() < length; append()) {
    pacer.spend(square(shape.states + 16.0) * (shape.rows + shape.noises));
  }
  if (end_written_ != step + length) {
    end_written_ = step + length;
    transcription_->write_end(chain_, end_written_);
  }
  write_bounds(warm ? std::min(changing_stages_, length) : length);
  for (int i = kept; warm && i < length; ++i) start_like_previous_stage(i, shape.rows);
  if (was_current && length == kept + 1 && last_stage_is_like_tail()) {
    chain_.backward_through_last();
  } else if (warm && length == kept + 1) {
    // The last few sites owe more to where the window ends than to their own steps.
    for (int i = kept - 1; i >= std::max(length - kEndStages, length / 2 + 1); --i)
      start_like_previous_stage(i, limits_.size());
  }
  set_start(initial);
  return warm;
}

void HorizonQp::append() {
  const int i = chain_.length();
  chain_.push_back();
  if (slots_[chain_.slot(i)].step != front_ + i) load(i);
  const int fixed_rows = transcription_->problem().nonlinear ? 0 : limits_.size();
  for (int row = 0; row < chain_.shape().rows; ++row) {
    Site& site = chain_.site(i, row);
    site.clear();
    site.unit_variance = margin(i, row).unit_variance;
    state_of(i, row).has_margin = row < fixed_rows;
  }
}

void HorizonQp::load(int i) {
  const Problem& problem = transcription_->problem();
  const ChainShape& shape = chain_.shape();
  const Step step = front_ + i;
  if (!problem.nonlinear) {
    writer_.write_dynamics(chain_, i, step, problem.linear, problem.linear.offset.vector(step),
                           !(shape.shared_dynamics && shared_parts_written_));
  }
  writer_.write_state_cost(chain_, i, step);
  if (shape.noise_sites) transcription_->passive().cheapest(problem, step, control_);
  Slot slot{step, false};
  int index = 0;
  for (const LimitRow& row :
       problem.nonlinear ? limits_.at(step) : limits_.at(step, tightening_, problem.linear)) {
    chain_.set_row(i, index, row.direction.head(shape.states));
    Site& site = chain_.site(i, index);
    site.firm = row.firm;
    site.spread_share = transcription_->spread_share(row);
    if (index < shape.first_state_row()) {  // u = neutral + spread w
      const double spread = transcription_->passive().spread().matrix(step)(index, index);
      const auto of_noise = [&](double u) { return (u - control_[index]) / spread; };
      set_limit(i, index, {of_noise(row.limit.lower), of_noise(row.limit.upper)},
                row.margin.in_units(control_[index], spread));
    } else {
      set_limit(i, index, row.limit, row.margin);
    }
    ++index;
    slot.contradictory |= row.contradictory;
  }
  slots_[chain_.slot(i)] = slot;
  any_contradiction_ |= slot.contradictory;
  shared_parts_written_ = true;
}

void HorizonQp::start_like_previous_stage(int i, int rows) {
  for (int row = 0; row < rows; ++row) {
    Site& site = chain_.site(i, row);
    const Site& before = chain_.site(i - 1, row);
    site.bounds = margin(i, row).apply(site.limit, i);
    const double moved = row < limits_.size() ? translation(before.limit, site.limit) : 0;
    if (std::isnan(moved) || (row < limits_.size() && chain_.row(i, row) != chain_.row(i - 1, row)))
      continue;
    site.precision = before.precision;
    site.shift = before.shift + before.precision * moved;
    site.trusted = {before.trusted.lower + moved, before.trusted.upper + moved};
    state_of(i, row).offset = state_of(i - 1, row).offset;
  }
}

// Whether the messages, which had the tail in the last stage's place, can wait for the next sweep
// that gets so far. Its sites must be not much stiffer than the tail's springs.
bool HorizonQp::last_stage_is_like_tail() {
  const int last = chain_.length() - 1;
  for (int row = 0; row < chain_.row_count(last); ++row) {
    const Site& site = chain_.site(last, row);
    const double squared_width = std::max(square(site.limit.width()), site.unit_variance);
    if (site.precision > 0 && site.precision * squared_width > 1.5 * kTailSpring) return false;
  }
  return !transcription_->has_end_cost(front_ + last);
}

void HorizonQp::set_limit(int i, int row, Interval limit, const BackOff& margin) {
  Site& site = chain_.site(i, row);
  site.limit = limit;
  site.bounds = margin.apply(limit, i);
  site.unit_variance = margin.unit_variance;
  state_of(i, row).margin = margin;
  changing_stages_ = std::max(changing_stages_, margin.steady_from() + 1);
}

void HorizonQp::write_bounds(int count) {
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

bool HorizonQp::bound_faint_rows() {
  chain_.propagate_means(start_);
  bool broken = false;
  for (int i = 0; i < chain_.length(); ++i) {
    for (int row = 0; row < chain_.row_count(i); ++row) {
      if (!breaks_limit(chain_.site(i, row))) continue;
      if (i < margin(i, row).first_movable || i >= margin(i, row).reach) return false;
      broken = true;
    }
  }
  for (int i = 0; broken && i < chain_.length(); ++i) {
    for (int row = 0; row < chain_.row_count(i); ++row) {
      Site& site = chain_.site(i, row);
      if (i >= margin(i, row).first_movable && i < margin(i, row).reach) site.bounds = site.limit;
    }
  }
  return broken;
}

void HorizonQp::set_start(const InitialCondition& initial) {
  const Problem& problem = transcription_->problem();
  start_.head(problem.states) = initial.state;
  if (!limits_.any_on_rate()) return;
  auto previous = start_.segment(problem.states, problem.controls);
  previous = initial.previous;
  problem.saturate(front_, nullptr, previous);  // so that both kinds of limit can be met
  int index = 0;
  for (const LimitRow& row : limits_.at(front_)) {
    if (row.on_rate) {
      set_limit(0, index, initial.has_previous ? row.limit : Interval{}, margin(0, index));
      slots_[chain_.slot(0)].step = -1;
    }
    ++index;
  }
}

int HorizonQp::first_contradiction() const {
  for (int i = 0; any_contradiction_ && i < chain_.length(); ++i) {
    if (slots_[chain_.slot(i)].contradictory) return i;
  }
  return -1;
}

void HorizonQp::mean_control(int i, Eigen::Ref<Vector> out) {
  const PassiveDynamics& passive = transcription_->passive();
  passive.cheapest(transcription_->problem(), front_ + i, out);
  out += passive.spread().matrix(front_ + i).lazyProduct(chain_.noise_mean(i));
}

void HorizonQp::read_path(Path& path) {
  const int n = transcription_->problem().states;
  chain_.propagate_means(start_);
  path.set_span(front_, chain_.length());
  path.states().row(0) = start_.head(n);
  for (int i = 0; i < chain_.length(); ++i) {
    mean_control(i, control_);
    path.controls().row(i) = control_;
    path.states().row(i + 1) = chain_.mean(i).head(n);
  }
}

void HorizonQp::inherit(HorizonQp& other) {
  Chain& old = other.chain_;

  const Problem& problem = transcription_->problem();
  move_to({other.front_, other.start_.head(problem.states), Vector::Zero(problem.controls), false});
  const int noise_rows = chain_.shape().first_state_row();
  if (old.shape().states != chain_.shape().states || old.shape().first_state_row() != noise_rows)
    return;
  const double rescale =
      other.transcription_->passive().temperature() / transcription_->passive().temperature();
  for (int row = 0; row < limits_.size(); ++row) {
    for (int was = 0; was < other.limits_.size(); ++was) {
      if (row < noise_rows ? was != row : chain_.row(0, row) != old.row(0, was)) continue;
      for (int i = 0; i < chain_.length(); ++i) {
        Site& site = chain_.site(i, row);
        site.precision = (row < noise_rows ? 1 : rescale) * old.site(i, was).precision;
        site.shift = (row < noise_rows ? std::sqrt(rescale) : rescale) * old.site(i, was).shift;
      }
    }
  }
}

void HorizonQp::archive_stages(Archive& archive) {
  chain_.archive(archive);
  tightening_.archive(archive);
  archive(slots_, row_states_, start_, front_, end_written_, changing_stages_,
          shared_parts_written_, any_contradiction_);
}

}  // namespace pathep
