#include "simulation/hazard.hpp"

#include <algorithm>
#include <cmath>

#include "base/settings.hpp"
#include "base/threads.hpp"

namespace pathep {
namespace {

constexpr double kOutOfRange = 9;  // deviations; the generator's normals end before this

struct Response {
  double noise, control;
};

// Of the row at step + lag, to the noise and the control of `step`.
Response response(const Problem& plant, const NoiseFactors& noise, const Bounds& set, int row,
                  Step step, int lag) {
  Vector direction = set.matrix.matrix(step + lag).row(row);
  for (Step later = step + lag; later > step; --later) {
    direction = plant.linear.transition.matrix(later).transpose().lazyProduct(direction).eval();
  }
  const Vector input = plant.linear.input.matrix(step).transpose().lazyProduct(direction);
  const auto variance = [step](const Series& factor, const Vector& along) {
    return factor.empty() ? 0 : factor.matrix(step).transpose().lazyProduct(along).squaredNorm();
  };
  return {std::sqrt(variance(noise.control, input) + variance(noise.disturbance, direction)),
          input.norm()};
}

RowDeviations::Row row_deviation(const Problem& plant, const NoiseFactors& noise, const Bounds& set,
                                 int row, Step step) {
  const bool on_control =
      !set.control_matrix.empty() && !set.control_matrix.matrix(step).row(row).isZero(0);
  const int longest = on_control ? 0 : std::min(plant.states - 1, kSettings.hazard.longest_lag);
  Response now = response(plant, noise, set, row, step, 0);
  int lag = 0;
  for (; lag < longest; ++lag) {
    const Response later = response(plant, noise, set, row, step, lag + 1);
    if (now.noise > kSettings.hazard.negligible * later.noise ||
        now.control > kSettings.hazard.negligible * later.control)
      break;
    now = later;
  }
  return {lag, std::isfinite(now.noise) ? now.noise : 0};
}

// The chance that a Gaussian lies more than `room` above its mean.
double tail(double room, double deviation) {
  return room < kOutOfRange * deviation ? 0.5 * std::erfc(M_SQRT1_2 * room / deviation) : 0;
}

}  // namespace

RowDeviations::RowDeviations(const Problem& plant, const NoiseFactors& noise, Step steps) {
  if (plant.linear.transition.empty()) return;
  last_ = std::max({plant.linear.transition.last_change(), plant.linear.input.last_change(),
                    noise.control.last_change(), noise.disturbance.last_change()});
  for (const Bounds& set : plant.bounds) {
    rows_ += set.matrix.rows();
    last_ = std::max({last_, set.matrix.last_change(), set.control_matrix.last_change()});
  }
  last_ = std::min(last_, steps - 1);
  for (Step step = 0; step <= last_; ++step) {
    for (const Bounds& set : plant.bounds) {
      for (int row = 0; row < set.matrix.rows(); ++row) {
        checkpoint();
        table_.push_back(row_deviation(plant, noise, set, row, step));
        longest_lag_ = std::max(longest_lag_, table_.back().lag);
      }
    }
  }
}

Hazard::Hazard(const Problem& plant, const RowDeviations& row_deviations, Step steps)
    : plant_(plant),
      row_deviations_(row_deviations),
      steps_(steps),
      expected_(plant.states, row_deviations.longest_lag() + 1),
      actual_(expected_.rows(), expected_.cols()) {}

void Hazard::reset() {
  chances_ = 0;
  events_ = 0;
}

// The sum may stop at any time that the past decides, and after an event the episode is lost.
void Hazard::add_step(Step step, const Vector& state, const Vector& control, const Vector& next) {
  if (events_ > 0 || row_deviations_.empty() || !next.allFinite()) return;
  plant_.advance(step, state, control, expected_.col(0));
  actual_.col(0) = next;
  for (int lag = 1; lag < expected_.cols(); ++lag) {
    plant_.advance(step + lag, expected_.col(lag - 1), control, expected_.col(lag));
    plant_.advance(step + lag, actual_.col(lag - 1), control, actual_.col(lag));
  }
  const RowDeviations::Row* row_deviation = row_deviations_.at(step);
  for (const Bounds& set : plant_.bounds) {
    for (int row = 0; row < set.matrix.rows(); ++row) {
      const auto [lag, deviation] = *row_deviation++;
      const Step due = step + lag;
      if (deviation == 0 || !set.enforcement[row].is_hard() || due >= steps_) continue;
      const Interval limit = set.limits.at(due, row);
      const double mean = set.value(due, row, expected_.col(lag), control);
      chances_ += tail(limit.upper - mean, deviation) + tail(mean - limit.lower, deviation);
      events_ += static_cast<int>(limit.excess(set.value(due, row, actual_.col(lag), control)) > 0);
    }
  }
}

}  // namespace pathep
