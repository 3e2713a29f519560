#include "arm/rrt_connect.hpp"

#include "arm/goals.hpp"
#include "arm/swept_check.hpp"
#include "arm/tree.hpp"
#include "base/settings.hpp"
#include "base/threads.hpp"

namespace pathep::arm {
namespace {

// In iterations. Two links leave a plane to search, which is soon covered.
struct SearchEffort {
  int for_any_way, for_better_ways;
};
SearchEffort effort_for(int links) {
  return links == 2 ? SearchEffort{6000, 220} : SearchEffort{32000, 8 * links};
}

// A joint matters as much as the length of arm that it swings.
Configuration joint_weights(const Arm& arm) {
  Configuration weights(arm.links());
  for (int j = 0; j < arm.links(); ++j) {
    weights[j] = arm.lengths.tail(arm.links() - j).sum() / arm.reach();
  }
  return weights;
}

class RrtConnect {
 public:
  RrtConnect(const Scene& scene, const Task& task)
      : scene_(scene),
        task_(task),
        goals_(scene, task),
        swept_check_(scene),
        draws_(task.seed, Draws::kWays),
        from_start_(task.start, joint_weights(scene.arm())),
        from_goals_(from_start_),
        margin_(0.9 * task.clearance) {}

  std::vector<Path> find() {
    for (const Configuration& goal : goals_.first()) {
      if (!swept_check_.connects(task_.start, goal, margin_)) continue;
      keep({task_.start, goal});
      break;
    }
    const SearchEffort effort = effort_for(scene_.arm().links());
    if (ways_.empty()) search(effort.for_any_way);
    for (int left = effort.for_better_ways; left > 0 && !ways_.empty();) {
      left -= search(left) + kSettings.arm.cost_of_a_way;
    }
    return std::move(ways_);
  }

 private:
  bool is_worthwhile(const Configuration& goal) const {
    return (goal - task_.start).norm() < kSettings.arm.worthwhile * shortest_;
  }

  // Grows new trees until they meet. Returns the iterations that it used.
  int search(int effort) {
    from_start_.clear();
    from_goals_.clear();
    roots_.clear();
    from_start_.add({task_.start, Tree::kNone, scene_.distance(task_.start, margin_)});
    for (const Configuration& goal : goals_.first()) add_root(goal);
    if (roots_.empty() && !goals_.are_endless()) return effort;
    for (int iteration = 1; iteration <= effort; ++iteration) {
      if (iteration % 4 == 0) checkpoint();
      // The clearance gives way when no path seems to keep it. What is proved stays valid.
      if (ways_.empty() && iteration % (effort / 16) == 0) margin_ *= 0.5;
      if (goals_.are_endless() && (roots_.empty() || iteration % 4 == 0)) seek_goal();
      // The smaller tree, which is likely to be hemmed in, gets three turns in four.
      const bool forward =
          iteration % 4 < 2 ? iteration % 2 == 1 : from_start_.size() < from_goals_.size();
      if (!roots_.empty() && grow_and_join(forward)) return iteration;
    }
    return effort;
  }

  bool grow_and_join(bool forward) {
    Tree &tree = forward ? from_start_ : from_goals_, &other = forward ? from_goals_ : from_start_;
    const Configuration wish = sample(tree);
    const int parent = tree.nearest(wish);
    const double share =
        std::min(1.0, kSettings.arm.longest_step / (wish - tree[parent].pose).norm());
    const Configuration aim = between(tree[parent].pose, wish, share);
    const int node = grow(tree, parent, aim, swept_check_.advance(tree[parent].pose, aim, margin_));
    if (node == Tree::kNone) return false;

    const int facing = other.nearest(tree[node].pose);
    const double proved = swept_check_.advance(other[facing].pose, tree[node].pose, margin_);
    if (proved < 1) {
      grow(other, facing, tree[node].pose, proved);
      return false;
    }
    keep(forward ? joined(node, facing) : joined(facing, node));
    return true;
  }

  void add_root(const Configuration& goal) {
    if (!is_worthwhile(goal)) return;
    roots_.push_back(goal);
    from_goals_.add({goal, Tree::kNone, scene_.distance(goal, margin_)});
  }

  // Goals near the start's tree are the likeliest to be reachable; the rest give variety.
  void seek_goal() {
    Configuration seed = anywhere();
    if (!ways_.empty()) {
      seed = between(task_.start, seed, draws_.uniform() * shortest_ / (seed - task_.start).norm());
    } else if (draws_.uniform() < 0.5) {
      seed = from_start_[draws_.below(from_start_.size())].pose;
    }
    if (const std::optional<Configuration> goal = goals_.near(seed)) add_root(*goal);
  }

  Configuration sample(const Tree& tree) {
    const Arm& room = goals_.room();
    if (ways_.empty()) {
      if (draws_.uniform() >= kSettings.arm.local_share) return anywhere();
      return around(tree[draws_.below(tree.size())].pose, kSettings.arm.local_spread);
    }
    // Roughly, the ellipsoid of poses that could improve on the best way.
    const Configuration& goal = roots_[draws_.below(roots_.size())];
    const double squared_width = square(shortest_) - (goal - task_.start).squaredNorm();
    return around(between(task_.start, goal, draws_.uniform()),
                  std::sqrt(0.5 * squared_width / room.links()));
  }

  // A joint that can make more than a turn seldom needs to go the long way round.
  Configuration anywhere() {
    Configuration lower = goals_.room().lower, upper = goals_.room().upper;
    for (int j = 0; j < lower.size(); ++j) {
      if (upper[j] - lower[j] < 1.01 * kTurn || draws_.uniform() < 0.2) continue;
      lower[j] = std::max(lower[j], task_.start[j] - M_PI);
      upper[j] = std::min(upper[j], task_.start[j] + M_PI);
    }
    return draws_.within(lower, upper);
  }

  Configuration around(const Configuration& centre, double spread) {
    const Arm& room = goals_.room();
    return draws_.within(room.clamped(centre.array() - spread),
                         room.clamped(centre.array() + spread));
  }

  // Adds a node toward `aim`, short of any obstacle that ended the proof.
  int grow(Tree& tree, int parent, const Configuration& aim, double proved) {
    const Configuration pose = between(tree[parent].pose, aim, proved == 1 ? 1 : 0.75 * proved);
    if ((pose - tree[parent].pose).norm() < kSettings.arm.shortest_step) return Tree::kNone;
    const double distance = scene_.distance(pose, margin_);
    if (distance < std::min(margin_, tree[parent].distance)) return Tree::kNone;
    return tree.add({pose, parent, distance});
  }

  Path joined(int start_side, int goal_side) const {
    Path path = from_start_.path_to_root(start_side);
    std::reverse(path.begin(), path.end());
    for (const Configuration& pose : from_goals_.path_to_root(goal_side)) path.push_back(pose);
    return path;
  }

  void skip_waypoints(Path& path) {
    for (std::size_t from = 0; from + 2 < path.size(); ++from) {
      std::size_t to = path.size() - 1;
      while (to > from + 1 && !swept_check_.connects(path[from], path[to], margin_)) --to;
      path.erase(path.begin() + from + 1, path.begin() + to);
    }
  }

  void cut_corners(Path& path) {
    for (std::size_t i = path.size() - 2; i > 0; --i) {
      for (const double share : {0.6, 0.3}) {
        const Configuration before = between(path[i], path[i - 1], share);
        const Configuration after = between(path[i], path[i + 1], share);
        if (!swept_check_.connects(before, after, margin_)) continue;
        path[i] = after;
        path.insert(path.begin() + i, before);
        break;
      }
    }
  }

  void end_sooner(Path& path) {
    for (std::size_t i = 1; i + 1 < path.size(); ++i) {
      const std::optional<Configuration> goal = goals_.near(path[i]);
      if (!goal || (*goal - path[i]).norm() >= length_of({path.begin() + i, path.end()})) continue;
      if (!swept_check_.connects(path[i], *goal, margin_)) continue;
      path.resize(i + 1);
      return path.push_back(*goal);
    }
  }

  // Two paths go the same way if the rungs of a ladder between them are free.
  bool go_the_same_way(const Path& a, const Path& b) {
    if ((a.back() - b.back()).norm() > (goals_.are_endless() ? 1 : 1e-3)) return false;
    for (const double share : {0.5, 0.33, 0.67, 0.17, 0.83}) {
      if (swept_check_.advance(pose_along(a, share), pose_along(b, share)) < 1) return false;
    }
    return true;
  }

  void keep(Path path) {
    skip_waypoints(path);
    cut_corners(path);
    if (goals_.are_endless()) end_sooner(path);
    skip_waypoints(path);
    const double length = length_of(path);
    if (length > kSettings.arm.promising * shortest_) return;
    shortest_ = std::min(shortest_, length);
    const auto twin = std::find_if(ways_.begin(), ways_.end(),
                                   [&](const Path& way) { return go_the_same_way(way, path); });
    if (twin != ways_.end()) {
      if (length_of(*twin) <= length) return;
      ways_.erase(twin);
    }
    const auto longer = [&](const Path& way) { return length_of(way) > length; };
    ways_.insert(std::find_if(ways_.begin(), ways_.end(), longer), std::move(path));
    while (ways_.size() > kSettings.arm.most_ways ||
           length_of(ways_.back()) > kSettings.arm.promising * shortest_) {
      ways_.pop_back();
    }
  }

  const Scene& scene_;
  const Task& task_;
  Goals goals_;
  SweptCheck swept_check_;
  Draws draws_;
  Tree from_start_, from_goals_;
  Path roots_;  // of from_goals_
  double margin_;
  std::vector<Path> ways_;
  double shortest_ = kInfinity;
};

}  // namespace

std::vector<Path> find_branches(const Scene& scene, const Task& task) {
  return RrtConnect(scene, task).find();
}

}  // namespace pathep::arm
