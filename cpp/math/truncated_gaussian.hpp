// Mass, mean and variance of a Gaussian on an interval, to about 1e-11 relative everywhere.
//
// In standard units the interval is [a, b], reflected so that a is the bound nearer the mean.
// Three forms cover it, each free of cancellation where it is used: a series for narrow intervals,
// tail integrals measured from a when the mean is outside, and the textbook form when it is inside.
// V is a double or a simd::Pack; a form is skipped when no lane needs it.
#pragma once

#include <cstddef>

#include "math/simd_functions.hpp"

namespace pathep {

template <class V>
struct Moments {
  V log_mass, mean, variance;
};

namespace truncated {

inline constexpr double kDensityAtZero = 0.3989422804014327;
inline constexpr double kNarrow = 0.3;  // width × max(1, centre) below which the series is used
inline constexpr double kOpen = 37.0;   // a bound this far past the other changes nothing
inline constexpr double kExponential = 1e15;  // beyond this the tail is exactly exponential

// Ik = ∫ t^k exp(−x t − t²/2) dt over t > 0.
template <class V>
struct TailIntegrals {
  V i0, i1, i2;
};

// With I2/I1 = p/q (tools/fit_tail_ratio.py), I1 = 1 − x I0 and I2 = I0 − x I1 give all three as
// ratios of positive terms.
template <class V>
PATHEP_INLINE TailIntegrals<V> tail_integrals(V x) {
  const V x2 = x * x, x4 = x2 * x2, x8 = x4 * x4;
  const V p = ((517873.5040984877 + 554480.0937218645 * x) +
               (304390.3597352139 + 108474.7590387436 * x) * x2) +
              ((27097.857088725414 + 4837.474373642498 * x) +
               (604.0734236439883 + 48.74520848316205 * x) * x2) *
                  x4 +
              2.0 * x8;
  const V q = ((413203.2733690338 + 583914.6265468497 * x) +
               (413579.56871331466 + 189324.5786035902 * x) * x2) +
              ((61201.15117826044 + 14443.037999128735 * x) +
               (2491.855008308644 + 305.0367117656515 * x) * x2) *
                  x4 +
              (24.372604241705297 + x) * x8;
  const V numerator = x * q + p;
  const V scale = 1.0 / (x * numerator + q);
  return {numerator * scale, q * scale, p * scale};
}

// Mass = exp(exponent) × factor. The mean is measured from a, or from 0 in the inside form.
template <class V>
struct Standard {
  V exponent, factor, mean, variance;

  template <class Mask>
  PATHEP_INLINE void take(Mask mask, const Standard& other) {
    exponent = mask ? other.exponent : exponent;
    factor = mask ? other.factor : factor;
    mean = mask ? other.mean : mean;
    variance = mask ? other.variance : variance;
  }
};

// The Taylor series of exp(−p s − q s²/2), integrated over s in [−1, 1].
template <class V>
Standard<V> narrow(V centre, V width) {
  const V half = 0.5 * width, p = centre * half, q = half * half;
  V even = simd::fill<V>(1.0), odd = -p;
  V m0 = even, m1 = odd * (1.0 / 3), m2 = even * (1.0 / 3);
#pragma GCC unroll 5
  for (int n = 2; n <= 10; n += 2) {
    even = (p * odd + q * even) * (-1.0 / n);
    odd = (p * even + q * odd) * (-1.0 / (n + 1));
    m0 += even * (1.0 / (n + 1));
    m1 += odd * (1.0 / (n + 3));
    m2 += even * (1.0 / (n + 3));
  }
  const V scale = 1.0 / m0, mean = m1 * scale;
  return {-0.5 * centre * centre, kDensityAtZero * width * m0, half + half * mean,
          q * (m2 * scale - mean * mean)};
}

// `far_density` is the density at b over that at a.
template <class V>
PATHEP_INLINE Standard<V> outside(V a, V width, const TailIntegrals<V>& near,
                                  const TailIntegrals<V>& far, V far_density) {
  const V far1 = far.i1 + width * far.i0;
  const V m0 = near.i0 - far_density * far.i0;
  const V m1 = near.i1 - far_density * far1;
  const V m2 = near.i2 - far_density * (far.i2 + width * (far.i1 + far1));
  const V scale = 1.0 / m0, mean = m1 * scale;
  return {-0.5 * a * a, kDensityAtZero * m0, mean, m2 * scale - mean * mean};
}

template <class V>
PATHEP_INLINE Standard<V> inside(V a, V b, const TailIntegrals<V>& near,
                                 const TailIntegrals<V>& far, V far_density) {
  const V density = kDensityAtZero * simd::exp(-0.5 * a * a);
  const V lost = density * (near.i0 + far_density * far.i0), mass = 1.0 - lost;
  const V scale = density / mass, mean = (1.0 - far_density) * scale;
  // The exponent restores what rounding took from 1 − lost, as log1p would.
  return {(1.0 - mass) - lost, mass, mean, 1.0 + (a - b * far_density) * scale - mean * mean};
}

}  // namespace truncated

// Needs deviation > 0, its reciprocal, and lower <= upper. The mean is always in the interval.
// Without WithMass, log_mass is left at zero.
template <bool WithMass = true, class V>
PATHEP_INLINE Moments<V> truncated_moments(V mean, V deviation, V inverse_deviation, V lower,
                                           V upper) {
  using namespace truncated;  // NOLINT
  const auto constant = simd::fill<V>;
  const auto reflected = mean - lower > upper - mean;
  const V distance = (reflected ? mean - upper : lower - mean) * inverse_deviation;
  V a = simd::max(distance, constant(-kOpen));
  V b = simd::min((reflected ? mean - lower : upper - mean) * inverse_deviation, constant(kOpen));
  V width = (upper - lower) * inverse_deviation;
  V unit = deviation;

  const auto exponential = a > kExponential;
  if (simd::any(exponential)) {  // only a × width matters, so scale a down to where sums are finite
    const V shrink = exponential ? kExponential / simd::min(a, constant(1e300)) : constant(1.0);
    a = simd::min(a, constant(kExponential));
    width /= shrink;
    unit *= shrink;
  }
  const auto is_outside = a >= 0.0;
  width = is_outside ? simd::min(width, constant(kOpen)) : (b - a < 1.0 ? width : b - a);
  b = is_outside ? a + width : b;
  const V centre = 0.5 * (a + b);
  const auto is_narrow = width * simd::max(centre, constant(1.0)) < kNarrow;

  Standard<V> standard{};
  if (simd::any(!is_narrow)) {
    const auto near = tail_integrals(is_outside ? a : -a);
    TailIntegrals<V> far{};
    V far_density{};
    const V decay = width * centre;
    if (simd::any(decay < 40.0)) {
      far = tail_integrals(b);
      far_density = decay < 40.0 ? simd::exp(-simd::min(decay, constant(40.0))) : V{};
    }
    if (simd::any(is_outside)) standard = outside(a, width, near, far, far_density);
    if (simd::any(!is_outside)) {
      standard.take(!is_outside, inside(simd::min(a, V{}), b, near, far, far_density));
    }
  }
  if (simd::any(is_narrow)) standard.take(is_narrow, narrow(centre, width));

  const V origin = (is_outside || is_narrow) ? (reflected ? upper : lower) : mean;
  const V new_mean = origin + (reflected ? -unit : unit) * standard.mean;
  V log_mass{};
  if constexpr (WithMass) {
    log_mass =
        (exponential ? -0.5 * distance * distance : standard.exponent) + simd::log(standard.factor);
  }
  return {log_mass, simd::min(simd::max(new_mean, lower), upper), standard.variance * unit * unit};
}

inline Moments<double> truncated_moments(double mean, double variance, Interval interval) {
  const double deviation = std::sqrt(variance);
  return truncated_moments(mean, deviation, 1.0 / deviation, interval.lower, interval.upper);
}

// The same for a Gaussian times exp(−price × the distance outside the interval).
Moments<double> penalised_moments(double mean, double variance, Interval interval, double price);

// A read-only array; a stride of 0 repeats one value.
struct Strided {
  const double* data;
  std::ptrdiff_t stride;
};

// The moments of `count` cases, several per vector. Returns false, with the outputs undefined, if a
// mean is not finite, a variance is not positive and finite, or an interval holds no real number.
bool truncated_moments(std::ptrdiff_t count, Strided mean, Strided variance, Strided lower,
                       Strided upper, Moments<double*> out);

}  // namespace pathep
