#include "transcription/transcription.hpp"

#include <algorithm>

#include "problem/actuator.hpp"

namespace pathep {
namespace {

bool is_diagonal(const Series& matrices) {
  for (Step step = matrices.start(); step < matrices.end(); ++step) {
    if (!matrices.matrix(step).isDiagonal(0)) return false;
  }
  return true;
}

int chain_rows(const Constraint& constraint) {
  const auto* field = constraint.as<ObstacleField>();
  return field != nullptr ? 2 * Transcription::near_obstacles(*field) : constraint.rows();
}

}  // namespace

Transcription::Transcription(std::shared_ptr<const Problem> problem, Margins margins, Step horizon,
                             ControlLimitsBind binding)
    : problem_(std::move(problem)),
      passive_(*problem_),
      limits_(*problem_),
      margins_(margins),
      binding_(binding),
      prices_noises_(binding == ControlLimitsBind::kCommand &&
                     !problem_->control_cost.linear.values().isZero(0)) {
  const int n = problem_->states, m = problem_->controls;
  shape_.noise_sites = binding == ControlLimitsBind::kCommand && is_linear() && !carries_rate() &&
                       is_diagonal(passive_.spread()) && limits_.are_only_ranges_on_controls();
  const bool carries_control = problem_->limits_controls() && !shape_.noise_sites;
  shape_.states = n + (carries_rate() ? 2 * m : carries_control ? m : 0);
  shape_.coupled = carries_rate() ? shape_.states : n;
  shape_.noises = m;
  stage_rows_ = first_obstacle_row_ = limits_.size();
  for (const Constraint& constraint : problem_->constraints) {
    stage_rows_ += chain_rows(constraint);
    if (constraint.as<ObstacleField>() == nullptr) first_obstacle_row_ += chain_rows(constraint);
  }
  // Where the actuators are limited, the edges of an end cost's region need the tube too.
  const bool has_end_rows =
      margins.of_states > 0 && problem_->end_function && problem_->limits_controls();
  end_rows_ = has_end_rows ? static_cast<int>(problem_->end_states.size()) : 0;
  stage_rows_ += end_rows_, first_obstacle_row_ += end_rows_;
  shape_.capacity =
      static_cast<int>(horizon > 0 ? std::min(horizon, problem_->steps) : problem_->steps);
  shape_.shared_dynamics = problem_->is_time_invariant() && !passive_.spread().varies();
  shape_.shared_precision =
      !problem_->state_cost.weight.varies() && problem_->rate_cost.empty() && !refits_stage_costs();
  shape_.shared_rows = !limits_.directions_vary() && problem_->constraints.empty() && !has_end_rows;
  const bool ends_every_window =
      problem_->end_function || (problem_->steps == kEndless && !problem_->end_cost.empty());
  has_tail_ = shape_.capacity < problem_->steps && !ends_every_window;
  const bool keeps_margins = margins.of_states > 0 && problem_->limits_states();
  has_tube_ = (keeps_margins || has_end_rows) && problem_->has_noise();
  is_actuator_limited_ = keeps_margins && problem_->limits_controls();
  moving_limits_ = problem_->varying_limits();
  // Past its horizon a nonlinear plant is known only through the terminal cost's model.
  const bool ends_at_rest = keeps_margins && shape_.capacity < problem_->steps &&
                            limits_.any_on_state() && (has_tail_ || !problem_->nonlinear);
  shape_.rows = stage_rows_ + (ends_at_rest ? kSettings.terminal_set.samples * limits_.size() : 0);
  if (ends_at_rest && limits_move_after(0)) hulls_ = limits_.hulls(moving_limits_);
  if (has_tail_ && !has_local_terminal_cost()) terminal_cost_ = TerminalCost(*this);
}

int Transcription::window(Step step) const {
  return static_cast<int>(std::min<Step>(shape_.capacity, problem_->steps - step));
}

int Transcription::tube_length(Step step) const {
  const Step past_horizon =
      has_terminal_set() ? std::min<Step>(kSettings.tube.least_lookahead, problem_->steps - step)
                         : 0;
  return std::max(window(step), static_cast<int>(past_horizon));
}

void Transcription::centre(Step step, Eigen::Ref<Vector> out) const {
  if (binding_ == ControlLimitsBind::kCommand) {
    out = problem_->control_cost.target.vector(step);
  } else {
    passive_.cheapest(*problem_, step, out);
  }
}

void Transcription::control(Step step, const VectorView& noise, Eigen::Ref<Vector> out) const {
  centre(step, out);
  out += passive_.spread().matrix(step).lazyProduct(noise);
}

void Transcription::write_start(const InitialCondition& initial, Vector& start) const {
  start.head(problem_->states) = initial.state;
  if (!carries_rate()) return;
  auto previous = start.segment(problem_->states, problem_->controls);
  previous = initial.previous;
  if (limits_.any_on_rate() || !initial.has_previous)
    saturate(*problem_, initial.step, nullptr, previous);  // so that both kinds of limit can be met
}

// Less where the noise is wide against an actuator's range, which would otherwise narrow the site.
double Transcription::spread_share(const Row& row, bool on_control) const {
  if (!on_control || !row.is_hard() || binding_ == ControlLimitsBind::kEachPath) return 1;
  const double share = kSettings.scaling.control_spread_share;
  if (row.rank < kActuatorRank || row.limit.width() == 0) return share;
  return std::min(share, kSettings.scaling.control_spread_of_range * row.limit.width() /
                             std::sqrt(row.unit_variance));
}

int Transcription::first_row(const Constraint& constraint) const {
  if (constraint.as<ObstacleField>() != nullptr) return first_obstacle_row_;
  int row = limits_.size();
  for (const Constraint* other = problem_->constraints.data(); other != &constraint; ++other) {
    if (other->as<ObstacleField>() == nullptr) row += other->rows();
  }
  return row;
}

int Transcription::near_obstacles(const ObstacleField& field) {
  return std::min(static_cast<int>(field.obstacles.size()), kSettings.obstacles.most_near);
}

}  // namespace pathep
