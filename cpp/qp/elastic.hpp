// The fall-back when EP stalls: the chain's problem, solved lexicographically. It always has a
// solution, and no level has a price in another's.
//
//   1. For each rank of hard limits, from the highest: the least violation that the higher allow.
//   2. The least cost within what is left, with the prices of soft limits and of margins.
//
// So only limits that are in conflict give way, and no cost buys one.
#pragma once

#include "base/status.hpp"
#include "qp/interior_point.hpp"

namespace pathep {

class ElasticSolver {
 public:
  // It keeps nothing between solves, so a copy only reserves the same room.
  explicit ElasticSolver(const ChainShape& shape)
      : shape_(shape), method_(shape), broken_(shape.rows) {}
  ElasticSolver(const ElasticSolver& other) : ElasticSolver(other.shape_) {}
  ElasticSolver(ElasticSolver&&) = default;
  ElasticSolver& operator=(const ElasticSolver& other) { return *this = ElasticSolver(other); }
  ElasticSolver& operator=(ElasticSolver&&) = default;

  // `relaxed` gets the rows as they are after giving way. Each iteration takes one from `budget`.
  // Only the cost's level heeds `effort`.
  Status solve(Chain& chain, const Rows& rows, const VectorView& start, Rows& relaxed,
               Effort effort, Budget& budget);
  // Gives the chain the last solve's path as its means, and sites that lead to them.
  void write_solution(Chain& chain, const Rows& relaxed) { method_.write_solution(chain, relaxed); }

  auto costate(int i) { return method_.path().costate(i); }

 private:
  double find_start(Chain& chain, const Rows& rows, const VectorView& start);
  template <class Choose>
  void list_sides(Chain& chain, const Rows& rows, Choose choose);
  bool relax_limits(Rows& rows);
  void head_for_margins(Chain& chain, const Rows& rows, Rows& relaxed, int rank, double curvature,
                        Budget& budget);

  ChainShape shape_;
  InteriorPoint method_;
  std::vector<bool> broken_;  // for each row of a stage, at any step
};

}  // namespace pathep
