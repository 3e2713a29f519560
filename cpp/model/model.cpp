#include "model/model.hpp"

#include <algorithm>

#include "math/linear_algebra.hpp"

namespace pathep {

double Quadratic::operator()(Step step, const VectorView& z) const {
  if (empty()) return 0;
  const auto w = weight.matrix(step);
  const auto centre = target.vector(step), slope = linear.vector(step);
  double total = 0;
  for (Eigen::Index i = 0; i < z.size(); ++i) {
    total += 0.5 * (z[i] - centre[i]) * w.row(i).dot(z - centre) + slope[i] * z[i];
  }
  return total;
}

Step Quadratic::last_change() const {
  return std::max({weight.last_change(), target.last_change(), linear.last_change()});
}

double Bounds::value(Step step, int row, const VectorView& next, const VectorView& control) const {
  const double from_state = matrix.matrix(step).row(row).dot(next);
  return control_matrix.empty() ? from_state
                                : from_state + control_matrix.matrix(step).row(row).dot(control);
}

bool Model::noise_varies() const {
  return noise_cov.varies() || disturbance_cov.varies() || estimate_cov.varies() ||
         control_cost.weight.varies() || control_cost.target.varies() ||
         control_cost.linear.varies();
}

bool Model::limits_states() const { return !bounds.empty(); }

void Model::advance(Step step, const VectorView& state, const VectorView& control,
                    Eigen::Ref<Vector> next) const {
  next = linear.transition.matrix(step).lazyProduct(state) +
         linear.input.matrix(step).lazyProduct(control) + linear.offset.vector(step);
}

double Model::step_cost(Step step, const VectorView& control, const VectorView& next) const {
  return control_cost(step, control) + state_cost(step, next);
}

double Model::final_cost(const VectorView& state) const { return end_cost(0, state); }

Diagnosis Model::violation(Step step, const VectorView& /*state*/, const VectorView& control,
                           const VectorView& next) const {
  if (!next.allFinite()) return {step, kNoConstraint, 0, kInfinity};
  Diagnosis worst;
  for (const Bounds& set : bounds) {
    for (int row = 0; row < set.matrix.rows(); ++row) {
      const double excess = set.limits.at(step, row).excess(set.value(step, row, next, control));
      if (excess > worst.violation) worst = {step, set.index, row, excess};
    }
  }
  return worst;
}

void Model::saturate(Step step, const Vector* previous, Eigen::Ref<Vector> control) const {
  for (int j = 0; j < controls; ++j) {
    if (previous != nullptr && !rate_limits.empty()) {
      const Interval rate = rate_limits.at(step, j);
      const double last = (*previous)[j];
      control[j] = Interval{last + rate.lower, last + rate.upper}.clamp(control[j]);
      // The sum was rounded, and the limit is on the difference as the user will compute it.
      if (rate.excess(control[j] - last) > 0) control[j] = std::nextafter(control[j], last);
    }
    if (!control_limits.empty()) control[j] = control_limits.at(step, j).clamp(control[j]);
  }
}

Series square_roots(const Series& covariances) {
  return covariances.map([&](Step step) { return square_root(covariances.matrix(step)); });
}

}  // namespace pathep
