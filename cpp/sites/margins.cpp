#include "sites/margins.hpp"

#include <algorithm>
#include <cmath>

#include "math/linear_algebra.hpp"
#include "math/threads.hpp"

namespace pathep {
namespace {

constexpr double kLargestInset = 0.4;     // of an interval, from each side
constexpr double kLargestGrowth = 0.07;   // likewise: far steps must keep room to manoeuvre
constexpr double kLargestReserve = 0.45;  // of the way from the neutral control to a limit
constexpr double kLargestStateReserve = 0.15;
// A step is out of reach while the response grows faster than this: identified models and
// differenced Jacobians have tiny entries where the plant has none.
constexpr double kReachRatio = 0.2;
constexpr double kReachRatioWithoutMargin = 1e-10;
constexpr double kFaintestResponse = 1e-2;  // over that at the reach
constexpr int kReachLookahead = 3;
constexpr int kLongestGrowth = 24;
// The reserve, over margin × the reference feedback's deviation. It can be well below 1, because a
// saturated control only delays a correction, and the growth of σ allows for that.
constexpr double kReserveShare = 0.4;
constexpr double kLargestUrgency = 5;

int longest_reach(const Model& model) { return model.states + 2 * kReachLookahead; }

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
  constexpr int kSteps = 2 * Margin::kReserveSteps;
  double radius = 0;
  for (int ahead = 0; ahead < (model.is_time_invariant() ? 1 : kSteps); ahead += kSteps / 4)
    radius = std::max(radius, spectral_radius(plant.by_state(step + ahead)));
  return std::clamp(0.9 * std::pow(radius, kSteps), 1.0, kLargestUrgency);
}

double quadratic_form(const Series& matrices, Step step, const Vector& v) {
  if (matrices.empty()) return 0;
  const auto matrix = matrices.matrix(step);
  double total = 0;
  for (Eigen::Index i = 0; i < v.size(); ++i) total += v[i] * matrix.row(i).dot(v);
  return std::max(total, 0.0);
}

}  // namespace

Interval Margin::apply(Interval limit, Step lookahead) const {
  if (lookahead < reach) return {};
  const auto ramp = [](Step steps, int length) {
    return steps >= length ? 1.0 : static_cast<double>(steps) / length;
  };
  const double growth = std::min(last - first, kLargestGrowth * limit.width());
  const double inset = first + growth * ramp(lookahead - reach, growth_steps);
  const auto side = [&](double room) {
    const double held = std::min(reserve, reserve_share * std::clamp(room, 0.0, 1e300));
    return std::min(inset + held * ramp(lookahead, kReserveSteps), kLargestInset * limit.width());
  };
  return {limit.lower + side(neutral - limit.lower), limit.upper - side(limit.upper - neutral)};
}

Margin Margin::at_edge() const {
  Margin capped = *this;
  capped.last = std::min(last, 3 * first);
  return capped;
}

Margin Margin::in_units(double origin, double unit) const {
  Margin scaled = *this;
  for (double* length : {&scaled.first, &scaled.last, &scaled.reserve}) *length /= unit;
  scaled.neutral = (neutral - origin) / unit;
  scaled.unit_variance /= square(unit);
  return scaled;
}

int Margin::steady_from() const {
  if (reach == kNever) return 0;
  return std::max(reach + growth_steps, reserve > 0 ? kReserveSteps : 0);
}

// The responses at each lag, computed on demand by pulling the row back through the plant.
class Margins::Responses {
 public:
  Responses(Margins& owner, const Jacobians& plant, Step step, Step earliest,
            const VectorView& on_control, const VectorView& on_rate)
      : owner_(owner),
        plant_(plant),
        step_(step),
        earliest_(earliest),
        on_control_(on_control),
        on_rate_(on_rate) {}

  const Response& operator[](int lag) {
    while (count_ <= lag) extend();
    return owner_.responses_[lag];
  }

 private:
  void extend() {
    const Model& model = *owner_.model_;
    const Step step = std::max(step_ - count_, earliest_);
    Vector &row = owner_.row_, &input = owner_.input_;
    const auto by_control = plant_.by_control(step);
    const double cancelled = model.nonlinear ? 1e-5 : 1e-12;  // what error leaves of a true zero
    for (int j = 0; j < model.controls; ++j) {
      input[j] = by_control.col(j).dot(row);
      if (std::abs(input[j]) < cancelled * by_control.col(j).cwiseAbs().dot(row.cwiseAbs()))
        input[j] = 0;
    }
    Response& response = owner_.responses_[count_];
    response.plant = quadratic_form(model.noise_cov, step, input) +
                     quadratic_form(model.disturbance_cov, step, row);
    if (count_ == 0) input += on_control_ + on_rate_;
    response.planning =
        owner_.prior_->spread().matrix(step).transpose().lazyProduct(input).squaredNorm();
    owner_.next_row_ = plant_.by_state(step).transpose().lazyProduct(row);
    row.swap(owner_.next_row_);
    response.estimate = quadratic_form(model.estimate_cov, step, row);
    ++count_;
  }

  Margins& owner_;
  const Jacobians& plant_;
  Step step_, earliest_;
  const VectorView &on_control_, &on_rate_;
  int count_ = 0;
};

Margins::Margins(const Model& model, const Prior& prior, double margin)
    : model_(&model),
      prior_(&prior),
      margin_(margin),
      effort_(Vector::Zero(model.controls)),
      rate_effort_(effort_),
      row_(model.states),
      next_row_(model.states),
      input_(model.controls),
      neutral_(model.controls),
      responses_(longest_reach(model) + kReachLookahead + kLongestGrowth + model.delay + 1) {}

// The most that may be kept in reserve on both sides of one control.
double Margins::authority(int control, Step step) const {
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

// The reference feedback is the least-energy control that cancels a step's noise in a fixed time.
void Margins::measure_feedback(const Jacobians& plant, Step step) {
  const Model& model = *model_;
  if (margin_ == 0 || (!model.limits_controls() && model.disturbance_cov.empty())) return;
  const Matrix transition = plant.by_state(step), input = plant.by_control(step);
  const Matrix spread = prior_->spread().matrix(step);
  const int n = model.states, m = model.controls;
  const int steps = std::max(Margin::kReserveSteps, (n + m - 1) / m);

  Matrix noise = input * model.noise_cov.matrix(step) * input.transpose();
  if (!model.disturbance_cov.empty()) noise += model.disturbance_cov.matrix(step);
  if (!model.estimate_cov.empty()) noise += model.estimate_cov.matrix(step) / steps;
  Matrix drift = square_root(noise), moved = input * spread, reachable(n, m * steps);
  for (int lag = 0; lag < steps; ++lag) {
    reachable.middleCols(m * lag, m) = moved;
    moved = transition * moved;
    drift = transition * drift;
  }
  const Matrix whitening = inverse_square_root(reachable * reachable.transpose());
  const Matrix cancelling = reachable.transpose() * whitening * (whitening.transpose() * drift);
  if (!model.disturbance_cov.empty()) {
    measure_excursions(transition, input * spread, step,
                       reachable.transpose() * whitening * whitening.transpose());
  }
  Matrix later = Matrix::Zero(m, n);
  effort_.setZero();
  rate_effort_.setZero();
  for (int lag = 0; lag < steps; ++lag) {
    const Matrix control = spread * cancelling.middleRows(m * lag, m);
    effort_ += control.rowwise().squaredNorm();
    rate_effort_ += (control - later).rowwise().squaredNorm();
    later = control;
  }
  rate_effort_ += later.rowwise().squaredNorm();
  const auto deviation = [scale = urgency(model, plant, step)](double variance) {
    return variance < 1e200 ? scale * std::sqrt(variance) : 1e100;
  };
  effort_ = effort_.unaryExpr(deviation);
  rate_effort_ = rate_effort_.unaryExpr(deviation);

  prior_->neutral(model, step, neutral_);
  feedback_strength_ = kInfinity;
  for (int j = 0; j < m; ++j) {
    const double planning = spread.row(j).norm();
    // The reserve is always there, and so is part of a limit that is wide against the noise.
    const double room = authority(j, step) / margin_;
    const double sure = std::max(std::min(kReserveShare * effort_[j], room), room / 2);
    const double available = std::min(std::max(planning, effort_[j]), sure);
    feedback_strength_ = std::min(feedback_strength_, available / planning);
  }
}

// Follows each disturbance with and without the reference feedback. `canceller` maps a final state
// to the noises that would give it, the latest first.
void Margins::measure_excursions(const Matrix& transition, const Matrix& input, Step step,
                                 const Matrix& canceller) {
  const int n = model_->states, m = model_->controls;
  const Eigen::Index steps = canceller.rows() / m;
  Matrix unopposed(n, n * (steps + 1)), opposed = unopposed;
  unopposed.leftCols(n) = opposed.leftCols(n) = square_root(model_->disturbance_cov.matrix(step));
  for (int k = 0; k < steps; ++k)
    unopposed.middleCols(n * (k + 1), n) = transition.lazyProduct(unopposed.middleCols(n * k, n));
  const Matrix noises = canceller * unopposed.rightCols(n);
  for (int k = 0; k < steps; ++k) {
    opposed.middleCols(n * (k + 1), n) =
        transition.lazyProduct(opposed.middleCols(n * k, n)) -
        input.lazyProduct(noises.middleRows(m * (steps - 1 - k), m));
  }
  excursions_ = opposed * opposed.transpose() - unopposed * unopposed.transpose();

  // Room for feedback is worth its cost only if some limit needs that feedback.
  bool needed = !model_->constraints.empty();
  for (const Bounds& set : model_->bounds) {
    const auto rows = set.matrix.matrix(step);
    for (int row = 0; row < rows.rows(); ++row) {
      needed |= !set.limits.at(step, row).is_open() &&
                rows.row(row).lazyProduct(excursions_).dot(rows.row(row)) < 0;
    }
  }
  if (!needed || !excursions_.allFinite()) excursions_.resize(0, 0);
}

double Margins::excursion(const VectorView& on_state) const {
  if (excursions_.size() == 0) return 0;
  return std::sqrt(std::max(on_state.dot(excursions_.lazyProduct(on_state)), 0.0));
}

int Margins::find_reach(Responses& responses) const {
  const double ratio = square(margin_ > 0 ? kReachRatio : kReachRatioWithoutMargin);
  int first_movable = Margin::kNever;
  for (int lag = 0; lag < longest_reach(*model_); ++lag) {
    const double own = responses[lag].planning;
    if (own == 0) continue;
    first_movable = std::min(first_movable, lag);
    if (lag >= model_->states) break;  // the growth is the plant's own instability
    bool dwarfed = false;
    double bar = 1;
    for (int ahead = 1; ahead <= std::min(kReachLookahead, model_->states - 1); ++ahead) {
      bar *= ratio;
      dwarfed |= own <= bar * responses[lag + ahead].planning;
    }
    if (!dwarfed) return lag;
  }
  return first_movable;
}

Margin Margins::of(const Jacobians& plant, Step step, Step earliest, const VectorView& on_state,
                   const VectorView& on_control, const VectorView& on_rate) {
  row_ = on_state;
  Responses responses(*this, plant, step, earliest, on_control, on_rate);
  Margin margin;
  margin.reach = margin.faint_reach = find_reach(responses);
  if (margin.reach == Margin::kNever) {
    margin.unit_variance = 0;
    // An input that varies in time may have acted longer ago than the search went.
    if (model_->linear.matrices_vary()) margin.reach = longest_reach(*model_);
    return margin;
  }

  const int delay = model_->delay;
  double planning = 0, plant_variance = 0, corrected = 0;
  for (int lag = 0; lag <= margin.reach; ++lag) {
    planning += responses[lag].planning;
    corrected += std::sqrt(responses[lag].planning);
  }
  margin.unit_variance = planning;
  while (margin.faint_reach > 0 &&
         responses[margin.faint_reach - 1].planning > square(kFaintestResponse) * planning) {
    --margin.faint_reach;
  }
  if (margin_ == 0) return margin;

  for (int lag = 0; lag <= margin.reach + delay; ++lag) plant_variance += responses[lag].plant;
  const double least = on_state.isZero(0) ? 0 : prior_->floor_share() * planning;
  const auto deviation = [&](int lag) {
    return std::sqrt(std::max(plant_variance + responses[lag + delay].estimate, least));
  };
  margin.first = margin.last = margin_ * deviation(margin.reach);
  // Noise adds up unopposed until steady feedback can move the row as far.
  double shortfall = deviation(margin.reach) / (feedback_strength_ * corrected);
  // A response that more than doubles is cancelled at once only by controls that alternate without
  // dying down, which a limited actuator cannot give.
  const bool needs_second_step =
      !(model_->control_limits.empty() && model_->rate_limits.empty()) &&
      responses[margin.reach + 1].planning > 4.5 * responses[margin.reach].planning;
  if (needs_second_step) shortfall = kInfinity;
  for (int lag = margin.reach + 1; shortfall > 1.001 && margin.growth_steps < kLongestGrowth;
       ++lag) {
    plant_variance += responses[lag + delay].plant;
    corrected += std::sqrt(responses[lag].planning);
    const double next = deviation(lag) / (feedback_strength_ * corrected);
    if (!(next < 0.985 * shortfall)) break;  // waiting does not help against an unstable plant
    shortfall = next;
    margin.last = std::max(margin.last, margin_ * deviation(lag));
    ++margin.growth_steps;
  }

  if (on_control.isZero(0) && on_rate.isZero(0)) {
    margin.reserve = margin_ * kReserveShare * excursion(on_state);
    margin.reserve_share = kLargestStateReserve;
    const Quadratic& cost = model_->state_cost.empty() ? model_->end_cost : model_->state_cost;
    if (!cost.empty()) margin.neutral = on_state.dot(cost.target.vector(step));
  } else if (model_->limits_states()) {
    margin.reserve = margin_ * kReserveShare *
                     std::sqrt(on_control.cwiseProduct(effort_).squaredNorm() +
                               on_rate.cwiseProduct(rate_effort_).squaredNorm());
    prior_->neutral(*model_, step, neutral_);
    margin.neutral = on_control.dot(neutral_);
    margin.reserve_share = kLargestReserve;
  }
  return margin;
}

}  // namespace pathep
