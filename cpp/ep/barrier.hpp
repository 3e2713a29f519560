// The fall-back when EP stalls: a primal–dual interior-point method on the same chain.
//
// It minimises the cost plus a price on every violation, which always has a solution. Margins are
// cheapest, so they give way first; true limits come next, and firm limits never give. Each Newton
// step is one choice of sites. It stops at barrier weight 1, where they are close to EP's.
#pragma once

#include <vector>

#include "chain/chain.hpp"

namespace pathep {

class Barrier {
 public:
  explicit Barrier(const ChainShape& shape);

  // Overwrites the sites, and leaves the chain's means at the solution. Each pass over the chain
  // takes one from `budget`. Returns whether it converged. With `limits_only` the margins are left
  // out, and the true limits are dearer.
  bool solve(Chain& chain, const VectorView& start, int& budget, bool limits_only = false);

 private:
  // sign (z − bound) + give = slack, in the site's unit deviations; force + spare = the price.
  struct Side {
    Site* site;
    double sign, bound, inverse_unit;
    double force, slack;
    double spare, give;  // a side that cannot give has an infinite spare
    double stiffness = 0, preferred_gap = 0, force_step = 0;  // of the current Newton step

    bool elastic() const { return spare < kInfinity; }
  };

  double typical_force(Chain& chain, const VectorView& start);
  void list_sides(Chain& chain, double force);
  void write_sites(Chain& chain, double barrier);
  double take_step(double barrier);
  double mean_complementarity() const;

  std::vector<Side> sides_;
  std::size_t count_ = 0;
  bool limits_only_ = false;
};

}  // namespace pathep
