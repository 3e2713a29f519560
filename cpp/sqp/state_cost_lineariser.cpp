#include "sqp/state_cost_lineariser.hpp"

#include <algorithm>
#include <cmath>

#include "math/linear_algebra.hpp"

namespace pathep {
namespace {

constexpr double kDifferenceStep = 0x1p-12;        // relative to max(1, |state|)
constexpr double kLargestDifferenceStep = 0x1p-7;  // any wider, and it blurs the gradient

// Gaussian elimination, which is far cheaper than the eigenvalues. It destroys the matrix.
bool is_semidefinite(Matrix& matrix) {
  for (Eigen::Index k = 0, n = matrix.rows(); k < n; ++k) {
    const double pivot = matrix(k, k) * (1 + 1e-6);
    if (pivot < 0) return false;
    for (Eigen::Index j = k + 1; j < n; ++j) {
      if (matrix(j, k) == 0) continue;
      if (pivot == 0) return false;
      matrix.col(j).tail(n - j) -= matrix.col(k).tail(n - j) * (matrix(j, k) / pivot);
    }
  }
  return true;
}

}  // namespace

Change StateCostLineariser::refit(LinearisedQp& qp, const Refit& refit) {
  const Problem& problem = qp.transcription().problem();
  const Moves moves = refit.nominal.moves();
  const Eigen::Index n = problem.states, length = moves.to.rows();
  // Copy 0 is the path; then, for each pair j <= k, the path moved up and down in both j and k.
  const auto up = [](Eigen::Index j, Eigen::Index k) { return 1 + k * (k + 1) + 2 * j; };
  const Eigen::Index copies = up(0, n);
  const Function& function = *problem.state_function;
  const double widening = function.difference_scale();
  widths_ = std::min(widening * kDifferenceStep, kLargestDifferenceStep) *
            moves.to.cwiseAbs().cwiseMax(1);
  points_ = moves.to.replicate(copies, 1);
  for (Eigen::Index k = 0; k < n; ++k) {
    for (Eigen::Index j = 0; j <= k; ++j) {
      for (const Eigen::Index axis : {j, k}) {
        points_.col(axis).segment(up(j, k) * length, length) =
            moves.to.col(axis) + widths_.col(axis);
        points_.col(axis).segment((up(j, k) + 1) * length, length) =
            moves.to.col(axis) - widths_.col(axis);
      }
    }
  }
  costs_.resize(points_.rows(), 1);
  function.evaluate(moves.steps, points_, points_.leftCols(0), costs_);
  if (function.difference_scale() != widening) return this->refit(qp, refit);
  const double rounding = 16 * function.rounding();

  const double scale = problem.state_function_scale / qp.transcription().passive().temperature();
  hessian_.resize(n, n);
  gradient_.resize(n);
  for (int i = 0; i < length; ++i) {
    const auto cost = [&](Eigen::Index copy) { return costs_(copy * length + i, 0); };
    const auto bend = [&](Eigen::Index j, Eigen::Index k) {
      return cost(up(j, k)) + cost(up(j, k) + 1) - 2 * cost(0);
    };
    for (Eigen::Index k = 0; k < n; ++k) {
      gradient_[k] = (cost(up(k, k)) - cost(up(k, k) + 1)) / (2 * widths_(i, k));
      for (Eigen::Index j = 0; j <= k; ++j) {
        const double second = j == k ? bend(k, k) : (bend(j, k) - bend(j, j) - bend(k, k)) / 2;
        const bool is_rounding = std::abs(second) <= rounding * std::abs(cost(0));
        hessian_(j, k) = hessian_(k, j) =
            is_rounding ? 0 : second / (widths_(i, j) * widths_(i, k));
      }
    }
    factored_ = hessian_;
    if (!is_semidefinite(factored_)) {
      const Spectrum parts = spectrum(hessian_);
      factored_ = parts.vectors * parts.values.cwiseMax(0).asDiagonal();
      hessian_ = factored_.lazyProduct(parts.vectors.transpose());
    }
    qp.chain().precision(i).topLeftCorner(n, n) += scale * hessian_;
    qp.chain().shift(i).head(n) +=
        scale * (hessian_.lazyProduct(moves.to.row(i).transpose()) - gradient_);
  }
  return {true};
}

}  // namespace pathep
