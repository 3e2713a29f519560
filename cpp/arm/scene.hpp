// An arm among obstacles, and what it is asked to do there.
#pragma once

#include <cstdint>
#include <vector>

#include "arm/arm.hpp"
#include "geometry/shape.hpp"
#include "math/simd_functions.hpp"

namespace pathep::arm {

class Scene {
 public:
  // Shapes more than `range` beyond the arm's reach are dropped.
  Scene(const Arm& arm, const std::vector<const Shape*>& shapes, double range);

  const Arm& arm() const { return arm_; }
  const std::vector<const Shape*>& shapes() const { return shapes_; }
  int pairs() const { return arm_.links() * static_cast<int>(shapes_.size()); }
  // A distance below this counts as contact. It is far above the rounding in any distance.
  double contact() const { return contact_; }

  // From a shape's centre to the nearest point of a link.
  Point offset(const Kinematics& kinematics, int link, const Shape& shape) const {
    const Point to_center = shape.center() - kinematics.joints[link];
    const Point direction = kinematics.directions[link];
    const double along = simd::min(simd::max(dot(to_center, direction), 0.0), arm_.lengths[link]);
    return along * direction - to_center;
  }
  // A quick lower bound on the distance from a link to a shape; exact for a disc.
  double least_distance(const Kinematics& kinematics, int link, const Shape& shape) const {
    return norm(offset(kinematics, link, shape)) - shape.radius();
  }
  // The same for the simd::kLanes shapes from `first`; very far for those that do not exist.
  PATHEP_INLINE simd::Pack<> least_distances(const Kinematics& kinematics, int link,
                                             int first) const {
    using Pack = simd::Pack<>;
    const Point joint = kinematics.joints[link], direction = kinematics.directions[link];
    const Pack x = simd::load<Pack>(&center_x_[first]) - joint.x;
    const Pack y = simd::load<Pack>(&center_y_[first]) - joint.y;
    const Pack along = simd::min(simd::max(x * direction.x + y * direction.y, Pack{}),
                                 simd::fill<Pack>(arm_.lengths[link]));
    const Pack dx = along * direction.x - x, dy = along * direction.y - y;
    return simd::through_eigen(dx * dx + dy * dy, [](const auto& lanes) { return lanes.sqrt(); }) -
           simd::load<Pack>(&radii_[first]);
  }
  int padded_shapes() const { return static_cast<int>(radii_.size()); }
  // The signed distance to the nearest shape, or `enough` if that is less.
  double distance(const Configuration& pose, double enough = kInfinity) const;
  double distance(Point point) const;

 private:
  Arm arm_;
  std::vector<const Shape*> shapes_;
  std::vector<double> center_x_, center_y_, radii_;  // of the discs that hold them
  double contact_;
};

struct Task {
  Configuration start;
  Point target;
  double clearance, tolerance;
  std::uint64_t seed;
  int threads;
};

}  // namespace pathep::arm
