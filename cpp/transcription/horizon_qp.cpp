#include "transcription/horizon_qp.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/pacer.hpp"
#include "problem/actuator.hpp"

namespace pathep {
namespace {

// How far an interval has moved, or NaN if it has changed its width.
double translation(Interval from, Interval to) {
  if (from.lower == to.lower && from.upper == to.upper) return 0;
  const double width = from.width();
  if (std::isfinite(width) ? std::abs(to.width() - width) > 1e-6 * width
                           : std::isfinite(to.width()))
    return NAN;
  const double moved =
      std::abs(from.lower) < std::abs(from.upper) ? to.lower - from.lower : to.upper - from.upper;
  return std::isfinite(moved) ? moved : NAN;
}

bool is_state_limit(const Row& row) { return row.is_hard() && row.rank < kActuatorRank; }

}  // namespace

HorizonQp::HorizonQp(std::shared_ptr<const Transcription> transcription)
    : transcription_(std::move(transcription)),
      chain_(transcription_->shape()),
      rows_(paced_vector<Rows>(std::size_t(chain_.shape().capacity) * chain_.shape().rows)),
      writer_(*transcription_),
      limits_(transcription_->limits()),
      tightening_(transcription_->problem(), transcription_->passive(), transcription_->margin()),
      control_(transcription_->problem().controls),
      slots_(chain_.shape().capacity),
      states_(paced_vector<decltype(states_)>(rows_.size())),
      start_(Vector::Zero(chain_.shape().states)),
      softened_(Vector::Constant(chain_.shape().rows, kInfinity)) {
  const Problem& problem = transcription_->problem();
  if (!problem.nonlinear) tightening_.measure_ancillary(problem.linear, 0);
}

bool HorizonQp::move_to(const InitialCondition& initial) {
  const Step step = initial.step;
  const bool warm = covers(step), is_next = warm && step - front_ <= 1;
  if (warm) {
    chain_.pop_front(static_cast<int>(step - front_));
  } else {
    chain_.clear(static_cast<int>(step % chain_.shape().capacity));
    reserves_ = Reserves::kAll, decided_ = false;
    local_terminal_cost_ = {};
  }
  front_ = step;
  const bool was_current = warm && !chain_.is_stale();
  const int kept = chain_.length(), length = transcription_->window(step);
  const ChainShape& shape = chain_.shape();
  for (Pacer pacer; chain_.length() < length; append())
    pacer.spend(square(shape.states + 16.0) * (shape.rows + shape.noises));
  if (std::exchange(end_written_, step + length) != step + length) write_end(chain_);
  write_bounds(is_next ? std::min(changing_stages_, length) : length);
  for (int i = kept; warm && i < length; ++i) start_like_previous_stage(i, shape.rows);
  if (was_current && length == kept + 1 && last_stage_is_like_tail()) {
    chain_.backward_through_last();
  } else if (warm && length == kept + 1) {
    for (int i = kept - 1; i >= std::max(length - kSettings.ep.end_stages, length / 2 + 1); --i)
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
  for (int index = 0; index < chain_.shape().rows; ++index) {
    Site& site = chain_.site(i, index);
    site.clear();
    site.variance_ratio = 0;
    state_of(i, index).has_back_off = index < fixed_rows;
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
  writer_.write_costs(chain_, i, step);
  if (shape.noise_sites) transcription_->centre(step, control_);
  Slot slot{step, false};
  int index = 0;
  for (const LimitRow& given :
       problem.nonlinear ? limits_.at(step) : limits_.at(step, tightening_, problem.linear)) {
    chain_.set_row(i, index, given.direction.head(shape.states));
    Row& row = rows_[chain_.index(i, index)];
    row.rank = given.rank;
    state_of(i, index).price = given.price / transcription_->passive().temperature();
    state_of(i, index).on_control = given.on_control;
    if (index < shape.first_state_row()) {  // u = centre + spread w
      const double spread = transcription_->passive().spread().matrix(step)(index, index);
      const auto of_noise = [&](double u) { return (u - control_[index]) / spread; };
      set_limit(i, index, {of_noise(given.limit.lower), of_noise(given.limit.upper)},
                given.back_off.in_units(control_[index], spread));
    } else {
      set_limit(i, index, given.limit, given.back_off);
    }
    ++index;
    slot.contradictory |= given.contradictory;
  }
  slots_[chain_.slot(i)] = slot;
  any_contradiction_ |= slot.contradictory;
  shared_parts_written_ = true;
}

// A soft limit is a cost, and has no back-off.
Interval HorizonQp::tightened(int i, std::size_t index) const {
  const Row& row = rows_[index];
  const BackOff& back_off = states_[index].back_off;
  const Reserves needed = back_off.reserve.of_state ? Reserves::kAll : Reserves::kOfInputs;
  if (row.is_hard()) return back_off.apply(row.limit, i, reserves_ >= needed);
  return i < back_off.first_movable ? Interval{} : row.limit;
}

void HorizonQp::set_limit(int i, int index, Interval limit, const BackOff& back_off) {
  const std::size_t at = chain_.index(i, index);
  Row& row = rows_[at];
  states_[at].back_off = back_off;
  row.limit = limit;
  row.price = std::min(states_[at].price, softened_[index]);
  row.bounds = tightened(i, at);
  row.unit_variance = back_off.unit_variance;
  row.spread_share = transcription_->spread_share(row, states_[at].on_control);
  changing_stages_ = std::max(changing_stages_, back_off.steady_from() + 1);
  has_reserves_ |= back_off.reserve.size > 0;
}

void HorizonQp::soften(const Vector& prices) {
  softened_ = prices;
  for (int i = 0; i < chain_.length(); ++i) {
    for (int index = 0; index < chain_.shape().rows; ++index) {
      set_limit(i, index, row(i, index).limit, back_off(i, index));
      chain_.site(i, index).distrust();
    }
  }
}

// Writes the bounds of the first `count` stages again, from their limits and back-offs.
void HorizonQp::write_bounds(int count) {
  cuts_a_back_off_ = false;
  for (int i = 0; i < count; ++i) {
    for (int index = 0; index < chain_.row_count(i); ++index) {
      Site& site = chain_.site(i, index);
      const std::size_t at = chain_.index(i, index);
      Row& row = rows_[at];
      const Interval old = std::exchange(row.bounds, tightened(i, at));
      // A site with no factor stays trusted while its bounds only widen.
      const bool moved = row.bounds.lower != old.lower || row.bounds.upper != old.upper;
      const bool narrowed = row.bounds.lower > old.lower || row.bounds.upper < old.upper;
      if (narrowed || (moved && site.precision > 0)) site.distrust();
      const BackOff& back_off = states_[at].back_off;
      cuts_a_back_off_ |=
          i == back_off.relative_degree && back_off.is_cut_by(row.limit) && is_state_limit(row);
    }
  }
}

void HorizonQp::start_like_previous_stage(int i, int rows) {
  for (int index = 0; index < rows; ++index) {
    Site& site = chain_.site(i, index);
    const Site& before = chain_.site(i - 1, index);
    const std::size_t at = chain_.index(i, index);
    rows_[at].bounds = tightened(i, at);
    const bool is_linear = index < limits_.size();
    const double moved = is_linear ? translation(row(i - 1, index).limit, rows_[at].limit) : 0;
    if (std::isnan(moved) || (is_linear && chain_.row(i, index) != chain_.row(i - 1, index)))
      continue;
    site.precision = before.precision;
    site.shift = before.shift + before.precision * moved;
    site.mean = before.mean + moved;
    site.variance_ratio = before.variance_ratio;
    site.trusted = {before.trusted.lower + moved, before.trusted.upper + moved};
    states_[at].offset = state_of(i - 1, index).offset;
  }
}

// Whether the messages, which had the tail in the last stage's place, can wait for the next sweep
// that gets so far. Its sites must be not much stiffer than the tail's springs.
bool HorizonQp::last_stage_is_like_tail() {
  const int last = chain_.length() - 1;
  for (int index = 0; index < chain_.row_count(last); ++index) {
    const Site& site = chain_.site(last, index);
    const double squared_width =
        std::max(square(row(last, index).limit.width()), row(last, index).unit_variance);
    if (site.precision > 0 && site.precision * squared_width > kSettings.terminal_cost.like_spring *
                                                                   kSettings.terminal_cost.spring)
      return false;
  }
  return !transcription_->has_end_cost(front_ + last) && !transcription_->has_local_terminal_cost();
}

// With no previous control, the first move is free.
void HorizonQp::set_start(const InitialCondition& initial) {
  const Problem& problem = transcription_->problem();
  start_.head(problem.states) = initial.state;
  has_previous_ = initial.has_previous;
  if (!transcription_->carries_rate()) return;
  auto previous = start_.segment(problem.states, problem.controls);
  previous = initial.previous;
  if (limits_.any_on_rate() || !has_previous_)
    saturate(problem, front_, nullptr, previous);  // so that both kinds of limit can be met
  if (!problem.rate_cost.empty()) writer_.write_costs(chain_, 0, front_, has_previous_);
  slots_[chain_.slot(0)].step = -1;
  int index = 0;
  for (const LimitRow& given : limits_.at(front_)) {
    if (given.on_rate)
      set_limit(0, index, has_previous_ ? given.limit : Interval{}, back_off(0, index));
    ++index;
  }
}

HorizonQp::Reserves HorizonQp::reserves_needed() {
  Reserves needed = Reserves::kNone;
  for (int index = 0; index < chain_.shape().rows; ++index) {
    Interval gaps = kEmptyInterval;
    double scale = 0;
    bool needs_feedback = false;
    for (int i = 0; i < chain_.length(); ++i) {
      if (index >= chain_.row_count(i) || !is_state_limit(row(i, index)) ||
          row(i, index).limit.is_open())
        continue;
      const double gap = -row(i, index).limit.excess(chain_.site(i, index).mean);
      gaps = hull(gaps, {gap, gap});
      needs_feedback |= back_off(i, index).reserve.needs_feedback;
      scale = std::max({scale, back_off(i, index).last, std::sqrt(row(i, index).unit_variance)});
    }
    if (!(gaps.lower < kSettings.tightening.far_limit * (gaps.width() + scale))) continue;
    if (needs_feedback) return Reserves::kAll;
    needed = Reserves::kOfInputs;
  }
  return needed;
}

bool HorizonQp::decide_reserves() {
  const Reserves needed = reserves_needed();
  decided_ = true;
  if (std::exchange(reserves_, needed) == needed) return false;
  write_bounds(chain_.length());
  return true;
}

int HorizonQp::first_contradiction() const {
  for (int i = 0; any_contradiction_ && i < chain_.length(); ++i) {
    if (slots_[chain_.slot(i)].contradictory) return i;
  }
  return -1;
}

// The steps that no control can move have had their noise, so they count only if they are broken.
MarginKept HorizonQp::margin_kept() {
  MarginKept least{kInfinity};
  for (int i = 0; i < chain_.length(); ++i) {
    for (int index = 0; index < chain_.row_count(i); ++index) {
      const Interval limit = row(i, index).limit;
      const double mean = chain_.site(i, index).mean;
      const bool counts =
          breaks_limit(chain_, rows_, i, index) ||
          (i >= back_off(i, index).relative_degree && back_off(i, index).deviation > 0);
      const double kept = -limit.excess(mean) / back_off(i, index).deviation;
      if (!counts || !is_state_limit(row(i, index)) || !(kept < least.deviations)) continue;
      RowSource source = state_of(i, index).source;
      if (index < limits_.size()) {
        const LimitRow& given = limits_.at(front_ + i)[index];
        source = mean - limit.lower < limit.upper - mean ? given.lower_source : given.upper_source;
      }
      least = {kept, front_ + i, source.index, source.row};
    }
  }
  return least;
}

const TerminalCost* HorizonQp::tail() const {
  const TerminalCost& table = transcription_->has_local_terminal_cost()
                                  ? local_terminal_cost_
                                  : transcription_->terminal_cost();
  return transcription_->has_end_cost(end_written_) || table.empty() ? nullptr : &table;
}

void HorizonQp::write_end(Chain& chain) const {
  if (const TerminalCost* table = tail()) return table->write(chain, end_written_);
  write_quadratic(transcription_->problem().end_cost, 0, transcription_->passive().temperature(),
                  chain.end_precision(), chain.end_shift());
}

double HorizonQp::terminal_cost() {
  const TerminalCost* table = tail();
  return table != nullptr ? table->cost(end_written_, chain_.mean(chain_.length() - 1)) : 0;
}

void HorizonQp::mean_control(Chain& chain, int i, Eigen::Ref<Vector> out) const {
  transcription_->centre(front_ + i, out);
  out += transcription_->passive().spread().matrix(front_ + i).lazyProduct(chain.noise_mean(i));
}

void HorizonQp::read_path(Chain& chain, Path& path) {
  const int n = transcription_->problem().states;
  path.set_span(front_, chain.length());
  path.states().row(0) = start_.head(n);
  for (int i = 0; i < chain.length(); ++i) {
    mean_control(chain, i, control_);
    path.controls().row(i) = control_;
    path.states().row(i + 1) = chain.mean(i).head(n);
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
  for (int index = 0; index < limits_.size(); ++index) {
    for (int was = 0; was < other.limits_.size(); ++was) {
      const bool on_noise = index < noise_rows;
      if (on_noise ? was != index
                   : chain_.row(0, index) != old.row(0, was) ||
                         row(0, index).rank != other.row(0, was).rank ||
                         row(0, index).is_hard() != other.row(0, was).is_hard())
        continue;
      for (int i = 0; i < chain_.length(); ++i) {
        Site& site = chain_.site(i, index);
        site.precision = (on_noise ? 1 : rescale) * old.site(i, was).precision;
        site.shift = (on_noise ? std::sqrt(rescale) : rescale) * old.site(i, was).shift;
        site.variance_ratio = old.site(i, was).variance_ratio;
      }
    }
  }
}

void HorizonQp::archive_stages(Archive& archive) {
  chain_.archive(archive);
  tightening_.archive(archive);
  local_terminal_cost_.archive(archive);
  archive(rows_, slots_, states_, start_, front_, end_written_, changing_stages_,
          shared_parts_written_, any_contradiction_, has_previous_, has_reserves_, reserves_,
          decided_, cuts_a_back_off_);
}

}  // namespace pathep
