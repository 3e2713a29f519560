#include "problem/obstacle_field.hpp"

#include <utility>

#include "base/pacer.hpp"
#include "modes/obstacles/obstacle_lineariser.hpp"

namespace pathep {
namespace {

constexpr int kMostWatched = 4;

}  // namespace

ObstacleField::ObstacleField(std::vector<Obstacle> obstacles)
    : Constraint(obstacles.front().index, static_cast<int>(obstacles.size())),
      obstacles_(std::move(obstacles)) {}

int ObstacleField::watched() const { return std::min(rows(), kMostWatched); }

void ObstacleField::values(const Moves& moves, Eigen::Ref<Matrix> out) const {
  Pacer pacer;
  for (int row = 0; row < rows(); ++row) {
    const Obstacle& obstacle = obstacles_[row];
    for (Eigen::Index i = 0; i < moves.to.rows(); ++i) {
      const Step step = moves.steps.period == 1 ? moves.steps.first : moves.steps[i];
      const Shape& shape = obstacle.at(step);
      pacer.spend(shape.edges().size() + 1);
      const Point from = obstacle.point(moves.from, i), to = obstacle.point(moves.to, i);
      const bool is_exempt = step == 0 && shape.separation(from).distance <= 0;  // x[0] is free
      out(i, row) = shape.separation(is_exempt ? to : from, to).distance;
    }
  }
}

std::unique_ptr<Lineariser> ObstacleField::make_lineariser(int first_row) const {
  return std::make_unique<ObstacleLineariser>(*this, first_row);
}

}  // namespace pathep
