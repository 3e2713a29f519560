#include "tightening/ancillary_controller.hpp"

#include <algorithm>
#include <cmath>

#include "base/settings.hpp"
#include "base/threads.hpp"
#include "math/linear_algebra.hpp"
#include "problem/actuator.hpp"

namespace pathep {
namespace {

constexpr const Settings::Tightening& kAncillary = kSettings.tightening;

// An unstable plant turns a delayed correction into a larger one, so its reserve is multiplied by
// its growth over the next steps.
double instability(const Problem& problem, const Jacobians& plant, Step step) {
  constexpr int kSteps = 2 * kAncillary.ancillary_steps;
  double radius = 0;
  for (int ahead = 0; ahead < (problem.is_time_invariant() ? 1 : kSteps); ahead += kSteps / 4) {
    checkpoint();
    radius = std::max(radius, spectral_radius(plant.by_state(step + ahead)));
  }
  return std::clamp(kAncillary.stable_share * std::pow(radius, kSteps), 1.0,
                    kAncillary.largest_instability);
}

}  // namespace

AncillaryController::AncillaryController(const Problem& problem, const PassiveDynamics& passive,
                                         double margin)
    : problem_(&problem),
      passive_(&passive),
      margin_(margin),
      effort_(Vector::Zero(problem.controls)),
      rate_effort_(effort_),
      cheapest_(problem.controls) {}

void AncillaryController::measure(const Jacobians& plant, Step step) {
  const Problem& problem = *problem_;
  const bool disturbed = !problem.disturbance_cov.empty();
  if (margin_ == 0 || (!problem.limits_controls() && !disturbed)) return;
  const Matrix transition = plant.by_state(step), input = plant.by_control(step);
  const Matrix spread = passive_->spread().matrix(step);
  const int n = problem.states, m = problem.controls;
  const int steps = std::max(kAncillary.ancillary_steps, (n + m - 1) / m);

  Matrix noise = input * problem.noise_cov.matrix(step) * input.transpose();
  if (disturbed) noise += problem.disturbance_cov.matrix(step);
  if (!problem.estimate_cov.empty()) noise += problem.estimate_cov.matrix(step) / steps;
  Matrix power = Matrix::Identity(n, n), moved = input * spread, reachable(n, m * steps);
  for (int lag = 0; lag < steps; ++lag) {
    checkpoint();
    reachable.middleCols(m * lag, m) = moved;
    moved = transition * moved;
    power = transition * power;
  }
  const Matrix whitening = inverse_square_root(reachable * reachable.transpose());
  // The noises, the latest first, that would move the state as far as each column of `pushes` does.
  const auto cancelling = [&](const Matrix& pushes) -> Matrix {
    return reachable.transpose() * whitening * (whitening.transpose() * (power * pushes));
  };

  measure_effort(spread, cancelling(square_root(noise)), instability(problem, plant, step));
  measure_gain_ratio(spread, step);
  if (!disturbed) return;
  const Matrix disturbance = square_root(problem.disturbance_cov.matrix(step));
  measure_excursions(transition, input * spread, disturbance, cancelling(disturbance));
  if (!excursions_.allFinite() || !is_needed_by_a_limit(step)) excursions_.resize(0, 0);
}

void AncillaryController::measure_effort(const Matrix& spread, const Matrix& cancelling,
                                         double instability) {
  const Eigen::Index m = spread.rows();
  Matrix later = Matrix::Zero(m, cancelling.cols());
  effort_.setZero();
  rate_effort_.setZero();
  for (Eigen::Index first = 0; first < cancelling.rows(); first += m) {
    const Matrix control = spread * cancelling.middleRows(first, m);
    effort_ += control.rowwise().squaredNorm();
    rate_effort_ += (control - later).rowwise().squaredNorm();
    later = control;
  }
  rate_effort_ += later.rowwise().squaredNorm();
  const auto deviation = [instability](double variance) {
    return variance < 1e200 ? instability * std::sqrt(variance) : 1e100;
  };
  effort_ = effort_.unaryExpr(deviation);
  rate_effort_ = rate_effort_.unaryExpr(deviation);
}

// Follows each disturbance with and without the feedback.
void AncillaryController::measure_excursions(const Matrix& transition, const Matrix& input,
                                             const Matrix& disturbance, const Matrix& cancelling) {
  const Eigen::Index m = input.cols();
  Matrix unopposed = disturbance, opposed = disturbance;
  excursions_.setZero(transition.rows(), transition.cols());
  for (Eigen::Index first = cancelling.rows() - m; first >= 0; first -= m) {
    checkpoint();
    unopposed = transition * unopposed;
    opposed = transition * opposed - input * cancelling.middleRows(first, m);
    excursions_ += opposed * opposed.transpose() - unopposed * unopposed.transpose();
  }
}

// Room for feedback is worth its cost only if that feedback holds back some limited row.
bool AncillaryController::is_needed_by_a_limit(Step step) const {
  bool needed = !problem_->constraints.empty();
  for (const Bounds& set : problem_->bounds) {
    const auto rows = set.matrix.matrix(step);
    for (int row = 0; !needed && row < rows.rows(); ++row) {
      needed = set.enforcement[row].is_hard() && !set.limits.at(step, row).is_open() &&
               rows.row(row).lazyProduct(excursions_).dot(rows.row(row)) < 0;
    }
  }
  return needed;
}

void AncillaryController::measure_gain_ratio(const Matrix& spread, Step step) {
  passive_->cheapest(*problem_, step, cheapest_);
  gain_ratio_ = kInfinity;
  limited_ = false;
  for (int j = 0; j < problem_->controls; ++j) {
    const double planning = spread.row(j).norm();
    // The reserve is always there, and so is part of a limit that is wide against the noise.
    const double room = input_range(j, step) / margin_;
    const double sure = std::max(std::min(kAncillary.input_back_off * effort_[j], room), room / 2);
    const double available = std::min(std::max(planning, effort_[j]), sure);
    gain_ratio_ = std::min(gain_ratio_, available / planning);
    limited_ |= room < kAncillary.ample_range * std::max(planning, effort_[j]);
  }
  if (!limited_ && problem_->disturbance_cov.empty()) gain_ratio_ = 1;
}

// The most that may be kept in reserve on both sides of one control.
double AncillaryController::input_range(int control, Step step) const {
  const Interval limit = control_range(*problem_, step, control);
  const double inside = -limit.excess(cheapest_[control]);
  double room = inside > 0 ? inside : limit.width() / 2;
  if (!problem_->rate_limits.empty()) {
    room = std::min(room, problem_->rate_limits.at(step, control).width());
  }
  return kAncillary.largest_input_back_off * room;
}

Reserve AncillaryController::reserve(Step step, const VectorView& on_state,
                                     const VectorView& on_control, const VectorView& on_rate) {
  const auto size = [this](double variance) {
    return margin_ * kAncillary.input_back_off * std::sqrt(std::max(variance, 0.0));
  };
  const double excursion =
      excursions_.size() == 0 ? 0 : on_state.dot(excursions_.lazyProduct(on_state));
  const bool needs_feedback =
      excursions_.size() == 0 || excursion < 0 || !problem_->constraints.empty();
  if (on_control.isZero(0) && on_rate.isZero(0)) {
    if (excursions_.size() == 0) return {};
    const Quadratic& cost =
        problem_->state_cost.empty() ? problem_->end_cost : problem_->state_cost;
    return {size(excursion), cost.empty() ? 0 : on_state.dot(cost.target.vector(step)),
            kAncillary.largest_state_back_off, true, needs_feedback};
  }
  if (!problem_->limits_states()) return {};
  passive_->cheapest(*problem_, step, cheapest_);
  return {size(on_control.cwiseProduct(effort_).squaredNorm() +
               on_rate.cwiseProduct(rate_effort_).squaredNorm()),
          on_control.dot(cheapest_), kAncillary.largest_input_back_off, false, needs_feedback};
}

}  // namespace pathep
