#include "tightening/tightening.hpp"

#include <algorithm>
#include <cmath>

namespace pathep {
namespace {

constexpr double kLargestInset = 0.4;    // of an interval, from each side
constexpr double kLargestGrowth = 0.07;  // likewise: far steps must keep room to manoeuvre
// A step is out of reach while the response grows faster than this: identified models and
// differenced Jacobians have tiny entries where the plant has none.
constexpr double kReachRatio = 0.2;
constexpr double kReachRatioWithoutMargin = 1e-10;
constexpr double kFaintestResponse = 1e-2;  // over that at the reach
constexpr int kReachLookahead = 3;
constexpr int kLongestGrowth = 24;
int longest_reach(const Problem& problem) { return problem.states + 2 * kReachLookahead; }

double quadratic_form(const Series& matrices, Step step, const Vector& v) {
  if (matrices.empty()) return 0;
  const auto matrix = matrices.matrix(step);
  double total = 0;
  for (Eigen::Index i = 0; i < v.size(); ++i) total += v[i] * matrix.row(i).dot(v);
  return std::max(total, 0.0);
}

}  // namespace

Interval BackOff::apply(Interval limit, Step lookahead) const {
  if (lookahead < reach) return {};
  const auto ramp = [](Step steps, int length) {
    return steps >= length ? 1.0 : static_cast<double>(steps) / length;
  };
  const double growth = std::min(last - first, kLargestGrowth * limit.width());
  const double inset = first + growth * ramp(lookahead - reach, growth_steps);
  const auto side = [&](double room) {
    const double held = std::min(reserve.size, reserve.share * std::clamp(room, 0.0, 1e300));
    return std::min(inset + held * ramp(lookahead, Reserve::kSteps), kLargestInset * limit.width());
  };
  return {limit.lower + side(reserve.cheapest - limit.lower),
          limit.upper - side(limit.upper - reserve.cheapest)};
}

BackOff BackOff::at_edge() const {
  BackOff capped = *this;
  capped.last = std::min(last, 3 * first);
  return capped;
}

BackOff BackOff::in_units(double origin, double unit) const {
  BackOff scaled = *this;
  for (double* length : {&scaled.first, &scaled.last, &scaled.reserve.size}) *length /= unit;
  scaled.reserve.cheapest = (reserve.cheapest - origin) / unit;
  scaled.unit_variance /= square(unit);
  return scaled;
}

int BackOff::steady_from() const {
  if (reach == kNever) return 0;
  return std::max(reach + growth_steps, reserve.size > 0 ? Reserve::kSteps : 0);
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
      feedback_(problem, passive, margin),
      row_(problem.states),
      next_row_(problem.states),
      input_(problem.controls),

      responses_(longest_reach(problem) + kReachLookahead + kLongestGrowth + problem.delay + 1) {}

int Tightening::find_relative_degree(Responses& responses) const {
  const double ratio = square(margin_ > 0 ? kReachRatio : kReachRatioWithoutMargin);
  int first_movable = BackOff::kNever;
  for (int lag = 0; lag < longest_reach(*problem_); ++lag) {
    const double own = responses[lag].planning;
    if (own == 0) continue;
    first_movable = std::min(first_movable, lag);
    if (lag >= problem_->states) break;  // the growth is the plant's own instability
    bool dwarfed = false;
    double bar = 1;
    for (int ahead = 1; ahead <= std::min(kReachLookahead, problem_->states - 1); ++ahead) {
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
  BackOff margin;
  margin.reach = margin.first_movable = find_relative_degree(responses);
  if (margin.reach == BackOff::kNever) {
    margin.unit_variance = 0;
    // An input that varies in time may have acted longer ago than the search went.
    if (problem_->linear.matrices_vary()) margin.reach = longest_reach(*problem_);
    return margin;
  }

  const int delay = problem_->delay;
  double planning = 0, plant_variance = 0, corrected = 0;
  for (int lag = 0; lag <= margin.reach; ++lag) {
    planning += responses[lag].planning;
    corrected += std::sqrt(responses[lag].planning);
  }
  margin.unit_variance = planning;
  while (margin.first_movable > 0 &&
         responses[margin.first_movable - 1].planning > square(kFaintestResponse) * planning) {
    --margin.first_movable;
  }
  if (margin_ == 0) return margin;

  for (int lag = 0; lag <= margin.reach + delay; ++lag) plant_variance += responses[lag].plant;
  const double least = on_state.isZero(0) ? 0 : passive_->floor_share() * planning;
  const auto deviation = [&](int lag) {
    return std::sqrt(std::max(plant_variance + responses[lag + delay].estimate, least));
  };
  margin.first = margin.last = margin_ * deviation(margin.reach);
  // Noise adds up unopposed until steady feedback can move the row as far.
  double shortfall = deviation(margin.reach) / (feedback_.gain_ratio() * corrected);
  // A response that more than doubles is cancelled at once only by controls that alternate without
  // dying down, which a limited actuator cannot give.
  const bool needs_second_step =
      !(problem_->control_limits.empty() && problem_->rate_limits.empty()) &&
      responses[margin.reach + 1].planning > 4.5 * responses[margin.reach].planning;
  if (needs_second_step) shortfall = kInfinity;
  for (int lag = margin.reach + 1; shortfall > 1.001 && margin.growth_steps < kLongestGrowth;
       ++lag) {
    plant_variance += responses[lag + delay].plant;
    corrected += std::sqrt(responses[lag].planning);
    const double next = deviation(lag) / (feedback_.gain_ratio() * corrected);
    if (!(next < 0.985 * shortfall)) break;  // waiting does not help against an unstable plant
    shortfall = next;
    margin.last = std::max(margin.last, margin_ * deviation(lag));
    ++margin.growth_steps;
  }

  margin.reserve = feedback_.reserve(step, on_state, on_control, on_rate);
  return margin;
}

}  // namespace pathep
