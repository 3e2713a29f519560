#include "sqp/first_guess.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/threads.hpp"
#include "math/random.hpp"
#include "problem/actuator.hpp"

namespace pathep {
namespace {

constexpr int kRollouts = kSettings.sqp.rollouts;

// Roll-out 0 keeps the centre's controls. The others add a sinusoid to each control: half a period
// to about eight over the path, and wide enough to saturate.
void vary_controls(const Problem& problem, const Path& centre, int round,
                   std::vector<Matrix>& controls) {
  const Stream stream(0, Purpose::kSearch);
  Matrix sizes(kRollouts, problem.controls), rates = sizes, phases = sizes;
  for (std::uint32_t k = 0; k < kRollouts; ++k) {
    for (std::uint32_t j = 0; j < sizes.cols(); ++j) {
      const auto [size, rate] = stream.uniforms({k, j, static_cast<std::uint32_t>(round), 0});
      sizes(k, j) = k == 0 ? 0 : std::ldexp(2 * square(size), -round);
      rates(k, j) = M_PI * std::pow(16, rate) / centre.length();
      phases(k, j) = 2 * M_PI * stream.uniforms({k, j, static_cast<std::uint32_t>(round), 1})[0];
    }
  }
  Vector control, previous;
  for (int i = 0; i < centre.length(); ++i) {
    const Step step = centre.front() + i;
    controls[i] = sizes.array() * (phases + i * rates).array().sin();
    for (int k = 0; k < kRollouts; ++k) {
      control = centre.controls().row(i);
      for (int j = 0; j < problem.controls; ++j) {
        const double range = control_range(problem, step, j).width();
        if (std::isfinite(range)) control[j] += controls[i](k, j) * range;
      }
      if (i > 0) previous = controls[i - 1].row(k);
      saturate(problem, step, i > 0 ? &previous : nullptr, control);
      controls[i].row(k) = control;
    }
  }
}

// A move that breaks a limit costs infinitely much.
void add_move_costs(const Problem& problem, const Moves& moves, Vector& costs) {
  const Step step = moves.steps.first;
  problem.add_other_costs(moves, costs);
  Vector state, control, next;
  for (int k = 0; k < kRollouts; ++k) {
    state = moves.from.row(k);
    control = moves.controls.row(k);
    next = moves.to.row(k);
    costs[k] += problem.bounds_violation(step, state, control, next).step < 0
                    ? problem.quadratic_cost(step, control, next)
                    : kInfinity;
  }
  for (const Constraint& constraint : problem.constraints) {
    Matrix values(kRollouts, constraint.rows());
    constraint.values(moves, values);
    for (int row = 0; row < constraint.rows(); ++row) {
      if (!constraint.enforcement(row).is_hard()) continue;
      const Interval limit = constraint.limit(step, row);
      costs = (values.col(row).array() < limit.lower || values.col(row).array() > limit.upper)
                  .select(kInfinity, costs);
    }
  }
}

bool improve(const Problem& problem, int round, Path& path) {
  const int length = path.length();
  std::vector<Matrix> controls(length),
      states(length + 1, path.states().row(0).replicate(kRollouts, 1));
  vary_controls(problem, path, round, controls);
  Vector costs = Vector::Zero(kRollouts);
  for (int i = 0; i < length; ++i) {
    checkpoint();
    const Steps steps{path.front() + i};
    problem.advance_points(steps.first, states[i], controls[i], states[i + 1]);
    add_move_costs(problem, {steps, states[i], controls[i], states[i + 1]}, costs);
    for (int k = 0; i > 0 && !problem.rate_cost.empty() && k < kRollouts; ++k)
      costs[k] += problem.move_cost(steps.first, controls[i - 1].row(k).transpose(),
                                    controls[i].row(k).transpose());
    if (!(costs.array() < kInfinity).any()) return false;
  }
  int best = -1;
  for (int k = 0; k < kRollouts; ++k) {
    costs[k] += problem.end_cost(0, states[length].row(k).transpose(), problem.angles);
    if (costs[k] < (best < 0 ? kInfinity : costs[best])) best = k;
  }
  for (int i = 0; best >= 0 && i < length; ++i) {
    path.controls().row(i) = controls[i].row(best);
    path.states().row(i + 1) = states[i + 1].row(best);
  }
  return best >= 0;
}

// A plant with weak actuators may have to move away before it can come closer, which no
// linearisation sees. The same input gives the same path.
void shoot_at_random(const Problem& problem, Path& path) {
  try {
    for (int round = 0; round < kSettings.sqp.rounds && improve(problem, round, path);) ++round;
  } catch (const OutsideDomain&) {  // NOLINT(bugprone-empty-catch)
    // A random path left a function's domain. If the plan does too, the solve reports it.
  }
}

// Where the plant has no finite value, the path stands still.
void follow_guess(const Problem& problem, const Guess& guess, Path& path) {
  Vector state, control, next(problem.states);
  for (int i = 0; i < path.length(); ++i) {
    checkpoint();
    control = guess.controls.row(std::min<Eigen::Index>(i, guess.controls.rows() - 1));
    saturate(problem, path.front() + i, nullptr, control);
    path.controls().row(i) = control;
    if (i + 1 < guess.states.rows()) {
      path.states().row(i + 1) = guess.states.row(i + 1);
      continue;
    }
    state = path.states().row(i);
    try {
      problem.advance(path.front() + i, state, control, next);
    } catch (const OutsideDomain&) {
      next = state;
    }
    for (const int angle : problem.angles)
      next[angle] = state[angle] + wrapped(next[angle] - state[angle]);
    path.states().row(i + 1) = next.allFinite() ? next : state;
  }
}

}  // namespace

double path_cost(const Transcription& transcription, const Path& path) {
  const Problem& problem = transcription.problem();
  Vector costs = Vector::Zero(path.length()), control, previous, next;
  if (problem.has_other_costs()) problem.add_other_costs(path.moves(), costs);
  for (int i = 0; i < path.length(); ++i, previous.swap(control)) {
    control = path.controls().row(i);
    next = path.states().row(i + 1);
    costs[i] += problem.quadratic_cost(path.front() + i, control, next);
    if (i > 0) costs[i] += problem.move_cost(path.front() + i, previous, control);
  }
  const bool ends = transcription.has_end_cost(path.front() + path.length());
  return costs.sum() + (ends ? problem.end_cost(0, next, problem.angles) : 0);
}

// An actuator is weak if its whole range costs little against what standing still does.
bool shoots_at_random(const Transcription& transcription, const InitialCondition& initial) {
  const Problem& problem = transcription.problem();
  if (!problem.nonlinear || problem.end_function || initial.guess != nullptr) return false;
  const double at_stake =
      std::abs(path_cost(transcription, guess_path(transcription, initial, Start::kStandingStill)));
  for (int j = 0; j < problem.controls; ++j) {
    const double range = control_range(problem, initial.step, j).width();
    const double weight = transcription.passive().weight().matrix(initial.step)(j, j);
    if (!(weight * square(range) < kSettings.sqp.weak_actuator * at_stake)) return false;
  }
  return true;
}

Path guess_path(const Transcription& transcription, const InitialCondition& initial, Start start) {
  const Problem& problem = transcription.problem();
  Path path(transcription.shape().capacity, problem.states, problem.controls);
  path.set_span(initial.step, transcription.window(initial.step));
  path.states().rowwise() = initial.state.transpose();
  Vector control(problem.controls);
  for (int i = 0; i < path.length(); ++i) {
    transcription.centre(initial.step + i, control);
    saturate(problem, initial.step + i, nullptr, control);
    path.controls().row(i) = control;
  }
  if (start == Start::kRollout) follow_guess(problem, {path.controls(), {}}, path);
  if (start != Start::kDefault) return path;
  if (initial.guess != nullptr) {
    if (initial.guess->states.rows() > 0) path.states().row(0) = initial.guess->states.row(0);
    follow_guess(problem, *initial.guess, path);
  } else if (shoots_at_random(transcription, initial)) {
    shoot_at_random(problem, path);
  }
  return path;
}

// Each noise is pushed by a slow wave of its own, until the work done is a share of the cost.
void perturb(LinearisedQp& qp, Path& path) {
  Chain pushed = qp.chain();
  const int length = pushed.length(), noises = pushed.shape().noises;
  const double energy = kSettings.sqp.perturbation * std::abs(path_cost(qp.transcription(), path)) /
                        qp.transcription().passive().temperature();
  const Stream stream(0, Purpose::kSearch);
  pushed.propagate_means(qp.start());
  Matrix forces(noises, length);
  double work = 0;
  for (int j = 0; j < noises; ++j) {
    const auto [phase, rate] = stream.uniforms({0, static_cast<std::uint32_t>(j), 0, 2});
    for (int i = 0; i < length; ++i) {
      forces(j, i) = std::sin(2 * M_PI * (phase + (0.25 + rate) * i / length)) * std::sqrt(energy);
      pushed.noise_shift(i)[j] += forces(j, i);
      work -= forces(j, i) * pushed.noise_mean(i)[j];
    }
  }
  pushed.propagate_means(qp.start());
  for (int i = 0; i < length; ++i) work += forces.col(i).dot(pushed.noise_mean(i));
  if (!(work > 0 && work < kInfinity)) return;
  Path aside = path;
  qp.read_path(pushed, aside);
  path.move_toward(aside, std::min(std::sqrt(energy / work), 1.0));
}

}  // namespace pathep
