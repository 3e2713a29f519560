// Proves straight joint-space motions free of collisions, by conservative advancement.
//
// Along q(t) = from + t (to − from), link k turns at the constant rate ω_k = Σ_{j≤k} (to − from)_j.
// So joint e has speed at most v_e = Σ_{k<e} l_k |ω_k|, and acceleration at most a_e = Σ l_k ω_k².
// From a pose at which link k is d from a shape, each of two bounds gives a time that is safe:
//
//   1. No point of the link covers d sooner than d / v_{k+1}.
//   2. A convex shape lies behind its supporting line, and the link is in front of that line while
//      both its ends are. An end at height g, rising at g', stays above g + g' t − a_e t²/2.
//
// The proof steps to the earliest time at which some pair of link and shape is no longer safe.
#pragma once

#include "arm/scene.hpp"

namespace pathep::arm {

// Bounds on how the joints move along a straight line in joint space.
struct Motion {
  Motion(const Arm& arm, const Configuration& change);

  std::array<double, kMostLinks> rim_speeds;  // l_k ω_k
  std::array<double, kMostLinks + 1> speeds, accelerations;
};

// It holds scratch memory, so each thread needs its own.
class SweptCheck {
 public:
  explicit SweptCheck(const Scene& scene)
      : scene_(scene),
        safe_until_(scene.arm().links() * scene.padded_shapes()),
        margins_(safe_until_) {}

  // The share of the motion that is proved free; 1 for all of it. It stops where it finds a link
  // nearer to a shape than `margin`, or, for a pair that starts nearer, than at the start.
  double advance(const Configuration& from, const Configuration& to, double margin = 0);
  // Whether the motion is free, where either end may be inside the margin.
  bool connects(const Configuration& from, const Configuration& to, double margin);
  bool is_free(const Path& path);

 private:
  // From the pose in skeleton_; `now` itself if a link is inside its margin.
  double safe_until(const Motion& motion, double now, double margin);

  const Scene& scene_;
  std::vector<double> safe_until_, margins_;  // for each link and shape
  Kinematics kinematics_;
};

}  // namespace pathep::arm
