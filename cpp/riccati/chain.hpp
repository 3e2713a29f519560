// A Gaussian Markov chain with quadratic costs and scalar sites, over a window of stages:
//
//   x[i+1] = A x[i] + G w[i] + offset,
//   weighted by exp(shift·x − xᵀ precision x / 2) and by each site, at x = x[i+1],
//   and by exp(noise_shift w_j − noise_precision w_j² / 2) for each noise; by default, N(0, 1).
//
// G may have any rank. The noises are eliminated one at a time, so nothing is ever factorised:
// given y, the state with the noises before j added, w_j ~ N(feedforward_j − gain_j·y, variance_j).
// Stage 0 is the front of the window. Nothing allocates after construction.
#pragma once

#include <functional>
#include <vector>

#include "base/archive.hpp"
#include "base/pacer.hpp"
#include "base/types.hpp"
#include "riccati/site.hpp"

namespace pathep {

struct ChainShape {
  int states = 0;
  int noises = 0;
  int rows = 0;      // the most that a stage may have
  int capacity = 0;  // the most stages
  int coupled = 0;   // A is zero outside its leading block of this size; 0 means all states
  // Parts that all stages have in common are stored once.
  bool shared_dynamics = false;  // A and G
  bool shared_precision = false;
  bool shared_rows = false;
  // Site j of each stage is on w_j, for every noise, and its row is zero. That costs less than
  // carrying the noises as further states.
  bool noise_sites = false;

  int first_state_row() const { return noise_sites ? noises : 0; }
};

// One stage's storage; matrices are column-major, and vectors and columns have the padded size.
struct Stage {
  double *transition, *transposed, *noise;  // A, Aᵀ, G
  double *precision, *rows;
  double *offset, *shift;
  double *later_precision, *later_shift;  // the message on x[i+1] from all later stages
  double *gains, *mean;
  double *feedforward, *variances, *noise_mean;
  double *noise_precision, *noise_shift;
  Site* sites;
  int row_count;
};

class Chain {
 public:
  using MatrixMap = Eigen::Map<Matrix, 0, Eigen::OuterStride<>>;
  using VectorMap = Eigen::Map<Vector>;

  explicit Chain(const ChainShape& shape);

  const ChainShape& shape() const { return shape_; }
  int padded() const { return padded_; }
  int coupled_block() const { return coupled_block_; }
  int length() const { return length_; }
  // Where stage i is stored; it stays there while the window moves.
  int slot(int i) const { return head_ + i - (head_ + i >= shape_.capacity ? shape_.capacity : 0); }

  // Where a site is stored, for tables that are kept beside the chain.
  std::size_t index(int i, int row) const { return std::size_t(slot(i)) * shape_.rows + row; }
  std::size_t index(const Site& site) const { return &site - sites_.data(); }

  // A new stage holds whatever its slot last held, so set all that is not shared.
  void push_back();
  void pop_front(int count);
  void clear(int front_slot = 0) { head_ = front_slot, length_ = stale_ = 0; }

  // Writers. Each marks its stage for the next backward pass.
  void set_dynamics(int i, const MatrixView& transition, const MatrixView& noise);
  void set_row(int i, int row, const VectorView& direction);
  void set_row_count(int i, int count) { touch(i), row_counts_[slot(i)] = count; }
  // The same downward, but the messages stay as they are until a later stage is touched.
  void drop_rows(int i, int count) { row_counts_[slot(i)] = std::min(row_count(i), count); }
  VectorMap offset(int i) { return touch(i), vector(stage(i).offset); }
  MatrixMap precision(int i) { return touch(i), square_matrix(stage(i).precision); }
  VectorMap shift(int i) { return touch(i), vector(stage(i).shift); }
  VectorMap noise_precision(int i) { return touch(i), per_noise(stage(i).noise_precision); }
  VectorMap noise_shift(int i) { return touch(i), per_noise(stage(i).noise_shift); }
  // A further cost on the last state, whichever stage that is.
  MatrixMap end_precision() { return touch(length_ - 1), square_matrix(end_.data() + padded_); }
  VectorMap end_shift() { return touch(length_ - 1), vector(end_.data()); }
  // Call touch(i) after changing a site's factor.
  Site& site(int i, int row) { return sites_[index(i, row)]; }
  Site& site_at(std::size_t index) { return sites_[index]; }
  void touch(int i) { stale_ = std::max(stale_, i + 1); }
  void clear_sites();

  template <class Visit>  // visit(stage index, site)
  void for_each_site(Visit visit) {
    for (int i = 0; i < length_; ++i) {
      for (int row = 0; row < row_count(i); ++row) visit(i, site(i, row));
    }
  }

  // The Riccati pass over the stages marked since the last one. The passes below call it.
  void backward();
  bool is_stale() const { return stale_ > 0; }
  // The pass over the last stage alone. The others keep their messages, as if it had changed
  // nothing, until a stage after them is touched.
  void backward_through_last();
  // Posterior means of every state, noise and site, from the known first state. Returns the
  // number of leading stages that hold all the sites whose mean has left its trusted interval.
  int propagate_means(const VectorView& start);
  // Calls on_site(site, mean, variance) for each row, and on_stage(i, mean, covariance) for each
  // x[i+1]. Either may be empty. The stored means are left as they are.
  void visit_marginals(
      const VectorView& start, const std::function<void(const Site&, double, double)>& on_site,
      const std::function<void(int, const VectorView&, const MatrixView&)>& on_stage);

  // Readers, valid after the pass that writes them.
  int row_count(int i) const { return row_counts_[slot(i)]; }
  VectorMap mean(int i) { return vector(stage(i).mean); }  // of x[i+1]
  VectorMap noise_mean(int i) { return per_noise(stage(i).noise_mean); }
  VectorMap row(int i, int row) { return vector(stage(i).rows + row * padded_); }
  // Σ |c_k x_k| at the means: the size that a row's rounding error is relative to.
  double row_magnitude(int i, int row);
  // The stiffest message that a noise has met, over the least precision of the first noises.
  // Rounding errors in w[0] are about this many times ε.
  double condition_number();
  // The message on x[0] from all stages, after a backward pass that had work to do.
  MatrixMap front_precision() { return square_matrix(scratch_.data()); }
  VectorMap front_shift() { return vector(scratch_.data() + 2 * padded_ * padded_); }
  // The mean of w[0] at `start`, without a pass over the later stages.
  void first_noise(const VectorView& start, Eigen::Ref<Vector> out);
  // The slope of the cost from x[i+1] on, sites included, at its mean.
  void costate(int i, Eigen::Ref<Vector> out);

  // Σ log(variance_j)/2: what integrating out the noises adds to the log evidence.
  double log_volume();

  // For the passes in passes.hpp.
  Stage stage(int i) {
    const std::size_t at = slot(i);
    const int n = padded_, m = shape_.noises;
    double* dynamics = dynamics_.at(at);
    double* own = own_.at(at);
    double* scalars = own + n * (n + m + 4);
    return {dynamics,
            dynamics + n * n,
            dynamics + 2 * n * n,
            precisions_.at(at),
            rows_.at(at),
            own,
            own + n,
            own + 4 * n,
            own + 2 * n,
            own + n * (n + 4),
            own + 3 * n,
            scalars,
            scalars + m,
            scalars + 2 * m,
            scalars + 3 * m,
            scalars + 4 * m,
            sites_.data() + at * shape_.rows,
            row_counts_[at]};
  }
  const double* end_terms() const { return end_.data(); }  // the shift, then the precision
  double* scratch() { return scratch_.data(); }

  void archive(Archive& archive);

 private:
  struct Blocks {
    Blocks(std::size_t size, std::size_t count, bool shared)
        : data(paced_vector<AlignedDoubles>(size * (shared ? 1 : count))),
          stride(shared ? 0 : size) {}
    double* at(std::size_t slot) { return data.data() + slot * stride; }
    AlignedDoubles data;
    std::size_t stride;
  };

  void pass_back(int first, int end);
  VectorMap vector(double* data) const { return {data, shape_.states}; }
  VectorMap per_noise(double* data) const { return {data, shape_.noises}; }
  MatrixMap square_matrix(double* data) const { return matrix(data, shape_.states); }
  MatrixMap matrix(double* data, int columns) const {
    return {data, shape_.states, columns, Eigen::OuterStride<>(padded_)};
  }

  ChainShape shape_;
  int padded_, coupled_block_;
  int head_ = 0, length_ = 0;
  int stale_ = 0;        // this many leading stages await the backward pass
  double stiffest_ = 0;  // the largest gᵀSg since the last pass over all stages
  Blocks dynamics_, precisions_, rows_, own_;
  AlignedDoubles end_, scratch_;
  std::vector<Site> sites_;
  std::vector<int> row_counts_;
};

}  // namespace pathep
