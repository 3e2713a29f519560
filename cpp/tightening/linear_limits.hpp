// A problem's bounds, control limits and rate limits as one list of rows, with their responses.
//
// Hard rows of one rank that are parallel at every step are merged: EP would count a repeated limit
// twice, and two half-spaces are a worse approximation than one interval.
#pragma once

#include <vector>

#include "problem/problem.hpp"
#include "qp/row.hpp"
#include "tightening/row_response.hpp"

namespace pathep {

// Odd ranks are for states that hold a command; see LinearLimits.
inline int rank_of(const Enforcement& enforcement) { return 2 * enforcement.priority; }

struct LimitRow {
  Vector direction;  // over (x[t+1], u[t], u[t] − u[t−1]); its largest entry is 1
  Interval limit;
  RowResponse response;
  double price = kInfinity;  // per unit of this row
  int rank = 0;
  RowSource lower_source, upper_source;
  bool contradictory = false;  // the merged limits exclude each other
  bool on_control = false, on_rate = false;

  bool is_hard() const { return price == kInfinity; }
  bool is_actuator() const { return rank >= kActuatorRank; }
};

class LinearLimits {
 public:
  // The problem must outlive this object and its copies.
  explicit LinearLimits(const Problem& problem);

  int size() const { return static_cast<int>(rows_.size()); }
  bool directions_vary() const { return directions_vary_; }
  bool any_on_rate() const { return !problem_->rate_limits.empty(); }
  bool any_on_state() const;  // of the hard ones
  // The most that any row of a stage can keep from both ends of its limit for long: half its width,
  // or for a rate, which averages 0, the distance from there.
  double room_at_rest(int row, Interval limit) const {
    const bool is_rate = row < size() && rows_[row].on_rate && limit.excess(0) <= 0;
    return is_rate ? -limit.excess(0) : limit.width() / 2;
  }
  // Whether row j is the range of control j, for every control, and no other row involves one.
  bool are_only_ranges_on_controls() const;

  // The hull of each row's limits from each of these steps on, a step after another.
  std::vector<Interval> hulls(VaryingSteps steps);
  // The rows at a step, valid until the next call. Their responses are as last set.
  const std::vector<LimitRow>& at(Step step);

  // The same with responses, which are worked out again only if they vary with the step.
  const std::vector<LimitRow>& at(Step step, RowResponses& responses, const Jacobians& plant,
                                  Step earliest = 0);

 private:
  struct Source {
    const Bounds* bounds;  // null for a control or rate limit
    const IntervalSeries* limits;
    int row, rank;
    int control = -1;  // whose range it is
    int merged_into = 0;
    double scale = 1;  // this source's direction over its merged row's

    double price() const { return bounds != nullptr ? bounds->enforcement[row].price : kInfinity; }
  };

  Source source_of(const Bounds& set, int row) const;
  void list_sources();
  double load_direction(const Source& source, Step step, Vector& direction) const;
  bool always_parallel(const Source& a, const Source& b);

  const Problem* problem_;
  std::vector<Source> sources_;
  std::vector<LimitRow> rows_;

  Vector first_, second_;
  bool directions_vary_ = false, responses_vary_ = false, responses_known_ = false;
};

}  // namespace pathep
