// Long vectors, padded with zeros to whole lines of the cache, and their linear combinations.
#pragma once

#include "math/simd.hpp"

namespace pathep {

inline constexpr int kLine = 8;  // doubles; the same at every vector level, as saved state must be

constexpr int in_whole_lines(int size) { return (size + kLine - 1) / kLine * kLine; }

template <int Packs, class Column>
PATHEP_INLINE void combine_strip(double* out, const double* base, int first, int count,
                                 const double* weights, Column column) {
  using simd::Doubles, simd::kDoubleLanes;
  Doubles even[Packs], odd[Packs] = {};  // two sums halve the chain of additions
  const auto add = [&](Doubles* sums, int k) __attribute__((always_inline)) {
    const double* entries = column(k) + first;
    for (int p = 0; p < Packs; ++p)
      sums[p] += simd::load<Doubles>(entries + p * kDoubleLanes) * weights[k];
  };
  for (int p = 0; p < Packs; ++p)
    even[p] = base != nullptr ? simd::load<Doubles>(base + first + p * kDoubleLanes) : Doubles{};
  for (int k = 0; k + 1 < count; k += 2) add(even, k), add(odd, k + 1);
  if (count % 2 == 1) add(even, count - 1);
  for (int p = 0; p < Packs; ++p) simd::store(out + first + p * kDoubleLanes, even[p] + odd[p]);
}

// out = base + Σ weights[k] column(k), over `size` entries and their padding. A null base is zero.
template <class Column>
PATHEP_INLINE void combine(double* out, const double* base, int size, int count,
                           const double* weights, Column column) {
  constexpr int kPack = simd::kDoubleLanes;
  int first = 0;
  size = in_whole_lines(size);
  for (; first + 4 * kPack <= size; first += 4 * kPack)
    combine_strip<4>(out, base, first, count, weights, column);
  for (; first < size; first += kPack) combine_strip<1>(out, base, first, count, weights, column);
}

// The leading columns of a matrix, from one of its rows on.
inline auto columns_of(const Matrix& matrix, int first_row = 0) {
  return
      [data = matrix.data() + first_row, rows = matrix.rows()](int k) { return data + k * rows; };
}

// y += scale x
PATHEP_INLINE void add_scaled(double* y, const double* x, double scale, int size) {
  using simd::Doubles;
  for (int i = 0; i < size; i += simd::kDoubleLanes)
    simd::store(y + i, simd::load<Doubles>(y + i) + simd::load<Doubles>(x + i) * scale);
}

}  // namespace pathep
