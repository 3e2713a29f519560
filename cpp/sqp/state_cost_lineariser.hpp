// A running cost given as a function: its second-order expansion about the nominal path, by
// differences in one batch, with negative curvature left out.
#pragma once

#include "sqp/lineariser.hpp"

namespace pathep {

class StateCostLineariser final : public CopyableLineariser<StateCostLineariser> {
 public:
  Change refit(LinearisedQp& qp, const Refit& refit) override;

 private:
  Matrix points_, costs_, widths_, hessian_, factored_;
  Vector gradient_;
};

}  // namespace pathep
