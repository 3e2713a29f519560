#include "limits/obstacle_factor.hpp"

#include <algorithm>

#include "limits/detours.hpp"
#include "limits/separators.hpp"

namespace pathep {
namespace {

// Cosines between a state's two normals. The gap keeps a row from coming and going.
constexpr double kSplitBelow = 0.85, kJoinAbove = 0.95;
constexpr double kMuchNearer =
    0.2;  // the share by which an obstacle must be, to be watched instead
// In real time a row is left as it is while it hardly bears on the plan and is nearly right.
constexpr double kIdle = 0.1;      // its precision times the squared distance
constexpr double kStale = 0.03;    // its relative error
constexpr int kAlwaysWritten = 4;  // leading stages

// A point is allowed if the linear limits on its two states alone hold it at some step.
std::function<bool(Point)> within_limits(Window& window, const Obstacle& plane) {
  std::vector<std::pair<Point, Interval>> limits;
  Chain& chain = window.chain();
  for (int row = 0; row < window.formulation().limits().size(); ++row) {
    const auto direction = chain.row(0, row).transpose();
    const Point normal = plane.point(direction, 0);
    if ((direction.array() != 0).count() != (normal.x != 0 ? 1 : 0) + (normal.y != 0 ? 1 : 0))
      continue;
    Interval widest{kInfinity, -kInfinity};
    for (int i = 0; i < chain.length(); ++i) {
      const Interval limit =
          chain.row(i, row) == chain.row(0, row) ? chain.site(i, row).limit : Interval{};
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

PlaneRules rules_for(Window& window, const Obstacle& plane) {
  const auto inset = [&](int axis) {
    const Vector direction = Vector::Unit(window.formulation().model().states, axis);
    return window.margin_of(window.chain().length() / 2, direction).at_edge().last;
  };
  return {std::max(inset(plane.axes[0]), inset(plane.axes[1])), within_limits(window, plane)};
}

}  // namespace

Change ObstacleFactor::refit(Window& window, const Refit& refit) {
  const Path& path = refit.nominal;
  const int length = path.length();
  if (suspended_) {
    for (int i = 0; i < length; ++i) window.chain().set_row_count(i, first_row_);
    return {};
  }
  extend_watches(window, refit.cold);
  separators_.resize(field_->obstacles().size() * length);
  HalfPlane* planes = separators_.data();
  for (const Obstacle& obstacle : field_->obstacles()) {
    find_separators(obstacle, path, planes);
    planes += length;
  }
  Change change;
  for (int i = 0; i < length; ++i) {
    choose_watched(window, path, i);
    change.altered |= write_stage(window, refit, i);
  }
  return change;
}

// The window starts a new stage's sites like those of the stage before.
void ObstacleFactor::extend_watches(Window& window, bool cold) {
  const Chain& chain = window.chain();
  if (cold) {
    watches_.assign(chain.shape().capacity * field_->watched(), {});
    watched_until_ = window.front() + chain.length();
  }
  for (; watched_until_ < window.front() + chain.length(); ++watched_until_) {
    const int i = static_cast<int>(watched_until_ - window.front());
    for (int k = 0; k < field_->watched(); ++k) {
      const Watch& before = watches_of(window, i - 1)[k];
      watches_of(window, i)[k] = {before.obstacle, before.split, {}};
    }
  }
}

void ObstacleFactor::choose_watched(Window& window, const Path& path, int i) {
  const int count = field_->rows(), watched = field_->watched(), length = path.length();
  Watch* watches = watches_of(window, i);
  const auto watch = [&](int k, int obstacle) {
    watches[k] = {obstacle, false, {}};
    window.clear_row(i, first_row_ + k);
    window.clear_row(i, first_row_ + watched + k);
  };
  if (watches[0].obstacle < 0) {
    for (int k = 0; k < watched; ++k) watch(k, k);
  }
  if (count == watched) return;

  distances_.resize(count);
  for (int other = 0; other < count; ++other) {
    const Point point = field_->obstacles()[other].point(path.states(), i + 1);
    const HalfPlane* planes = &separators_[other * length];
    distances_[other] =
        std::min(planes[i].distance(point), planes[std::min(i + 1, length - 1)].distance(point));
  }
  const auto is_nearer = [&](const Watch& a, const Watch& b) {
    return distances_[a.obstacle] < distances_[b.obstacle];
  };
  Watch* farthest = std::max_element(watches, watches + watched, is_nearer);
  for (int other = 0; other < count; ++other) {
    const double to_beat = distances_[farthest->obstacle];
    if (!(distances_[other] < to_beat - kMuchNearer * std::abs(to_beat))) continue;
    if (std::any_of(watches, watches + watched,
                    [&](const Watch& own) { return own.obstacle == other; }))
      continue;
    watch(static_cast<int>(farthest - watches), other);
    farthest = std::max_element(watches, watches + watched, is_nearer);
  }
}

bool ObstacleFactor::write_stage(Window& window, const Refit& refit, int i) {
  const Path& path = refit.nominal;
  const bool may_skip = !refit.thorough && i >= kAlwaysWritten;
  const int watched = field_->watched(), length = path.length();
  Watch* watches = watches_of(window, i);
  bool altered = false;
  int rows = watched;
  for (int k = 0; k < watched; ++k) {
    const Obstacle& obstacle = field_->obstacles()[watches[k].obstacle];
    const auto write = [&](int row, Point normal, double distance) {
      slopes_.setZero(path.states().cols());
      obstacle.set_point(slopes_.transpose(), 0, normal);
      altered |=
          window.write_row(i, first_row_ + row, path, distance, slopes_, {0, kInfinity}, true);
    };
    const HalfPlane* planes = &separators_[watches[k].obstacle * length];
    const HalfPlane &before = planes[i], &after = planes[std::min(i + 1, length - 1)];
    const Point point = obstacle.point(path.states(), i + 1);
    const bool split =
        dot(before.normal, after.normal) < (watches[k].split ? kJoinAbove : kSplitBelow);
    if (split != std::exchange(watches[k].split, split)) {
      window.clear_row(i, first_row_ + watched + k);
      altered = true;
    }
    if (split) {
      write(k, before.normal, before.distance(point));
      write(watched + k, after.normal, after.distance(point));
      rows = watched + k + 1;
      watches[k].written = {};
      continue;
    }
    const double distance = std::min(before.distance(point), after.distance(point));
    HalfPlane& written = watches[k].written;
    if (may_skip && window.chain().site(i, first_row_ + k).precision * square(distance) < kIdle &&
        std::abs(written.distance(point) - distance) < kStale * distance &&
        dot(written.normal, before.normal) > 1 - kStale) {
      continue;
    }
    const Point sum = before.normal + after.normal, normal = (1 / norm(sum)) * sum;
    write(k, normal, distance);
    written = {normal, dot(normal, point) - distance};
  }
  window.chain().set_row_count(i, first_row_ + rows);
  return altered;
}

// A half-plane rules out more than its obstacle does, so a path that breaks only that shows
// nothing.
void ObstacleFactor::amend(Window& window, Outcome& outcome) {
  if (outcome.status == Status::kInfeasible && outcome.diagnosis.step < 0 &&
      window.first_contradiction() < 0) {
    outcome.status = Status::kNotConverged;
  }
}

bool ObstacleFactor::is_cramped(Window& window) const {
  Chain& chain = window.chain();
  for (int i = 0; i < chain.length(); ++i) {
    for (int row = first_row_; row < chain.row_count(i); ++row) {
      const Site& site = chain.site(i, row);
      const double kept =
          site.bounds.lower - site.limit.lower + 4 * kEpsilon * std::abs(site.limit.lower);
      if (site.is_bounded() && kept < window.margin(i, row).first / 2) return true;
    }
  }
  return false;
}

int ObstacleFactor::find_ways(Window& window, const Path& path) {
  const RulesFor rules = [&](const Obstacle& plane) { return rules_for(window, plane); };
  ways_ = std::make_shared<std::vector<Path>>(
      (suspended_ ? find_detours : find_swerves)(field_->obstacles(), path, rules));
  return static_cast<int>(ways_->size());
}

void ObstacleFactor::take_way(int way, Path& guess) {
  guess = (*ways_)[way];
  ways_.reset();
  suspended_ = false;
}

bool ObstacleFactor::is_same_way(const Path& path, const Fork& /*other*/,
                                 const Path& other_path) const {
  return suspended_ || std::none_of(field_->obstacles().begin(), field_->obstacles().end(),
                                    [&](const Obstacle& obstacle) {
                                      return pass_differently(obstacle, path, other_path);
                                    });
}

}  // namespace pathep
