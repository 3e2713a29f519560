#include "smc/function_calls.hpp"

#include "base/pacer.hpp"
#include "problem/constraint.hpp"

namespace pathep::smc {
namespace {

// Writes each move's distance to the disc that holds each obstacle, many moves at a time. That is
// the true distance for a disc and a lower bound otherwise, so few moves need the exact query.
void screen_obstacles(const ObstacleField& field, const Moves& moves, const Interval* bounds,
                      Eigen::Ref<Matrix> out) {
  const Step step = moves.steps.first;
  Pacer pacer;
  for (int row = 0; row < out.cols(); ++row) {
    pacer.spend(out.rows());
    const Obstacle& obstacle = field.obstacles[row];
    const Shape& shape = obstacle.at(step);
    const auto [x, y] = obstacle.axes;
    const double *from_x = moves.from.col(x).data(), *from_y = moves.from.col(y).data();
    const double *to_x = moves.to.col(x).data(), *to_y = moves.to.col(y).data();
    const Point centre = shape.center();
    const double radius = shape.radius();
    double* __restrict distances = out.col(row).data();
    const auto measure = [&](auto lanes, Eigen::Index i) {
      using V = decltype(lanes);
      const V start_x = simd::load<V>(from_x + i), start_y = simd::load<V>(from_y + i);
      const V dx = simd::load<V>(to_x + i) - start_x, dy = simd::load<V>(to_y + i) - start_y;
      const V px = centre.x - start_x, py = centre.y - start_y;
      const V along = (px * dx + py * dy) / (dx * dx + dy * dy);  // NaN for no move, and then 0
      const V share = simd::min(simd::max(along, V{}), simd::fill<V>(1));
      const V gap_x = px - share * dx, gap_y = py - share * dy;
      simd::store(distances + i, gap_x * gap_x + gap_y * gap_y);
    };
    Eigen::Index i = 0;
    for (; i + kDoubleLanes <= out.rows(); i += kDoubleLanes) measure(Doubles{}, i);
    for (; i < out.rows(); ++i) measure(0.0, i);
    out.col(row) = out.col(row).array().sqrt() - radius;
    for (i = 0; !shape.is_disc() && i < out.rows(); ++i) {
      if (distances[i] >= bounds[row].lower) continue;
      pacer.spend(shape.edges().size());
      distances[i] =
          shape.separation(obstacle.point(moves.from, i), obstacle.point(moves.to, i)).distance;
    }
  }
}

}  // namespace

void FunctionCalls::check_constraints(const Problem& problem, const Moves& moves,
                                      const std::vector<Interval>& bounds, BlockMask* alive) {
  const Eigen::Index samples = moves.to.rows();
  if (values_.rows() != padded(samples) || values_.cols() < Eigen::Index(bounds.size())) {
    values_.resize(0, 0);  // as for an island's records
    values_.setZero(padded(samples), bounds.size());
  }
  const Interval* interval = bounds.data();
  for (const auto& constraint : problem.constraints) {
    auto values = values_.topLeftCorner(samples, constraint.rows());
    const auto* field = constraint.as<ObstacleField>();
    if (field != nullptr && moves.steps.first > 0) {  // the first step has a rule of its own
      screen_obstacles(*field, moves, interval, values);
    } else {
      constraint.values(moves, values);
    }
    for (int row = 0; row < constraint.rows(); ++row, ++interval) {
      for (int i = 0; i < values_.rows(); i += kDoubleLanes) {
        const BlockMask outside =
            simd::lanes_within(simd::load<Doubles>(&values_(i, row)), *interval) ^
            ((1U << kDoubleLanes) - 1);
        alive[i / kBlock] &= ~(outside << i % kBlock);
      }
    }
  }
}

void FunctionCalls::add_cost_with_angles(const Problem& problem, const Quadratic& cost, Step step,
                                         const MatrixView& states) {
  if (cost.empty() || problem.angles.empty()) return;
  Matrix errors = states.rowwise() - cost.target.vector(step).transpose();
  for (const int angle : problem.angles) errors.col(angle) = errors.col(angle).unaryExpr(&wrapped);
  const auto weight = cost.weight.matrix(step);
  for (int i = 0; i < problem.states; ++i) {
    costs_ += cost.linear.vector(step)[i] * states.col(i);
    for (int j = 0; j < problem.states; ++j) {
      if (weight(i, j) != 0) costs_ += weight(i, j) / 2 * errors.col(i).cwiseProduct(errors.col(j));
    }
  }
}

void FunctionCalls::charge_step(const Program& program, const Moves& moves,
                                Eigen::Ref<Vector> log_weights) {
  const Problem& problem = *program.problem;
  costs_.setZero(log_weights.size());
  problem.add_other_costs(moves, costs_);
  add_cost_with_angles(problem, problem.state_cost, moves.steps.first, moves.to);
  log_weights -= costs_ * (1 / program.passive->temperature());
}

void FunctionCalls::charge_end(const Program& program, const MatrixView& states,
                               Eigen::Ref<Vector> log_weights) {
  const Problem& problem = *program.problem;
  costs_.setZero(log_weights.size());
  problem.add_end_function(states, costs_);
  add_cost_with_angles(problem, problem.end_cost, 0, states);
  log_weights -= costs_ * (1 / program.passive->temperature());
}

}  // namespace pathep::smc
