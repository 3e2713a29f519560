// The parts of a problem that are functions, called once for all of an island's samples.
#pragma once

#include "smc/program.hpp"

namespace pathep::smc {

class FunctionCalls {
 public:
  // Clears the bits of the moves that leave the bounds.
  void check_constraints(const Problem& problem, const Moves& moves,
                         const std::vector<Interval>& bounds, BlockMask* alive);
  // Subtracts from the log weights those costs, over λ, that the program's forms leave out.
  void charge_step(const Program& program, const Moves& moves, Eigen::Ref<Vector> log_weights);
  void charge_end(const Program& program, const MatrixView& states, Eigen::Ref<Vector> log_weights);

 private:
  void add_cost_with_angles(const Problem& problem, const Quadratic& cost, Step step,
                            const MatrixView& states);

  Matrix values_;
  Vector costs_;
};

}  // namespace pathep::smc
