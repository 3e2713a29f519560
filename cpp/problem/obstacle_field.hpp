// All of a problem's obstacles, as one constraint with a row for each: the signed distance from the
// straight line between two states. It must be the problem's last constraint.
#pragma once

#include <vector>

#include "problem/constraint.hpp"
#include "problem/obstacle.hpp"

namespace pathep {

class ObstacleField final : public Constraint {
 public:
  explicit ObstacleField(std::vector<Obstacle> obstacles);

  const std::vector<Obstacle>& obstacles() const { return obstacles_; }
  // The plan holds each state against only this many, the nearest.
  int watched() const;

  int pool_size() const override { return 2 * watched(); }
  Source source(int row) const override { return {obstacles_[row].index, 0}; }
  void values(const Moves& moves, Eigen::Ref<Matrix> out) const override;
  Interval limit(Step /*step*/, int /*row*/) const override { return {0, kInfinity}; }
  std::unique_ptr<Lineariser> make_lineariser(int first_row) const override;

 private:
  std::vector<Obstacle> obstacles_;
};

}  // namespace pathep
