#include "problem/function.hpp"

#include <cmath>
#include <utility>

namespace pathep {
namespace {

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

  void linearise(Steps steps, const MatrixView& states, const MatrixView& controls, Order order,
                 Linearisation& out) const override {
    const Eigen::Index size = outputs() * (states.cols() + controls.cols());
    Matrix all(states.rows(), derivatives_->outputs());
    derivatives_->evaluate(steps, states, controls, all);
    if (order == Order::kSecond || (order == Order::kDiagonal && all.cols() == size)) {
      function_->linearise(steps, states, controls, order, out);
    } else {
      out.values.resize(states.rows(), outputs());
      function_->evaluate(steps, states, controls, out.values);
      if (order == Order::kDiagonal) out.hessian = all.rightCols(size);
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
  void linearise(Steps steps, const MatrixView& states, const MatrixView& controls, Order order,
                 Linearisation& out) const override {
    const Eigen::Index n = states.cols(), inputs = n + controls.cols();
    Matrix identity = Matrix::Zero(states.rows(), n * inputs);
    for (Eigen::Index i = 0; i < n; ++i) identity.col(i * inputs + i).setOnes();
    Matrix at = states, jacobian = identity, at_jacobian, own, chained;
    Linearisation rate;
    rate.step_shares = out.step_shares;
    out.values = states;
    for (const ButcherStage& stage : stages_) {
      const bool first = &stage == stages_.data();
      rate_->linearise(steps, at, controls, first ? order : Order::kFirst, rate);
      if (first && order != Order::kFirst) out.hessian = dt_ * rate.hessian;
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
    out.step_shares = rate.step_shares;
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

FunctionPtr with_derivatives(FunctionPtr function, FunctionPtr derivatives) {
  return std::make_shared<WithDerivatives>(std::move(function), std::move(derivatives));
}

FunctionPtr integrated(FunctionPtr rate, double dt, bool runge_kutta) {
  return std::make_shared<Integrated>(std::move(rate), dt, runge_kutta);
}

}  // namespace pathep
