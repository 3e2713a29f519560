#include "riccati/newton_steps.hpp"

#include <algorithm>
#include <cmath>

#include "riccati/passes.hpp"

namespace pathep {

NewtonSteps::NewtonSteps(const ChainShape& shape)
    : n_(shape.states),
      m_(shape.noises),
      padded_(padded_size(n_)),
      width_(padded_ + m_),

      start_(padded_),
      vectors_(kParts * width_, shape.capacity),
      factors_(m_ * width_, shape.capacity),
      pivots_(m_, shape.capacity),
      roots_((padded_ + 1) * n_, (shape.shared_precision ? 1 : shape.capacity) + 1),
      ranks_(roots_.cols()),
      rows_(Eigen::Index{shape.rows} * shape.capacity, int{kRowFields}),
      on_state_(padded_, 2 * n_ + shape.rows + m_),
      on_noise_(on_state_.cols(), m_),
      later_(padded_, n_),
      weights_(on_state_.cols()),
      later_weights_(n_),

      ldlt_(n_) {}

// Returns the rank.
int NewtonSteps::factor_precision(const double* precision, double* root) {
  const Eigen::Map<const Matrix, 0, Eigen::OuterStride<>> given(precision, n_, n_,
                                                                Eigen::OuterStride<>(padded_));
  Eigen::Map<Matrix> columns(root, padded_ + 1, n_);
  columns.setZero();
  auto vectors = columns.topRows(n_);
  if (given.isDiagonal(0)) {
    vectors.setIdentity();
    columns.row(padded_) = given.diagonal();
  } else {
    vectors = ldlt_.compute(given).matrixL();
    vectors = ldlt_.transpositionsP().transpose() * vectors;
    columns.row(padded_) = ldlt_.vectorD();
  }
  int rank = 0;
  for (int k = 0; k < n_; ++k) {
    if (columns(padded_, k) > 0) columns.col(rank++) = columns.col(k);
  }
  return rank;
}

void NewtonSteps::begin(Chain& chain, const VectorView& start) {
  const bool from_means =
      chain.mean(chain.length() - 1).cwiseAbs().maxCoeff<Eigen::PropagateNaN>() < 1e100;
  const int last = static_cast<int>(roots_.cols()) - 1;
  start_.setZero();
  start_.head(n_) = start;
  Pacer pacer;
  for (int i = 0; i < chain.length(); ++i) {
    pacer.spend(square(n_) * (i < last ? n_ : 1));
    if (i < last) ranks_[i] = factor_precision(chain.stage(i).precision, roots_.col(i).data());
    vectors_.col(i).setZero();
    vectors_.col(i).head(n_) = from_means ? VectorView(chain.mean(i)) : start;
    if (from_means) vectors_.col(i).segment(padded_, m_) = chain.noise_mean(i);
    factors_.col(i).setZero();
    measure_rows(chain, i);
  }
  ranks_[last] = factor_precision(chain.end_terms() + padded_, roots_.col(last).data());
}

// Lists the stage's weighted rows on x[i+1] as rows on x[i] and w[i], and returns their number.
template <class K>
PATHEP_INLINE int NewtonSteps::pull_back_rows(const K& k, Chain& chain, const Stage& stage, int i,
                                              double cost_weight) {
  const int n = k.size(), m = m_, last = static_cast<int>(roots_.cols()) - 1;
  const Eigen::Index height = weights_.size();
  double *on_state = on_state_.data(), *on_noise = on_noise_.data(), *weights = weights_.data();
  PassMemory<K> memory(k, chain);
  double *force = memory.vector(), *defect = memory.spare(0);
  k.copy(defect, part(kDefect, i));
  k.clear(force);
  int count = 0;
  const auto add = [&](const double* row, double weight) __attribute__((always_inline)) {
    if (!(weight > 0)) return;
    k.multiply(on_state + count * n, stage.transposed, row);
    for (int j = 0; j < m; ++j) on_noise[j * height + count] = k.dot(stage.noise + j * n, row);
    k.add_scaled(force, row, -weight * k.dot(row, defect));
    weights[count++] = weight;
  };
  const auto add_root = [&](int which) __attribute__((always_inline)) {
    const double* root = roots_.col(which).data();
    for (int left = ranks_[which]; left > 0; --left, root += n + 1)
      add(root, cost_weight * root[n]);
  };
  if (i + 1 == chain.length()) {
    add_root(last);
  } else {
    const double *later = later_.data(), *later_weights = later_weights_.data();
    for (int l = 0, states = n_; l < states; ++l) add(later + l * n, later_weights[l]);
  }
  add_root(std::min(i, last - 1));
  const double* stiffness = rows_.col(kStiffness).data() + chain.index(i, 0);
  for (int row = chain.shape().first_state_row(); row < stage.row_count; ++row)
    add(stage.rows + row * n, stiffness[row]);
  k.copy(part(kDefectForce, i), force);
  return count;
}

// Takes out of the rows each noise in turn, and then each of the first `states` states.
template <class K>
PATHEP_INLINE void NewtonSteps::orthogonalise(const K& k, Chain& chain, int i, int count,
                                              int states) {
  const int n = k.size();
  const Eigen::Index height = weights_.size();
  double *on_state = on_state_.data(), *on_noise = on_noise_.data(), *weights = weights_.data();
  PassMemory<K> memory(k, chain);
  double* projection = memory.vector();
  // Projects the states' columns on one column, given by its entries, and returns its pivot.
  const auto eliminate = [&](const double* entries, int stride, double pivot)
                             __attribute__((always_inline)) {
                               k.clear(projection);
                               for (int r = 0; r < count; ++r) {
                                 const double weighted = weights[r] * entries[r * stride];
                                 pivot += weighted * entries[r * stride];
                                 k.add_scaled(projection, on_state + r * n, weighted);
                               }
                               k.scaled(projection, projection, pivot > 0 ? 1 / pivot : 0);
                               for (int r = 0; r < count; ++r)
                                 k.add_scaled(on_state + r * n, projection, -entries[r * stride]);
                               return pivot;
                             };
  double *factors = factors_.col(i).data(), *pivots = pivots_.col(i).data();
  for (int j = m_ - 1, width = width_; j >= 0; --j, ++count) {
    const double *own = on_noise + j * height, own_weight = pivots[j];
    double* factor = factors + j * width;
    pivots[j] = eliminate(own, 1, own_weight);
    k.copy(factor, projection);
    // The last row becomes what is left of that noise's own.
    k.copy(on_state + count * n, projection);
    weights[count] = own_weight;
    for (int l = 0; l < j; ++l) {
      double *other = on_noise + l * height, part = 0;
      for (int r = 0; r < count; ++r) part += weights[r] * own[r] * other[r];
      other[count] = factor[n + l] = part /= pivots[j];
      for (int r = 0; r < count; ++r) other[r] -= part * own[r];
    }
  }
  double *later = later_.data(), *later_weights = later_weights_.data();
  for (int l = 0; l < states; ++l) {
    later_weights[l] = eliminate(on_state + l, n, 0);
    k.copy(later + l * n, projection);
  }
}

template <class K>
PATHEP_INLINE void NewtonSteps::find_defect(const K& k, const Stage& stage, int i) {
  double* __restrict defect = part(kDefect, i);
  const double* point = part(kPoint, i);
  k.multiply(defect, stage.transition, state_before(i));
  k.add(defect, defect, stage.offset);
  for (int j = 0, m = m_; j < m; ++j)
    k.add_scaled(defect, stage.noise + j * k.size(), point[k.size() + j]);
  k.add_scaled(defect, point, -1.0);
}

double NewtonSteps::factorise(Chain& chain, double cost_weight, double proximal) {
  const int states = chain.shape().coupled > 0 ? chain.shape().coupled : n_;
  later_weights_.setZero();
  with_kernels(padded_, [&](auto kernels) {
    Pacer pacer;
    for (int i = chain.length() - 1; i >= 0; --i) {
      const Stage stage = chain.stage(i);
      pacer.spend(square(width_) * on_state_.cols());
      find_defect(kernels, stage, i);
      for (int j = 0; j < m_; ++j) {
        pivots_(j, i) = cost_weight * stage.noise_precision[j] + proximal;
        if (chain.shape().noise_sites) pivots_(j, i) += rows_(chain.index(i, j), kStiffness);
      }
      orthogonalise(kernels, chain, i, pull_back_rows(kernels, chain, stage, i, cost_weight),
                    i > 0 ? states : 0);
    }
  });
  return pivots_.leftCols(chain.length()).maxCoeff();
}

// Leaves each noise's feedforward in its step.
template <class K>
double NewtonSteps::solve_back(const K k, Chain& chain, bool with_gradient) {
  PassMemory<K> memory(k, chain);
  double *force = memory.vector(), *spare = memory.spare(0), decrement = 0;
  const auto add_descent = [&](const double* precision, const double* shift, const double* state)
                               __attribute__((always_inline)) {
                                 k.multiply(spare, precision, state);
                                 k.add_scaled(spare, shift, -1.0);
                                 k.add_scaled(force, spare, -1.0);
                               };
  const int first_row = chain.shape().first_state_row(), last = chain.length() - 1;
  k.clear(force);
  if (with_gradient)
    add_descent(chain.end_terms() + padded_, chain.end_terms(), part(kPoint, last));
  for (int i = last; i >= 0; --i) {
    const Stage stage = chain.stage(i);
    const double *point = part(kPoint, i), *forces = &rows_(0, kForce) + chain.index(i, 0);
    if (with_gradient) add_descent(stage.precision, stage.shift, point);
    k.add(force, force, part(kDefectForce, i));
    for (int row = first_row; row < stage.row_count; ++row)
      k.add_scaled(force, stage.rows + row * padded_, forces[row]);
    k.copy(part(kLaterForce, i), force);
    double* own = part(kStep, i) + padded_;
    for (int j = 0; j < m_; ++j) {
      own[j] = k.dot(stage.noise + j * padded_, force) + (first_row > 0 ? forces[j] : 0);
      if (with_gradient)
        own[j] += stage.noise_shift[j] - stage.noise_precision[j] * point[padded_ + j];
    }
    k.multiply(spare, stage.transposed, force);
    k.copy(force, spare);
    for (int j = m_ - 1; j >= 0; --j) {
      const double *factor = &factors_(j * width_, i), reduced = own[j];
      for (int l = 0; l < j; ++l) own[l] -= factor[padded_ + l] * reduced;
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
  for (int j = 0; j < m_; ++j) {
    const double* factor = &factors_(j * width_, i);
    if (i > 0) own[j] -= k.dot(factor, part(kStep, i - 1));
    for (int l = 0; l < j; ++l) own[j] -= factor[padded_ + l] * own[l];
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
        double left = miss(), before = kInfinity;
        while (left != 0 && std::abs(left) < before / 2) {
          double squared = 0;
          for (int j = 0; j < m_; ++j) squared += square(slope(j));
          for (int j = 0; squared > 0 && j < m_; ++j) {
            own[j] += left * slope(j) / squared;
            k.add_scaled(change, stage.noise + j * padded_, left * slope(j) / squared);
          }
          before = std::abs(left);
          left = miss();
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

void NewtonSteps::feedback(int i, Matrix& slope, Matrix& root) const {
  const Eigen::Map<const RowMatrix> factor(factors_.col(i).data(), m_, width_);
  slope = -factor.leftCols(n_);
  root = pivots_.col(i).cwiseSqrt().cwiseInverse().asDiagonal();
  for (int j = 0; j < m_; ++j) {
    for (int l = 0; l < j; ++l) {
      slope.row(j) -= factor(j, padded_ + l) * slope.row(l);
      root.row(j) -= factor(j, padded_ + l) * root.row(l);
    }
  }
}

double NewtonSteps::largest_noise(const Chain& chain) const {
  return vectors_.block(padded_, 0, m_, chain.length()).cwiseAbs().maxCoeff();
}

void visit_posterior(Chain& chain, const VectorView& start,
                     const std::function<void(int, const Matrix&, const Matrix&)>& visit) {
  NewtonSteps steps(chain.shape());
  steps.begin(chain, start);
  chain.for_each_site([&](int, const Site& site) {
    steps.rows(NewtonSteps::kStiffness)[chain.index(site)] = site.precision;
  });
  steps.factorise(chain, 1, 0);
  const int n = chain.shape().states;
  const Eigen::OuterStride<> stride(chain.padded());
  Matrix slope, root, closed_loop, added, half, covariance = Matrix::Zero(n, n);
  Pacer pacer;
  for (int i = 0; i < chain.length(); ++i) {
    pacer.spend(square(n + 16.0) * n);
    const Chain::MatrixMap noise(chain.stage(i).noise, n, chain.shape().noises, stride);
    steps.feedback(i, slope, root);
    closed_loop =
        Chain::MatrixMap(chain.stage(i).transition, n, n, stride) + noise.lazyProduct(slope);
    added = noise.lazyProduct(root);
    half.noalias() = closed_loop * covariance;
    covariance = added.lazyProduct(added.transpose());
    covariance.noalias() += half * closed_loop.transpose();
    half = (covariance + covariance.transpose()) / 2;
    visit(i, slope, half);
  }
}

}  // namespace pathep
