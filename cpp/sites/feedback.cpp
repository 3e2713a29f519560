#include "sites/feedback.hpp"

#include <algorithm>
#include <cmath>

#include "math/linear_algebra.hpp"
#include "math/threads.hpp"

namespace pathep {
namespace {

// The reserve, over margin × the feedback's deviation. It can be well below 1, because a saturated
// control only delays a correction, and the growth of σ allows for that.
constexpr double kReserveShare = 0.4;
constexpr double kLargestReserve = 0.45, kLargestStateReserve = 0.15;  // see Reserve::share
constexpr double kLargestUrgency = 5;

// By repeated squaring. Growth by a power of time, as an integrator's, counts for next to nothing.
double spectral_radius(Matrix power) {
  double log_radius = 0;
  for (int squarings = 0; squarings < 14; ++squarings) {
    const double size = power.cwiseAbs().maxCoeff();
    if (!(size > 0)) return 0;
    log_radius += std::ldexp(std::log(size), -squarings);
    power /= size;
    power = (power * power).eval();
    checkpoint();
  }
  return std::exp(log_radius);
}

// An unstable plant turns a delayed correction into a larger one, so its reserve is multiplied by
// its growth over the next steps.
double urgency(const Model& model, const Jacobians& plant, Step step) {
  constexpr int kSteps = 2 * Reserve::kSteps;
  double radius = 0;
  for (int ahead = 0; ahead < (model.is_time_invariant() ? 1 : kSteps); ahead += kSteps / 4)
    radius = std::max(radius, spectral_radius(plant.by_state(step + ahead)));
  return std::clamp(0.9 * std::pow(radius, kSteps), 1.0, kLargestUrgency);
}

}  // namespace

Feedback::Feedback(const Model& model, const Prior& prior, double margin)
    : model_(&model),
      prior_(&prior),
      margin_(margin),
      effort_(Vector::Zero(model.controls)),
      rate_effort_(effort_),
      neutral_(model.controls) {}

void Feedback::measure(const Jacobians& plant, Step step) {
  const Model& model = *model_;
  const bool disturbed = !model.disturbance_cov.empty();
  if (margin_ == 0 || (!model.limits_controls() && !disturbed)) return;
  const Matrix transition = plant.by_state(step), input = plant.by_control(step);
  const Matrix spread = prior_->spread().matrix(step);
  const int n = model.states, m = model.controls;
  const int steps = std::max(Reserve::kSteps, (n + m - 1) / m);

  Matrix noise = input * model.noise_cov.matrix(step) * input.transpose();
  if (disturbed) noise += model.disturbance_cov.matrix(step);
  if (!model.estimate_cov.empty()) noise += model.estimate_cov.matrix(step) / steps;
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

  measure_effort(spread, cancelling(square_root(noise)), urgency(model, plant, step));
  measure_strength(spread, step);
  if (!disturbed) return;
  const Matrix disturbance = square_root(model.disturbance_cov.matrix(step));
  measure_excursions(transition, input * spread, disturbance, cancelling(disturbance));
  if (!excursions_.allFinite() || !is_needed_by_a_limit(step)) excursions_.resize(0, 0);
}

void Feedback::measure_effort(const Matrix& spread, const Matrix& cancelling, double urgency) {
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
  const auto deviation = [urgency](double variance) {
    return variance < 1e200 ? urgency * std::sqrt(variance) : 1e100;
  };
  effort_ = effort_.unaryExpr(deviation);
  rate_effort_ = rate_effort_.unaryExpr(deviation);
}

// Follows each disturbance with and without the feedback.
void Feedback::measure_excursions(const Matrix& transition, const Matrix& input,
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
bool Feedback::is_needed_by_a_limit(Step step) const {
  bool needed = !model_->constraints.empty();
  for (const Bounds& set : model_->bounds) {
    const auto rows = set.matrix.matrix(step);
    for (int row = 0; !needed && row < rows.rows(); ++row) {
      needed = !set.limits.at(step, row).is_open() &&
               rows.row(row).lazyProduct(excursions_).dot(rows.row(row)) < 0;
    }
  }
  return needed;
}

void Feedback::measure_strength(const Matrix& spread, Step step) {
  prior_->neutral(*model_, step, neutral_);
  strength_ = kInfinity;
  for (int j = 0; j < model_->controls; ++j) {
    const double planning = spread.row(j).norm();
    // The reserve is always there, and so is part of a limit that is wide against the noise.
    const double room = authority(j, step) / margin_;
    const double sure = std::max(std::min(kReserveShare * effort_[j], room), room / 2);
    const double available = std::min(std::max(planning, effort_[j]), sure);
    strength_ = std::min(strength_, available / planning);
  }
}

// The most that may be kept in reserve on both sides of one control.
double Feedback::authority(int control, Step step) const {
  double room = kInfinity;
  if (!model_->control_limits.empty()) {
    const Interval limit = model_->control_limits.at(step, control);
    const double inside = -limit.excess(neutral_[control]);
    room = inside > 0 ? inside : limit.width() / 2;
  }
  if (!model_->rate_limits.empty()) {
    room = std::min(room, model_->rate_limits.at(step, control).width());
  }
  return kLargestReserve * room;
}

Reserve Feedback::reserve(Step step, const VectorView& on_state, const VectorView& on_control,
                          const VectorView& on_rate) {
  const auto size = [this](double variance) {
    return margin_ * kReserveShare * std::sqrt(std::max(variance, 0.0));
  };
  if (on_control.isZero(0) && on_rate.isZero(0)) {
    if (excursions_.size() == 0) return {};
    const Quadratic& cost = model_->state_cost.empty() ? model_->end_cost : model_->state_cost;
    return {size(on_state.dot(excursions_.lazyProduct(on_state))),
            cost.empty() ? 0 : on_state.dot(cost.target.vector(step)), kLargestStateReserve};
  }
  if (!model_->limits_states()) return {};
  prior_->neutral(*model_, step, neutral_);
  return {size(on_control.cwiseProduct(effort_).squaredNorm() +
               on_rate.cwiseProduct(rate_effort_).squaredNorm()),
          on_control.dot(neutral_), kLargestReserve};
}

}  // namespace pathep
