// Short vectors. Code written over a type V runs on one number or on a vector of them:
// arithmetic, comparisons and ?: are the compiler's, and the rest is here.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "base/types.hpp"

#ifdef __SSE2__
#include <immintrin.h>
#endif

#define PATHEP_INLINE inline __attribute__((always_inline))

namespace pathep::simd {

#if defined(__AVX512F__)
inline constexpr int kDoubleLanes = 8;
#elif defined(__AVX2__)
inline constexpr int kDoubleLanes = 4;
#else
inline constexpr int kDoubleLanes = 2;
#endif
inline constexpr int kFloatLanes = 2 * kDoubleLanes;
// A Pack runs along a small matrix or an arm, which would leave the widest vectors half empty.
inline constexpr int kLanes = std::min(kDoubleLanes, 4);

using Doubles = double __attribute__((vector_size(8 * kDoubleLanes)));
using Floats = float __attribute__((vector_size(4 * kFloatLanes)));
using Ints = std::int32_t __attribute__((vector_size(4 * kFloatLanes)));
using Bits = std::uint32_t __attribute__((vector_size(4 * kFloatLanes)));

template <int Lanes>
struct PackOf;
template <>
struct PackOf<1> {
  using Type = double;
};
template <>
struct PackOf<2> {
  using Type = double __attribute__((vector_size(16)));
};
template <>
struct PackOf<4> {
  using Type = double __attribute__((vector_size(32)));
};

template <int Lanes = kLanes>
using Pack = typename PackOf<Lanes>::Type;
template <class V>
inline constexpr int kLanesOf = sizeof(V) / sizeof(double);

template <class To, class From>
PATHEP_INLINE To reinterpret(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

template <class V, class Number>
PATHEP_INLINE V load(const Number* from) {
  V value;
  std::memcpy(&value, from, sizeof(V));
  return value;
}

template <class V, class Number>
PATHEP_INLINE void store(Number* to, V value) {
  std::memcpy(to, &value, sizeof(V));
}

template <class V>
PATHEP_INLINE V fill(double value) {
  if constexpr (std::is_same_v<V, Floats>) {
    return static_cast<float>(value) - V{};
  } else {
    return value - V{};
  }
}

PATHEP_INLINE Floats to_floats(Ints value) { return __builtin_convertvector(value, Floats); }

template <class V>
PATHEP_INLINE V min(V a, V b) {
  return a < b ? a : b;
}

template <class V>
PATHEP_INLINE V max(V a, V b) {
  return a > b ? a : b;
}

template <class Mask>
PATHEP_INLINE bool any(Mask mask) {
  if constexpr (std::is_arithmetic_v<Mask>) {
    return mask;
  } else if constexpr (kLanesOf<Mask> == 2) {
    return (mask[0] | mask[1]) != 0;
  } else {
    return (mask[0] | mask[1] | mask[2] | mask[3]) != 0;
  }
}

// A bit for each lane of a comparison of Doubles or of Floats.
template <class Mask>
PATHEP_INLINE std::uint64_t lane_bits(Mask mask) {
  constexpr bool kOfDoubles = sizeof(mask[0]) == sizeof(double);
#if defined(__AVX512F__)
  const auto lanes = reinterpret<__m512i>(mask);
  return kOfDoubles ? _mm512_movepi64_mask(lanes) : _mm512_movepi32_mask(lanes);
#elif defined(__AVX2__)
  return kOfDoubles ? _mm256_movemask_pd(reinterpret<__m256d>(mask))
                    : _mm256_movemask_ps(reinterpret<__m256>(mask));
#elif defined(__SSE2__)
  return kOfDoubles ? _mm_movemask_pd(reinterpret<__m128d>(mask))
                    : _mm_movemask_ps(reinterpret<__m128>(mask));
#else
  std::uint64_t bits = 0;
  for (int i = 0; i < (kOfDoubles ? kDoubleLanes : kFloatLanes); ++i) bits |= mask[i] & (1 << i);
  return bits;
#endif
}

// NaN is within no interval.
PATHEP_INLINE std::uint64_t lanes_within(Doubles values, Interval interval) {
  return lane_bits((values >= interval.lower) & (values <= interval.upper));
}

template <class V>
PATHEP_INLINE double sum(V v) {
  if constexpr (kLanesOf<V> == 1) {
    return v;
  } else if constexpr (kLanesOf<V> == 2) {
    return v[0] + v[1];
  } else {
    return sum(Pack<2>{v[0], v[1]} + Pack<2>{v[2], v[3]});
  }
}

template <class V>
PATHEP_INLINE double least(V v) {
  if constexpr (kLanesOf<V> == 1) {
    return v;
  } else if constexpr (kLanesOf<V> == 2) {
    return min(v[0], v[1]);
  } else {
    return least(min(Pack<2>{v[0], v[1]}, Pack<2>{v[2], v[3]}));
  }
}

// Calls work(V{}, first index) over [0, count): on whole packs, and then on single doubles.
template <class Work>
PATHEP_INLINE void for_each_pack(int count, Work work) {
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) work(Pack<>{}, i);
  for (; i < count; ++i) work(0.0, i);
}

// Transposes the square tile whose columns are tile[0..lanes).
template <class V>
PATHEP_INLINE void transpose(V* tile) {
  if constexpr (kLanesOf<V> == 2) {
    const V a = tile[0], b = tile[1];
    tile[0] = V{a[0], b[0]};
    tile[1] = V{a[1], b[1]};
  } else if constexpr (kLanesOf<V> == 4) {
    const V a = tile[0], b = tile[1], c = tile[2], d = tile[3];
    const V ab_even{a[0], b[0], a[2], b[2]}, ab_odd{a[1], b[1], a[3], b[3]};
    const V cd_even{c[0], d[0], c[2], d[2]}, cd_odd{c[1], d[1], c[3], d[3]};
    tile[0] = V{ab_even[0], ab_even[1], cd_even[0], cd_even[1]};
    tile[1] = V{ab_odd[0], ab_odd[1], cd_odd[0], cd_odd[1]};
    tile[2] = V{ab_even[2], ab_even[3], cd_even[2], cd_even[3]};
    tile[3] = V{ab_odd[2], ab_odd[3], cd_odd[2], cd_odd[3]};
  }
}

}  // namespace pathep::simd
