// The dense operations of a chain stage, on column-major square matrices and on vectors whose size
// is padded with zeros. Size is the padded size, or 0 when it is known only at run time.
#pragma once

#include <algorithm>

#include "math/simd.hpp"

namespace pathep {

// The same at every vector level, so that saved state is too.
constexpr int padded_size(int size) { return size <= 2 ? size : (size + 3) / 4 * 4; }

template <int Size>
class Kernels {
  static constexpr int kLanes = Size == 0 ? simd::kLanes : std::min(Size, simd::kLanes);
  using Pack = simd::Pack<kLanes>;

 public:
  static constexpr int kSize = Size;

  explicit Kernels(int size) : size_(size) {}
  PATHEP_INLINE int size() const { return Size == 0 ? size_ : Size; }

  PATHEP_INLINE double dot(const double* a, const double* b) const {
    Pack total = load(a) * load(b);
    for (int i = kLanes; i < size(); i += kLanes) total += load(a + i) * load(b + i);
    return simd::sum(total);
  }

  // y += scale x
  PATHEP_INLINE void add_scaled(double* y, const double* x, double scale) const {
    for (int i = 0; i < size(); i += kLanes) simd::store(y + i, load(y + i) + load(x + i) * scale);
  }

  // y = scale x
  PATHEP_INLINE void scaled(double* y, const double* x, double scale) const {
    for (int i = 0; i < size(); i += kLanes) simd::store(y + i, load(x + i) * scale);
  }

  PATHEP_INLINE void clear(double* y) const {
    for (int i = 0; i < size(); i += kLanes) simd::store(y + i, Pack{});
  }

  // y = a + b
  PATHEP_INLINE void add(double* y, const double* a, const double* b) const {
    for (int i = 0; i < size(); i += kLanes) simd::store(y + i, load(a + i) + load(b + i));
  }

  PATHEP_INLINE void copy(double* y, const double* x, int columns = 1) const {
    for (int i = 0; i < columns * size(); i += kLanes) simd::store(y + i, load(x + i));
  }

  // saved = M, and then M += addend
  PATHEP_INLINE void save_and_add(double* __restrict matrix, double* __restrict saved,
                                  const double* addend) const {
    for (int i = 0; i < size() * size(); i += kLanes) {
      const Pack entries = load(matrix + i);
      simd::store(saved + i, entries);
      simd::store(matrix + i, entries + load(addend + i));
    }
  }

  // y = M x. They must not overlap.
  PATHEP_INLINE void multiply(double* __restrict y, const double* matrix, const double* x) const {
    const int n = size();
    if constexpr (Size == 1) {
      y[0] = matrix[0] * x[0];
    } else {
      in_strips(0, n, [&](auto packs, int row) __attribute__((always_inline)) {
        Pack even[packs], odd[packs];  // two sums halve the chain of additions
        for (int p = 0; p < packs; ++p) {
          even[p] = load(matrix + row + p * kLanes) * x[0];
          odd[p] = load(matrix + n + row + p * kLanes) * x[1];
        }
        for (int k = 2; k < n; k += 2) {
          for (int p = 0; p < packs; ++p) {
            even[p] += load(matrix + k * n + row + p * kLanes) * x[k];
            odd[p] += load(matrix + (k + 1) * n + row + p * kLanes) * x[k + 1];
          }
        }
        for (int p = 0; p < packs; ++p) simd::store(y + row + p * kLanes, even[p] + odd[p]);
      });
    }
  }

  // M += scale a aᵀ
  PATHEP_INLINE void add_outer(double* __restrict matrix, const double* a, double scale) const {
    const int n = size();
    in_strips(0, n, [&](auto packs, int row) __attribute__((always_inline)) {
      Pack left[packs];
      for (int p = 0; p < packs; ++p) left[p] = load(a + row + p * kLanes) * scale;
      for (int k = 0; k < n; ++k) {
        double* column = matrix + k * n + row;
        for (int p = 0; p < packs; ++p) {
          simd::store(column + p * kLanes, load(column + p * kLanes) + left[p] * a[k]);
        }
      }
    });
  }

  // M −= A Bᵀ, where A and B have `columns` columns.
  PATHEP_INLINE void subtract_product(double* __restrict matrix, const double* a, const double* b,
                                      int columns) const {
    const int n = size();
    for (int column = 0; column < n; column += kLanes) {
      in_strips(0, n, [&](auto packs, int row) __attribute__((always_inline)) {
        Pack tile[packs][kLanes];
        tile_product(tile, a + row, b + column, columns);
        for (int j = 0; j < kLanes; ++j) {
          for (int p = 0; p < packs; ++p) {
            double* entries = matrix + (column + j) * n + row + p * kLanes;
            simd::store(entries, load(entries) - tile[p][j]);
          }
        }
      });
    }
  }

  // M += a bᵀ + b aᵀ
  PATHEP_INLINE void add_symmetric(double* __restrict matrix, const double* a,
                                   const double* b) const {
    const int n = size();
    in_strips(0, n, [&](auto packs, int row) __attribute__((always_inline)) {
      Pack as[packs], bs[packs];
      for (int p = 0; p < packs; ++p) {
        as[p] = load(a + row + p * kLanes);
        bs[p] = load(b + row + p * kLanes);
      }
      for (int k = 0; k < n; ++k) {
        double* column = matrix + k * n + row;
        for (int p = 0; p < packs; ++p) {
          simd::store(column + p * kLanes, load(column + p * kLanes) + as[p] * b[k] + bs[p] * a[k]);
        }
      }
    });
  }

  // M = L M Lᵀ, where L is zero outside its leading block of padded size `block`. The result is
  // exactly symmetric: otherwise rounding's skew part would grow with an unstable plant.
  PATHEP_INLINE void congruence(double* matrix, const double* left, int block,
                                double* scratch) const {
    if constexpr (Size == 1) {
      matrix[0] *= left[0] * left[0];
    } else if constexpr (Size == 2 || Size == 4) {
      congruence_of_block(matrix, left, Size, scratch);
    } else {
      large_congruence(matrix, left, block, scratch);
    }
  }

 private:
  static PATHEP_INLINE Pack load(const double* from) { return simd::load<Pack>(from); }

  // Covers rows [first, end) with strips of up to three packs, which is what 16 registers hold.
  template <class Strip>
  static PATHEP_INLINE void in_strips(int first, int end, Strip strip) {
    constexpr int kPacks = Size == 0 ? 4 : Size / kLanes;
    if constexpr (kPacks >= 3) {
      for (; end - first >= 3 * kLanes && end - first != 4 * kLanes; first += 3 * kLanes) {
        strip(std::integral_constant<int, 3>(), first);
      }
    }
    if constexpr (kPacks >= 2) {
      for (; end - first >= 2 * kLanes; first += 2 * kLanes) {
        strip(std::integral_constant<int, 2>(), first);
      }
    }
    if (first < end) strip(std::integral_constant<int, 1>(), first);
  }

  // tile[p][j] = Σ_k left(pack p, k) right(j, k), for one pack of rows of `right`.
  template <int Packs>
  PATHEP_INLINE void tile_product(Pack (&tile)[Packs][kLanes], const double* left,
                                  const double* right, int inner) const {
    for (int p = 0; p < Packs; ++p) {
      for (int j = 0; j < kLanes; ++j) tile[p][j] = load(left + p * kLanes) * right[j];
    }
    for (int k = 1; k < inner; ++k) {
      left += size();
      right += size();
      for (int j = 0; j < kLanes; ++j) {
        for (int p = 0; p < Packs; ++p) tile[p][j] += load(left + p * kLanes) * right[j];
      }
    }
  }

  PATHEP_INLINE void congruence_of_block(double* matrix, const double* left, int block,
                                         double* __restrict product) const {
    const int n = size();
    for (int column = 0; column < block; column += kLanes) {  // product = L Mᵀ
      in_strips(0, block, [&](auto packs, int row) __attribute__((always_inline)) {
        Pack tile[packs][kLanes];
        tile_product(tile, left + row, matrix + column, block);
        for (int j = 0; j < kLanes; ++j) {
          for (int p = 0; p < packs; ++p) {
            simd::store(product + (column + j) * n + row + p * kLanes, tile[p][j]);
          }
        }
      });
    }
    for (int column = 0; column < block; column += kLanes) {  // the lower tiles of product Lᵀ
      in_strips(column, block, [&](auto packs, int first) __attribute__((always_inline)) {
        Pack tile[packs][kLanes];
        tile_product(tile, product + first, left + column, block);
        constexpr int kPacks = decltype(packs)::value;
#pragma GCC unroll 3
        for (int p = 0; p < kPacks; ++p)
          store_mirrored(matrix, tile[p], first + p * kLanes, column);
      });
    }
  }

  PATHEP_INLINE void store_mirrored(double* matrix, const Pack* tile, int row, int column) const {
    Pack mirror[kLanes];
    for (int j = 0; j < kLanes; ++j) mirror[j] = tile[j];
    simd::transpose(mirror);
    for (int j = 0; j < kLanes; ++j) {
      double* lower = matrix + (column + j) * size() + row;
      if (row == column) {
        simd::store(lower, 0.5 * (tile[j] + mirror[j]));
      } else {
        simd::store(lower, tile[j]);
        simd::store(matrix + (row + j) * size() + column, mirror[j]);
      }
    }
  }

  __attribute__((noinline)) void large_congruence(double* matrix, const double* left, int block,
                                                  double* scratch) const {
    congruence_of_block(matrix, left, block, scratch);
    const int n = size();
    for (int row = block; row < n; row += kLanes) {
      for (int k = 0; k < block; ++k) simd::store(matrix + k * n + row, Pack{});
    }
    std::fill(matrix + block * n, matrix + n * n, 0.0);
  }

  int size_;
};

// Calls work(kernels) with the kernels for a padded size.
template <class Work>
auto with_kernels(int size, Work work) {
  switch (size) {
    case 1:
      return work(Kernels<1>(size));
    case 2:
      return work(Kernels<2>(size));
    case 4:
      return work(Kernels<4>(size));
    case 8:
      return work(Kernels<8>(size));
    case 12:
      return work(Kernels<12>(size));
    case 16:
      return work(Kernels<16>(size));
    default:
      return work(Kernels<0>(size));
  }
}

}  // namespace pathep
