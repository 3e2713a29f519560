#include "sampling/walls.hpp"

#include <algorithm>
#include <cmath>

namespace pathep {

bool Walls::need_plan(const Formulation& formulation) {
  const Model& model = formulation.model();
  return formulation.margin() > 0 && model.limits_states() &&
         (model.nonlinear || !model.constraints.empty());
}

Walls::Walls(const Formulation& formulation)
    : formulation_(&formulation),
      limits_(formulation.limits()),
      margins_(formulation.model(), formulation.prior(), formulation.margin()) {
  if (!formulation.model().nonlinear) margins_.measure_feedback(formulation.model().linear, 0);
}

void Walls::look_from(const Situation& situation, bool with_margins, Window* planned) {
  planned_ = need_plan(*formulation_) ? planned : nullptr;
  front_ = situation.step;
  with_margins_ = with_margins;
  has_previous_ = situation.has_previous;
  previous_ = situation.previous;
  formulation_->model().saturate(front_, nullptr, previous_);  // so that both limits can be met
}

// A row that is out of the control's reach gets no margin, but a path must still keep its limit.
Interval Walls::tightened(Interval limit, const Margin& margin, int lookahead) const {
  return with_margins_ && lookahead >= margin.reach ? margin.apply(limit, lookahead) : limit;
}

const std::vector<LimitRow>& Walls::rows(int lookahead) {
  const Model& model = formulation_->model();
  const Step step = front_ + lookahead;
  rows_ = model.nonlinear ? limits_.at(step) : limits_.at(step, margins_, model.linear);
  for (int index = 0; index < limits_.size(); ++index) {
    LimitRow& row = rows_[index];
    if (model.nonlinear && planned_ != nullptr) row.margin = planned_->margin(lookahead, index);
    const bool free = row.on_rate && lookahead == 0 && !has_previous_;
    row.limit = free ? Interval{} : tightened(row.limit, row.margin, lookahead);
  }
  return rows_;
}

bool Walls::contradictory() const {
  return std::any_of(rows_.begin(), rows_.end(),
                     [](const LimitRow& row) { return row.contradictory; });
}

std::vector<Interval> Walls::constraint_bounds(int lookahead) const {
  std::vector<Interval> all;
  int first_row = limits_.size();
  for (const auto& constraint : formulation_->model().constraints) {
    for (int row = 0; row < constraint->rows(); ++row) {
      Interval limit = constraint->limit(front_ + lookahead, row);
      if (planned_ != nullptr) {
        // Obstacles share the plan's rows, so one of them lends its margin to all.
        const int index = first_row + (constraint->pool_size() > 0 ? 0 : row);
        const Interval linearised = planned_->chain().site(lookahead, index).limit;
        Margin margin = planned_->margin(lookahead, index);
        const double offset = std::isfinite(limit.lower) ? limit.lower - linearised.lower
                                                         : limit.upper - linearised.upper;
        if (std::isfinite(offset)) margin.reserve.neutral += offset;
        limit = tightened(limit, margin, lookahead);
      }
      all.push_back(limit);
    }
    first_row += constraint->chain_rows();
  }
  return all;
}

}  // namespace pathep
