// The parts of a model that are functions, called once for all of an island's samples.
#pragma once

#include "sampling/course.hpp"

namespace pathep::sampling {

// Adds the end cost of each row of `states`, if that cost is a function.
void add_end_function(const Model& model, const MatrixView& states, Vector& costs);

class ModelCalls {
 public:
  // Writes the next states of a nonlinear plant. Angles stay continuous, as they do in EP's chain.
  static void advance(const Model& model, Step step, const MatrixView& from,
                      const MatrixView& controls, Eigen::Ref<Matrix> to);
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
