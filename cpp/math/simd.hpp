// Short vectors of doubles. Code written over a type V runs on one double or on a Pack of them:
// arithmetic, comparisons and ?: are the compiler's, and the rest is here.
#pragma once

#include <cmath>
#include <cstring>
#include <type_traits>

#include "base/types.hpp"

#define PATHEP_INLINE inline __attribute__((always_inline))

namespace pathep::simd {

#ifdef __AVX__
inline constexpr int kLanes = 4;
#else
inline constexpr int kLanes = 2;
#endif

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

template <class V>
PATHEP_INLINE V load(const double* from) {
  V value;
  std::memcpy(&value, from, sizeof(V));
  return value;
}

template <class V>
PATHEP_INLINE void store(double* to, V value) {
  std::memcpy(to, &value, sizeof(V));
}

template <class V>
PATHEP_INLINE V fill(double value) {
  return value - V{};
}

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

}  // namespace pathep::simd
