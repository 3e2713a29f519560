// How far a limit is moved inward: so many deviations of its row. docs/formulation.md derives them.
#pragma once

#include <algorithm>

#include "base/settings.hpp"
#include "qp/row.hpp"
#include "tightening/row_response.hpp"

namespace pathep {

struct Margins {
  double of_states = 0, of_controls = 0;

  double of_rank(int rank) const { return rank >= kActuatorRank ? of_controls : of_states; }
  double back_off(int rank, const RowResponse& response, double deviation) const {
    return std::max(of_rank(rank) * deviation, response.least_back_off);
  }
};

// The limit less its back-off at each end. The ends stop short of each other.
inline Interval inset(Interval limit, double back_off) {
  const double each = std::min(back_off, kSettings.tube.largest_inset * limit.width());
  return {limit.lower + each, limit.upper - each};
}

// Whether a row in the later half of a window has given up more than noise would explain.
inline bool lacks_steps_for(const Row& row, double mean, const Margins& margins) {
  const double lost = row.bounds.excess(mean);
  if (row.is_past_horizon) return lost > margins.of_states * row.deviation;
  return is_state_limit(row) && row.yields_at(mean) &&
         lost > kSettings.terminal_set.most_lost * (lost - row.limit.excess(mean));
}

// A window's rows as a plan has left them, for those who fit back-offs to it.
struct PlannedRows {
  Chain& chain;
  const Rows& rows;
  const std::vector<RowResponse>& responses;  // by Chain::index, too
  const Jacobians& plant;
  Step front;
};

}  // namespace pathep
