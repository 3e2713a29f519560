#include "tightening/tightening.hpp"

#include <algorithm>
#include <cmath>

#include "problem/actuator.hpp"

namespace pathep {
namespace {

constexpr const Settings::Tightening& kTightening = kSettings.tightening;
constexpr double kRoundingOfResponse = 1e-10;

int longest_delay(const Problem& problem) {
  return problem.states + 2 * kTightening.response_lookahead;
}

double quadratic_form(const Series& matrices, Step step, const Vector& v) {
  if (matrices.empty()) return 0;
  const auto matrix = matrices.matrix(step);
  double total = 0;
  for (Eigen::Index i = 0; i < v.size(); ++i) total += v[i] * matrix.row(i).dot(v);
  return std::max(total, 0.0);
}

}  // namespace

Interval BackOff::apply(Interval limit, Step lookahead, bool with_reserve) const {
  if (lookahead < relative_degree) return lookahead < first_movable ? Interval{} : limit;
  const auto ramp = [](Step steps, int length) {
    return steps >= length ? 1.0 : static_cast<double>(steps) / length;
  };
  const double width = std::min(limit.width(), shared_width);
  const double growth = std::min(last - first, kTightening.largest_growth * width);
  const double inset = first + growth * ramp(lookahead - relative_degree, growth_steps);
  const auto side = [&](double room) {
    const double held =
        with_reserve ? std::min(reserve.size, reserve.share * std::clamp(room, 0.0, 1e300)) : 0;
    return std::min(inset + held * ramp(lookahead, kTightening.ancillary_steps),
                    kTightening.largest_back_off * width);
  };
  return {limit.lower + side(reserve.cheapest - limit.lower),
          limit.upper - side(limit.upper - reserve.cheapest)};
}

BackOff BackOff::at_edge() const {
  BackOff capped = *this;
  capped.last = std::min(last, kTightening.largest_growth_at_edge * first);
  return capped;
}

BackOff BackOff::in_units(double origin, double unit) const {
  BackOff scaled = *this;
  for (double* length : {&scaled.first, &scaled.last, &scaled.deviation, &scaled.reserve.size})
    *length /= unit;
  scaled.reserve.cheapest = (reserve.cheapest - origin) / unit;
  scaled.unit_variance /= square(unit);
  return scaled;
}

int BackOff::steady_from() const {
  if (relative_degree == kNever) return 0;
  return std::max(relative_degree + growth_steps,
                  reserve.size > 0 ? kTightening.ancillary_steps : 0);
}

// The responses at each lag, computed on demand by pulling the row back through the plant.
class Tightening::Responses {
 public:
  Responses(Tightening& owner, const Jacobians& plant, Step step, Step earliest,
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
    const Problem& problem = *owner_.problem_;
    const Step step = std::max(step_ - count_, earliest_);
    Vector &row = owner_.row_, &input = owner_.input_;
    const auto by_control = plant_.by_control(step);
    const double cancelled = problem.nonlinear ? 1e-5 : 1e-12;  // what error leaves of a true zero
    for (int j = 0; j < problem.controls; ++j) {
      input[j] = by_control.col(j).dot(row);
      if (std::abs(input[j]) < cancelled * by_control.col(j).cwiseAbs().dot(row.cwiseAbs()))
        input[j] = 0;
    }
    Response& response = owner_.responses_[count_];
    response.plant = quadratic_form(problem.noise_cov, step, input) +
                     quadratic_form(problem.disturbance_cov, step, row);
    if (count_ == 0) input += on_control_ + on_rate_;
    response.planning =
        owner_.passive_->spread().matrix(step).transpose().lazyProduct(input).squaredNorm();
    owner_.next_row_ = plant_.by_state(step).transpose().lazyProduct(row);
    row.swap(owner_.next_row_);
    response.estimate = quadratic_form(problem.estimate_cov, step, row);
    ++count_;
  }

  Tightening& owner_;
  const Jacobians& plant_;
  Step step_, earliest_;
  const VectorView &on_control_, &on_rate_;
  int count_ = 0;
};

Tightening::Tightening(const Problem& problem, const PassiveDynamics& passive, double margin)
    : problem_(&problem),
      passive_(&passive),
      margin_(margin),
      ancillary_(problem, passive, margin),
      row_(problem.states),
      next_row_(problem.states),
      input_(problem.controls),

      responses_(longest_delay(problem) + kTightening.response_lookahead +
                 kTightening.longest_growth + problem.delay + 1) {}

int Tightening::find_relative_degree(Responses& responses) const {
  const double ratio = square(margin_ > 0 ? kTightening.negligible_response : kRoundingOfResponse);
  int first_movable = BackOff::kNever;
  for (int lag = 0; lag < longest_delay(*problem_); ++lag) {
    const double own = responses[lag].planning;
    if (own == 0) continue;
    first_movable = std::min(first_movable, lag);
    if (lag >= problem_->states) break;  // the growth is the plant's own instability
    bool dwarfed = false;
    double bar = 1;
    for (int ahead = 1; ahead <= std::min(kTightening.response_lookahead, problem_->states - 1);
         ++ahead) {
      bar *= ratio;
      dwarfed |= own <= bar * responses[lag + ahead].planning;
    }
    if (!dwarfed) return lag;
  }
  return first_movable;
}

BackOff Tightening::of(const Jacobians& plant, Step step, Step earliest, const VectorView& on_state,
                       const VectorView& on_control, const VectorView& on_rate) {
  row_ = on_state;
  Responses responses(*this, plant, step, earliest, on_control, on_rate);
  BackOff back_off;
  back_off.relative_degree = back_off.first_movable = find_relative_degree(responses);
  if (back_off.relative_degree == BackOff::kNever) {
    back_off.unit_variance = 0;
    // An input that varies in time may have acted longer ago than the search went.
    if (problem_->linear.matrices_vary())
      back_off.relative_degree = back_off.first_movable = longest_delay(*problem_);
    return back_off;
  }

  const int delay = problem_->delay;
  double planning = 0, plant_variance = 0, corrected = 0;
  for (int lag = 0; lag <= back_off.relative_degree; ++lag) {
    planning += responses[lag].planning;
    corrected += std::sqrt(responses[lag].planning);
  }
  back_off.unit_variance = planning;
  double least_response = 0;
  for (int j = 0; j < problem_->controls && back_off.first_movable > 0; ++j) {
    if (control_range(*problem_, step, j).width() >
        kTightening.harmless_range * passive_->spread().matrix(step).row(j).norm())
      least_response = square(kTightening.movable_response) * planning;
  }
  while (back_off.first_movable > 0 &&
         responses[back_off.first_movable - 1].planning > least_response) {
    --back_off.first_movable;
  }

  for (int lag = 0; lag <= back_off.relative_degree + delay; ++lag)
    plant_variance += responses[lag].plant;
  const double least = passive_->is_noise_free() && !on_state.isZero(0) ? planning : 0;
  const auto deviation = [&](int lag) {
    return std::sqrt(std::max(plant_variance + responses[lag + delay].estimate, least));
  };
  back_off.deviation = deviation(back_off.relative_degree);
  back_off.first = back_off.last =
      std::max(margin_ * back_off.deviation, kTightening.least_back_off * std::sqrt(least));
  if (margin_ == 0) return back_off;

  // Noise adds up unopposed until steady feedback can move the row as far.
  double shortfall = deviation(back_off.relative_degree) / (ancillary_.gain_ratio() * corrected);
  // A response that more than doubles is cancelled at once only by controls that alternate without
  // dying down, which a limited actuator cannot give.
  const bool needs_second_step =
      ancillary_.is_limited() &&
      responses[back_off.relative_degree + 1].planning >
          kTightening.steep_response * responses[back_off.relative_degree].planning;
  if (needs_second_step) shortfall = kInfinity;
  for (int lag = back_off.relative_degree + 1;
       shortfall > 1 + 1e-3 && back_off.growth_steps < kTightening.longest_growth; ++lag) {
    plant_variance += responses[lag + delay].plant;
    corrected += std::sqrt(responses[lag].planning);
    const double next = deviation(lag) / (ancillary_.gain_ratio() * corrected);
    if (!(next < (1 - kTightening.least_gain_by_waiting) * shortfall))
      break;  // waiting does not help against an unstable plant
    shortfall = next;
    back_off.last = std::max(back_off.last, margin_ * deviation(lag));
    ++back_off.growth_steps;
  }

  back_off.reserve = ancillary_.reserve(step, on_state, on_control, on_rate);
  return back_off;
}

}  // namespace pathep
