// Factorisations, compiled once. They allocate.
#pragma once

#include "base/types.hpp"

namespace pathep {

struct Spectrum {
  Vector values;  // ascending
  Matrix vectors;
};

Spectrum spectrum(const MatrixView& symmetric);

// Whether the matrix, scaled to a unit diagonal, has no eigenvalue at or below `least`.
bool has_eigenvalues_above(const MatrixView& symmetric, double least);

// The L with L Lᵀ = matrix that is symmetric once the diagonal is scaled to 1. It is unique, so all
// vector levels draw the same noise from it. The matrix may be singular.
Matrix square_root(const MatrixView& semidefinite);

// The L with L Lᵀ = matrix⁻¹.
Matrix inverse_square_root(const MatrixView& definite);

// The nearest positive semidefinite matrix, in the scaling that gives a unit diagonal.
Matrix positive_part(const MatrixView& symmetric);

// A solution of semidefinite × x = right, with zeros for the directions that the matrix lacks.
Vector solve_semidefinite(const MatrixView& semidefinite, const VectorView& right);

double spectral_radius(const MatrixView& square);

}  // namespace pathep
