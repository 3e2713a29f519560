#include "transcription/horizon_qp.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/pacer.hpp"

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

}  // namespace

HorizonQp::HorizonQp(std::shared_ptr<const Transcription> transcription)
    : transcription_(std::move(transcription)),
      chain_(transcription_->shape()),
      rows_(paced_vector<Rows>(std::size_t(chain_.shape().capacity) * chain_.shape().rows)),
      writer_(*transcription_),
      limits_(transcription_->limits()),
      responder_(transcription_->problem(), transcription_->passive(),
                 transcription_->margins().of_states > 0),
      control_(transcription_->problem().controls),
      tube_(*transcription_),
      terminal_set_(*transcription_),
      reach_(*transcription_),
      pricer_(chain_.shape()),
      responses_(paced_vector<decltype(responses_)>(rows_.size())),
      slots_(chain_.shape().capacity),
      states_(paced_vector<decltype(states_)>(rows_.size())),
      start_(Vector::Zero(chain_.shape().states)),
      softened_(Vector::Constant(chain_.shape().rows, kInfinity)) {
  const Problem& problem = transcription_->problem();
  forget();
  if (!problem.nonlinear) return;
  jacobians_.states = problem.states;
  jacobians_.controls = problem.controls;
  jacobians_.of_state.setZero(chain_.shape().capacity, problem.states * problem.states);
  jacobians_.of_control.setZero(chain_.shape().capacity, problem.states * problem.controls);
}

const Jacobians& HorizonQp::plant() const {
  const Problem& problem = transcription_->problem();
  return problem.nonlinear ? static_cast<const Jacobians&>(jacobians_) : problem.linear;
}

void HorizonQp::forget(bool keep_margins) {
  chain_.clear();
  margin_price_ = {};
  if (!keep_margins || schedule_.is_makeshift) forget_margins();
}

void HorizonQp::forget_margins() {
  all_bounds_stale_ = terminal_rows_stale_ = true;
  tube_.forget();
  terminal_set_.forget();
  schedule_ = {};
  if (transcription_->has_tube() || transcription_->has_terminal_set())
    schedule_.rounds_left = kSettings.margins.first_rounds;
}

bool HorizonQp::move_to(const InitialCondition& initial) {
  const Step step = initial.step;
  const bool warm = covers(step), is_next = warm && step - front_ <= 1;
  const int last_slot = chain_.slot(std::max(chain_.length() - 1, 0));
  if (warm) {
    chain_.pop_front(static_cast<int>(step - front_));
  } else {
    if (chain_.length() > 0) forget();
    chain_.clear(static_cast<int>(step % chain_.shape().capacity));
    local_terminal_cost_ = {};
  }
  front_ = step;
  const bool was_current = warm && !chain_.is_stale();
  const int kept = chain_.length(), length = transcription_->window(step);
  const ChainShape& shape = chain_.shape();
  const int rows = transcription_->stage_rows();
  if (kept > 0 && length > kept) chain_.drop_rows(kept - 1, rows);
  for (Pacer pacer; chain_.length() < length; append())
    pacer.spend(square(shape.states + 16.0) * (rows + shape.noises));
  if (std::exchange(end_written_, step + length) != step + length) write_end(chain_);
  for (int i = kept; warm && i < length; ++i) start_like_previous_stage(i, rows);
  if (warm && length > kept) move_terminal_sites(last_slot);
  all_bounds_stale_ |= !is_next;
  if (warm && transcription_->is_linear()) finish_rows(true);
  if (was_current && length == kept + 1 && last_stage_is_like_tail()) {
    chain_.backward_through_last();
  } else if (warm && length == kept + 1) {
    for (int i = kept - 1; i >= std::max(length - kSettings.ep.end_stages, length / 2 + 1); --i)
      start_like_previous_stage(i, limits_.size());
  }
  set_start(initial);
  if (!warm && transcription_->is_linear()) finish_rows(true);
  return warm;
}

void HorizonQp::load_window(Step step) {
  chain_.clear(static_cast<int>(step % chain_.shape().capacity));
  front_ = step;
  while (chain_.length() < transcription_->window(step)) append();
  end_written_ = step + chain_.length();
  write_end(chain_);
}

void HorizonQp::jump_to(Step step, const VectorView& start) {
  load_window(step);
  start_ = start;
  has_previous_ = all_bounds_stale_ = true;
  finish_rows(true);
}

void HorizonQp::append() {
  const int i = chain_.length();
  chain_.push_back();
  if (slots_[chain_.slot(i)].step != front_ + i) load(i);
  const int fixed_rows = transcription_->problem().nonlinear ? 0 : limits_.size();
  chain_.set_row_count(i, transcription_->stage_rows());
  for (int index = 0; index < transcription_->stage_rows(); ++index) {
    Site& site = chain_.site(i, index);
    site.clear();
    site.variance_ratio = 0;
    state_of(i, index).has_response = index < fixed_rows;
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
       problem.nonlinear ? limits_.at(step) : limits_.at(step, responder_, problem.linear)) {
    chain_.set_row(i, index, given.direction.head(shape.states));
    Row& row = rows_[chain_.index(i, index)];
    row.rank = given.rank;
    state_of(i, index).price = given.price / transcription_->passive().temperature();
    state_of(i, index).on_control = given.on_control;
    if (index < shape.first_state_row()) {  // u = centre + spread w
      const double spread = transcription_->passive().spread().matrix(step)(index, index);
      const auto of_noise = [&](double u) { return (u - control_[index]) / spread; };
      set_limit(i, index, {of_noise(given.limit.lower), of_noise(given.limit.upper)},
                given.response.in_units(spread));
    } else {
      set_limit(i, index, given.limit, given.response);
    }
    ++index;
    slot.contradictory |= given.contradictory;
  }
  slots_[chain_.slot(i)] = slot;
  any_contradiction_ |= slot.contradictory;
  shared_parts_written_ = true;
}

void HorizonQp::set_limit(int i, int index, Interval limit, const RowResponse& response) {
  const std::size_t at = chain_.index(i, index);
  Row& row = rows_[at];
  responses_[at] = response;
  row.limit = limit;
  row.price = std::min(states_[at].price, softened_[index]);
  row.unit_variance = response.unit_variance;
  write_bounds(i, index);
  row.spread_share = transcription_->spread_share(row, states_[at].on_control);
  if (response.relative_degree != RowResponse::kNever)
    changing_stages_ = std::max(changing_stages_, response.relative_degree + 1);
}

void HorizonQp::soften(const Vector& prices) {
  softened_ = prices;
  for (int i = 0; i < chain_.length(); ++i) {
    for (int index = 0; index < transcription_->stage_rows(); ++index) {
      set_limit(i, index, row(i, index).limit, response(i, index));
      chain_.site(i, index).distrust();
    }
  }
}

void HorizonQp::start_like_previous_stage(int i, int rows) {
  for (int index = 0; index < rows; ++index) {
    Site& site = chain_.site(i, index);
    const Site& before = chain_.site(i - 1, index);
    const std::size_t at = chain_.index(i, index);
    write_bounds(i, index);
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
  for (int index = 0; index < transcription_->stage_rows() + terminal_set_.size(); ++index) {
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
  transcription_->write_start(initial, start_);
  has_previous_ = initial.has_previous;
  if (!transcription_->carries_rate()) return;

  if (!problem.rate_cost.empty()) writer_.write_costs(chain_, 0, front_, has_previous_);
  slots_[chain_.slot(0)].step = -1;
  int index = 0;
  for (const LimitRow& given : limits_.at(front_)) {
    if (given.on_rate)
      set_limit(0, index, has_previous_ ? given.limit : Interval{}, response(0, index));
    ++index;
  }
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
    for (int index = 0; index < std::min(chain_.row_count(i), transcription_->stage_rows());
         ++index) {
      const Interval limit = row(i, index).limit;
      const double mean = chain_.site(i, index).mean;
      const bool counts = breaks_limit(chain_, rows_, i, index) ||
                          (i >= response(i, index).relative_degree && row(i, index).deviation > 0);
      const double kept = -limit.excess(mean) / row(i, index).deviation;
      if (!counts || !is_state_limit(row(i, index)) || row(i, index).is_past_horizon ||
          !(kept < least.deviations))
        continue;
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
  transcription_->control(front_ + i, chain.noise_mean(i), out);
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
  int same_rows = 0;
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
        site.mean = old.site(i, was).mean / (on_noise ? 1 / std::sqrt(rescale) : 1);
      }
      same_rows += static_cast<int>(was == index);
    }
  }
  margin_price_ = {};
  schedule_.since_update = 0;
  if (same_rows < limits_.size() || old.shape().rows != chain_.shape().rows ||
      transcription_->first_obstacle_row() != other.transcription_->first_obstacle_row())
    return;
  if (other.tube_.is_fitted() != transcription_->has_tube() || other.schedule_.is_makeshift) return;
  tube_.inherit(other.tube_, rescale);
  terminal_set_.inherit(other.terminal_set_);
  schedule_ = other.schedule_;
  schedule_.since_update = 0;
  schedule_.must_refit = true;
  schedule_.is_lone_update = other.schedule_.is_lone_update ||
                             other.schedule_.since_update >= kSettings.margins.longest_period;
}

void HorizonQp::archive_stages(Archive& archive) {
  chain_.archive(archive);
  tube_.archive(archive);
  terminal_set_.archive(archive);
  local_terminal_cost_.archive(archive);
  archive(rows_, slots_, states_, start_, front_, end_written_, changing_stages_,
          shared_parts_written_, any_contradiction_, has_previous_, schedule_, margin_price_,
          responses_, jacobians_.of_state, jacobians_.of_control, trusted_steps_,
          terminal_rows_stale_, all_bounds_stale_, cuts_a_back_off_);
}

}  // namespace pathep
