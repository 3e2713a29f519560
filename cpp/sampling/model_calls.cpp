#include "sampling/model_calls.hpp"

namespace pathep::sampling {

void add_end_function(const Model& model, const MatrixView& states, Vector& costs) {
  if (!model.end_function) return;
  const Matrix named = states(Eigen::all, model.end_states);
  Matrix values(costs.size(), 1);
  model.end_function->evaluate({}, named, named.leftCols(0), values);
  costs += values;
}

void ModelCalls::advance(const Model& model, Step step, const MatrixView& from,
                         const MatrixView& controls, Eigen::Ref<Matrix> to) {
  model.nonlinear->evaluate({step}, from, controls, to);
  for (const int angle : model.nonlinear->angles()) {
    to.col(angle) = from.col(angle) + (to.col(angle) - from.col(angle)).unaryExpr(&wrapped);
  }
}

void ModelCalls::check_constraints(const Model& model, const Moves& moves,
                                   const std::vector<Interval>& bounds, BlockMask* alive) {
  const Eigen::Index samples = moves.to.rows();
  if (values_.rows() != padded(samples) || values_.cols() < Eigen::Index(bounds.size())) {
    values_.setZero(padded(samples), bounds.size());
  }
  const Interval* interval = bounds.data();
  for (const auto& constraint : model.constraints) {
    constraint->values(moves, values_.topLeftCorner(samples, constraint->rows()));
    for (int row = 0; row < constraint->rows(); ++row, ++interval) {
      for (int i = 0; i < values_.rows(); i += simd::kLanes) {
        const BlockMask outside = lanes_within(simd::load<Doubles>(&values_(i, row)), *interval) ^
                                  ((1U << simd::kLanes) - 1);
        alive[i / kBlock] &= ~(outside << i % kBlock);
      }
    }
  }
}

void ModelCalls::add_cost_with_angles(const Model& model, const Quadratic& cost, Step step,
                                      const MatrixView& states) {
  if (cost.empty() || model.angles.empty()) return;
  Matrix errors = states.rowwise() - cost.target.vector(step).transpose();
  for (const int angle : model.angles) errors.col(angle) = errors.col(angle).unaryExpr(&wrapped);
  const auto weight = cost.weight.matrix(step);
  for (int i = 0; i < model.states; ++i) {
    costs_ += cost.linear.vector(step)[i] * states.col(i);
    for (int j = 0; j < model.states; ++j) {
      if (weight(i, j) != 0) costs_ += weight(i, j) / 2 * errors.col(i).cwiseProduct(errors.col(j));
    }
  }
}

void ModelCalls::charge_step(const Course& course, const Moves& moves,
                             Eigen::Ref<Vector> log_weights) {
  const Model& model = *course.model;
  costs_.setZero(log_weights.size());
  model.add_other_costs(moves, costs_);
  add_cost_with_angles(model, model.state_cost, moves.steps.first, moves.to);
  log_weights -= costs_ * (1 / course.prior->temperature());
}

void ModelCalls::charge_end(const Course& course, const MatrixView& states,
                            Eigen::Ref<Vector> log_weights) {
  const Model& model = *course.model;
  costs_.setZero(log_weights.size());
  add_end_function(model, states, costs_);
  add_cost_with_angles(model, model.end_cost, 0, states);
  log_weights -= costs_ * (1 / course.prior->temperature());
}

}  // namespace pathep::sampling
