// The continuous-time optimal controller between two fixed walls, applied in discrete steps
// (DTA-OCT in Mensink, Verbeek and Kappen): u = ν ∂ log ψ/∂x, where ψ is the probability that
// Brownian motion stays between the walls until the end.
//
// The problem must be x' = x + b (u + e) with constant data, two walls and no state costs.
#pragma once

#include <memory>

#include "controller/controller.hpp"

namespace pathep {

class FixedWalls final : public Controller {
 public:
  explicit FixedWalls(const std::shared_ptr<const Problem>& problem);

  std::unique_ptr<Controller> clone() const override { return std::make_unique<FixedWalls>(*this); }
  bool is_brief() const override { return true; }

 private:
  Outcome decide(const InitialCondition& initial, Vector& control) override;
  Plan make_plan(const InitialCondition& initial) override;
  void forget() override {}
  void adopt(const std::shared_ptr<const Problem>& problem) override { measure(*problem); }
  void archive_solver(Archive& /*archive*/) override {}

  void measure(const Problem& problem);

  Interval walls_;
  // In widths of the corridor: the move that a unit control gives, and one step's variance.
  double gain_ = 0, variance_ = 0;
};

}  // namespace pathep
