// Counter-based random numbers: Threefry-4x32-20 (Salmon, Moraes, Dror and Shaw, 2011).
// A number is a pure function of its address, so no result depends on threads or on the order of
// draws, and a sampler can never see the plant's future noise.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "math/simd.hpp"

namespace pathep {

using Words = std::array<std::uint32_t, 4>;

// Word is std::uint32_t, or a compiler vector of them for one counter per lane.
template <class Word>
PATHEP_INLINE std::array<Word, 4> threefry(const Words& key, std::array<Word, 4> x) {
  constexpr int kRotations[8][2] = {{10, 26}, {11, 21}, {13, 27}, {23, 5},
                                    {6, 20},  {17, 11}, {25, 10}, {18, 20}};
  const std::uint32_t schedule[5] = {key[0], key[1], key[2], key[3],
                                     0x1BD11BDAU ^ key[0] ^ key[1] ^ key[2] ^ key[3]};
  const auto mix = [](Word& sum, Word& rotated, int bits) {
    sum += rotated;
    rotated = ((rotated << bits) | (rotated >> (32 - bits))) ^ sum;
  };
  for (int i = 0; i < 4; ++i) x[i] += schedule[i];
#pragma GCC unroll 20
  for (int round = 0; round < 20; ++round) {
    const bool even = round % 2 == 0;
    mix(x[0], x[even ? 1 : 3], kRotations[round % 8][0]);
    mix(x[2], x[even ? 3 : 1], kRotations[round % 8][1]);
    if (round % 4 == 3) {
      const int injection = round / 4 + 1;
      for (int i = 0; i < 4; ++i) x[i] += schedule[(injection + i) % 5];
      x[3] += static_cast<std::uint32_t>(injection);
    }
  }
  return x;
}

// Streams of different purposes are independent, whatever their seeds.
enum class Purpose : std::uint32_t { kPlant, kSampler, kSearch, kCertificate, kArm };

// The numbers of one seed, purpose and episode. The caller lays out the four counter words.
class Stream {
 public:
  Stream(std::uint64_t seed, Purpose purpose, std::uint32_t episode = 0)
      : key_{static_cast<std::uint32_t>(seed), static_cast<std::uint32_t>(seed >> 32),
             static_cast<std::uint32_t>(purpose), episode} {}

  const Words& key() const { return key_; }

  // Two uniforms in (0, 1), of 52 bits each.
  std::array<double, 2> uniforms(const Words& counter) const {
    const Words bits = threefry(key_, counter);
    const auto uniform = [](std::uint64_t high, std::uint64_t low) {
      return (static_cast<double>(((high << 32) | low) >> 12) + 0.5) * 0x1p-52;
    };
    return {uniform(bits[0], bits[1]), uniform(bits[2], bits[3])};
  }

  // Standard normals by Box–Muller, good to 8.5 deviations. Counts up the last counter word.
  void normals(Words counter, Eigen::Ref<Vector> out) const {
    for (Eigen::Index i = 0; i < out.size(); i += 2, ++counter[3]) {
      const auto [u, v] = uniforms(counter);
      const double radius = std::sqrt(-2 * std::log(u)), angle = 2 * M_PI * v;
      out[i] = radius * std::cos(angle);
      if (i + 1 < out.size()) out[i + 1] = radius * std::sin(angle);
    }
  }

 private:
  Words key_;
};

}  // namespace pathep
