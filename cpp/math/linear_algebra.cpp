#include "math/linear_algebra.hpp"

#include <Eigen/Cholesky>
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

// The roots of the diagonal's sizes, with 1 for 0.
Vector diagonal_scale(const MatrixView& matrix) {
  return (matrix.diagonal().array() != 0).select(matrix.diagonal().cwiseAbs().cwiseSqrt(), 1);
}

Matrix with_unit_diagonal(const MatrixView& matrix) {
  const Vector inverse = diagonal_scale(matrix).cwiseInverse();
  return inverse.asDiagonal() * matrix * inverse.asDiagonal();
}

}  // namespace

Spectrum spectrum(const MatrixView& symmetric) {
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(symmetric);
  return {solver.eigenvalues(), solver.eigenvectors()};
}

Matrix square_root(const MatrixView& semidefinite) { return scaled_power(semidefinite, 0.5); }

Matrix inverse_square_root(const MatrixView& definite) { return scaled_power(definite, -0.5); }

bool has_eigenvalues_above(const MatrixView& symmetric, double least) {
  Matrix shifted = with_unit_diagonal(symmetric);
  shifted.diagonal().array() -= least;
  return Eigen::LLT<Eigen::Ref<Matrix>>(shifted).info() == Eigen::Success;
}

Matrix positive_part(const MatrixView& symmetric) {
  if (has_eigenvalues_above(symmetric, -std::sqrt(kEpsilon))) return symmetric;
  const Spectrum parts = spectrum(with_unit_diagonal(symmetric));
  const Matrix root = diagonal_scale(symmetric).asDiagonal() * parts.vectors *
                      parts.values.cwiseMax(0).cwiseSqrt().asDiagonal();
  return root.lazyProduct(root.transpose());
}

Vector solve_semidefinite(const MatrixView& semidefinite, const VectorView& right) {
  const Matrix root = inverse_square_root(semidefinite);
  return root.lazyProduct(root.transpose().lazyProduct(right).eval());
}

double spectral_radius(const MatrixView& square) {
  return Eigen::EigenSolver<Matrix>(square, false).eigenvalues().cwiseAbs().maxCoeff();
}

}  // namespace pathep
