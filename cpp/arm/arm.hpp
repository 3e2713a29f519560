// A planar arm with its base at the origin. Each angle is measured from the link before.
#pragma once

#include <array>
#include <vector>

#include "base/types.hpp"
#include "geometry/point.hpp"

namespace pathep::arm {

inline constexpr int kMostLinks = 10;
inline constexpr double kTurn = 2 * M_PI;

// One number for each joint, on the stack.
using Configuration = Eigen::Matrix<double, Eigen::Dynamic, 1, Eigen::DontAlign, kMostLinks, 1>;
// Waypoints, joined by straight lines in joint space.
using Path = std::vector<Configuration>;

inline Configuration between(const Configuration& from, const Configuration& to, double share) {
  return from + share * (to - from);
}
double length_of(const Path& path);
// The pose at a share of the path's length.
Configuration pose_along(const Path& path, double share);
// The same path, with each segment cut into equal pieces of about `spacing`.
Path subdivided(const Path& path, double spacing);

// Where a pose puts the arm. Link k runs from joints[k] to joints[k + 1], along directions[k].
struct Kinematics {
  std::array<Point, kMostLinks + 1> joints;
  std::array<Point, kMostLinks> directions;
};

struct Arm {
  Configuration lengths, lower, upper;

  int links() const { return static_cast<int>(lengths.size()); }
  double reach() const { return lengths.sum(); }
  Configuration clamped(const Configuration& pose) const {
    return pose.cwiseMax(lower).cwiseMin(upper);
  }
  bool allows(const Configuration& pose) const { return clamped(pose) == pose; }

  void place(const Configuration& pose, Kinematics& kinematics) const;
  Point tip(const Configuration& pose) const;
  // ∂(direction · point)/∂pose, for a point that is fixed on `link`.
  Configuration gradient(const Kinematics& kinematics, int link, Point point,
                         Point direction) const;
  // Moves the tip toward the target by damped Newton steps within the limits, which change the pose
  // little. Returns the distance that is left.
  double reach_for(Point target, Configuration& pose) const;
};

}  // namespace pathep::arm
