// Samples move in blocks of 64, a sample per vector lane. These are the vector types, and the
// single-precision functions that make noise (coefficients from tools/fit_lane_functions.py).
#pragma once

#include <cstdint>

#include "math/simd.hpp"

#ifdef __SSE2__
#include <immintrin.h>
#endif

namespace pathep::smc {

inline constexpr int kBlock = 64;
using BlockMask = std::uint64_t;  // a bit per sample

constexpr int padded(std::int64_t samples) {
  return static_cast<int>((samples + kBlock - 1) / kBlock * kBlock);
}

#if defined(__AVX512F__)
inline constexpr int kFloatLanes = 16;
#elif defined(__AVX2__)
inline constexpr int kFloatLanes = 8;
#else
inline constexpr int kFloatLanes = 4;
#endif

using Floats = float __attribute__((vector_size(4 * kFloatLanes)));
using Ints = std::int32_t __attribute__((vector_size(4 * kFloatLanes)));
using Bits = std::uint32_t __attribute__((vector_size(4 * kFloatLanes)));
inline constexpr int kDoubleLanes = kFloatLanes / 2;
using Doubles = double __attribute__((vector_size(8 * kDoubleLanes)));

template <class To, class From>
PATHEP_INLINE To reinterpret(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

PATHEP_INLINE Floats load_floats(const float* from) {
  Floats value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

PATHEP_INLINE void store_floats(float* to, Floats value) { std::memcpy(to, &value, sizeof value); }
PATHEP_INLINE void store_bits(std::uint32_t* to, Bits value) {
  std::memcpy(to, &value, sizeof value);
}
PATHEP_INLINE Floats floats(float value) { return value - Floats{}; }
PATHEP_INLINE Floats to_floats(Ints value) { return __builtin_convertvector(value, Floats); }

// A bit for each lane of a comparison of Doubles.
template <class Comparison>
PATHEP_INLINE BlockMask lane_bits(Comparison lanes) {
#if defined(__AVX512F__)
  return _mm512_movepi64_mask(reinterpret<__m512i>(lanes));
#elif defined(__AVX2__)
  return _mm256_movemask_pd(reinterpret<__m256d>(lanes));
#elif defined(__SSE2__)
  return _mm_movemask_pd(reinterpret<__m128d>(lanes));
#else
  return (lanes[0] & 1) | (lanes[1] & 2);
#endif
}

PATHEP_INLINE BlockMask float_lane_bits(Ints lanes) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(reinterpret<__m512i>(lanes));
#elif defined(__AVX2__)
  return _mm256_movemask_ps(reinterpret<__m256>(lanes));
#elif defined(__SSE2__)
  return _mm_movemask_ps(reinterpret<__m128>(lanes));
#else
  return (lanes[0] & 1) | (lanes[1] & 2) | (lanes[2] & 4) | (lanes[3] & 8);
#endif
}

// NaN is within no interval.
PATHEP_INLINE BlockMask lanes_within(Doubles values, Interval interval) {
  return lane_bits((values >= interval.lower) & (values <= interval.upper));
}

namespace lanes {

// From the highest coefficient down, by Estrin's scheme: its chain of operations is the shortest.
template <class... Coefficients>
PATHEP_INLINE Floats polynomial(Floats x, Coefficients... coefficients) {
  Floats terms[] = {floats(coefficients)...};
  constexpr int kLast = sizeof...(coefficients) - 1;
#pragma GCC unroll 4
  for (int gap = 1; gap <= kLast; gap *= 2, x *= x) {
#pragma GCC unroll 8
    for (int i = kLast; i >= gap; i -= 2 * gap) terms[i] += terms[i - gap] * x;
  }
  return terms[kLast];
}

PATHEP_INLINE Floats abs(Floats x) {
  return reinterpret<Floats>(reinterpret<Bits>(x) & ~(1U << 31));
}

PATHEP_INLINE Floats sqrt(Floats x) {
  Floats root;
  for (int i = 0; i < kFloatLanes; ++i) root[i] = __builtin_sqrtf(x[i]);
  return root;
}

// For positive, normal x.
PATHEP_INLINE Floats log(Floats x) {
  constexpr std::int32_t kRootOfHalf = 0x3F3504F3;
  const Ints shifted = reinterpret<Ints>(x) - kRootOfHalf;
  const Floats f = reinterpret<Floats>((shifted & 0x7FFFFF) + kRootOfHalf) - 1.0F;
  return to_floats(shifted >> 23) * 0.693147181F +
         f * polynomial(f, -0.0986995995F, 0.161160439F, -0.172820672F, 0.199148193F, -0.249687344F,
                        0.333345532F, -0.500003755F, 1.0F);
}

// For |x| < 125.
PATHEP_INLINE Floats exp2(Floats x) {
  constexpr float kRounder = 0x1.8p23F;
  const Floats rounded = x + kRounder;
  const Floats power = polynomial(x - (rounded - kRounder), 0.00132670184F, 0.00967550743F,
                                  0.0555074289F, 0.240221202F, 0.693146944F, 1.0F);
  return reinterpret<Floats>(reinterpret<Bits>(power) + (reinterpret<Bits>(rounded) << 23));
}

// sin πx and cos πx, for |x| <= 1/2.
PATHEP_INLINE Floats sine(Floats x) {
  return x * polynomial(x * x, -0.558368742F, 2.54359579F, -5.16736698F, 3.14158964F);
}

PATHEP_INLINE Floats cosine(Floats x) {
  return polynomial(x * x, 0.219689652F, -1.33187711F, 4.0584116F, -4.934793F, 0.99999994F);
}

// The normal distribution's mass above x >= 0. Past 9 it is taken to be that at 9.
PATHEP_INLINE Floats upper_tail(Floats x) {
  x = simd::min(x, floats(9));
  const Floats t = 1.0F / (1.0F + 0.3F * x);
  return exp2(-0.72134752F * x * x) * t *
         polynomial(t, 0.0378817059F, -0.166568607F, 0.22286512F, -0.0693208724F, 0.137131885F,
                    0.0972012132F, 0.121212125F, 0.119597457F);
}

// The inverse of upper_tail.
PATHEP_INLINE Floats upper_quantile(Floats mass) {
  const Floats s = sqrt(-2.0F * log(mass));
  return s - polynomial(1.0F / (s + 2.0F) - 0.2F, 1045.34949F, 42.2334557F, 75.296875F, 11.5861664F,
                        11.1763506F, 2.96436644F, 3.52390432F, 0.7133798F);
}

}  // namespace lanes
}  // namespace pathep::smc
