// Newton steps on a chain's costs, from a path that is kept here. The chain is only read.
//
// A step minimises  cost_weight × ½ dᵀ H d + proximal × ½ |dw|² + gradient·d
//                   + Σ over rows (½ stiffness dz² − force dz),
// and closes any defect in the dynamics. An interior-point method spreads the stiffnesses over more
// digits than the chain's own recursion keeps, so this one is in square-root form: Thornton's
// modified weighted Gram–Schmidt. As it finds changes, each step also mends the last one's errors.
#pragma once

#include <Eigen/Cholesky>

#include "riccati/chain.hpp"

namespace pathep {

class NewtonSteps {
 public:
  // By Chain::index. The first two are the caller's to write.
  enum RowField { kStiffness, kForce, kValue, kChange, kMagnitude, kRowFields };

  // It touches no memory until it is used, and allocates none after this.
  explicit NewtonSteps(const ChainShape& shape);

  // Takes in the chain's costs, and its means as the path; if they have overflowed, standing still.
  void begin(Chain& chain, const VectorView& start);
  // Returns the largest pivot.
  double factorise(Chain& chain, double cost_weight, double proximal);
  // Finds the step, with or without the costs' gradient. Returns the squared Newton decrement.
  double solve(Chain& chain, bool with_gradient);
  void take_step(Chain& chain, double length);
  // Takes the whole step with its feedback, while each row that `limit_of(index)` bounds is clipped
  // by its own stage's noise.
  void take_clipped_step(Chain& chain, const std::function<Interval(std::size_t)>& limit_of);
  // Copies the path to the chain's means.
  void write_means(Chain& chain) const;

  // The last factorisation as a Gaussian: w[i] has this slope in x[i], and given x[i], the
  // covariance root rootᵀ. It allocates.
  void feedback(int i, Matrix& slope, Matrix& root) const;

  // The slope of the cost from x[i+1] on, with the last solve's forces, at the path.
  auto costate(int i) const { return -vectors_.col(i).segment(kLaterForce * width_, n_); }

  auto rows(RowField field) { return rows_.col(field); }
  double largest_noise(const Chain& chain) const;

 private:
  // Per stage. x[i+1] and w[i] lie together, as do their changes.
  enum Part { kPoint, kStep, kDefect, kDefectForce, kLaterForce, kParts };

  double* part(Part part, int i) { return &vectors_(part * width_, i); }
  const double* state_before(int i) { return i > 0 ? part(kPoint, i - 1) : start_.data(); }
  int factor_precision(const double* precision, double* root);
  template <class K>
  int pull_back_rows(const K& k, Chain& chain, const Stage& stage, int i, double cost_weight);
  template <class K>
  void orthogonalise(const K& k, Chain& chain, int i, int count, int states);
  void measure_rows(Chain& chain, int i);
  template <class K>
  void find_defect(const K& k, const Stage& stage, int i);
  template <class K>
  double solve_back(K k, Chain& chain, bool with_gradient);
  template <class K>
  void solve_stage_forward(const K& k, Chain& chain, int i);

  int n_, m_, padded_, width_;
  Vector start_;
  Matrix vectors_;
  // Per stage and noise: its row of the unit triangular factor, on x and then on the earlier
  // noises, and its pivot.
  Matrix factors_, pivots_;
  // Each precision as Σ weight_k r_k r_kᵀ: n columns of r_k, padded, over weight_k. The last is
  // the end cost's.
  Matrix roots_;
  Eigen::VectorXi ranks_;
  Eigen::Array<double, Eigen::Dynamic, kRowFields> rows_;
  // One stage's weighted rows on x[i], a column each, and on w[i]; and the triangular factor of the
  // message on x[i+1], likewise.
  Matrix on_state_, on_noise_, later_;
  Vector weights_, later_weights_;
  Eigen::LDLT<Matrix> ldlt_;
};

// Calls visit(i, ∂w[i]/∂x[i], covariance of x[i+1]) for the chain with its sites, however far apart
// its weights are. It allocates.
void visit_posterior(Chain& chain, const VectorView& start,
                     const std::function<void(int, const Matrix&, const Matrix&)>& visit);

}  // namespace pathep
