#include "arm/contacts.hpp"

#include "arm/swept_check.hpp"
#include "base/settings.hpp"

namespace pathep::arm {
namespace {

struct Probe {
  double share, value, slope;
};

// The minimum of the cubic through two probes that slope toward each other.
double lowest_between(const Probe& a, const Probe& b) {
  const double width = b.share - a.share;
  const double z = 3 * (a.value - b.value) / width + a.slope + b.slope;
  const double root = std::sqrt(z * z - a.slope * b.slope);
  return b.share -
         width * std::clamp((b.slope + root - z) / (b.slope - a.slope + 2 * root), 0.02, 0.98);
}

}  // namespace

Contacts::Contacts(const Scene& scene, const Task& task) : scene_(scene) {
  const int links = scene.arm().links();
  for (const Shape* shape : scene.shapes()) {
    const auto possible_at = [&](Point point) {
      return std::min(task.clearance, kSettings.arm.attainable * shape->separation(point).distance);
    };
    for (int link = 0; link < links; ++link) {
      const double clearance = link == 0 ? possible_at({}) : task.clearance;
      pairs_.push_back(
          {link, shape, clearance, link == links - 1 ? possible_at(task.target) : clearance});
    }
  }
}

double Contacts::find(const Path& path, double range) {
  const Arm& arm = scene_.arm();
  const int segments = static_cast<int>(path.size()) - 1;
  range_ = range;
  shortfall_ = 0;
  skeletons_.resize(segments + 1);
  speeds_.resize(segments);
  segments_.resize(segments);
  for (int i = 0; i <= segments; ++i) arm.place(path[i], skeletons_[i]);
  for (int i = 0; i < segments; ++i) {
    speeds_[i] = Motion(arm, path[i + 1] - path[i]).speeds;
    segments_[i].clear();
  }
  for (int index = 0; index < scene_.pairs(); ++index) {
    const Pair& pair = pairs_[index];
    const double near = pair.clearance + 0.5 * range * arm.lengths.head(pair.link + 1).sum();
    double least_after = scene_.least_distance(skeletons_[0], pair.link, *pair.shape);
    Distance first, last;
    for (int i = 0, measured = -1; i < segments; ++i) {
      const double least_before = least_after;
      least_after = scene_.least_distance(skeletons_[i + 1], pair.link, *pair.shape);
      if (least_before + least_after - speeds_[i][pair.link + 1] > 2 * near) continue;
      first = measured == i ? last : measure(pair, skeletons_[i]);
      last = measure(pair, skeletons_[measured = i + 1]);
      add_closest_approach(index, path, i, first, last);
      if (i + 1 < segments) {
        add(i, 2 * index, 1, last, pair.clearance);
      } else if (arm.links() > 2) {  // two links have no freedom left at the goal
        add(i, 2 * index, 1, last, pair.clearance_at_goal);
      }
    }
  }
  return shortfall_;
}

Contacts::Distance Contacts::measure(const Pair& pair, const Kinematics& kinematics) const {
  const Separation gap =
      pair.shape->separation(kinematics.joints[pair.link], kinematics.joints[pair.link + 1]);
  return {gap.distance, scene_.arm().gradient(kinematics, pair.link, gap.on_query, gap.normal)};
}

void Contacts::add_closest_approach(int index, const Path& path, int i, const Distance& first,
                                    const Distance& last) {
  const Pair& pair = pairs_[index];
  const Configuration change = path[i + 1] - path[i];
  Probe falling{0, first.value, first.gradient.dot(change)};
  Probe rising{1, last.value, last.gradient.dot(change)};
  if (!(falling.slope < 0 && rising.slope > 0)) return;
  double clearance = pair.clearance;
  if (i == 0) clearance = std::min(clearance, kSettings.arm.attainable * first.value);
  if (i + 1 == static_cast<int>(segments_.size())) {
    clearance = std::min(clearance, kSettings.arm.attainable * last.value);
  }
  Kinematics kinematics;
  for (int tries = 1;; ++tries) {
    const double share = lowest_between(falling, rising);
    scene_.arm().place(path[i] + share * change, kinematics);
    const Distance distance = measure(pair, kinematics);
    const double slope = distance.gradient.dot(change);
    (slope < 0 ? falling : rising) = {share, distance.value, slope};
    const double doubt = std::abs(slope) * (rising.share - falling.share);
    if (tries == 4 || doubt < std::max(0.1 * clearance, distance.value - clearance)) {
      return add(i, 2 * index + 1, share, distance, clearance);
    }
  }
}

void Contacts::add(int i, int name, double share, const Distance& distance, double clearance) {
  shortfall_ = std::max(shortfall_, 1 - distance.value / clearance);
  const double steepness = distance.gradient.norm(), spare = distance.value - clearance;
  if (steepness < scene_.contact() || spare > range_ * steepness) return;
  segments_[i].push_back({name, share, distance.gradient / steepness, spare / steepness});
}

}  // namespace pathep::arm
