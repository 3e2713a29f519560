// Nonlinear dynamics, linearised along the nominal path.
//
// Linearising drops the term costate·f'', without which steps overshoot wherever the plant turns.
// Its diagonal goes back in as a spring to the nominal path, which pulls on nothing at convergence.
#pragma once

#include "sqp/lineariser.hpp"

namespace pathep {

class PlantLineariser final : public CopyableLineariser<PlantLineariser> {
 public:
  Change refit(LinearisedQp& qp, const Refit& refit) override;
  void observe(LinearisedQp& qp) override;
  void archive(Archive& archive) override { archive(costates_, observed_front_); }

 private:
  void add_springs(LinearisedQp& qp, const Path& nominal);

  Linearisation linearisation_;
  RowMatrix costates_;  // the slope of the cost to go in x[i+1], at the last solve
  Step observed_front_ = 0;
  Vector offset_, old_offset_;
};

}  // namespace pathep
