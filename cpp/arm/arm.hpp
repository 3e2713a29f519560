// A planar arm with its base at the origin. Each angle is measured from the link before.
#pragma once

#include <array>
#include <vector>

#include "geometry/point.hpp"
#include "math/types.hpp"

namespace pathep::arm {

inline constexpr int kMostLinks = 10;
inline constexpr double kTurn = 2 * M_PI;

// One number for each joint, on the stack.
using Pose = Eigen::Matrix<double, Eigen::Dynamic, 1, Eigen::DontAlign, kMostLinks, 1>;
// Waypoints, joined by straight lines in joint space.
using Path = std::vector<Pose>;

inline Pose between(const Pose& from, const Pose& to, double share) {
  return from + share * (to - from);
}
double length_of(const Path& path);
// The pose at a share of the path's length.
Pose pose_along(const Path& path, double share);
// The same path, with each segment cut into equal pieces of about `spacing`.
Path subdivided(const Path& path, double spacing);

// Where a pose puts the arm. Link k runs from joints[k] to joints[k + 1], along directions[k].
struct Skeleton {
  std::array<Point, kMostLinks + 1> joints;
  std::array<Point, kMostLinks> directions;
};

struct Arm {
  Pose lengths, lower, upper;

  int links() const { return static_cast<int>(lengths.size()); }
  double reach() const { return lengths.sum(); }
  Pose clamped(const Pose& pose) const { return pose.cwiseMax(lower).cwiseMin(upper); }
  bool allows(const Pose& pose) const { return clamped(pose) == pose; }

  void place(const Pose& pose, Skeleton& skeleton) const;
  Point tip(const Pose& pose) const;
  // ∂(direction · point)/∂pose, for a point that is fixed on `link`.
  Pose gradient(const Skeleton& skeleton, int link, Point point, Point direction) const;
  // Moves the tip toward the target by damped Newton steps within the limits, which change the pose
  // little. Returns the distance that is left.
  double reach_for(Point target, Pose& pose) const;
};

}  // namespace pathep::arm
