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

  // Takes the closed loop of EP's plan, by lookahead, and keeps a pointer to it for the limits that
  // are not linear.
  void take_margins(LinearisedQp& planned);
  void look_from(const InitialCondition& initial, bool with_margins);
  // From this lookahead on, the back-offs no longer change.
  int steady_from() const { return steady_from_; }
  // The linear rows at a lookahead, each with its bounds in `limit`; valid until the next call.
  const std::vector<LimitRow>& rows(int lookahead);
  // The bounds of each row of the problem's other constraints, in order.
  std::vector<Interval> constraint_bounds(int lookahead) const;
  // Whether the linear limits exclude each other at the last lookahead given to rows().
  bool contradictory() const;
  // The control that the first rate is measured from.
  const Vector& previous() const { return previous_; }

 private:
  Interval tightened(Interval limit, int rank, const RowResponse& response, double deviation,
                     int lookahead) const;

  const Transcription* transcription_;
  LinearLimits limits_;
  RowResponses responder_;
  RowMatrix added_variances_;  // by the closed loop, at each lookahead and linear row
  int steady_from_ = 0;
  std::vector<LimitRow> rows_;
  LinearisedQp* planned_ = nullptr;
  Step front_ = 0;
  Vector previous_;
  bool has_previous_ = false, with_margins_ = true;
};

}  // namespace pathep
