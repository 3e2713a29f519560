// A problem's bounds, control limits and rate limits as one list of rows, with their margins.
//
// Rows that are parallel at every step are merged: EP would count a repeated limit twice, and two
// half-spaces are a worse approximation than one interval.
#pragma once

#include <vector>

#include "problem/problem.hpp"
#include "tightening/tightening.hpp"

namespace pathep {

struct LimitRow {
  Vector direction;  // over (x[t+1], u[t], u[t] − u[t−1]); its largest entry is 1
  Interval limit;
  BackOff margin;
  bool contradictory = false;  // the merged limits exclude each other
  bool firm = false;           // a control or rate limit
  bool on_control = false, on_rate = false;
};

class LinearLimits {
 public:
  // The problem must outlive this object and its copies.
  explicit LinearLimits(const Problem& problem);

  int size() const { return static_cast<int>(rows_.size()); }
  bool directions_vary() const { return directions_vary_; }

  bool any_on_rate() const { return !problem_->rate_limits.empty(); }

  // Whether row j is the limit of control j, for every control, and no other row involves one.
  bool are_only_boxes_on_controls() const;

  // The rows at a step, valid until the next call. Their margins are as last set.
  const std::vector<LimitRow>& at(Step step);
  // The same with margins, which are worked out again only if they vary with the step.
  const std::vector<LimitRow>& at(Step step, Tightening& tightening, const Jacobians& plant,
                                  Step earliest = 0);

 private:
  struct Source {
    const Bounds* bounds;  // null for a control or rate limit
    const IntervalSeries* limits;
    int row;
    int merged_into;
    double scale;  // this source's direction over its merged row's
  };

  double load_direction(const Source& source, Step step, Vector& direction) const;
  bool always_parallel(const Source& a, const Source& b);

  const Problem* problem_;
  std::vector<Source> sources_;
  std::vector<LimitRow> rows_;
  Vector first_, second_;
  bool directions_vary_ = false, margins_vary_ = false, margins_known_ = false;
};

}  // namespace pathep
