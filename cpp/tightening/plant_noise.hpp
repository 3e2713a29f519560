// The plant's true noise as a controller meets it: late by the delay, and through a noisy estimate.
#pragma once

#include <memory>

#include "problem/problem.hpp"
#include "riccati/closed_loop.hpp"

namespace pathep {

class PlantNoise {
 public:
  // The problem must outlive this object and its copies.
  explicit PlantNoise(const Problem& problem);

  // On x[step+1]; valid until the next call. Steps before `earliest` are taken to be like it.
  const StepNoise& at(const Jacobians& plant, Step step, Step earliest);

  // The covariance of x[step − delay] to x[step], a row each, while the controls on their way act.
  RowMatrix in_transit(const Jacobians& plant, Step step, Step earliest);

 private:
  void write_own(const Jacobians& plant, Step step, Matrix& out);

  const Problem* problem_;
  std::shared_ptr<const Series> estimate_roots_;
  bool varies_, known_ = false;
  StepNoise noise_;
  Matrix pushed_, carried_, spare_;
};

}  // namespace pathep
