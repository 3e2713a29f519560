// The part of HorizonQp that writes the rows' bounds, and keeps what they rest on up to date.
#include <algorithm>
#include <cmath>
#include <utility>

#include "transcription/horizon_qp.hpp"

namespace pathep {
namespace {

constexpr const Settings::Margins& kMargins = kSettings.margins;

// The margin gives way at this force, and stiffens over that length.
void let_yield(Row& row, double force, double length) {
  row.margin_force = force;
  row.margin_compliance = force < kInfinity ? length / (kMargins.stiffening * force) : 0;
}

}  // namespace

// A tiny deviation, as of a control that feedback hardly uses, would price its margin past all
// digits.
double HorizonQp::priced_length(const Row& row, const Site& site) const {
  if (row.rank < kActuatorRank && !row.is_past_horizon) return row.deviation;
  return std::max(row.deviation, kMargins.least_length * margin_price_.noise *
                                     std::sqrt(reference_variance(row, site)));
}

// A small change of a later back-off can wait.
bool HorizonQp::can_wait(int i, int index) const {
  const double now = deviation(i, index);
  return i > response(i, index).relative_degree &&
         std::abs(now - row(i, index).deviation) < kSettings.tube.stale_back_off * now;
}

// A soft limit is a cost, and has no back-off.
double HorizonQp::held_back_off(int i, int index) const {
  const Row& own = row(i, index);
  return own.is_hard() && i >= response(i, index).relative_degree
             ? transcription_->margins().back_off(own.rank, response(i, index), own.deviation)
             : 0;
}

void HorizonQp::write_bounds(int i, int index, bool exact) {
  const std::size_t at = chain_.index(i, index);
  Row& row = rows_[at];
  const RowResponse& own = responses_[at];
  if (exact || !can_wait(i, index)) row.deviation = deviation(i, index);
  const double held = held_back_off(i, index);
  row.bounds = i < own.first_movable ? Interval{} : inset(row.limit, held);
  if (held > own.least_back_off && transcription_->has_tube() && margin_price_.of_deviation > 0) {
    const bool at_once = i == 0 && states_[at].on_control && is_state_limit(row);
    const double length = priced_length(row, chain_.site_at(at));
    let_yield(row, (at_once ? kMargins.price_at_once : 1) * margin_price_.of_deviation / length,
              length);
  } else {
    let_yield(row, kInfinity, 0);
  }
}

void HorizonQp::rewrite_bounds(int count, bool exact) {
  cuts_a_back_off_ = false;
  for (int i = 0; i < count; ++i) {
    const int rows = std::min(chain_.row_count(i), transcription_->stage_rows());
    for (int index = 0; index < rows; ++index) {
      const Row& row = rows_[chain_.index(i, index)];
      if (exact || !can_wait(i, index)) {
        const Interval old = row.bounds;
        write_bounds(i, index, true);
        follow_bounds(chain_.site(i, index), old, row.bounds);
      }
      cuts_a_back_off_ |= is_state_limit(row) && i >= response(i, index).relative_degree &&
                          transcription_->margins().of_states * row.deviation >
                              kSettings.tube.largest_inset * row.limit.width();
    }
  }
}

void HorizonQp::move_terminal_sites(int from_slot) {
  const int last = chain_.length() - 1, first = transcription_->stage_rows();
  const std::size_t from = std::size_t(from_slot) * chain_.shape().rows;
  if (terminal_rows_stale_ || terminal_set_.size() == 0) return;
  chain_.set_row_count(last, first + terminal_set_.size());
  for (int index = first; index < first + terminal_set_.size(); ++index) {
    chain_.site(last, index) = chain_.site_at(from + index);
    rows_[chain_.index(last, index)] = rows_[from + index];
    if (chain_.site(last, index).precision > 0) chain_.site(last, index).distrust();
  }
}

double HorizonQp::terminal_deviation(int k) const {
  const int last = chain_.length() - 1;
  const TerminalSet::Sample& sample = terminal_set_.sample(k);
  return std::max(tube_.deviation(last + sample.ahead, sample.source),
                  deviation(last, sample.source));
}

// They are margins, but for an unstable plant: there they outrank their own limits, as a plan that
// ends outside may be past saving.
TerminalRow HorizonQp::terminal_row(int k) const {
  const int last = chain_.length() - 1, source = terminal_set_.sample(k).source;
  const Row& given = row(last, source);
  return {
      source, terminal_set_.sample(k).offset,
      transcription_->margins().back_off(given.rank, response(last, source), terminal_deviation(k)),
      given.is_hard(), terminal_set_.is_unstable()};
}

void HorizonQp::write_terminal_rows() {
  if (!transcription_->has_terminal_set()) return;
  const int last = chain_.length() - 1, first = transcription_->stage_rows();
  const Step remaining = transcription_->problem().steps - (front_ + chain_.length());
  const int count = remaining > 0 ? terminal_set_.size() : 0;
  if (std::exchange(terminal_rows_stale_, false))
    chain_.set_row_count(last, std::min(chain_.row_count(last), first));
  for (int index = chain_.row_count(last); index < first + count; ++index) {
    chain_.site(last, index) = {};
    rows_[chain_.index(last, index)] = {};
  }
  if (chain_.row_count(last) != first + count) chain_.set_row_count(last, first + count);
  for (int k = 0; k < count; ++k) {
    const int source = terminal_set_.sample(k).source;
    const Row& given = row(last, source);
    Row& row = rows_[chain_.index(last, first + k)];
    if (chain_.row(last, first + k) != terminal_set_.direction(k) || !chain_.shape().shared_rows)
      chain_.set_row(last, first + k, terminal_set_.direction(k));
    chain_.site(last, first + k).axis = -1;
    const Interval old = row.bounds;
    terminal_row(k).write_bounds(
        transcription_->resting_limit(source, given, front_ + chain_.length()), row);
    const double steady = terminal_deviation(k);
    row.rank = std::min(given.rank, kActuatorRank - 2) + 1;
    row.unit_variance = 0;
    row.spread_share = given.spread_share;
    row.is_past_horizon = true;

    row.deviation = steady > 0 ? steady : std::sqrt(given.unit_variance);
    const double price = kSettings.terminal_set.price * margin_price_.of_deviation;
    let_yield(row, price > 0 ? price / priced_length(row, chain_.site(last, first + k)) : kInfinity,
              std::max(steady, kSettings.terminal_set.softest * terminal_set_.room(source)));
    follow_bounds(chain_.site(last, first + k), old, row.bounds);
  }
}

bool HorizonQp::is_held_by_terminal_set() {
  const int last = chain_.length() - 1;
  for (int index = transcription_->stage_rows(); index < chain_.row_count(last); ++index) {
    if (chain_.site(last, index).precision > 0) return true;
  }
  return false;
}

// Noise costs margin at the nearest steps. Where it is lost at the later ones, or the plan ends
// outside its terminal set, or an unstable plant breaks a limit, the plan may only lack the steps.
bool HorizonQp::lacks_steps(const Outcome& last) {
  if (end_written_ == transcription_->problem().steps) return false;
  // The terminal set takes its limits from the last stage, and a first move has none.
  if (transcription_->has_terminal_set() && chain_.length() == 1 && !has_previous_ &&
      limits_.any_on_rate())
    return true;
  if (terminal_set_.size() == 0 || terminal_set_.is_empty()) return terminal_set_.is_empty();
  if (last.status != Status::kOk) return last.diagnosis.step >= 0 && terminal_set_.is_unstable();
  const int end = chain_.length() - 1;

  for (int index = transcription_->stage_rows();
       last.work.margins_relaxed && index < chain_.row_count(end); ++index) {
    const int source = terminal_set_.sample(index - transcription_->stage_rows()).source;
    if (!terminal_rows_stale_ && is_state_limit(row(end, source)) &&
        lacks_steps_for(row(end, index), chain_.site(end, index).mean, transcription_->margins()))
      return true;
  }
  for (int i = chain_.length() / 2; last.work.margins_relaxed && i < chain_.length(); ++i) {
    for (int index = 0; index < limits_.size(); ++index) {
      if (lacks_steps_for(row(i, index), chain_.site(i, index).mean, transcription_->margins()))
        return true;
    }
  }
  return false;
}

bool HorizonQp::meets_limit_out_of_reach(const Path& path) {
  const int last = chain_.length() - 1, n = transcription_->problem().states;
  const int steps =
      static_cast<int>(std::min({transcription_->longer_horizon() - chain_.length(), trusted_steps_,
                                 transcription_->problem().steps - end_written_}));
  const int first = transcription_->rows_in_terminal_set(end_written_),
            end = std::min(chain_.row_count(last), transcription_->stage_rows());
  reach_.begin(path, plant(), steps);
  for (int index = first; index < end; ++index) {
    const Row& own = row(last, index);
    if (!is_state_limit(own) || own.is_past_horizon || state_of(last, index).on_control) continue;
    if (!(index < limits_.size()
              ? reach_.can_keep(index, back_off(last, index))
              : reach_.can_keep(chain_.row(last, index).head(n), own.limit, back_off(last, index))))
      return true;
  }
  return false;
}

void HorizonQp::price_margins() {
  // Before any solve it is a guess, and is checked as soon as a margin gives way.
  schedule_.since_priced = margin_price_.of_deviation == 0 ? kMargins.longest_period : 0;
  margin_price_ = pricer_.price(planned(), start_, transcription_->margins().of_states);
  rewrite_bounds(chain_.length(), true);
  write_terminal_rows();
}

void HorizonQp::finish_rows(bool follow, bool exact) {
  if (std::exchange(schedule_.must_refit, false)) {
    if (transcription_->has_tube()) tube_.find_deviations(planned());
    Budget unlimited;
    fit_terminal_set(unlimited);
    all_bounds_stale_ = true;
  } else if (follow) {
    tube_.follow(planned());
  }
  exact |= std::exchange(all_bounds_stale_, false);
  const bool all = exact || (tube_.varies() && follow);
  rewrite_bounds(
      std::min(all ? chain_.length() : std::max(changing_stages_, tube_.steady_from() + 1),
               chain_.length()),
      exact);
  write_terminal_rows();
  if (margin_price_.of_deviation == 0 && (transcription_->has_tube() || terminal_set_.size() > 0))
    price_margins();
}

void HorizonQp::finish_stale_rows() {
  if (all_bounds_stale_ || terminal_rows_stale_) finish_rows(false);
}

bool HorizonQp::has_settled() const {
  return !is_in_first_rounds() && !schedule_.is_makeshift && !schedule_.is_behind &&
         schedule_.since_update >= kMargins.longest_period;
}

void HorizonQp::note_calls(int calls) {
  schedule_.since_refresh += calls;
  schedule_.since_priced += calls;
}

void HorizonQp::hold_margins_of(const HorizonQp& other) {
  if (other.is_in_first_rounds() || other.schedule_.is_makeshift || other.schedule_.is_lone_update)
    return;
  tube_ = other.tube_;
  terminal_set_ = other.terminal_set_;
  schedule_ = other.schedule_;
  margin_price_ = other.margin_price_;
}

void HorizonQp::restart_after_update(bool has_time) {
  if (!std::exchange(schedule_.is_lone_update, false) || !has_time) return;
  forget_margins();
  schedule_.since_update = 0;
}

bool HorizonQp::fit_terminal_set(Budget& budget) {
  if (!transcription_->has_terminal_set()) return false;
  Budget::Timer timer(budget, Piece::kTerminalSet, 1);
  const bool changed = terminal_set_.fit(
      planned(), tube_, std::min(trusted_steps_, transcription_->problem().steps - end_written_));
  if (!changed) timer.discard();
  terminal_rows_stale_ |= changed;
  return changed;
}

bool HorizonQp::fit_margins(const Outcome& last, Budget& budget) {
  double change = 0;
  ++schedule_.observed;
  if (transcription_->has_tube()) {
    tube_.observe(planned(), std::max(1.0 / schedule_.observed, kMargins.least_share),
                  last.work.margins_relaxed);
    if (!tube_.is_fitted() || tube_.has_drifted()) change = tube_.fit(planned(), budget, false);
  }
  if (schedule_.observed <= 1 && fit_terminal_set(budget) && terminal_set_.size() > 0) change = 1;
  schedule_.is_makeshift = last.status == Status::kInfeasible && schedule_.observed <= 1;
  schedule_.rounds_left =
      change > kMargins.settled && !schedule_.is_makeshift ? schedule_.rounds_left - 1 : 0;
  all_bounds_stale_ = true;
  finish_rows(false);
  return change > kSettings.tube.steady;
}

int HorizonQp::refresh_period() const {
  return std::clamp(chain_.length() / kMargins.periods_in_window, 2, kMargins.longest_period);
}

void HorizonQp::leave_time_for_margins(Budget::Part& part) const {
  if (schedule_.is_behind && schedule_.since_refresh + 1 >= refresh_period())
    part.leave_time_for(Piece::kTubeRound, transcription_->tube_length(front_));
}

void HorizonQp::refresh_margins(bool in_conflict, Budget& budget) {
  ++schedule_.since_priced;
  schedule_.since_update = std::min(schedule_.since_update + 1, kMargins.longest_period);
  const int period = refresh_period();
  if (is_in_first_rounds() || ++schedule_.since_refresh < period) return;
  schedule_.since_refresh = 0;
  schedule_.is_behind = false;
  if (transcription_->has_tube()) {
    tube_.observe(planned(), kMargins.least_share * period / kMargins.longest_period, in_conflict);
    if (tube_.has_drifted()) {
      schedule_.is_behind =
          !budget.has_time_for(Piece::kTubeRound, transcription_->tube_length(front_));
      if (!schedule_.is_behind)
        tube_.fit(planned(), budget, true), all_bounds_stale_ = true, ++schedule_.fits;
    }
  }
  if (budget.has_time_for(Piece::kTerminalSet, 1)) fit_terminal_set(budget);
}

bool HorizonQp::reprice_margins() {
  if (!is_price_due()) return false;
  const double old = margin_price_.of_deviation;
  price_margins();
  for (int i = 0; i < chain_.length(); ++i) {
    for (int index = 0; index < chain_.row_count(i); ++index) chain_.site(i, index).distrust();
  }
  return margin_price_.of_deviation > 2 * old;
}

}  // namespace pathep
