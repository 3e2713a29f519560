// Factorisations of symmetric matrices, compiled once. They allocate.
#pragma once

#include "base/types.hpp"

namespace pathep {

struct Spectrum {
  Vector values;  // ascending
  Matrix vectors;
};

Spectrum spectrum(const MatrixView& symmetric);

// The L with L Lᵀ = matrix that is symmetric once the diagonal is scaled to 1. It is unique, so all
// vector levels draw the same noise from it. The matrix may be singular.
Matrix square_root(const MatrixView& semidefinite);

// The L with L Lᵀ = matrix⁻¹.
Matrix inverse_square_root(const MatrixView& definite);

}  // namespace pathep
