#include "math/linear_algebra.hpp"

#include <Eigen/Eigenvalues>

namespace pathep {
namespace {

// D^(2 power) (D⁻¹ M D⁻¹)^power with D² = diag M: the scaling makes it independent of units.
Matrix scaled_power(const MatrixView& matrix, double power) {
  const Vector scale = matrix.diagonal().cwiseMax(0).cwiseSqrt();
  const Vector inverse = (scale.array() > 0).select(scale.cwiseInverse(), 0);
  const Spectrum parts = spectrum(inverse.asDiagonal() * matrix * inverse.asDiagonal());
  const double rounding = 4 * kEpsilon * static_cast<double>(matrix.rows());
  const Vector powers = parts.values.unaryExpr(
      [&](double value) { return value > rounding ? std::pow(value, power) : 0.0; });
  const Matrix left =
      (power > 0 ? scale : inverse).asDiagonal() * parts.vectors * powers.asDiagonal();
  return left.lazyProduct(parts.vectors.transpose());
}

}  // namespace

Spectrum spectrum(const MatrixView& symmetric) {
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(symmetric);
  return {solver.eigenvalues(), solver.eigenvectors()};
}

Matrix square_root(const MatrixView& semidefinite) { return scaled_power(semidefinite, 0.5); }

Matrix inverse_square_root(const MatrixView& definite) { return scaled_power(definite, -0.5); }

}  // namespace pathep
