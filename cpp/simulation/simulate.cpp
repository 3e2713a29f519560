#include "simulation/simulate.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "base/pacer.hpp"
#include "base/threads.hpp"
#include "problem/actuator.hpp"
#include "simulation/hazard.hpp"

namespace pathep {
namespace {

enum Channel : std::uint32_t { kStart, kControlNoise, kDisturbance, kEstimate };

// One thread's controller and buffers.
class Runner {
 public:
  Runner(const Controller& controller, const Problem& plant, const NoiseFactors& noise,
         const std::optional<RowDeviations>& row_deviations, const EpisodeBatch& batch,
         const EpisodeRecords& records)
      : controller_(controller.clone()),
        plant_(plant),
        noise_(noise),
        batch_(batch),
        records_(records),
        in_transit_(plant.controls, plant.delay + 1),
        draw_(std::max(plant.states, plant.controls)),
        next_(plant.states) {
    controller_->reserve(batch.steps);
    if (row_deviations) hazard_.emplace(plant, *row_deviations, batch.steps);
  }

  void run(std::int64_t index);

 private:
  void add_noise(const Stream& stream, const Series& factor, Step step, Channel channel,
                 Vector& to);
  const Vector& open(std::uint32_t episode);
  const Vector& act(Step t, const Vector& sent);

  std::unique_ptr<Controller> controller_;
  std::unique_ptr<Controller> opened_;  // as it is after the first step, if that is always the same
  Vector first_control_;
  const Problem& plant_;
  const NoiseFactors& noise_;
  const EpisodeBatch& batch_;
  const EpisodeRecords& records_;
  std::optional<Hazard> hazard_;
  Matrix in_transit_;
  Vector draw_, state_, seen_, next_, acting_, previous_, noisy_;
};

void Runner::add_noise(const Stream& stream, const Series& factor, Step step, Channel channel,
                       Vector& to) {
  if (factor.empty()) return;
  auto normals = draw_.head(to.size());
  stream.normals(
      {static_cast<std::uint32_t>(step), static_cast<std::uint32_t>(step >> 32), channel, 0},
      normals);
  to += factor.matrix(step).lazyProduct(normals);
}

// The first control. It is a cold solve, and the dearest, so episodes that start alike share it.
const Vector& Runner::open(std::uint32_t episode) {
  if (opened_) {
    controller_ = opened_->clone_in_thread();
    return first_control_;
  }
  controller_->reset();
  controller_->begin_episode(batch_.seed, episode);
  if (controller_->is_limited()) controller_->prepare(seen_, 0);
  first_control_ = controller_->control(seen_, 0);
  if (batch_.repeatable && batch_.starts.rows() == 1 && noise_.estimate.empty()) {
    opened_ = controller_->clone_in_thread();
  }
  return first_control_;
}

// The control that acts now: the one sent `delay` steps ago, as far as the actuator can follow it.
const Vector& Runner::act(Step t, const Vector& sent) {
  in_transit_.col((t + plant_.delay) % in_transit_.cols()) = sent;
  previous_.swap(acting_);
  acting_ = in_transit_.col(t % in_transit_.cols());
  saturate(plant_, t, t > 0 ? &previous_ : nullptr, acting_);
  return acting_;
}

void Runner::run(std::int64_t index) {
  const int n = plant_.states, m = plant_.controls;
  const Step steps = batch_.steps;
  const auto episode = static_cast<std::uint32_t>(batch_.first_episode + index);
  const Stream stream(batch_.seed, batch_.purpose, episode);
  const double pick = stream.uniforms({0, 0, kStart, 0})[0];
  state_ = batch_.starts.row(static_cast<Eigen::Index>(pick * batch_.starts.rows()));
  in_transit_.setZero();
  if (hazard_) hazard_->reset();

  const bool keep_paths = records_.states != nullptr;
  Eigen::Map<RowMatrix> states(keep_paths ? records_.states + index * (steps + 1) * n : nullptr,
                               keep_paths ? steps + 1 : 0, n);
  Eigen::Map<RowMatrix> controls(keep_paths ? records_.controls + index * steps * m : nullptr,
                                 keep_paths ? steps : 0, m);
  double cost = 0;
  std::int32_t unsolved = 0, relaxed = 0;
  Diagnosis failure;
  Step t = 0;
  for (; t < steps && failure.step < 0; ++t) {
    if (t % 8 == 7) checkpoint();
    seen_ = state_;
    add_noise(stream, noise_.estimate, t, kEstimate, seen_);
    const Vector& control = act(t, t == 0 ? open(episode) : controller_->control(seen_, t));
    unsolved += static_cast<int>(controller_->outcome().status != Status::kOk);
    relaxed += static_cast<int>(controller_->outcome().work.margins_relaxed);
    noisy_ = control;
    add_noise(stream, noise_.control, t, kControlNoise, noisy_);
    plant_.advance(t, state_, noisy_, next_);
    add_noise(stream, noise_.disturbance, t, kDisturbance, next_);
    failure = plant_.violation(t, state_, control, next_);
    if (hazard_) hazard_->add_step(t, state_, control, next_);
    if (keep_paths) {
      states.row(t) = state_;
      controls.row(t) = control;
    }
    if (!next_.allFinite()) continue;  // a failure; the last finite state stands
    cost += plant_.step_cost(t, state_, t > 0 ? &previous_ : nullptr, control, next_);
    state_.swap(next_);
  }
  if (failure.step < 0 && steps == plant_.steps) {
    const double end_cost = plant_.final_cost(state_);
    if (end_cost < kInfinity) {
      cost += end_cost;
    } else {
      failure = {steps - 1, kEndCost, 0, kInfinity};
    }
  }
  if (keep_paths) {
    for (Pacer pacer; t < steps; ++t) {
      pacer.spend(n + m);
      states.row(t) = state_;
      controls.row(t).setZero();
    }
    states.row(steps) = state_;
  }
  records_.cost[index] = std::isnan(cost) ? kInfinity : cost;
  records_.failure_step[index] = failure.step;
  records_.failure_constraint[index] = failure.constraint;
  records_.failure_row[index] = failure.step < 0 ? -1 : failure.row;
  records_.unsolved_steps[index] = unsolved;
  records_.relaxed_steps[index] = relaxed;
  if (hazard_) records_.hazard[index] = hazard_->total(failure.step >= 0);
}

}  // namespace

void simulate(const Controller& controller, const Problem& plant, const EpisodeBatch& batch,
              const EpisodeRecords& records, std::atomic<std::int64_t>& finished) {
  const NoiseFactors noise{square_roots(plant.noise_cov), square_roots(plant.disturbance_cov),
                           square_roots(plant.estimate_cov)};
  std::optional<RowDeviations> row_deviations;
  if (records.hazard != nullptr) row_deviations.emplace(plant, noise, batch.steps);
  std::vector<std::unique_ptr<Runner>> runners(batch.threads);
  parallel_for(batch.episodes, batch.threads, [&](std::int64_t index, int worker) {
    auto& runner = runners[worker];
    if (!runner) {
      runner = std::make_unique<Runner>(controller, plant, noise, row_deviations, batch, records);
    }
    runner->run(index);
    ++finished;
  });
}

}  // namespace pathep
