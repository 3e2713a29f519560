#include "tightening/row_response.hpp"

#include <algorithm>
#include <cmath>

#include "base/settings.hpp"
#include "problem/actuator.hpp"

namespace pathep {
namespace {

constexpr const Settings::Response& kResponse = kSettings.response;
constexpr double kRoundingOfResponse = 1e-10;

int longest_delay(const Problem& problem) {
  return problem.states + 2 * kResponse.response_lookahead;
}

double quadratic_form(const Series& matrices, Step step, const Vector& v) {
  if (matrices.empty()) return 0;
  const auto matrix = matrices.matrix(step);
  double total = 0;
  for (Eigen::Index i = 0; i < v.size(); ++i) total += v[i] * matrix.row(i).dot(v);
  return std::max(total, 0.0);
}

}  // namespace

RowResponse RowResponse::in_units(double unit) const {
  return {relative_degree, first_movable, deviation / unit, least_back_off / unit,
          unit_variance / square(unit)};
}

// The responses at each lag, computed on demand by pulling the row back through the plant.
class RowResponses::Lags {
 public:
  Lags(RowResponses& owner, const Jacobians& plant, Step step, Step earliest,
       const VectorView& on_control, const VectorView& on_rate)
      : owner_(owner),
        plant_(plant),
        step_(step),
        earliest_(earliest),
        on_control_(on_control),
        on_rate_(on_rate) {}

  const Lag& operator[](int lag) {
    while (count_ <= lag) extend();
    return owner_.lags_[lag];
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
    Lag& response = owner_.lags_[count_];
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

  RowResponses& owner_;
  const Jacobians& plant_;
  Step step_, earliest_;
  const VectorView &on_control_, &on_rate_;
  int count_ = 0;
};

RowResponses::RowResponses(const Problem& problem, const PassiveDynamics& passive,
                           bool skips_weak_lags)
    : problem_(&problem),
      passive_(&passive),
      skips_weak_lags_(skips_weak_lags),
      row_(problem.states),
      next_row_(problem.states),
      input_(problem.controls),
      lags_(longest_delay(problem) + kResponse.response_lookahead + problem.delay + 1) {}

int RowResponses::find_relative_degree(Lags& lags) const {
  const double ratio =
      square(skips_weak_lags_ ? kResponse.negligible_response : kRoundingOfResponse);
  int first_movable = RowResponse::kNever;
  for (int lag = 0; lag < longest_delay(*problem_); ++lag) {
    const double own = lags[lag].planning;
    if (own == 0) continue;
    first_movable = std::min(first_movable, lag);
    if (lag >= problem_->states) break;  // the growth is the plant's own instability
    bool dwarfed = false;
    double bar = 1;
    for (int ahead = 1; ahead <= std::min(kResponse.response_lookahead, problem_->states - 1);
         ++ahead) {
      bar *= ratio;
      dwarfed |= own <= bar * lags[lag + ahead].planning;
    }
    if (!dwarfed) return lag;
  }
  return first_movable;
}

RowResponse RowResponses::of(const Jacobians& plant, Step step, Step earliest,
                             const VectorView& on_state, const VectorView& on_control,
                             const VectorView& on_rate) {
  row_ = on_state;
  Lags lags(*this, plant, step, earliest, on_control, on_rate);
  RowResponse response;
  response.relative_degree = response.first_movable = find_relative_degree(lags);
  if (response.relative_degree == RowResponse::kNever) {
    response.unit_variance = 0;
    // An input that varies in time may have acted longer ago than the search went.
    if (problem_->linear.matrices_vary())
      response.relative_degree = response.first_movable = longest_delay(*problem_);
    return response;
  }

  const int delay = problem_->delay;
  double planning = 0, plant_variance = 0;
  for (int lag = 0; lag <= response.relative_degree; ++lag) planning += lags[lag].planning;
  response.unit_variance = planning;
  double least_response = 0;
  for (int j = 0; j < problem_->controls && response.first_movable > 0; ++j) {
    if (control_range(*problem_, step, j).width() >
        kResponse.harmless_range * passive_->spread().matrix(step).row(j).norm())
      least_response = square(kResponse.movable_response) * planning;
  }
  while (response.first_movable > 0 && lags[response.first_movable - 1].planning > least_response) {
    --response.first_movable;
  }

  for (int lag = 0; lag <= response.relative_degree + delay; ++lag)
    plant_variance += lags[lag].plant;
  const double least = passive_->is_noise_free() && !on_state.isZero(0) ? planning : 0;
  response.deviation =
      std::sqrt(std::max(plant_variance + lags[response.relative_degree + delay].estimate, least));
  response.least_back_off = kResponse.least_back_off * std::sqrt(least);
  return response;
}

}  // namespace pathep
