// Central differences, with all the points in one batch.
//
// No step depends on where the origin is, except to stay above rounding. A step that is too short
// cannot be told from a zero slope, but one that is too long shows in the second difference. So
// steps start long, and shrink on that evidence, after Gill, Murray, Saunders and Wright.
#include <algorithm>
#include <cmath>

#include "base/settings.hpp"
#include "problem/function.hpp"

namespace pathep {
namespace {

constexpr const Settings::Differences& kDifferences = kSettings.differences;
constexpr double kAboveRounding = 1e4;  // the least difference that keeps four digits

class Stencil {
 public:
  Stencil(const Function& function, const MatrixView& states, const MatrixView& controls,
          Order order)
      : function_(function),
        order_(order),
        count_(states.rows()),
        states_(states.cols()),
        inputs_(states_ + controls.cols()),
        points_(count_ * (1 + (order == Order::kSecond ? inputs_ + 1 : 2) * inputs_), inputs_),
        results_(points_.rows(), function.outputs()),
        widths_(count_, inputs_),
        extents_(inputs_),
        sizes_(inputs_),
        firsts_(function.outputs(), inputs_),
        seconds_(firsts_.rows(), inputs_),
        up_(count_),
        down_(count_) {
    centre().leftCols(states_) = states;
    centre().rightCols(controls.cols()) = controls;
    for (Eigen::Index j = 0; j < inputs_; ++j) {
      const double lowest = centre().col(j).minCoeff(), highest = centre().col(j).maxCoeff();
      extents_[j] = highest - lowest;
      sizes_[j] = std::max(highest, -lowest);
    }
  }

  void evaluate(Steps steps, const Eigen::ArrayXd& shares);
  void differentiate(Linearisation& out);
  bool adapt(Eigen::ArrayXd& shares) const;

 private:
  Eigen::Block<Matrix> centre() { return points_.topRows(count_); }
  // Copy 0 is the points themselves. Then come those moved up, and down, in inputs j <= k.
  Eigen::Index first_row(Eigen::Index j, Eigen::Index k) const {
    return count_ * (1 + 2 * (j == k ? k : inputs_ + k * (k - 1) / 2 + j));
  }
  void load_differences(int output, Eigen::Index j, Eigen::Index k);

  const Function& function_;
  Order order_;
  Eigen::Index count_, states_, inputs_;
  Matrix points_, results_, widths_;
  Eigen::ArrayXd extents_, sizes_;
  Eigen::ArrayXXd firsts_, seconds_;  // the largest differences, by output and input
  Eigen::ArrayXd up_, down_;
};

void Stencil::evaluate(Steps steps, const Eigen::ArrayXd& shares) {
  const double noise =
      function_.rounding() * std::max((sizes_ / extents_.max(1.0)).maxCoeff(), 1.0);
  const double relative = order_ == Order::kSecond
                              ? std::max(kDifferences.second_step, std::sqrt(std::sqrt(noise)) / 2)
                              : std::max(kDifferences.first_step, std::cbrt(noise) / 4);
  for (Eigen::Index j = 0; j < inputs_; ++j) {
    const double wanted = std::max(relative * shares[j] * std::max(extents_[j], 1.0),
                                   kAboveRounding * function_.rounding() * sizes_[j] / 2);
    const auto given = centre().col(j).array();
    for (Eigen::Index row = count_; row < points_.rows(); row += count_)
      points_.col(j).segment(row, count_) = given;
    // The step that rounding leaves.
    widths_.col(j) = (given + std::ldexp(1.0, std::ilogb(wanted))) - given;
    for (Eigen::Index k = 0; k < inputs_; ++k) {
      if (k != j && order_ != Order::kSecond) continue;
      const Eigen::Index row = first_row(std::min(j, k), std::max(j, k));
      points_.col(j).segment(row, count_) += widths_.col(j);
      points_.col(j).segment(row + count_, count_) -= widths_.col(j);
    }
  }
  function_.evaluate(steps, points_.leftCols(states_), points_.rightCols(inputs_ - states_),
                     results_);
}

void Stencil::load_differences(int output, Eigen::Index j, Eigen::Index k) {
  const auto results = results_.col(output).array();
  up_ = results.segment(first_row(j, k), count_) - results.head(count_);
  down_ = results.head(count_) - results.segment(first_row(j, k) + count_, count_);
  const std::vector<int>& angles = function_.angles();
  if (std::find(angles.begin(), angles.end(), output) == angles.end()) return;
  up_ = up_.unaryExpr(&wrapped);
  down_ = down_.unaryExpr(&wrapped);
}

void Stencil::differentiate(Linearisation& out) {
  const int outputs = function_.outputs();
  const bool full = order_ == Order::kSecond;
  out.values = results_.topRows(count_);
  out.jacobian.resize(count_, outputs * inputs_);
  if (order_ != Order::kFirst) out.hessian.resize(count_, outputs * inputs_ * (full ? inputs_ : 1));
  const Eigen::ArrayXXd inverses = widths_.cwiseInverse();
  for (int i = 0; i < outputs; ++i) {
    const auto entry = [&](Eigen::Index j, Eigen::Index k) {
      return out.hessian.col(full ? (i * inputs_ + j) * inputs_ + k : i * inputs_ + j).array();
    };
    // Rounding must not pass for curvature.
    const double noise = 16 * function_.rounding() * out.values.col(i).cwiseAbs().maxCoeff();
    const auto above_noise = [noise](double bend) { return std::abs(bend) > noise ? bend : 0; };
    for (Eigen::Index k = 0; k < inputs_; ++k) {
      load_differences(i, k, k);
      firsts_(i, k) = (up_ + down_).abs().maxCoeff() / 2;
      seconds_(i, k) = (up_ - down_).abs().maxCoeff();
      out.jacobian.col(i * inputs_ + k) = 0.5 * (up_ + down_) * inverses.col(k);
      if (order_ != Order::kFirst)
        entry(k, k) = (up_ - down_).unaryExpr(above_noise) * inverses.col(k).square();
      for (Eigen::Index j = 0; full && j < k; ++j) {
        load_differences(i, j, k);
        up_ -=
            down_ + entry(j, j) / inverses.col(j).square() + entry(k, k) / inverses.col(k).square();
        entry(k, j) = entry(j, k) =
            (up_ / 2).unaryExpr(above_noise) * inverses.col(j) * inverses.col(k);
      }
    }
  }
}

// Sets the shares for the next evaluation. Returns whether this one's steps were far too long.
bool Stencil::adapt(Eigen::ArrayXd& shares) const {
  Eigen::ArrayXd factors = Eigen::ArrayXd::Constant(inputs_, kDifferences.largest_growth);
  for (Eigen::Index i = 0; i < firsts_.rows(); ++i) {
    const double allowed = kDifferences.largest_bend * firsts_.row(i).maxCoeff();
    const double visible =
        kAboveRounding * function_.rounding() * results_.col(i).head(count_).cwiseAbs().maxCoeff();
    for (Eigen::Index j = 0; j < inputs_; ++j) {
      if (!(seconds_(i, j) * factors[j] > allowed)) continue;
      factors[j] = std::min(factors[j],
                            std::max({allowed / seconds_(i, j), std::sqrt(visible / seconds_(i, j)),
                                      kDifferences.largest_bend}));
    }
  }
  // No step need be finer than the path itself.
  const auto least = (extents_.min(1.0) / extents_.max(1.0)).max(kDifferences.least_share);
  factors = (shares * factors).max(least).min(1.0);
  const bool too_long = (factors * kDifferences.largest_growth < shares).any();
  shares = factors;
  return too_long;
}

}  // namespace

void Function::linearise(Steps steps, const MatrixView& states, const MatrixView& controls,
                         Order order, Linearisation& out) const {
  if (out.step_shares.size() == 0) out.step_shares.setOnes(states.cols() + controls.cols());
  Stencil stencil(*this, states, controls, order);
  for (int attempt = 0; attempt < kDifferences.most_attempts; ++attempt) {
    const double assumed = rounding();
    stencil.evaluate(steps, out.step_shares);
    if (rounding() != assumed) stencil.evaluate(steps, out.step_shares);
    stencil.differentiate(out);
    if (!stencil.adapt(out.step_shares)) break;
  }
}

}  // namespace pathep
