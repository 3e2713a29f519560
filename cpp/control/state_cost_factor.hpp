// A running cost given as a function: its second-order expansion about the nominal path, by
// differences in one batch, with negative curvature left out.
#pragma once

#include "control/factor.hpp"

namespace pathep {

class StateCostFactor final : public CopyableFactor<StateCostFactor> {
 public:
  Change refit(Window& window, const Refit& refit) override;

 private:
  Matrix points_, costs_, widths_, hessian_, factored_;
  Vector gradient_;
};

}  // namespace pathep
