#include "modes/obstacles/obstacle_lineariser.hpp"

#include <algorithm>

#include "modes/obstacles/detours.hpp"
#include "modes/obstacles/separators.hpp"

namespace pathep {
namespace {

constexpr const Settings::Obstacles& kObstacles = kSettings.obstacles;

// A point is allowed if the linear limits on its two states alone hold it at some step.
std::function<bool(Point)> within_limits(LinearisedQp& qp, const Obstacle& plane) {
  std::vector<std::pair<Point, Interval>> limits;
  Chain& chain = qp.chain();
  for (int row = 0; row < qp.transcription().limits().size(); ++row) {
    const auto direction = chain.row(0, row).transpose();
    const Point normal = plane.point(direction, 0);
    if ((direction.array() != 0).count() != (normal.x != 0 ? 1 : 0) + (normal.y != 0 ? 1 : 0))
      continue;
    Interval widest{kInfinity, -kInfinity};
    for (int i = 0; i < chain.length(); ++i) {
      const Interval limit = chain.row(i, row) == chain.row(0, row) && qp.row(i, row).is_hard()
                                 ? qp.row(i, row).limit
                                 : Interval{};
      widest = {std::min(widest.lower, limit.lower), std::max(widest.upper, limit.upper)};
    }
    limits.emplace_back(normal, widest);
  }
  return [limits](Point point) {
    return std::all_of(limits.begin(), limits.end(), [&](const auto& limit) {
      return limit.second.excess(dot(limit.first, point)) <= 0;
    });
  };
}

PlaneRules rules_for(LinearisedQp& qp, const Obstacle& plane) {
  const auto inset = [&](int axis) {
    const Vector direction = Vector::Unit(qp.transcription().problem().states, axis);
    const RowResponse response = qp.response_of(qp.chain().length() / 2, direction);
    return qp.transcription().margins().back_off(0, response, response.deviation);
  };
  return {std::max(inset(plane.axes[0]), inset(plane.axes[1])), within_limits(qp, plane)};
}

}  // namespace

Change ObstacleLineariser::refit(LinearisedQp& qp, const Iterate& iterate) {
  const Path& path = iterate.nominal;
  const int length = path.length();
  if (suspended_) {
    for (int i = 0; i < length; ++i) qp.chain().set_row_count(i, first_row_);
    return {};
  }
  extend_watches(qp, iterate.cold);
  separators_.resize(field_->obstacles.size() * length);
  HalfPlane* planes = separators_.data();
  for (const Obstacle& obstacle : field_->obstacles) {
    find_separators(obstacle, path, planes);
    planes += length;
  }
  Change change;
  for (int i = 0; i < length; ++i) {
    choose_watched(qp, path, i);
    change.altered |= write_stage(qp, iterate, i);
  }
  return change;
}

// The window starts a new stage's sites like those of the stage before.
void ObstacleLineariser::extend_watches(LinearisedQp& qp, bool cold) {
  const Chain& chain = qp.chain();
  if (cold) {
    near_.assign(chain.shape().capacity * near_count_, {});
    watched_until_ = qp.front() + chain.length();
  }
  for (; watched_until_ < qp.front() + chain.length(); ++watched_until_) {
    const int i = static_cast<int>(watched_until_ - qp.front());
    for (int k = 0; k < near_count_; ++k) {
      const NearObstacle& before = near_at(qp, i - 1)[k];
      near_at(qp, i)[k] = {before.obstacle, before.split, {}};
    }
  }
}

void ObstacleLineariser::choose_watched(LinearisedQp& qp, const Path& path, int i) {
  const int count = static_cast<int>(field_->obstacles.size()), watched = near_count_,
            length = path.length();
  NearObstacle* near = near_at(qp, i);
  const auto watch = [&](int k, int obstacle) {
    near[k] = {obstacle, false, {}};
    qp.clear_row(i, first_row_ + k);
    qp.clear_row(i, first_row_ + watched + k);
  };
  if (near[0].obstacle < 0) {
    for (int k = 0; k < watched; ++k) watch(k, k);
  }
  if (count == watched) return;

  distances_.resize(count);
  for (int other = 0; other < count; ++other) {
    const Point point = field_->obstacles[other].point(path.states(), i + 1);
    const HalfPlane* planes = &separators_[other * length];
    distances_[other] =
        std::min(planes[i].distance(point), planes[std::min(i + 1, length - 1)].distance(point));
  }
  const auto is_nearer = [&](const NearObstacle& a, const NearObstacle& b) {
    return distances_[a.obstacle] < distances_[b.obstacle];
  };
  NearObstacle* farthest = std::max_element(near, near + watched, is_nearer);
  for (int other = 0; other < count; ++other) {
    const double to_beat = distances_[farthest->obstacle];
    if (!(distances_[other] < to_beat - kObstacles.much_nearer * std::abs(to_beat))) continue;
    if (std::any_of(near, near + watched,
                    [&](const NearObstacle& own) { return own.obstacle == other; }))
      continue;
    watch(static_cast<int>(farthest - near), other);
    farthest = std::max_element(near, near + watched, is_nearer);
  }
}

bool ObstacleLineariser::write_stage(LinearisedQp& qp, const Iterate& iterate, int i) {
  const Path& path = iterate.nominal;
  const bool may_skip = iterate.effort == Effort::kRealTime && i >= kObstacles.always_written;
  const int watched = near_count_, length = path.length();
  NearObstacle* near = near_at(qp, i);
  bool altered = false;
  int rows = watched;
  for (int k = 0; k < watched; ++k) {
    const Obstacle& obstacle = field_->obstacles[near[k].obstacle];
    const auto write = [&](int row, Point normal, double distance) {
      jacobian_.setZero(path.states().cols());
      obstacle.set_point(jacobian_.transpose(), 0, normal);
      altered |= qp.write_row(i, first_row_ + row, path,
                              {distance, jacobian_, {0, kInfinity}, {obstacle.index, 0}, {}});
    };
    const HalfPlane* planes = &separators_[near[k].obstacle * length];
    const HalfPlane &before = planes[i], &after = planes[std::min(i + 1, length - 1)];
    const Point point = obstacle.point(path.states(), i + 1);
    const bool split = dot(before.normal, after.normal) <
                       (near[k].split ? kObstacles.join_above : kObstacles.split_below);
    if (split != std::exchange(near[k].split, split)) {
      qp.clear_row(i, first_row_ + watched + k);
      altered = true;
    }
    if (split) {
      write(k, before.normal, before.distance(point));
      write(watched + k, after.normal, after.distance(point));
      rows = watched + k + 1;
      near[k].written = {};
      continue;
    }
    const double distance = std::min(before.distance(point), after.distance(point));
    HalfPlane& written = near[k].written;
    if (may_skip &&
        qp.chain().site(i, first_row_ + k).precision * square(distance) < kObstacles.idle &&
        std::abs(written.distance(point) - distance) < kObstacles.stale * distance &&
        dot(written.normal, before.normal) > 1 - kObstacles.stale) {
      continue;
    }
    const Point sum = before.normal + after.normal, normal = (1 / norm(sum)) * sum;
    write(k, normal, distance);
    written = {normal, dot(normal, point) - distance};
  }
  qp.chain().set_row_count(i, first_row_ + rows);
  return altered;
}

// A half-plane rules out more than its obstacle does, so a path that breaks only that shows
// nothing.
void ObstacleLineariser::amend(LinearisedQp& qp, Outcome& outcome) {
  if (outcome.status == Status::kInfeasible && outcome.diagnosis.step < 0 &&
      qp.first_contradiction() < 0) {
    outcome.status = Status::kNotConverged;
  }
}

bool ObstacleLineariser::violates_back_off(LinearisedQp& qp) const {
  Chain& chain = qp.chain();
  for (int i = 0; i < chain.length(); ++i) {
    for (int row = first_row_; row < std::min(chain.row_count(i), qp.transcription().stage_rows());
         ++row) {
      const double kept = chain.site(i, row).mean - qp.row(i, row).limit.lower;
      if (i >= qp.response(i, row).relative_degree && kept < qp.back_off(i, row) / 2) return true;
    }
  }
  return false;
}

int ObstacleLineariser::find_branches(LinearisedQp& qp, const Path& path) {
  const RulesFor rules = [&](const Obstacle& plane) { return rules_for(qp, plane); };
  branches_ = std::make_shared<std::vector<Path>>(
      (suspended_ ? find_detours : find_swerves)(field_->obstacles, path, rules));
  return static_cast<int>(branches_->size());
}

void ObstacleLineariser::take_branch(int branch, Path& guess) {
  guess = (*branches_)[branch];
  branches_.reset();
  suspended_ = false;
}

bool ObstacleLineariser::is_same_branch(const Path& path, const Branching& /*other*/,
                                        const Path& other_path) const {
  return suspended_ || std::none_of(field_->obstacles.begin(), field_->obstacles.end(),
                                    [&](const Obstacle& obstacle) {
                                      return pass_differently(obstacle, path, other_path);
                                    });
}

}  // namespace pathep
