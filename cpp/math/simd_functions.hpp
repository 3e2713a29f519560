// Elementary functions of every lane. Those of Floats are accurate to single precision, which is
// enough to make noise; their coefficients are from tools/fit_lane_functions.py.
#pragma once

#include "math/simd.hpp"

namespace pathep::simd {

// Applies one of Eigen's array functions to every lane.
template <class V, class Function>
PATHEP_INLINE V through_eigen(V v, Function function) {
  Eigen::Array<double, kLanesOf<V>, 1> lanes;
  store(lanes.data(), v);
  lanes = function(lanes);
  return load<V>(lanes.data());
}

template <class V>
PATHEP_INLINE V exp(V v) {
  return through_eigen(v, [](const auto& lanes) { return lanes.exp(); });
}

template <class V>
PATHEP_INLINE V log(V v) {
  return through_eigen(v, [](const auto& lanes) { return lanes.log(); });
}

PATHEP_INLINE Pack<> rounded(Pack<> x) { return (x + 0x1.8p52) - 0x1.8p52; }

// Σ (−x²)^k / (2k + First)!, by Horner's rule; exact to rounding for |x| ≤ π/2.
template <int First>
PATHEP_INLINE Pack<> alternating_series(Pack<> x_squared) {
  Pack<> sum = fill<Pack<>>(1);
#pragma GCC unroll 10
  for (int n = 20 + First; n > First; n -= 2) sum = 1 - sum * (x_squared * (1.0 / (n * (n - 1))));
  return sum;
}

// Eigen has no vector sine for doubles, and the scalar one would be most of a collision test.
PATHEP_INLINE void cosine_and_sine(Pack<> angle, Pack<>& cosine, Pack<>& sine) {
  const Pack<> half_turns = rounded(angle * M_1_PI), rest = angle - half_turns * M_PI;
  const Pack<> odd = half_turns - 2 * rounded(0.5 * half_turns), sign = 1 - 2 * odd * odd;
  cosine = sign * alternating_series<0>(rest * rest);
  sine = sign * rest * alternating_series<1>(rest * rest);
}

// From the highest coefficient down, by Estrin's scheme: its chain of operations is the shortest.
template <class... Coefficients>
PATHEP_INLINE Floats polynomial(Floats x, Coefficients... coefficients) {
  Floats terms[] = {fill<Floats>(coefficients)...};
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
  x = min(x, fill<Floats>(9));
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

}  // namespace pathep::simd
