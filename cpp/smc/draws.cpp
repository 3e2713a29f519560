#include "smc/draws.hpp"

#include <algorithm>
#include <cmath>

namespace pathep::smc {
namespace {

constexpr int kCounters = kBlock / 4;  // word k of counter c belongs to sample k × kCounters + c
// Single precision serves intervals that are wider than this, and that begin nearer than this.
constexpr float kNarrow = 0.02, kFar = 5;

// Two vectors of words go through the generator side by side: one alone leaves the pipeline idle.
struct Twin {
  Bits a, b;

  void operator+=(const Twin& other) { a += other.a, b += other.b; }
  void operator+=(std::uint32_t word) { a += word, b += word; }
  Twin operator<<(int bits) const { return {a << bits, b << bits}; }
  Twin operator>>(int bits) const { return {a >> bits, b >> bits}; }
  Twin operator|(const Twin& other) const { return {a | other.a, b | other.b}; }
  Twin operator^(const Twin& other) const { return {a ^ other.a, b ^ other.b}; }
};

// In (0, 1], with all its digits near 0.
PATHEP_INLINE Floats uniform(Bits bits) {
  return simd::to_floats(reinterpret<Ints>(bits >> 1)) * 0x1p-31F + 0x1p-32F;
}

// Gives the samples, in the order of where their intervals lie, the points of a randomly shifted
// and folded golden-ratio lattice. Each is uniform by itself, so nothing is biased, but samples
// that are alike go different ways (array-RQMC: L'Ecuyer, Lécot and Tuffin, 2008).
void draw_lattice(const NoiseSource& source, int block, const float* lower, const float* upper,
                  std::uint32_t* out) {
  constexpr int kVectors = kBlock / kFloatLanes;
  constexpr std::uint32_t kGolden = 0x9E3779B9;
  Ints keys[kVectors], ranks[kVectors] = {}, lane;
  for (int i = 0; i < kFloatLanes; ++i) lane[i] = i;
  const auto clipped = [](Floats x) {
    return simd::min(simd::max(x, simd::fill<Floats>(-9)), simd::fill<Floats>(9));
  };
  for (int v = 0; v < kVectors; ++v) {
    const Floats place = clipped(simd::load<Floats>(lower + v * kFloatLanes)) +
                         clipped(simd::load<Floats>(upper + v * kFloatLanes));
    keys[v] = __builtin_convertvector(place * 0x1p16F, Ints) * kBlock + (lane + v * kFloatLanes);
  }
  std::int32_t each[kBlock];
  std::memcpy(each, keys, sizeof each);
  for (const std::int32_t key : each) {
    for (int v = 0; v < kVectors; ++v) ranks[v] -= key < keys[v];
  }
  const std::uint32_t shift = threefry<std::uint32_t>(
      source.key, {static_cast<std::uint32_t>(block), source.island << 16 | source.channel,
                   source.lookahead, source.planned_at})[0];
  for (int v = 0; v < kVectors; ++v) {
    const Bits point = reinterpret<Bits>(ranks[v]) * kGolden + shift;
    simd::store(out + v * kFloatLanes,
                point << 1 ^ reinterpret<Bits>(reinterpret<Ints>(point) >> 31));
  }
}

struct Drawn {
  double value, log_inverse_density;  // the density is in units of the normal one at 0
};

// In a narrow or a distant interval, an exponential that is tangent to the normal density.
Drawn draw_exponential(double lower, double upper, std::uint32_t bits) {
  const bool reflected = lower + upper < 0;
  const double near = reflected ? -upper : lower, width = std::max(upper - lower, kEqualityWidth);
  const double rate = std::max(near + std::min(width / 2, 1 / std::max(near, 1.0)), 1e-9);
  const double mass = -std::expm1(-rate * width);
  const double decay = -std::log1p(-mass * (bits + 0.5) * 0x1p-32);
  const double value = near + decay / rate;
  return {reflected ? -value : value, std::log(mass / rate) + decay - kLogRootOfTwoPi};
}

// Inverts the distribution function from whichever end is nearer, so that no digits cancel.
void invert(const std::uint32_t* bits, const float* lower, const float* upper, float* values,
            float* log_masses) {
  alignas(64) float below[kBlock], above[kBlock];
  for (int i = 0; i < kBlock; i += kFloatLanes) {
    simd::store(below + i, simd::upper_tail(simd::abs(simd::load<Floats>(lower + i))));
    simd::store(above + i, simd::upper_tail(simd::abs(simd::load<Floats>(upper + i))));
  }
  for (int i = 0; i < kBlock; i += kFloatLanes) {
    const Floats a = simd::load<Floats>(lower + i), b = simd::load<Floats>(upper + i);
    const Floats tail_a = simd::load<Floats>(below + i), tail_b = simd::load<Floats>(above + i);
    const Floats left_of_a = a < 0 ? tail_a : 1.0F - tail_a;
    const Floats right_of_b = b > 0 ? tail_b : 1.0F - tail_b;
    const Floats mass =
        simd::max(a < 0 ? (b > 0 ? 1.0F - tail_b : tail_b) - tail_a : tail_a - tail_b,
                  simd::fill<Floats>(1e-30F));
    Bits random;
    std::memcpy(&random, bits + i, sizeof random);
    simd::store(below + i, left_of_a + uniform(random) * mass);
    simd::store(above + i, right_of_b + uniform(~random) * mass);
    simd::store(log_masses + i, simd::log(mass));
  }
  for (int i = 0; i < kBlock; i += kFloatLanes) {
    const Floats left = simd::load<Floats>(below + i), right = simd::load<Floats>(above + i);
    const Floats size = simd::upper_quantile(simd::min(left, right));
    const Floats value = left < right ? -size : size;
    simd::store(values + i, simd::min(simd::max(value, simd::load<Floats>(lower + i)),
                                      simd::load<Floats>(upper + i)));
  }
}

}  // namespace

void draw_bits(const NoiseSource& source, int block, std::uint32_t* __restrict out) {
  const auto same = [](std::uint32_t word) { return Twin{Bits{} + word, Bits{} + word}; };
  Bits counter;
  for (int lane = 0; lane < kFloatLanes; ++lane) counter[lane] = block * kCounters + lane;
  for (int first = 0; first < kCounters; first += 2 * kFloatLanes, counter += 2 * kFloatLanes) {
    const auto bits = threefry<Twin>(source.key, {Twin{counter, counter + kFloatLanes},
                                                  same(source.island << 16 | source.channel),
                                                  same(source.lookahead), same(source.planned_at)});
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) {
      std::uint32_t* words = out + k * kCounters + first;
      simd::store(words, bits[k].a);
      if (kFloatLanes < kCounters) simd::store(words + kFloatLanes, bits[k].b);
    }
  }
}

void draw_normals(const NoiseSource& source, int block, double* __restrict out) {
  constexpr int kHalf = kBlock / 2;
  alignas(64) std::uint32_t bits[kBlock];
  alignas(64) float normals[kBlock];
  draw_bits(source, block, bits);
  for (int i = 0; i < kHalf; i += kFloatLanes) {
    Bits for_radius;
    Ints for_angle;
    std::memcpy(&for_radius, bits + i, sizeof(Bits));
    std::memcpy(&for_angle, bits + kHalf + i, sizeof(Bits));
    // The angle covers half a turn, and the bit that uniform() drops picks the half.
    const Floats length = simd::sqrt(-2.0F * simd::log(uniform(for_radius)));
    const auto radius = reinterpret<Floats>(reinterpret<Bits>(length) ^ (for_radius << 31));
    const Floats angle = simd::to_floats(for_angle) * 0x1p-32F;
    simd::store(normals + i, radius * simd::cosine(angle));
    simd::store(normals + kHalf + i, radius * simd::sine(angle));
  }
  std::copy_n(normals, kBlock, out);
}

BlockMask draw_truncated(const NoiseSource& source, int block, const double* __restrict mean,
                         double deviation, const double* __restrict lower,
                         const double* __restrict upper, double* __restrict out,
                         double* __restrict log_weights) {
  alignas(64) std::uint32_t bits[kBlock];
  alignas(64) float a[kBlock], b[kBlock], values[kBlock], log_ratios[kBlock];
  std::copy_n(lower, kBlock, a);
  std::copy_n(upper, kBlock, b);
  if (source.on_lattice && source.lookahead > 0) {  // the control's error needs independent starts
    draw_lattice(source, block, a, b, bits);
  } else {
    draw_bits(source, block, bits);
  }
  BlockMask ordinary = 0, empty = 0;
  for (int i = 0; i < kBlock; i += kFloatLanes) {
    const Floats low = simd::load<Floats>(a + i), high = simd::load<Floats>(b + i);
    ordinary |= simd::lane_bits((high - low > kNarrow) & (low < kFar) & (high > -kFar)) << i;
  }
  invert(bits, a, b, values, log_ratios);
  for (int i = 0; i < kBlock; ++i) {
    out[i] = mean[i] + deviation * values[i];
    log_ratios[i] += 0.5F * values[i] * values[i];
  }
  for (BlockMask rest = ~ordinary; rest != 0; rest &= rest - 1) {
    const int i = __builtin_ctzll(rest);
    const bool holds_a_number = lower[i] <= upper[i] && lower[i] < 1e150 && upper[i] > -1e150;
    const Drawn drawn =
        holds_a_number ? draw_exponential(lower[i], upper[i], bits[i]) : Drawn{0, 0};
    out[i] = mean[i] + deviation * drawn.value;
    log_ratios[i] = static_cast<float>(drawn.log_inverse_density);
    empty |= BlockMask{!holds_a_number} << i;
  }
  for (int i = 0; i < kBlock; ++i) log_weights[i] += log_ratios[i] - 0.5 * square(out[i]);
  return empty;
}

void draw_shifted(const NoiseSource& source, int block, const double* __restrict mean,
                  double deviation, double* __restrict out, double* __restrict log_weights) {
  draw_normals(source, block, out);

  for (int i = 0; i < kBlock; ++i) {
    const double standard = out[i];
    out[i] = mean[i] + deviation * standard;
    log_weights[i] += 0.5 * (square(standard) - square(out[i]));
  }
}

}  // namespace pathep::smc
