#include "arm/arm.hpp"

#include "math/simd_functions.hpp"

namespace pathep::arm {
namespace {

using Pack = simd::Pack<>;

// The least change of the joints that moves the tip by `error`, to first order.
Configuration damped_step(const Configuration& along_x, const Configuration& along_y, Point error,
                          double damping) {
  const double xx = along_x.squaredNorm() + damping, yy = along_y.squaredNorm() + damping;
  const double xy = along_x.dot(along_y), scale = 1 / (xx * yy - xy * xy);
  return scale * (yy * error.x - xy * error.y) * along_x +
         scale * (xx * error.y - xy * error.x) * along_y;
}

}  // namespace

double length_of(const Path& path) {
  double length = 0;
  for (std::size_t i = 1; i < path.size(); ++i) length += (path[i] - path[i - 1]).norm();
  return length;
}

Configuration pose_along(const Path& path, double share) {
  double left = share * length_of(path);
  for (std::size_t i = 1; i < path.size(); ++i) {
    const double length = (path[i] - path[i - 1]).norm();
    if (left < length) return between(path[i - 1], path[i], left / length);
    left -= length;
  }
  return path.back();
}

Path subdivided(const Path& path, double spacing) {
  Path result{path.front()};
  for (std::size_t i = 1; i < path.size(); ++i) {
    const double pieces = std::round((path[i] - path[i - 1]).norm() / spacing);
    for (int k = 1; k < pieces; ++k) result.push_back(between(path[i - 1], path[i], k / pieces));
    result.push_back(path[i]);
  }
  return result;
}

void Arm::place(const Configuration& pose, Kinematics& kinematics) const {
  double angle = 0;
  Point joint;
  for (int first = 0; first < links(); first += simd::kLanes) {
    Pack angles{}, cosines, sines;
#pragma GCC unroll 4
    for (int lane = 0; lane < simd::kLanes; ++lane) {
      if (first + lane < links()) angle += pose[first + lane];
      angles[lane] = angle;
    }
    simd::cosine_and_sine(angles, cosines, sines);
    for (int k = first; k < std::min(first + simd::kLanes, links()); ++k) {
      const Point direction{cosines[k - first], sines[k - first]};
      kinematics.directions[k] = direction;
      kinematics.joints[k + 1] = joint = joint + lengths[k] * direction;
    }
  }
}

Point Arm::tip(const Configuration& pose) const {
  Kinematics kinematics;
  place(pose, kinematics);
  return kinematics.joints[links()];
}

Configuration Arm::gradient(const Kinematics& kinematics, int link, Point point,
                            Point direction) const {
  Configuration result(links());
  for (int j = 0; j < links(); ++j) {
    result[j] = j <= link ? cross(point - kinematics.joints[j], direction) : 0;
  }
  return result;
}

double Arm::reach_for(Point target, Configuration& pose) const {
  const double size = reach();
  Kinematics kinematics;
  Configuration trial = clamped(pose);
  double least = kInfinity;
  for (int iteration = 0, stalls = 0; iteration < 100 && stalls < 4; ++iteration) {
    place(trial, kinematics);
    const Point tip = kinematics.joints[links()], error = target - tip;
    const double distance = norm(error);
    stalls = distance < 0.97 * least ? 0 : stalls + 1;
    if (distance < least) least = distance, pose = trial;
    if (distance < 1e-13 * size) break;

    // Damping in proportion to the error bounds the step, also at a singular pose.
    const double damping = 0.1 * distance * (size / links() + 3 * distance);
    Configuration along_x = gradient(kinematics, links() - 1, tip, {1, 0});
    Configuration along_y = gradient(kinematics, links() - 1, tip, {0, 1});
    Configuration step = damped_step(along_x, along_y, error, damping);
    for (int j = 0; j < links(); ++j) {
      const bool held = step[j] < 0 ? trial[j] <= lower[j] : trial[j] >= upper[j];
      if (!held || (along_x[j] == 0 && along_y[j] == 0)) continue;
      along_x[j] = along_y[j] = 0;
      step = damped_step(along_x, along_y, error, damping);
      j = -1;  // the other joints' steps have changed
    }
    trial = clamped(trial + step);
  }
  return least;
}

}  // namespace pathep::arm
