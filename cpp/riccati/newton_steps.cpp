#include "riccati/newton_steps.hpp"

#include <algorithm>
#include <cmath>

#include "riccati/kernels.hpp"

namespace pathep {
namespace {

int whole_packs(int size) { return (size + 3) / 4 * 4; }

}  // namespace

NewtonSteps::NewtonSteps(const ChainShape& shape)
    : n_(shape.states),
      m_(shape.noises),
      padded_(padded_size(n_)),
      width_(padded_ + m_),
      height_(whole_packs(2 * n_ + shape.rows + m_)),
      start_(padded_),
      vectors_(kParts * width_, shape.capacity),
      factors_(m_ * width_, shape.capacity),
      pivots_(m_, shape.capacity),
      roots_((n_ + 1) * n_, (shape.shared_precision ? 1 : shape.capacity) + 1),
      ranks_(roots_.cols()),
      rows_(Eigen::Index{shape.rows} * shape.capacity, int{kRowFields}),
      stacked_(height_, n_),
      pulled_back_(height_, m_ + n_),
      weights_(height_),
      weighted_(height_),
      later_weights_(n_),
      scratch_(4 * padded_),
      ldlt_(n_) {}

// Returns the rank.
int NewtonSteps::factor_precision(const double* precision, double* root) {
  const Eigen::Map<const Matrix, 0, Eigen::OuterStride<>> given(precision, n_, n_,
                                                                Eigen::OuterStride<>(padded_));
  Eigen::Map<Matrix> columns(root, n_ + 1, n_);
  auto vectors = columns.topRows(n_);
  if (given.isDiagonal(0)) {
    vectors.setIdentity();
    columns.row(n_) = given.diagonal();
  } else {
    vectors = ldlt_.compute(given).matrixL();
    vectors = ldlt_.transpositionsP().transpose() * vectors;
    columns.row(n_) = ldlt_.vectorD();
  }
  int rank = 0;
  for (int k = 0; k < n_; ++k) {
    if (columns(n_, k) > 0) columns.col(rank++) = columns.col(k);
  }
  return rank;
}

void NewtonSteps::begin(Chain& chain, const VectorView& start) {
  const int last = static_cast<int>(roots_.cols()) - 1;
  start_.setZero();
  start_.head(n_) = start;
  Pacer pacer;
  for (int i = 0; i < chain.length(); ++i) {
    pacer.spend(square(n_) * (i < last ? n_ : 1));
    if (i < last) ranks_[i] = factor_precision(chain.stage(i).precision, roots_.col(i).data());
    vectors_.col(i).setZero();
    vectors_.col(i).head(padded_) = start_;
    factors_.col(i).setZero();
    measure_rows(chain, i);
  }
  ranks_[last] = factor_precision(chain.end_terms() + padded_, roots_.col(last).data());
}

// The first n rows of `stacked_` hold the message from later stages. Returns the number of rows.
int NewtonSteps::stack_rows(Chain& chain, int i, double cost_weight) {
  const Stage stage = chain.stage(i);
  const int last = static_cast<int>(roots_.cols()) - 1;
  int count = 0;
  const auto add = [&](const double* row, double weight) {
    for (int k = 0; k < n_; ++k) stacked_(count, k) = row[k];
    weights_[count++] = weight;
  };
  const auto add_root = [&](int which) {
    for (int k = 0; k < ranks_[which]; ++k) {
      const double* column = &roots_(k * (n_ + 1), which);
      add(column, cost_weight * column[n_]);
    }
  };
  if (i + 1 == chain.length()) {
    add_root(last);
  } else {
    count = chain.coupled_block() < n_ ? chain.coupled_block() : n_;
    weights_.head(count) = later_weights_.head(count);
  }
  add_root(std::min(i, last - 1));
  const double* stiffness = &rows_(0, kStiffness) + chain.index(i, 0);
  for (int row = chain.shape().first_state_row(); row < stage.row_count; ++row) {
    if (stiffness[row] > 0) add(stage.rows + row * padded_, stiffness[row]);
  }
  return count;
}

// Makes the columns of `pulled_back_` orthogonal under `weights_`, from the left.
void NewtonSteps::orthogonalise(int i, int height) {
  const Kernels<0> k(height);
  const int columns = m_ + n_;
  for (int j = 0; j < columns; ++j) {
    const double* column = pulled_back_.col(j).data();
    k.entrywise(weighted_.data(), weights_.data(), column);
    const double pivot = k.dot(weighted_.data(), column), inverse = pivot > 0 ? 1 / pivot : 0;
    double* factor = j < m_ ? &factors_(j * width_, i) : nullptr;
    (j < m_ ? pivots_(j, i) : later_weights_[j - m_]) = pivot;
    for (int l = 0; j >= m_ && l <= j - m_; ++l) stacked_(j - m_, l) = l == j - m_ ? 1 : 0;
    for (int l = j + 1; l < columns; ++l) {
      double* other = pulled_back_.col(l).data();
      const double part = inverse * k.dot(weighted_.data(), other);
      k.add_scaled(other, column, -part);
      (j >= m_ ? stacked_(j - m_, l - m_) : factor[l < m_ ? padded_ + l : l - m_]) = part;
    }
  }
}

template <class K>
void NewtonSteps::find_defect(const K& k, const Stage& stage, int i) {
  double *defect = part(kDefect, i), *point = part(kPoint, i);
  k.multiply(defect, stage.transition, state_before(i));
  k.add(defect, defect, stage.offset);
  for (int j = 0; j < m_; ++j) k.add_scaled(defect, stage.noise + j * padded_, point[padded_ + j]);
  k.add_scaled(defect, point, -1.0);
}

double NewtonSteps::factorise(Chain& chain, double cost_weight, double proximal) {
  with_kernels(padded_, [&](auto kernels) {
    for (int i = 0; i < chain.length(); ++i) find_defect(kernels, chain.stage(i), i);
  });
  stacked_.setZero();
  Pacer pacer;
  for (int i = chain.length() - 1; i >= 0; --i) {
    const Stage stage = chain.stage(i);
    const int count = stack_rows(chain, i, cost_weight), height = whole_packs(count + m_);
    const Kernels<0> k(height);
    pacer.spend(square(width_) * height);
    std::fill(&weights_[0] + count, &weights_[0] + height, 0.0);
    const auto combine = [&](const double* coefficients, double* out) {
      k.scaled(out, stacked_.data(), coefficients[0]);
      for (int l = 1; l < n_; ++l) {
        if (coefficients[l] != 0) k.add_scaled(out, stacked_.col(l).data(), coefficients[l]);
      }
    };
    combine(part(kDefect, i), weighted_.data());
    k.entrywise(weighted_.data(), weights_.data(), weighted_.data());
    for (int l = 0; l < n_; ++l) {
      part(kDefectForce, i)[l] = -k.dot(weighted_.data(), stacked_.col(l).data());
      combine(stage.transition + l * padded_, pulled_back_.col(m_ + l).data());
    }
    for (int j = 0; j < m_; ++j) combine(stage.noise + j * padded_, pulled_back_.col(j).data());
    for (int j = 0; j < m_; ++j) {  // each noise's own row
      for (int l = 0; l < m_ + n_; ++l) pulled_back_(count + j, l) = l == j ? 1 : 0;
      weights_[count + j] = cost_weight * stage.noise_precision[j] + proximal;
      if (chain.shape().noise_sites) weights_[count + j] += rows_(chain.index(i, j), kStiffness);
    }
    orthogonalise(i, height);
  }
  return pivots_.leftCols(chain.length()).maxCoeff();
}

// Leaves each noise's feedforward in its step.
template <class K>
double NewtonSteps::solve_back(const K k, Chain& chain, bool with_gradient) {
  double *force = scratch_.data(), *spare = force + padded_, decrement = 0;
  const auto add_descent = [&](const double* precision, const double* shift, const double* state) {
    k.multiply(spare, precision, state);
    k.add_scaled(spare, shift, -1.0);
    k.add_scaled(force, spare, -1.0);
  };
  const int first_row = chain.shape().first_state_row(), last = chain.length() - 1;
  std::fill_n(force, padded_, 0.0);
  if (with_gradient)
    add_descent(chain.end_terms() + padded_, chain.end_terms(), part(kPoint, last));
  for (int i = last; i >= 0; --i) {
    const Stage stage = chain.stage(i);
    const double *point = part(kPoint, i), *forces = &rows_(0, kForce) + chain.index(i, 0);
    if (with_gradient) add_descent(stage.precision, stage.shift, point);
    k.add(force, force, part(kDefectForce, i));
    for (int row = first_row; row < stage.row_count; ++row)
      k.add_scaled(force, stage.rows + row * padded_, forces[row]);
    double* own = part(kStep, i) + padded_;
    for (int j = 0; j < m_; ++j) {
      own[j] = k.dot(stage.noise + j * padded_, force) + (first_row > 0 ? forces[j] : 0);
      if (with_gradient)
        own[j] += stage.noise_shift[j] - stage.noise_precision[j] * point[padded_ + j];
    }
    k.multiply(spare, stage.transposed, force);
    k.copy(force, spare);
    for (int j = 0; j < m_; ++j) {
      const double *factor = &factors_(j * width_, i), reduced = own[j];
      for (int l = j + 1; l < m_; ++l) own[l] -= factor[padded_ + l] * reduced;
      k.add_scaled(force, factor, -reduced);
      own[j] = reduced / pivots_(j, i);
      decrement += reduced * own[j];
    }
  }
  return decrement;
}

template <class K>
PATHEP_INLINE void NewtonSteps::solve_stage_forward(const K& k, Chain& chain, int i) {
  const Stage stage = chain.stage(i);
  double *change = part(kStep, i), *own = change + padded_;
  if (i > 0) {
    k.multiply(change, stage.transition, part(kStep, i - 1));
    k.add(change, change, part(kDefect, i));
  } else {
    k.copy(change, part(kDefect, i));
  }
  for (int j = m_ - 1; j >= 0; --j) {
    const double* factor = &factors_(j * width_, i);
    if (i > 0) own[j] -= k.dot(factor, part(kStep, i - 1));
    for (int l = j + 1; l < m_; ++l) own[j] -= factor[padded_ + l] * own[l];
    k.add_scaled(change, stage.noise + j * padded_, own[j]);
  }
  const int first_row = chain.shape().first_state_row();
  double* changes = &rows_(0, kChange) + chain.index(i, 0);
  for (int row = 0; row < stage.row_count; ++row)
    changes[row] = row < first_row ? own[row] : k.dot(stage.rows + row * padded_, change);
}

double NewtonSteps::solve(Chain& chain, bool with_gradient) {
  return with_kernels(padded_, [&](auto kernels) {
    const double decrement = solve_back(kernels, chain, with_gradient);
    for (int i = 0; i < chain.length(); ++i) solve_stage_forward(kernels, chain, i);
    return decrement;
  });
}

void NewtonSteps::measure_rows(Chain& chain, int i) {
  const Stage stage = chain.stage(i);
  const double* point = part(kPoint, i);
  for (int row = 0; row < stage.row_count; ++row) {
    double value = 0, magnitude = 0;
    const int axis = row < chain.shape().first_state_row() ? padded_ + row : stage.sites[row].axis;
    if (axis >= 0) value = point[axis], magnitude = std::abs(value);
    for (int l = 0; axis < 0 && l < n_; ++l) {
      const double term = stage.rows[row * padded_ + l] * point[l];
      value += term, magnitude += std::abs(term);
    }
    rows_(chain.index(i, row), kValue) = value;
    rows_(chain.index(i, row), kMagnitude) = magnitude;
  }
}

void NewtonSteps::take_step(Chain& chain, double length) {
  for (int i = 0; i < chain.length(); ++i) {
    double *point = part(kPoint, i), *change = part(kStep, i);
    for (int l = 0; l < width_; ++l) point[l] += length * change[l];
    measure_rows(chain, i);
  }
}

void NewtonSteps::take_clipped_step(Chain& chain,
                                    const std::function<Interval(std::size_t)>& limit_of) {
  with_kernels(padded_, [&](auto k) {
    solve_back(k, chain, false);
    for (int i = 0; i < chain.length(); ++i) {
      solve_stage_forward(k, chain, i);
      const Stage stage = chain.stage(i);
      double *change = part(kStep, i), *own = change + padded_;
      for (int row = stage.row_count - 1; row >= 0; --row) {
        const bool on_noise = row < chain.shape().first_state_row();
        const double* direction = stage.rows + row * padded_;
        const auto slope = [&](int j) {
          return on_noise ? double(j == row) : k.dot(direction, stage.noise + j * padded_);
        };
        const auto miss = [&] {
          const double value =
              rows_(chain.index(i, row), kValue) + (on_noise ? own[row] : k.dot(direction, change));
          return limit_of(chain.index(i, row)).clamp(value) - value;
        };
        // Again while it gains digits: a huge control leaves a large rounding error.
        for (double left = miss(), before = kInfinity; left != 0 && std::abs(left) < before / 2;
             left = miss()) {
          double squared = 0;
          for (int j = 0; j < m_; ++j) squared += square(slope(j));
          for (int j = 0; squared > 0 && j < m_; ++j) {
            own[j] += left * slope(j) / squared;
            k.add_scaled(change, stage.noise + j * padded_, left * slope(j) / squared);
          }
          before = std::abs(left);
        }
      }
    }
  });
  take_step(chain, 1);
}

void NewtonSteps::write_means(Chain& chain) const {
  for (int i = 0; i < chain.length(); ++i) {
    chain.mean(i) = vectors_.col(i).head(n_);
    chain.noise_mean(i) = vectors_.col(i).segment(padded_, m_);
    for (int row = 0; row < chain.row_count(i); ++row)
      chain.site(i, row).mean = rows_(chain.index(i, row), kValue);
  }
}

double NewtonSteps::largest_noise(const Chain& chain) const {
  return vectors_.block(padded_, 0, m_, chain.length()).cwiseAbs().maxCoeff();
}

}  // namespace pathep
