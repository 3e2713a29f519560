// A lineariser that can be met in several separate ways: the basins of an end cost, or the ways
// round obstacles. An SQP loop holds one way of each branching, and is then one mode.
#pragma once

#include "sqp/lineariser.hpp"

namespace pathep {

class Branching : public Lineariser {
 public:
  // Leaves it out of the solves, until it takes a way.
  virtual void suspend() = 0;
  // Lists ways, the likeliest first, from the solved window and its `path`; returns their number.
  // While suspended it lists all, and at least one. Otherwise they are changes to the way taken.
  virtual int find_branches(LinearisedQp& qp, const Path& path) = 0;
  // Commits to a listed way, and bends `guess`, a copy of that path, to follow it.
  virtual void take_branch(int branch, Path& guess) = 0;

  // `other` is the same branching in another loop, or in one for the problem before an update.
  virtual bool is_same_branch(const Path& path, const Branching& other,
                              const Path& other_path) const = 0;
  virtual void inherit(const Branching& /*other*/, double /*rescale*/) {}
  // Whether the solve has had to give up most of a margin to keep to this way.
  virtual bool violates_back_off(LinearisedQp& /*qp*/) const { return false; }
  // Adds what the loop cannot see to the outcome of its solve.
  virtual void amend(LinearisedQp& /*qp*/, Outcome& /*outcome*/) {}
};

}  // namespace pathep
