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

}  // namespace pathep
