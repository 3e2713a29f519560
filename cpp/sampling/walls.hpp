// The limits that paths must keep, with margins applied, for the solvers that integrate over paths.
#pragma once

#include <vector>

#include "control/formulation.hpp"
#include "control/window.hpp"

namespace pathep {

class Walls {
 public:
  // Whether the margins depend on a plan.
  static bool need_plan(const Formulation& formulation);

  // The formulation must outlive this object and its copies.
  explicit Walls(const Formulation& formulation);

  // Margins that depend on a plan are those of `planned`.
  void look_from(const Situation& situation, bool with_margins, Window* planned = nullptr);
  // The linear rows at a lookahead, each with its bounds in `limit`; valid until the next call.
  const std::vector<LimitRow>& rows(int lookahead);
  // The bounds of each row of the model's other constraints, in order.
  std::vector<Interval> constraint_bounds(int lookahead) const;
  // Whether the linear limits exclude each other at the last lookahead given to rows().
  bool contradictory() const;
  // The control that the first rate is measured from.
  const Vector& previous() const { return previous_; }

 private:
  Interval tightened(Interval limit, const Margin& margin, int lookahead) const;

  const Formulation* formulation_;
  LinearLimits limits_;
  Margins margins_;
  std::vector<LimitRow> rows_;
  Window* planned_ = nullptr;
  Step front_ = 0;
  Vector previous_;
  bool has_previous_ = false, with_margins_ = true;
};

}  // namespace pathep
