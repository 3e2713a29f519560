// An end cost as EP sees it. The cavity is what the rest of the chain says of the end states:
// z = mean + root ξ with ξ ~ N(0, I), where ξ has one entry for each direction that can still move.
// The tilted density is exp(−energy), with energy = |ξ|²/2 + end cost(z)/λ.
#pragma once

#include <cstdint>

#include "base/settings.hpp"
#include "modes/terminal/lattice.hpp"
#include "problem/problem.hpp"

namespace pathep {

inline constexpr int kMostEndStates = 4;

// The points centre + root u: a Gaussian for u ~ N(0, I), and a place for a lattice.
struct Frame {
  Vector centre;
  Matrix root;

  // A row per point.
  Matrix place(const MatrixView& points) const;
  // The same for a frame that is given in this one's coordinates.
  Frame place(const Frame& inner) const;
};

class TiltedDensity {
 public:
  TiltedDensity(const Problem& problem, double temperature, const Vector& mean,
                const Matrix& covariance);

  int rank() const { return static_cast<int>(cavity_.root.cols()); }
  const Frame& cavity() const { return cavity_; }
  // ξ = whitening (z − mean), for the z that the cavity can reach.
  const Matrix& whitening() const { return whitening_; }
  // The nearest frame over ξ to one over z.
  Frame whiten(const Frame& frame) const;

  // The end cost over λ, for a row of end states per point.
  Vector costs(const Matrix& states) const;
  // Has costs() be infinite wherever it is so within an inset along one of the end states.
  void set_insets(const Vector& insets) { insets_ = insets; }

  // With little noise a basin may be millions of deviations away, and so narrow that rounding
  // hides it. Energies are divided by this, which keeps it a hundred away at most.
  static double softening(const Vector& point, double cost);

 private:
  const Problem* problem_;
  double temperature_;
  Frame cavity_;
  Matrix whitening_;
  Vector insets_;
};

enum class Resolution : std::uint8_t { kRealTime, kSearch, kThorough };
// Built at its first use. Those for quadrature are in deviations; that for search has radius 1.
const Lattice& lattice_for(Resolution resolution, int rank);

}  // namespace pathep
