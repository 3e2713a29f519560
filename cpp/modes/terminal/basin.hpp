// One basin of an end cost, and the Gaussian site on the end states that stands for it.
//
// A lattice is moved and reshaped until it has about the moments of the basin that it lies in.
// The site then gives the cavity those moments, as far as a positive semidefinite one can.
#pragma once

#include <optional>

#include "base/archive.hpp"
#include "modes/terminal/tilted_density.hpp"

namespace pathep {

// exp(−slope·d − dᵀ precision d / 2), with d = z − anchor.
struct EndSite {
  Vector anchor, slope;
  Matrix precision;

  bool empty() const { return anchor.size() == 0; }
  double energy(const Vector& states) const;
  // The cavity times the site, over ξ and softened.
  Frame marginal(const TiltedDensity& density) const;
  // Moves back toward `old`, so that `share` of the change from it is left.
  void damp(const EndSite& old, double share);
};

struct Basin {
  EndSite site;              // anchored at the basin's mean
  Frame moments;             // over z
  double log_mass = 0;       // of the cavity times exp(−cost/λ), over the basin
  double log_site_mass = 0;  // of the cavity times the site
  bool resolved = false;     // whether the lattice came to fit

  bool overlaps(const Basin& other) const;
  void archive(Archive& archive) {
    archive(site.anchor, site.slope, site.precision, moments.centre, moments.root, log_mass,
            log_site_mass, resolved);
  }
};

class BasinFitter {
 public:
  // Fits the basin in which `frame`, over ξ, lies. There is none if no cost near it is
  // finite.
  std::optional<Basin> fit(const TiltedDensity& density, Frame frame, Resolution resolution);
  // A fit first tries the last one's nodes, which saves a call and makes the result a smooth
  // function of the cavity, even if the cost jumps. This forbids that once.
  void drop_nodes() { lattice_ = nullptr; }

 private:
  std::optional<Basin> fit_on_last_nodes(const TiltedDensity& density) const;

  const Lattice* lattice_ = nullptr;
  Frame placed_;  // over z
  Vector costs_;
};

}  // namespace pathep
