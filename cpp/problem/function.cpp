#include "problem/function.hpp"

#include <cmath>
#include <utility>

namespace pathep {
namespace {

constexpr double kDifferenceStep = 0x1p-16;  // relative to max(1, |input|)

class WithDerivatives final : public Function {
 public:
  WithDerivatives(FunctionPtr function, FunctionPtr derivatives)
      : Function(function->outputs(), function->angles()),
        function_(std::move(function)),
        derivatives_(std::move(derivatives)) {}

  bool calls_interpreter() const override {
    return function_->calls_interpreter() || derivatives_->calls_interpreter();
  }

  void evaluate(Steps steps, const MatrixView& states, const MatrixView& controls,
                Eigen::Ref<Matrix> out) const override {
    function_->evaluate(steps, states, controls, out);
  }

  void linearise(Steps steps, const MatrixView& states, const MatrixView& controls,
                 bool with_curvatures, Linearisation& out) const override {
    const Eigen::Index size = outputs() * (states.cols() + controls.cols());
    Matrix all(states.rows(), derivatives_->outputs());
    derivatives_->evaluate(steps, states, controls, all);
    if (with_curvatures && all.cols() == size) {
      function_->linearise(steps, states, controls, true, out);
    } else {
      out.values.resize(states.rows(), outputs());
      function_->evaluate(steps, states, controls, out.values);
      if (with_curvatures) out.curvatures = all.rightCols(size);
    }
    out.jacobian = all.leftCols(size);
  }

 private:
  FunctionPtr function_, derivatives_;
};

class Integrated final : public Function {
 public:
  Integrated(FunctionPtr rate, double dt, bool runge_kutta)
      : Function(rate->outputs()), rate_(std::move(rate)), dt_(dt) {
    if (runge_kutta) {
      stages_ = {{dt / 6, dt / 2}, {dt / 3, dt / 2}, {dt / 3, dt}, {dt / 6, 0}};
    } else {
      stages_ = {{dt, 0}};
    }
  }

  bool calls_interpreter() const override { return rate_->calls_interpreter(); }

  void evaluate(Steps steps, const MatrixView& states, const MatrixView& controls,
                Eigen::Ref<Matrix> out) const override {
    Matrix at = states, rate(states.rows(), states.cols());
    out = states;
    for (const ButcherStage& stage : stages_) {
      rate_->evaluate(steps, at, controls, rate);
      out += stage.weight * rate;
      at = states + stage.lead * rate;
    }
  }

  // The chain rule through the stages, with every point at once: a column per matrix entry.
  void linearise(Steps steps, const MatrixView& states, const MatrixView& controls,
                 bool with_curvatures, Linearisation& out) const override {
    const Eigen::Index n = states.cols(), inputs = n + controls.cols();
    Matrix identity = Matrix::Zero(states.rows(), n * inputs);
    for (Eigen::Index i = 0; i < n; ++i) identity.col(i * inputs + i).setOnes();
    Matrix at = states, jacobian = identity, at_jacobian, own, chained;
    Linearisation rate;
    out.values = states;
    for (const ButcherStage& stage : stages_) {
      const bool first = &stage == stages_.data();
      rate_->linearise(steps, at, controls, with_curvatures && first, rate);
      if (with_curvatures && first) out.curvatures = dt_ * rate.curvatures;
      chained = own = rate.jacobian;
      for (Eigen::Index i = 0; !first && i < n; ++i) {
        chained.middleCols(i * inputs, n).setZero();
        for (Eigen::Index k = 0; k < n; ++k) {
          const auto lineariser = own.col(i * inputs + k).array();
          if ((lineariser == 0).all()) continue;
          chained.middleCols(i * inputs, inputs).array() +=
              at_jacobian.middleCols(k * inputs, inputs).array().colwise() * lineariser;
        }
      }
      out.values += stage.weight * rate.values;
      jacobian += stage.weight * chained;
      at = states + stage.lead * rate.values;
      at_jacobian = identity + stage.lead * chained;
    }
    out.jacobian = jacobian;
  }

 private:
  struct ButcherStage {
    double weight;  // of this stage's rate in the step
    double lead;    // how far along it the next stage looks
  };

  FunctionPtr rate_;
  double dt_;
  std::vector<ButcherStage> stages_;
};

}  // namespace

void Function::linearise(Steps steps, const MatrixView& states, const MatrixView& controls,
                         bool with_curvatures, Linearisation& out) const {
  const Eigen::Index count = states.rows(), n = states.cols(), inputs = n + controls.cols();
  const Eigen::Index copies = 1 + 2 * inputs;
  const double scale = difference_scale();
  Matrix points(count * copies, inputs), results(count * copies, outputs_), widths(count, inputs);
  for (Eigen::Index j = 0; j < inputs; ++j) {
    const Eigen::Map<const Vector> given(j < n ? states.col(j).data() : controls.col(j - n).data(),
                                         count);
    for (Eigen::Index copy = 0; copy < copies; ++copy)
      points.col(j).segment(copy * count, count) = given;
    auto ahead = points.col(j).segment((1 + 2 * j) * count, count);
    ahead += scale * kDifferenceStep * given.cwiseAbs().cwiseMax(1);
    widths.col(j) = ahead - given;  // the step that rounding left
    points.col(j).segment((2 + 2 * j) * count, count) -= widths.col(j);
  }
  evaluate(steps, points.leftCols(n), points.rightCols(inputs - n), results);
  if (difference_scale() != scale) {
    Function::linearise(steps, states, controls, with_curvatures, out);
    return;
  }

  out.values = results.topRows(count);
  out.jacobian.resize(count, outputs_ * inputs);
  if (with_curvatures) out.curvatures.resize(count, outputs_ * inputs);
  widths = widths.cwiseInverse();
  Eigen::ArrayXd up(count), down(count);
  for (int i = 0; i < outputs_; ++i) {
    const bool is_angle = std::find(angles_.begin(), angles_.end(), i) != angles_.end();
    const auto centre = out.values.col(i).array();
    for (Eigen::Index j = 0; j < inputs; ++j) {
      up = results.col(i).segment((1 + 2 * j) * count, count).array() - centre;
      down = centre - results.col(i).segment((2 + 2 * j) * count, count).array();
      if (is_angle) {
        up = up.unaryExpr(&wrapped);
        down = down.unaryExpr(&wrapped);
      }
      const auto inverse = widths.col(j).array();
      out.jacobian.col(i * inputs + j) = 0.5 * (up + down) * inverse;
      if (!with_curvatures) continue;
      // Rounding must not pass for curvature.
      const auto noise = 64 * rounding() * (centre.abs() + 1);
      out.curvatures.col(i * inputs + j) =
          ((up - down).abs() > noise).select((up - down) * inverse.square(), 0);
    }
  }
}

FunctionPtr with_derivatives(FunctionPtr function, FunctionPtr derivatives) {
  return std::make_shared<WithDerivatives>(std::move(function), std::move(derivatives));
}

FunctionPtr integrated(FunctionPtr rate, double dt, bool runge_kutta) {
  return std::make_shared<Integrated>(std::move(rate), dt, runge_kutta);
}

}  // namespace pathep
