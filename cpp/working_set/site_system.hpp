// A few sites on outputs with a joint Gaussian prior, in the form of Gaussian-process regression.
// Site k observes its output as target[k] = shift / precision, with variance slack[k] = 1 /
// precision. It keeps the inverse B of (prior covariance + slacks), and the multipliers
// y = B (targets − prior means). Each change is of rank one.
#pragma once

#include <algorithm>

#include "base/archive.hpp"
#include "working_set/columns.hpp"

namespace pathep {

class SiteSystem {
 public:
  struct Marginal {
    double mean, variance;
  };

  explicit SiteSystem(int capacity)
      : inverse_(Matrix::Zero(in_whole_lines(capacity), capacity)),
        multipliers_(Vector::Zero(inverse_.rows())),
        targets_(multipliers_),
        slacks_(multipliers_),
        column_(multipliers_),
        given_(multipliers_),
        marked_(multipliers_) {}

  int size() const { return size_; }
  const double* multipliers() const { return multipliers_.data(); }
  Marginal marginal(int k) const {
    return {targets_[k] - slacks_[k] * multipliers_[k],
            slacks_[k] * (1 - slacks_[k] * inverse_(k, k))};
  }

  void clear() { size_ = 0; }
  // Answers a move(k) of each site's prior mean.
  template <class Move>
  void follow(Move move) {
    for (int k = 0; k < size_; ++k) given_[k] = -move(k);
    combine(multipliers_.data(), multipliers_.data(), size_, size_, given_.data(),
            columns_of(inverse_));
  }
  // Notes the multipliers that the means given to predict() are for. Until it is called again,
  // sites may only be appended.
  void mark() { std::copy_n(multipliers_.data(), size_, marked_.data()); }
  // The marginal of another output, from its mean at the mark, its prior variance, and
  // covariance(k), that with each site's.
  template <class Covariance>
  Marginal predict(Marginal prior, Covariance covariance) {
    for (int k = 0; k < size_; ++k) given_[k] = covariance(k);
    combine(column_.data(), nullptr, size_ + 1, size_, given_.data(), columns_of(inverse_));
    for (int k = 0; k < size_; ++k) {
      prior.mean += given_[k] * (multipliers_[k] - marked_[k]);
      prior.variance -= given_[k] * column_[k];
    }
    return prior;
  }
  // Puts a site on the output that was last predicted, by bordering.
  void append(Marginal predicted, double precision, double shift) {
    const int last = size_++;
    slacks_[last] = 1 / precision, targets_[last] = shift * slacks_[last];
    inverse_.row(last).head(size_).setZero();
    inverse_.col(last).head(in_whole_lines(size_)).setZero();
    multipliers_[last] = marked_[last] = 0, column_[last] = -1;
    const double gain = 1 / (predicted.variance + slacks_[last]);
    update(gain * (predicted.mean - targets_[last]), gain);
  }
  void change(int k, double precision, double shift) {
    const double slack = 1 / precision, target = shift * slack, growth = slack - slacks_[k];
    const double gain = 1 / (1 + growth * inverse_(k, k));
    const double push = gain * (target - targets_[k] - growth * multipliers_[k]);
    slacks_[k] = slack, targets_[k] = target;
    take_column(k);
    update(push, -growth * gain);
  }
  // The same with its precision as it is, which leaves B alone.
  void change_shift(int k, double shift) {
    const double target = shift * slacks_[k];
    add_scaled(multipliers_.data(), &inverse_(0, k), target - targets_[k], size_);
    targets_[k] = target;
  }
  // The last site takes its place.
  void remove(int k) {
    take_column(k);
    update(-multipliers_[k] / inverse_(k, k), -1 / inverse_(k, k));
    const int last = --size_;
    inverse_.col(k).head(last + 1) = inverse_.col(last).head(last + 1);
    inverse_.row(k).head(last) = inverse_.row(last).head(last);
    multipliers_[k] = multipliers_[last], targets_[k] = targets_[last], slacks_[k] = slacks_[last];
  }

  void archive(Archive& archive) { archive(size_, inverse_, multipliers_, targets_, slacks_); }

 private:
  void take_column(int k) {
    for (int i = 0; i < size_; i += simd::kDoubleLanes)
      simd::store(&column_[i], simd::load<simd::Doubles>(&inverse_(i, k)));
  }
  // y += push b and B += gain b bᵀ. Entries past the last site hold anything, and are never read.
  void update(double push, double gain) {
    add_scaled(multipliers_.data(), column_.data(), push, size_);
    const double* column = column_.data();
    const Eigen::Index stride = inverse_.rows();
    for (int i = 0, size = size_; i < size; i += simd::kDoubleLanes) {
      const simd::Doubles scaled = simd::load<simd::Doubles>(column + i) * gain;
      double* entries = inverse_.data() + i;
      for (int k = 0; k < size; ++k, entries += stride)
        simd::store(entries, simd::load<simd::Doubles>(entries) + scaled * column[k]);
    }
  }

  int size_ = 0;
  Matrix inverse_;
  Vector multipliers_, targets_, slacks_, column_, given_, marked_;
};

}  // namespace pathep
