#include "arm/planner.hpp"

#include "arm/goals.hpp"
#include "arm/refine.hpp"
#include "arm/rrt_connect.hpp"
#include "arm/swept_check.hpp"
#include "base/settings.hpp"
#include "base/threads.hpp"

namespace pathep::arm {
namespace {

constexpr int kLinksWorthThreads = 5;  // smaller arms are refined before a thread has woken

Status judge(const Scene& scene, const Task& task, const Path& path) {
  const auto allowed = [&](const Configuration& pose) { return scene.arm().allows(pose); };
  if (!SweptCheck(scene).is_free(path)) return Status::kPathCollides;
  const bool arrives = norm(scene.arm().tip(path.back()) - task.target) <= task.tolerance;
  return arrives && std::all_of(path.begin(), path.end(), allowed) ? Status::kOk
                                                                   : Status::kNotFound;
}

Path by_ep(const Scene& scene, const Task& task) {
  const std::vector<Path> ways = find_branches(scene, task);
  if (ways.empty()) return {task.start};
  std::vector<Refined> refined(ways.size());
  parallel_for(static_cast<std::int64_t>(ways.size()),
               scene.arm().links() >= kLinksWorthThreads ? task.threads : 1,
               [&](std::int64_t i, int) { refined[i] = refine(scene, task, ways[i]); });
  const auto cheaper = [](const Refined& a, const Refined& b) { return a.cost < b.cost; };
  return std::min_element(refined.begin(), refined.end(), cheaper)->path;
}

// Sampling alone leaves the tip about √C_task from the target, far more than the tolerance.
Path by_sampling(const Scene& scene, const Task& task, const GibbsSettings& settings,
                 Update update) {
  const Arm& arm = scene.arm();
  Path path(settings.steps + 1, task.start);
  sample_path(scene, task, settings, update, false, path);
  Configuration goal = path.back();
  if (norm(arm.tip(goal) - task.target) < kSettings.arm.last_gap * arm.reach() &&
      arm.reach_for(task.target, goal) <= task.tolerance &&
      (scene.distance(goal) > scene.contact() || scene.distance(path.back()) <= 0)) {
    path.back() = goal;
  }
  return path;
}

// When the sampler cannot get round by itself, the corners of a way split the task into straight
// legs, and the sampler smooths them into one path.
Path by_hybrid(const Scene& scene, const Task& task, const GibbsSettings& settings) {
  Path path = by_sampling(scene, task, settings, Update::kProvedMean);
  if (judge(scene, task, path) == Status::kOk) return path;
  const std::vector<Path> ways = find_branches(scene, task);
  if (ways.empty()) return {task.start};
  path = subdivided(ways[0], length_of(ways[0]) / settings.steps);
  sample_path(scene, task, settings, Update::kProvedMean, true, path);
  return path;
}

Path by_method(const Scene& scene, const Task& task, Method method, const GibbsSettings& settings) {
  switch (method) {
    case Method::kImportance:
      return by_sampling(scene, task, settings, Update::kWeightedMean);
    case Method::kRejection:
      return by_sampling(scene, task, settings, Update::kFirstAccepted);
    case Method::kAveragedRejection:
      return by_sampling(scene, task, settings, Update::kMeanAccepted);
    case Method::kHybrid:
      return by_hybrid(scene, task, settings);
    default:
      return by_ep(scene, task);
  }
}

}  // namespace

Result plan(const Scene& scene, const Task& task, Method method, const GibbsSettings& settings) {
  const Arm& arm = scene.arm();
  if (!SweptCheck(scene).is_free({task.start})) return {Status::kStartInCollision, {task.start}};
  if (norm(arm.tip(task.start) - task.target) <= task.tolerance) {
    return {Status::kOk, {task.start, task.start}};
  }
  if (!is_in_reach(arm, task)) return {Status::kOutOfReach, {task.start}};

  Task aimed = task;
  aimed.clearance =
      std::clamp(task.clearance, kSettings.arm.least_clearance * arm.reach(), arm.reach());
  aimed.target = aim_point(scene, aimed);
  aimed.tolerance -= norm(aimed.target - task.target);
  if (scene.distance(aimed.target) < scene.contact()) return {Status::kNotFound, {task.start}};

  Path path = by_method(scene, aimed, method, settings);
  for (Configuration& pose : path)
    pose = arm.clamped(pose);  // interpolation can round past a limit
  return {judge(scene, task, path), std::move(path)};
}

}  // namespace pathep::arm
