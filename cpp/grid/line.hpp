// The integral of exp f(ξ) N(ξ; η, 1) over an interval of a line, where f is known at nodes.
//
// The quadrature points go where the integrand is, however far that is from η, so the log of the
// integral keeps its relative accuracy deep in the tails.
#pragma once

#include <vector>

#include "grid/table.hpp"

namespace pathep::grid {

enum class Profile {
  kConcave,
  kSmooth,
  kRough,  // f may jump, so it is summed over the nodes' cells and not interpolated
};

// A concave function's curvature bounds its peak between two nodes. Another may swing by millions
// from node to node, so no peak is believed that the nodes do not show.
constexpr double headroom(Profile profile) {
  return profile == Profile::kConcave ? kInfinity : 0.5;
}

class Line {
 public:
  // Returns f's values, to be filled in.
  Vector& reset(const Axis& axis, Profile profile);
  // Forgets where the last integrand lay. Without it, η and the interval may only move up.
  void rewind() { from_ = 0; }

  // The log of the integral.
  double integrate(double eta, Interval interval);
  // Adds the last integrand, scaled to `mass`, to the masses of the nodes. Returns mass × E[ξ − η].
  double spread(double mass, double* node_masses) const;

 private:
  Interval find_window(Interval interval);
  double sum_cells(Interval window);
  double sum_gauss_points(Interval window);
  double exponentiate();

  Axis axis_;
  Profile profile_ = Profile::kConcave;
  Vector values_;
  double largest_ = 0;  // of the values, once it is needed
  int from_ = 0;        // no node before this one matters
  double eta_ = 0;
  int count_ = 0;
  Eigen::ArrayXd points_, logs_, weights_;
};

}  // namespace pathep::grid
