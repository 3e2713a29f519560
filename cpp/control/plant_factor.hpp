// Nonlinear dynamics, linearised along the nominal path.
//
// Linearising drops the term costate·f'', without which steps overshoot wherever the plant turns.
// Its diagonal goes back in as a spring to the nominal path, which pulls on nothing at convergence.
#pragma once

#include "control/factor.hpp"

namespace pathep {

class PlantFactor final : public CopyableFactor<PlantFactor> {
 public:
  Change refit(Window& window, const Refit& refit) override;
  void observe(Window& window) override;
  void archive(Archive& archive) override { archive(costates_, observed_front_); }

 private:
  void add_springs(Window& window, const Path& nominal);

  Linearisation linearisation_;
  RowMatrix costates_;  // the slope of the cost to go in x[i+1], at the last solve
  Step observed_front_ = 0;
  Vector offset_, old_offset_;
};

}  // namespace pathep
