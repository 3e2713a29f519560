// Linear and quadratic functions of a sample's record, evaluated a block at a time.
// Only nonzero coefficients are kept, so a sparse plant costs what its entries cost.
#pragma once

#include <vector>

#include "smc/block.hpp"

namespace pathep::smc {

// What a sample carries from step to step: its state, the noise that led there, and, if there
// are several guides, the log density that each gives its path. A form reads the record before the
// step, then the one after it, then 1.
struct Layout {
  int states = 0, noises = 0, scores = 0;

  int size() const { return states + noises + scores; }
  int old_state() const { return 0; }
  int old_noise() const { return states; }
  int old_score() const { return states + noises; }
  int state() const { return size(); }
  int noise() const { return size() + states; }
  int score() const { return size() + states + noises; }
  int one() const { return 2 * size(); }
};

// Dense coefficients, in the order of Layout.
using Coefficients = Eigen::RowVectorXd;
// A pointer to each column of the two records.
using Columns = double* const*;

class LinearForm {
 public:
  LinearForm() = default;
  explicit LinearForm(const Eigen::Ref<const Coefficients>& coefficients);

  // Calls use(i, values of samples at + i onwards) for each vector of the block that starts at
  // `at`.
  template <class Use>
  PATHEP_INLINE void for_block(Columns columns, int at, Use use) const {
    constexpr int kPacks = 8, kStrip = kPacks * kDoubleLanes;
#pragma GCC unroll 2
    for (int first = 0; first < kBlock; first += kStrip) {
      Doubles total[kPacks];
      for (Doubles& pack : total) pack = simd::fill<Doubles>(constant_);
      for (const Term& term : terms_) {
        const double* column = columns[term.column] + at + first;
        for (int p = 0; p < kPacks; ++p) {
          total[p] += term.coefficient * simd::load<Doubles>(column + p * kDoubleLanes);
        }
      }
#pragma GCC unroll 8
      for (int p = 0; p < kPacks; ++p) use(first + p * kDoubleLanes, total[p]);
    }
  }

  void write(Columns columns, int at, double* out) const;
  void subtract_half_square(Columns columns, int at, double* total) const;
  // The samples whose value is in the interval; NaN is not.
  BlockMask within(Columns columns, int at, Interval interval) const;

 private:
  struct Term {
    double coefficient;
    int column;
  };

  std::vector<Term> terms_;
  double constant_ = 0;
};

// A sum of quadratics in the new state.
class QuadraticForm {
 public:
  // Adds pull·d − dᵀ weight d / 2, with d = x − centre. x may run on from the state into the noise.
  void add(const Layout& layout, const MatrixView& weight, const VectorView& pull,
           const VectorView& centre);

  void add_to(Columns columns, int at, double* total) const;

 private:
  struct Product {
    int column;
    double centre;
    LinearForm factor;
  };

  std::vector<Product> products_;
};

}  // namespace pathep::smc
