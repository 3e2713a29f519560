// A user's function of the state and the control, called on many points at once.
// Points are the rows of column-major matrices. A function of the state alone ignores `controls`.
// A value that is NaN, or infinite where that is not allowed, throws OutsideDomain.
// Calls are thread-safe.
#pragma once

#include <memory>
#include <stdexcept>
#include <vector>

#include "base/types.hpp"

namespace pathep {

// Thrown where a function has no value: it gave NaN or an infinity, or reported a failure.
struct OutsideDomain : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// Point i belongs to step first + i % period: one step for all, or one point per step of a path.
struct Steps {
  Step first = 0;
  Eigen::Index period = 1;

  Step operator[](Eigen::Index point) const { return first + point % period; }
};

// How far to differentiate: also twice in each input by itself, or in every pair of inputs.
enum class Order : std::uint8_t { kFirst, kDiagonal, kSecond };

// A row per point. A row of `jacobian`, or of a diagonal `hessian`, is an
// outputs × (states + controls) matrix, row by row; a full `hessian` has a square for each output.
struct Linearisation {
  Matrix values;
  RowMatrix jacobian, hessian;
  // What differences have learnt: the share of the default step that each input can take.
  Eigen::ArrayXd step_shares;
};

class Function {
 public:
  // Differences in the outputs listed in `angles` are taken the short way round.
  explicit Function(int outputs, std::vector<int> angles = {})
      : outputs_(outputs), angles_(std::move(angles)) {}
  virtual ~Function() = default;

  int outputs() const { return outputs_; }
  const std::vector<int>& angles() const { return angles_; }
  virtual bool calls_interpreter() const = 0;
  // Whether it has been seen to answer in single precision, which takes wider differences.
  virtual bool is_single() const { return false; }
  double rounding() const { return is_single() ? 0x1p-23 : kEpsilon; }

  virtual void evaluate(Steps steps, const MatrixView& states, const MatrixView& controls,
                        Eigen::Ref<Matrix> out) const = 0;
  // By central differences, unless overridden. steps.period must divide the points.
  virtual void linearise(Steps steps, const MatrixView& states, const MatrixView& controls,
                         Order order, Linearisation& out) const;

 private:
  int outputs_;
  std::vector<int> angles_;
};

using FunctionPtr = std::shared_ptr<const Function>;

// `derivatives` gives the Jacobian, and may go on with the diagonal second derivatives.
FunctionPtr with_derivatives(FunctionPtr function, FunctionPtr derivatives);
// One step of dx/dt = rate(x, u), by Euler's method or the classical Runge–Kutta one.
FunctionPtr integrated(FunctionPtr rate, double dt, bool runge_kutta);

// The angle in [−π, π] that differs by whole turns.
inline double wrapped(double angle) {
  return angle - 2 * M_PI * std::nearbyint(angle / (2 * M_PI));
}

// A vector as a batch of one point.
inline Eigen::Map<const Matrix> as_point(const VectorView& v) { return {v.data(), 1, v.size()}; }

}  // namespace pathep
