// The parts of a model that are functions, called once for all of an island's samples.
#pragma once

#include "sampling/course.hpp"

namespace pathep::sampling {

class ModelCalls {
 public:
  // Clears the bits of the moves that leave the bounds.
  void check_constraints(const Model& model, const Moves& moves,
                         const std::vector<Interval>& bounds, BlockMask* alive);
  // Subtracts from the log weights those costs, over λ, that the course's forms leave out.
  void charge_step(const Course& course, const Moves& moves, Eigen::Ref<Vector> log_weights);
  void charge_end(const Course& course, const MatrixView& states, Eigen::Ref<Vector> log_weights);

 private:
  void add_cost_with_angles(const Model& model, const Quadratic& cost, Step step,
                            const MatrixView& states);

  Matrix values_;
  Vector costs_;
};

}  // namespace pathep::sampling
