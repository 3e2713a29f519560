// The continuous-time optimal controller between two fixed walls, applied in discrete steps
// (DTA-OCT in Mensink, Verbeek and Kappen): u = ν ∂ log ψ/∂x, where ψ is the probability that
// Brownian motion stays between the walls until the end.
//
// The model must be x' = x + b (u + e) with constant data, two walls and no state costs.
#pragma once

#include <memory>

#include "control/controller.hpp"

namespace pathep {

class FixedWalls final : public Controller {
 public:
  explicit FixedWalls(const std::shared_ptr<const Model>& model);

  std::unique_ptr<Controller> clone() const override { return std::make_unique<FixedWalls>(*this); }
  bool is_brief() const override { return true; }

 private:
  Outcome decide(const Situation& situation, Vector& control) override;
  Plan make_plan(const Situation& situation) override;
  void forget() override {}
  void adopt(const std::shared_ptr<const Model>& model) override { measure(*model); }
  void archive_solver(Archive& /*archive*/) override {}

  void measure(const Model& model);

  Interval walls_;
  // In widths of the corridor: the move that a unit control gives, and one step's variance.
  double gain_ = 0, variance_ = 0;
};

}  // namespace pathep
