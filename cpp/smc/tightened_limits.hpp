// The limits that paths must keep, with margins applied, for the solvers that integrate over paths.
#pragma once

#include <vector>

#include "sqp/linearised_qp.hpp"
#include "transcription/transcription.hpp"

namespace pathep {

class TightenedLimits {
 public:
  // Whether the margins depend on a plan.
  static bool need_plan(const Transcription& transcription);

  // The transcription must outlive this object and its copies.
  explicit TightenedLimits(const Transcription& transcription);

  // Margins that depend on a plan are those of `planned`.
  void look_from(const InitialCondition& initial, bool with_margins,
                 LinearisedQp* planned = nullptr);
  // The linear rows at a lookahead, each with its bounds in `limit`; valid until the next call.
  const std::vector<LimitRow>& rows(int lookahead);
  // The bounds of each row of the problem's other constraints, in order.
  std::vector<Interval> constraint_bounds(int lookahead) const;
  // Whether the linear limits exclude each other at the last lookahead given to rows().
  bool contradictory() const;
  // The control that the first rate is measured from.
  const Vector& previous() const { return previous_; }

 private:
  Interval tightened(Interval limit, const BackOff& margin, int lookahead) const;

  const Transcription* transcription_;
  LinearLimits limits_;
  Tightening tightening_;
  std::vector<LimitRow> rows_;
  LinearisedQp* planned_ = nullptr;
  Step front_ = 0;
  Vector previous_;
  bool has_previous_ = false, with_margins_ = true;
};

}  // namespace pathep
