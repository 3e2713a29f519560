// The fall-back when EP stalls: a primal–dual interior-point method on the same chain.
//
// It minimises the cost plus a price on every violation, which always has a solution. Margins are
// cheapest, so they give way first; true limits come next, and firm limits never give. Each Newton
// step is one choice of sites. It stops at barrier weight 1, where they are close to EP's.
#pragma once

#include <limits>
#include <vector>

#include "riccati/chain.hpp"

namespace pathep {

class InteriorPoint {
 public:
  // Without its margins, a problem's true limits are dearer.
  enum Scope { kWithMargins, kLimitsOnly };
  static constexpr int kAll = std::numeric_limits<int>::max();

  // It keeps nothing between rescues, so a copy only reserves the same room.
  explicit InteriorPoint(const ChainShape& shape)
      : InteriorPoint(Eigen::Index{4} * shape.rows * shape.capacity) {}
  InteriorPoint(const InteriorPoint& other) : InteriorPoint(other.state_.rows()) {}
  InteriorPoint(InteriorPoint&&) = default;
  InteriorPoint& operator=(const InteriorPoint& other) { return *this = InteriorPoint(other); }
  InteriorPoint& operator=(InteriorPoint&&) = default;

  // Overwrites the sites, and leaves the chain's means at the solution. Each pass over the chain
  // takes one from `budget`. Returns whether it converged. Only the limits of the first `stages`
  // stages count.
  bool solve(Chain& chain, const VectorView& start, int& budget, Scope scope, int stages = kAll);
  // Solves with margins again, after some bounds have been moved past the last solution.
  bool follow_bounds(Chain& chain, const VectorView& start, int& budget);

  // Whether the last solve paid for breaking a limit, and its sides agree with the chain; if not,
  // any violation is rounding.
  bool gave_up_a_limit() const;

 private:
  // One side of a limit or of a margin. Its gap is (z − bound) × scale, in unit deviations.
  struct Side {
    Site* site;
    double bound, scale;
    bool is_margin;

    double gap() const { return (site->mean - bound) * scale; }
  };
  // What is kept of each side: gap + give = slack, and force + spare = its price. The last three
  // belong to the current Newton step.
  enum Field { kForce, kSlack, kSpare, kGive, kStiffness, kPreferredGap, kGap, kFields };

  explicit InteriorPoint(Eigen::Index most_sides);
  int count() const { return static_cast<int>(sides_.size()); }
  bool counts(int stage, const Site& site) const { return stage < stages_ && site.is_bounded(); }
  double typical_force(Chain& chain, const VectorView& start);
  void list_sides(Chain& chain, double force);
  void place_side(int side, double slack, double price, double barrier);
  bool iterate(Chain& chain, const VectorView& start, int& budget);
  void write_sites(Chain& chain, double barrier);
  double take_step(double barrier);
  auto all(Field field) { return state_.col(field).head(count()); }

  std::vector<Side> sides_;
  Eigen::Array<double, Eigen::Dynamic, kFields> state_;

  Scope scope_ = kWithMargins;
  int stages_ = kAll;
  double final_barrier_ = 1;
};

}  // namespace pathep
