// The mean and variance of a truncated Gaussian from a table, for the common case of a wide
// interval near the mean. A sweep waits for each site in turn, and this spares it the exact form's
// exponentials and tail integrals.
#pragma once

#include <array>
#include <cmath>
#include <optional>

#include "math/truncated_gaussian.hpp"

namespace pathep {

class TabledMoments {
 public:
  static constexpr double kError = 1e-4;  // in deviations

  TabledMoments() noexcept {
    for (int i = 0; i < kNodes; ++i) {
      const double x = node(i), density = truncated::kDensityAtZero * std::exp(-0.5 * x * x);
      const double first = -x * density, second = (x * x - 1) * density;
      const double third = x * (3 - x * x) * density;
      series_[i] = {Pair{0.5 * std::erfc(x * M_SQRT1_2), density}, Pair{-density, first},
                    Pair{-first, second} / 2, Pair{-second, third} / 6};
    }
  }

  // As truncated_moments<false>, or nothing in the other cases.
  PATHEP_INLINE std::optional<Moments<double>> operator()(double mean, double deviation,
                                                          double inverse_deviation,
                                                          Interval interval) const {
    const double a = (interval.lower - mean) * inverse_deviation;
    const double b = (interval.upper - mean) * inverse_deviation;
    if (!(a < kFarthestOutside && b > -kFarthestOutside && b - a > kNarrowest)) return {};
    const double from = std::max(a, -kRange), to = std::min(b, kRange);
    const Pair at_from = tail_and_density(from), at_to = tail_and_density(to);
    const double scale = 1 / (at_from[0] - at_to[0]), shift = (at_from[1] - at_to[1]) * scale;
    const double variance = 1 + (from * at_from[1] - to * at_to[1]) * scale - shift * shift;
    return Moments<double>{0, mean + deviation * shift, variance * square(deviation)};
  }

 private:
  using Pair = simd::Pack<2>;
  static constexpr double kRange = 6, kSpacing = 1.0 / 16, kFarthestOutside = 2, kNarrowest = 1;
  static constexpr int kNodes = static_cast<int>(2 * kRange / kSpacing) + 1;

  static double node(int i) { return i * kSpacing - kRange; }

  // The cubic Taylor series about the nearest node.
  PATHEP_INLINE Pair tail_and_density(double x) const {
    const int i = static_cast<int>(x / kSpacing + (kRange / kSpacing + 0.5));
    const double d = x - node(i);
    const std::array<Pair, 4>& c = series_[i];
    return (c[0] + c[1] * d) + (c[2] + c[3] * d) * (d * d);
  }

  std::array<std::array<Pair, 4>, kNodes> series_;
};

}  // namespace pathep
