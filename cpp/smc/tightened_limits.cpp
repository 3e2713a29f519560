#include "smc/tightened_limits.hpp"

#include <algorithm>
#include <cmath>
#include "problem/actuator.hpp"

namespace pathep {

bool TightenedLimits::need_plan(const Transcription& transcription) {
  const Problem& problem = transcription.problem();
  return transcription.has_tube() ||
         (transcription.margins().of_states > 0 && problem.limits_states() &&
          (problem.nonlinear || !problem.constraints.empty()));
}

TightenedLimits::TightenedLimits(const Transcription& transcription)
    : transcription_(&transcription),
      limits_(transcription.limits()),
      responder_(transcription.problem(), transcription.passive(),
                 transcription.margins().of_states > 0),
      added_variances_(RowMatrix::Zero(1, limits_.size())) {}

void TightenedLimits::take_margins(LinearisedQp& planned) {
  if (!need_plan(*transcription_)) return;
  planned_ = &planned;
  added_variances_.resize(planned.chain().length(), limits_.size());
  steady_from_ = 0;
  for (int i = 0; i < added_variances_.rows(); ++i) {
    for (int index = 0; index < limits_.size(); ++index)
      added_variances_(i, index) =
          square(planned.deviation(i, index)) - square(planned.response(i, index).deviation);
    if (i > 0 && added_variances_.row(i) != added_variances_.row(i - 1)) steady_from_ = i;
  }
}

void TightenedLimits::look_from(const InitialCondition& initial, bool with_margins) {
  front_ = initial.step;
  with_margins_ = with_margins;
  has_previous_ = initial.has_previous;
  previous_ = initial.previous;
  saturate(transcription_->problem(), front_, nullptr,
           previous_);  // so that both limits can be met
}

// A row that is out of the control's reach gets no margin, but a path must still keep its limit.
Interval TightenedLimits::tightened(Interval limit, int rank, const RowResponse& response,
                                    double deviation, int lookahead) const {
  if (!with_margins_ || lookahead < response.relative_degree) return limit;
  return inset(limit, transcription_->margins().back_off(rank, response, deviation));
}

const std::vector<LimitRow>& TightenedLimits::rows(int lookahead) {
  const Problem& problem = transcription_->problem();
  const Step step = front_ + lookahead;
  rows_ = problem.nonlinear ? limits_.at(step) : limits_.at(step, responder_, problem.linear);
  for (int index = 0; index < limits_.size(); ++index) {
    LimitRow& row = rows_[index];
    if (problem.nonlinear && planned_ != nullptr)
      row.response = planned_->response(lookahead, index);
    const double deviation = std::sqrt(square(row.response.deviation) +
                                       added_variances_(std::min(lookahead, steady_from_), index));
    // A soft limit is among the costs.
    const bool free = !row.is_hard() || (row.on_rate && lookahead == 0 && !has_previous_);
    row.limit =
        free ? Interval{} : tightened(row.limit, row.rank, row.response, deviation, lookahead);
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
    const Transcription& own = planned_ != nullptr ? planned_->transcription() : *transcription_;
    const int first_row = own.first_row(
        own.problem().constraints[&constraint - transcription_->problem().constraints.data()]);
    for (int row = 0; row < constraint.rows(); ++row) {
      Interval limit = constraint.enforcement(row).is_hard()
                           ? constraint.limit(front_ + lookahead, row)
                           : Interval{};
      if (planned_ != nullptr) {
        // Obstacles share the plan's rows, so one of them lends its margin to all.
        const int index = first_row + (constraint.as<ObstacleField>() != nullptr ? 0 : row);
        limit = tightened(limit, planned_->row(lookahead, index).rank,
                          planned_->response(lookahead, index),
                          planned_->deviation(lookahead, index), lookahead);
      }
      all.push_back(limit);
    }
  }
  return all;
}

}  // namespace pathep
