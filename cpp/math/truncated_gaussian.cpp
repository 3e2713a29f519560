#include "math/truncated_gaussian.hpp"

#include <algorithm>

#include "base/threads.hpp"

namespace pathep {

bool truncated_moments(std::ptrdiff_t count, Strided mean, Strided variance, Strided lower,
                       Strided upper, Moments<double*> out) {
  using Pack = simd::Pack<>;
  constexpr int kBlock = 256;
  using Block = Eigen::Array<double, kBlock, 1>;
  Block means, deviations, lowers, uppers, log_masses;
  for (std::ptrdiff_t first = 0; first < count; first += kBlock) {
    const int size = static_cast<int>(std::min<std::ptrdiff_t>(kBlock, count - first));
    const int padded = (size + simd::kLanes - 1) / simd::kLanes * simd::kLanes;
    const auto gather = [&](Strided from, Block& to) {
      for (int i = 0; i < size; ++i) to[i] = from.data[(first + i) * from.stride];
      to.segment(size, padded - size).setConstant(to[0]);
    };
    gather(mean, means);
    gather(variance, deviations);
    gather(lower, lowers);
    gather(upper, uppers);
    deviations.head(padded) = deviations.head(padded).sqrt();
    for (int i = 0; i < padded; i += simd::kLanes) {
      const auto at = [i](const Block& block) { return simd::load<Pack>(&block[i]); };
      const Pack m = at(means), s = at(deviations), low = at(lowers), high = at(uppers);
      if (simd::any(!(m > -kInfinity && m < kInfinity && s > 0.0 && s < kInfinity && low <= high &&
                      low < kInfinity && high > -kInfinity))) {
        return false;
      }
      const auto moments = truncated_moments(m, s, 1.0 / s, low, high);
      simd::store(&log_masses[i], moments.log_mass);
      simd::store(&means[i], moments.mean);
      simd::store(&deviations[i], moments.variance);
    }
    std::copy_n(log_masses.data(), size, out.log_mass + first);
    std::copy_n(means.data(), size, out.mean + first);
    std::copy_n(deviations.data(), size, out.variance + first);
    checkpoint();
  }
  return true;
}

// A mixture of three truncated Gaussians: beyond each bound, the penalty only shifts the mean.
Moments<double> penalised_moments(double mean, double variance, Interval interval, double price) {
  const double deviation = std::sqrt(variance), slope = price * deviation;
  const auto beyond = [&](double bound, double outward) -> Moments<double> {
    const double outside = outward * (mean - bound) / deviation, pushed_in = slope - outside;
    if (!(outside > -truncated::kExponential)) return {-kInfinity, mean, 0};
    const Moments<double> tail = truncated_moments(-pushed_in, 1.0, {0, kInfinity});
    // By Mills' ratio where the squares of a large price would cancel.
    const double log_mass =
        pushed_in > 0 ? -0.5 * square(outside) - kLogRootOfTwoPi - std::log(pushed_in + tail.mean)
                      : slope * (0.5 * slope - outside) + tail.log_mass;
    return {log_mass, bound + outward * deviation * tail.mean, variance * tail.variance};
  };
  const Moments<double> pieces[] = {truncated_moments(mean, variance, interval),
                                    beyond(interval.lower, -1), beyond(interval.upper, 1)};
  const Moments<double>& heaviest = *std::max_element(
      pieces, pieces + 3, [](const auto& a, const auto& b) { return a.log_mass < b.log_mass; });
  double mass = 0, first = 0, second = 0;
  for (const Moments<double>& piece : pieces) {
    const double weight = std::exp(piece.log_mass - heaviest.log_mass);
    if (!(weight > 0)) continue;
    mass += weight;
    first += weight * (piece.mean - heaviest.mean);
    second += weight * (piece.variance + square(piece.mean - heaviest.mean));
  }
  return {heaviest.log_mass + std::log(mass), heaviest.mean + first / mass,
          second / mass - square(first / mass)};
}

}  // namespace pathep
