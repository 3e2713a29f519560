#include "tightening/plant_noise.hpp"

#include <algorithm>

#include "base/pacer.hpp"

namespace pathep {

PlantNoise::PlantNoise(const Problem& problem)
    : problem_(&problem),
      estimate_roots_(std::make_shared<Series>(square_roots(problem.estimate_cov))),
      varies_(!problem.is_time_invariant() || problem.noise_varies()) {}

// B noise_cov Bᵀ + disturbance_cov
void PlantNoise::write_own(const Jacobians& plant, Step step, Matrix& out) {
  const auto input = plant.by_control(step);
  pushed_ = input.lazyProduct(problem_->noise_cov.matrix(step));
  out = pushed_.lazyProduct(input.transpose());
  if (!problem_->disturbance_cov.empty()) out += problem_->disturbance_cov.matrix(step);
}

// With a delay of d, the next control is the first to know of the noise of step − d.
const StepNoise& PlantNoise::at(const Jacobians& plant, Step step, Step earliest) {
  if (known_ && !varies_) return noise_;
  const Problem& problem = *problem_;
  write_own(plant, step, noise_.seen);
  if (problem.delay > 0 || !problem.estimate_cov.empty()) carried_ = plant.by_state(step);
  if (problem.delay > 0) noise_.unseen.setZero(problem.states, problem.states);
  Pacer pacer;
  for (int lag = 1; lag <= problem.delay; ++lag) {
    pacer.spend(square(problem.states + 4.0) * problem.states);
    const Step earlier = std::max(step - lag, earliest);
    noise_.unseen += noise_.seen;
    write_own(plant, earlier, noise_.seen);
    spare_ = carried_.lazyProduct(noise_.seen);
    noise_.seen = spare_.lazyProduct(carried_.transpose());
    spare_ = carried_.lazyProduct(plant.by_state(earlier));
    carried_.swap(spare_);
  }
  if (!problem.estimate_cov.empty())
    noise_.misread = carried_.lazyProduct(estimate_roots_->matrix(step - problem.delay));
  known_ = true;
  return noise_;
}

RowMatrix PlantNoise::in_transit(const Jacobians& plant, Step step, Step earliest) {
  const Problem& problem = *problem_;
  Matrix covariance = Matrix::Zero(problem.states, problem.states), own;
  if (!problem.estimate_cov.empty()) covariance = problem.estimate_cov.matrix(step - problem.delay);
  RowMatrix all(problem.delay + 1, covariance.size());
  all.row(0) = covariance.reshaped();
  Pacer pacer;
  for (int k = 0; k < problem.delay; ++k) {
    pacer.spend(square(problem.states + 4.0) * problem.states);
    const Step at = std::max(step - problem.delay + k, earliest);
    write_own(plant, at, own);
    spare_ = plant.by_state(at).lazyProduct(covariance);
    covariance = spare_.lazyProduct(plant.by_state(at).transpose()) + own;
    all.row(k + 1) = covariance.reshaped();
  }
  return all;
}

}  // namespace pathep
