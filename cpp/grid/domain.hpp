// The values of ξ that one step's limits leave, in the coordinates of its GridFrame.
// A limit that this step's noise cannot move is handed back to the step before.
#pragma once

#include <array>
#include <vector>

#include "grid/grid_bounds.hpp"
#include "tightening/linear_limits.hpp"

namespace pathep::grid {

// bounds.lower <= on_xi·ξ + on_eta·η <= bounds.upper
struct HalfPlane {
  Point on_xi, on_eta;
  Interval bounds;
};

class Domain {
 public:
  // `next` is null at the last step. The first step has none before it to hand a limit back to.
  Domain(const Problem& problem, const GridFrame& frame, const std::vector<LimitRow>& rows,
         const Domain* next, int nodes, bool is_first);

  // The values of ξ[1] that the outline has, and those of ξ[0] at one of them.
  Interval across() const { return across_; }
  Interval line(double across) const;
  // What the limits on the control leave to ξ[axis], given the other entry of ξ and η[axis].
  Interval reachable(int axis, double other, double eta) const;
  // Whether that interval may move down as η grows.
  bool may_move_down() const { return may_move_down_; }
  // The box of the next step's η that this step's ξ can reach.
  std::array<Interval, 2> image(const GridFrame& next) const;
  // Whether the state meets the limits that no control can help any more.
  bool admits(const Point& state) const;

  bool has_slanted_cuts() const;
  // Towards a corner of the outline ψ vanishes with the line's length, which no polynomial in the
  // log can follow. This is the log of that factor.
  double taper(double across) const;
  bool has_corner() const;

 private:
  void take_back(const GridFrame& next, const Point& row, Interval bounds);
  void add_cut(HalfPlane cut);

  const GridFrame* frame_;
  int nodes_;
  bool is_first_;
  std::vector<HalfPlane> fixed_cuts_;  // on ξ alone
  std::vector<HalfPlane>
      deferred_cuts_;  // that the noise barely moves: the step before puts them on η
  std::array<std::vector<HalfPlane>, 2> moving_cuts_;  // on the noise of each axis
  bool may_move_down_ = false;
  Interval across_;
  std::vector<Point> outline_;  // of the ξ that the region and fixed cuts leave
};

}  // namespace pathep::grid
