#include "arm/scene.hpp"

#include <stdexcept>

namespace pathep::arm {

Scene::Scene(const Arm& arm, const std::vector<const Shape*>& shapes, double range)
    : arm_(arm), contact_(1e-9 * arm.reach()) {
  for (const Shape* shape : shapes) {
    const double extent = norm(shape->center()) + shape->radius();
    if (!(extent < 1e100)) {
      throw std::invalid_argument("obstacles must lie within 1e100 of the base, and one does not");
    }
    if (shape->separation(Point{}).distance > arm.reach() + range + 1e-12 * extent) continue;
    shapes_.push_back(shape);
    contact_ = std::max(contact_, 1e-14 * extent);
    center_x_.push_back(shape->center().x);
    center_y_.push_back(shape->center().y);
    radii_.push_back(shape->radius());
  }
  const std::size_t padded = (shapes_.size() + simd::kLanes - 1) / simd::kLanes * simd::kLanes;
  center_x_.resize(padded);
  center_y_.resize(padded);
  radii_.resize(padded, -kInfinity);
}

double Scene::distance(const Configuration& pose, double enough) const {
  Kinematics kinematics;
  arm_.place(pose, kinematics);
  double least = enough;
  for (int link = 0; link < arm_.links(); ++link) {
    for (int first = 0; first < padded_shapes(); first += simd::kLanes) {
      const simd::Pack<> bounds = least_distances(kinematics, link, first);
      if (!simd::any(bounds < least)) continue;
      for (int lane = 0; lane < simd::kLanes; ++lane) {
        if (bounds[lane] >= least) continue;
        const Shape& shape = *shapes_[first + lane];
        const Point from = kinematics.joints[link], to = kinematics.joints[link + 1];
        least =
            shape.is_disc() ? bounds[lane] : std::min(least, shape.separation(from, to).distance);
      }
    }
  }
  return least;
}

double Scene::distance(Point point) const {
  double least = kInfinity;
  for (const Shape* shape : shapes_) least = std::min(least, shape->separation(point).distance);
  return least;
}

}  // namespace pathep::arm
