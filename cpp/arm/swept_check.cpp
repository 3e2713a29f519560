#include "arm/swept_check.hpp"

#include "base/settings.hpp"
#include "base/threads.hpp"

namespace pathep::arm {
namespace {

// How long both ends of the link stay `floor` in front of the shape's supporting line.
double time_in_front(const Motion& motion, const Kinematics& kinematics, int link,
                     const Shape& shape, Point normal, double floor) {
  const double line = shape.support(normal) + floor;
  double rise = 0, time = kInfinity;
  for (int end = 0; end <= link + 1; ++end) {
    if (end > 0) rise += motion.rim_speeds[end - 1] * cross(kinematics.directions[end - 1], normal);
    if (end < link) continue;
    const double height = dot(normal, kinematics.joints[end]) - line;
    if (!(height > 0)) return 0;
    const double root = std::sqrt(square(rise) + 2 * motion.accelerations[end] * height);
    time = std::min(time, rise > 0 ? (rise + root) / motion.accelerations[end]
                                   : 2 * height / (root + std::abs(rise)));
  }
  return time;
}

}  // namespace

Motion::Motion(const Arm& arm, const Configuration& change) {
  double rate = 0;
  speeds[0] = accelerations[0] = 0;
  for (int k = 0; k < arm.links(); ++k) {
    rate += change[k];
    rim_speeds[k] = arm.lengths[k] * rate;
    speeds[k + 1] = speeds[k] + std::abs(rim_speeds[k]);
    accelerations[k + 1] = accelerations[k] + rim_speeds[k] * rate;
  }
}

double SweptCheck::advance(const Configuration& from, const Configuration& to, double margin) {
  const Configuration change = to - from;
  const Motion motion(scene_.arm(), change);
  margin = std::max(margin, scene_.contact());
  std::fill(safe_until_.begin(), safe_until_.end(), 0.0);
  std::fill(margins_.begin(), margins_.end(), margin);
  double now = 0;
  for (int step = 1; step < kSettings.arm.most_steps; ++step) {
    if (step % 64 == 0) checkpoint();
    scene_.arm().place(from + now * change, kinematics_);
    const double next = safe_until(motion, now, margin);
    if (next == 1) return 1;
    if (!(next > now)) break;
    now = next;
  }
  return now;
}

// Most pairs are far apart, and the quick bound, a vector of shapes at a time, settles them.
double SweptCheck::safe_until(const Motion& motion, double now, double margin) {
  using Pack = simd::Pack<>;
  const int shapes = scene_.padded_shapes();
  double next = 1;
  for (int link = scene_.arm().links() - 1; link >= 0; --link) {  // the fastest limits the step
    const double slowness = 1 / motion.speeds[link + 1];
    for (int first = 0; first < shapes; first += simd::kLanes) {
      double* until = &safe_until_[link * shapes + first];
      const Pack known = simd::load<Pack>(until);
      if (!simd::any(known < next)) continue;
      const Pack least = scene_.least_distances(kinematics_, link, first);
      const Pack quick =
          least >= margin ? now + (least - kSettings.arm.floor * margin) * slowness : Pack{};
      const Pack better = simd::max(known, quick);
      simd::store(until, better);
      if (!simd::any(better < next)) continue;
      for (int lane = 0; lane < simd::kLanes; ++lane) {
        if (until[lane] >= next) continue;
        const Shape& shape = *scene_.shapes()[first + lane];
        double distance = least[lane];
        Point normal;
        if (shape.is_disc() || distance > 0.5 * shape.radius() + margin) {
          normal = unit(scene_.offset(kinematics_, link, shape));
        } else {
          const Separation gap =
              shape.separation(kinematics_.joints[link], kinematics_.joints[link + 1]);
          distance = gap.distance, normal = gap.normal;
        }
        double& own_margin = margins_[link * shapes + first + lane];
        if (now == 0) own_margin = std::max(std::min(margin, 0.999 * distance), scene_.contact());
        if (!(distance >= own_margin)) return now;
        const double floor = kSettings.arm.floor * own_margin;
        until[lane] =
            now + std::max((distance - floor) * slowness,
                           time_in_front(motion, kinematics_, link, shape, normal, floor));
        next = std::min(next, until[lane]);
      }
    }
  }
  return next;
}

bool SweptCheck::connects(const Configuration& from, const Configuration& to, double margin) {
  const Configuration middle = between(from, to, 0.5);
  return scene_.distance(middle, scene_.contact()) > 0 && advance(from, middle, margin) == 1 &&
         advance(to, middle, margin) == 1;
}

bool SweptCheck::is_free(const Path& path) {
  for (std::size_t i = 1; i < path.size(); ++i) {
    if (advance(path[i - 1], path[i]) < 1) return false;
  }
  return path.size() > 1 || advance(path[0], path[0]) == 1;
}

}  // namespace pathep::arm
