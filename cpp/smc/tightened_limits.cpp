#include "smc/tightened_limits.hpp"

#include <algorithm>
#include <cmath>
#include "problem/actuator.hpp"

namespace pathep {

bool TightenedLimits::need_plan(const Transcription& transcription) {
  const Problem& problem = transcription.problem();
  return transcription.margin() > 0 && problem.limits_states() &&
         (problem.nonlinear || !problem.constraints.empty());
}

TightenedLimits::TightenedLimits(const Transcription& transcription)
    : transcription_(&transcription),
      limits_(transcription.limits()),
      tightening_(transcription.problem(), transcription.passive(), transcription.margin()) {
  if (!transcription.problem().nonlinear)
    tightening_.measure_ancillary(transcription.problem().linear, 0);
}

void TightenedLimits::look_from(const InitialCondition& initial, bool with_margins,
                                LinearisedQp* planned) {
  planned_ = need_plan(*transcription_) ? planned : nullptr;
  front_ = initial.step;
  with_margins_ = with_margins;
  has_previous_ = initial.has_previous;
  previous_ = initial.previous;
  saturate(transcription_->problem(), front_, nullptr,
           previous_);  // so that both limits can be met
}

// A row that is out of the control's reach gets no margin, but a path must still keep its limit.
Interval TightenedLimits::tightened(Interval limit, const BackOff& margin, int lookahead) const {
  return with_margins_ && lookahead >= margin.relative_degree ? margin.apply(limit, lookahead)
                                                              : limit;
}

const std::vector<LimitRow>& TightenedLimits::rows(int lookahead) {
  const Problem& problem = transcription_->problem();
  const Step step = front_ + lookahead;
  rows_ = problem.nonlinear ? limits_.at(step) : limits_.at(step, tightening_, problem.linear);
  for (int index = 0; index < limits_.size(); ++index) {
    LimitRow& row = rows_[index];
    if (problem.nonlinear && planned_ != nullptr)
      row.back_off = planned_->back_off(lookahead, index);
    // A soft limit is among the costs.
    const bool free = !row.is_hard() || (row.on_rate && lookahead == 0 && !has_previous_);
    row.limit = free ? Interval{} : tightened(row.limit, row.back_off, lookahead);
  }
  return rows_;
}

bool TightenedLimits::contradictory() const {
  return std::any_of(rows_.begin(), rows_.end(),
                     [](const LimitRow& row) { return row.contradictory; });
}

std::vector<Interval> TightenedLimits::constraint_bounds(int lookahead) const {
  std::vector<Interval> all;
  for (const Constraint& constraint : transcription_->problem().constraints) {
    const int first_row = transcription_->first_row(constraint);
    for (int row = 0; row < constraint.rows(); ++row) {
      Interval limit = constraint.enforcement(row).is_hard()
                           ? constraint.limit(front_ + lookahead, row)
                           : Interval{};
      if (planned_ != nullptr) {
        // Obstacles share the plan's rows, so one of them lends its margin to all.
        const int index = first_row + (constraint.as<ObstacleField>() != nullptr ? 0 : row);
        const Interval linearised = planned_->row(lookahead, index).limit;
        BackOff margin = planned_->back_off(lookahead, index);
        const double offset = std::isfinite(limit.lower) ? limit.lower - linearised.lower
                                                         : limit.upper - linearised.upper;
        if (std::isfinite(offset)) margin.reserve.cheapest += offset;
        limit = tightened(limit, margin, lookahead);
      }
      all.push_back(limit);
    }
  }
  return all;
}

}  // namespace pathep
