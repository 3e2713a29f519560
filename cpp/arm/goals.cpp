#include "arm/goals.hpp"

#include "arm/swept_check.hpp"
#include "base/settings.hpp"

namespace pathep::arm {
namespace {

constexpr double kFarthestTurn = 1.25 * kTurn;  // of any joint, from the start

Interval radii_in_reach(const Arm& arm) {
  return {std::max(2 * arm.lengths.maxCoeff() - arm.reach(), 0.0), arm.reach()};
}

Arm with_finite_limits(Arm arm, const Configuration& start) {
  arm.lower = arm.lower.array().max(start.array() - kFarthestTurn);
  arm.upper = arm.upper.array().min(start.array() + kFarthestTurn);
  return arm;
}

// No other joint can help the first link past an obstacle.
void confine_first_joint(const Scene& scene, const Configuration& start, Arm& room) {
  const Scene first_link({room.lengths.head(1), room.lower.head(1), room.upper.head(1)},
                         scene.shapes(), scene.contact());
  SweptCheck swept_check(first_link);
  for (Configuration* limits : {&room.lower, &room.upper}) {
    const double share = swept_check.advance(start.head(1), limits->head(1));
    if (share < 1) (*limits)[0] = start[0] + share * ((*limits)[0] - start[0]);
  }
}

// By the law of cosines. Poses a little outside the limits are kept, for the tolerance to judge.
Path both_elbows(const Arm& arm, Point target, const Configuration& start) {
  const double a = arm.lengths[0], b = arm.lengths[1];
  const double bend =
      std::acos(std::clamp((squared_norm(target) - a * a - b * b) / (2 * a * b), -1.0, 1.0));
  const auto windings = [&](int joint, double angle, auto visit) {
    angle += kTurn * std::ceil((arm.lower[joint] - 0.5 - angle) / kTurn);
    for (int turns = 0; angle + turns * kTurn <= arm.upper[joint] + 0.5; ++turns) {
      visit(angle + turns * kTurn);
    }
  };
  Path poses;
  for (const double elbow : {bend, -bend}) {
    const Point tip{a + b * std::cos(elbow), b * std::sin(elbow)};
    // With the tip on the base, any shoulder angle will do.
    const double shoulder =
        norm(target) == 0 ? start[0] : std::atan2(cross(tip, target), dot(tip, target));
    windings(0, shoulder, [&](double first) {
      windings(1, elbow, [&](double second) { poses.emplace_back(2) << first, second; });
    });
  }
  return poses;
}

}  // namespace

Point aim_point(const Scene& scene, const Task& task) {
  Point aim = task.target;
  const double radius = norm(aim), spare = 0.5 * task.tolerance;
  if (radius > 0) aim = (radii_in_reach(scene.arm()).clamp(radius) / radius) * aim;
  for (const Shape* shape : scene.shapes()) {
    const Separation gap = shape->separation(aim);
    const double wanted = std::min(task.clearance, 0.5 * (spare + gap.distance));
    if (gap.distance < wanted && wanted > 0) aim = gap.on_shape + wanted * gap.normal;
  }
  return norm(aim - task.target) < task.tolerance ? aim : task.target;
}

bool is_in_reach(const Arm& arm, const Task& task) {
  if (radii_in_reach(arm).excess(norm(task.target)) > task.tolerance) return false;
  if ((arm.upper - arm.lower).minCoeff() >= kTurn) return true;
  const Arm room = with_finite_limits(arm, task.start);
  Path seeds = arm.links() == 2 ? both_elbows(room, task.target, task.start) : Path{task.start};
  Draws draws(task.seed, Draws::kGoals);
  for (std::size_t i = 0; i < 1000; ++i) {
    Configuration pose = i < seeds.size() ? seeds[i] : draws.within(room.lower, room.upper);
    if (room.reach_for(task.target, pose) <= task.tolerance) return true;
  }
  return false;
}

Goals::Goals(const Scene& scene, const Task& task)
    : scene_(scene), task_(task), room_(with_finite_limits(scene.arm(), task.start)) {
  confine_first_joint(scene, task.start, room_);
  Path seeds{task.start};
  if (are_endless()) {
    Draws draws(task.seed, Draws::kGoals);
    for (int i = 1; i < kSettings.arm.first_seeds; ++i) {
      const Configuration spread =
          Configuration::Constant(room_.links(), 2.0 * i / kSettings.arm.first_seeds);
      seeds.push_back(draws.within(task.start - spread, task.start + spread));
    }
  } else {
    seeds = both_elbows(room_, task.target, task.start);
  }
  for (const Configuration& seed : seeds) {
    const std::optional<Configuration> goal = near(seed);
    const auto same = [&](const Configuration& other) { return (other - *goal).norm() < 1e-3; };
    if (goal && std::none_of(first_.begin(), first_.end(), same)) first_.push_back(*goal);
  }
  std::sort(first_.begin(), first_.end(), [&](const Configuration& a, const Configuration& b) {
    return (a - task.start).squaredNorm() < (b - task.start).squaredNorm();
  });
}

std::optional<Configuration> Goals::near(Configuration seed) const {
  const double needed = 2 * scene_.contact();
  if (room_.reach_for(task_.target, seed) > task_.tolerance) return {};
  if (scene_.distance(seed, needed) < needed) return {};
  return seed;
}

}  // namespace pathep::arm
