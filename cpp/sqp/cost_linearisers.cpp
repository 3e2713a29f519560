// A running cost given as a function, and the cost past the horizon of a problem with functions.
#include <algorithm>
#include <cmath>

#include "math/linear_algebra.hpp"
#include "sqp/lineariser.hpp"

namespace pathep {
namespace {

double scale_of_running_cost(const Transcription& transcription) {
  return transcription.problem().state_function_scale / transcription.passive().temperature();
}

Eigen::Map<Matrix> hessian_at(Linearisation& cost, Eigen::Index i) {
  return {cost.hessian.row(i).data(), cost.jacobian.cols(), cost.jacobian.cols()};
}

// Its second-order expansion, with negative curvature left out.
class RunningCostLineariser final : public CopyableLineariser<RunningCostLineariser> {
 public:
  Change refit(LinearisedQp& qp, const Iterate& iterate) override {
    const Problem& problem = qp.transcription().problem();
    const Moves moves = iterate.nominal.moves();
    const int n = problem.states;
    const double scale = scale_of_running_cost(qp.transcription());
    Linearisation& cost = qp.expansions().running_cost;
    problem.state_function->linearise(moves.steps, moves.to, moves.to.leftCols(0), Order::kSecond,
                                      cost);
    for (int i = 0; i < moves.to.rows(); ++i) {
      auto hessian = hessian_at(cost, i);
      hessian = positive_part(hessian);
      qp.chain().precision(i).topLeftCorner(n, n) += scale * hessian;
      qp.chain().shift(i).head(n) +=
          scale * (moves.to.row(i).lazyProduct(hessian) - cost.jacobian.row(i));
    }
    return {true};
  }

  void add_errors(LinearisedQp& qp, const Path& nominal, const Path& trial,
                  ModelErrors& errors) override {
    const Moves moves = trial.moves();
    Linearisation& cost = qp.expansions().running_cost;
    values_.resize(trial.length(), 1);
    qp.transcription().problem().state_function->evaluate(moves.steps, moves.to,
                                                          moves.to.leftCols(0), values_);
    values_ -= cost.values;
    for (int i = 0; i < trial.length(); ++i) {
      move_ = moves.to.row(i) - nominal.states().row(i + 1);
      values_(i, 0) -=
          cost.jacobian.row(i).dot(move_) + 0.5 * move_.dot(hessian_at(cost, i).lazyProduct(move_));
    }
    errors.cost += scale_of_running_cost(qp.transcription()) * values_.sum();
  }

 private:
  Matrix values_;
  Vector move_;
};

// The Riccati recursion of the expansions at the plan's end, taken only as far as they hold.
class PastHorizonLineariser final : public CopyableLineariser<PastHorizonLineariser> {
 public:
  Change refit(LinearisedQp& qp, const Iterate& iterate) override;
  void archive(Archive& archive) override {
    archive(point_, jacobian_, next_, local_.state, local_.gradient, local_.hessian, cost_);
  }

 private:
  bool is_stale(LinearisedQp& qp, const Path& nominal) const;
  void take_expansions(LinearisedQp& qp, const Path& nominal);
  Step trusted_steps(const Transcription& transcription, const Forecast& ahead, Step first) const;

  LocalModel local_;
  Vector point_, next_;  // (x, u) of the plant's expansion, and f there
  RowMatrix jacobian_;
  double cost_ = 0;
};

Vector last_point(const Path& path) {
  Vector point(path.states().cols() + path.controls().cols());
  point << path.states().row(path.length() - 1).transpose(),
      path.controls().bottomRows(1).transpose();
  return point;
}

// Errors count against what the expansions predict over the path's extent.
bool PastHorizonLineariser::is_stale(LinearisedQp& qp, const Path& nominal) const {
  const Problem& problem = qp.transcription().problem();
  const int n = problem.states, last = nominal.length() - 1;
  const double share = kSettings.terminal_cost.stale_error;
  Vector extent(n + problem.controls);
  extent << (nominal.states().colwise().maxCoeff() - nominal.states().colwise().minCoeff())
                .transpose(),
      (nominal.controls().colwise().maxCoeff() - nominal.controls().colwise().minCoeff())
          .transpose();
  const Vector end = nominal.states().row(last + 1);
  for (int i = 0; problem.nonlinear && i < n; ++i) {
    const auto slopes =
        qp.expansions().plant.jacobian.row(last).segment(i * extent.size(), extent.size());
    const double predicted =
        jacobian_.row(i).cwiseAbs().dot(extent) +
        (std::abs(jacobian_(i, i) - 1) - std::abs(jacobian_(i, i))) * extent[i];
    const double miss = end[i] + qp.expansions().defects(last, i) - next_[i] -
                        jacobian_.row(i).dot(last_point(nominal) - point_);
    const double error =
        (slopes - jacobian_.row(i)).cwiseAbs().dot(extent) + std::abs(miss) / share;
    if (error >
        share * predicted + kUnchanged * extent[i] + rounding_of_row(std::abs(end[i])) / share)
      return true;
  }
  if (!problem.state_function) return false;
  const Vector gradient =
      scale_of_running_cost(qp.transcription()) * qp.expansions().running_cost.jacobian.row(last);
  const Vector miss = gradient - local_.gradient - local_.hessian.lazyProduct(end - local_.state);
  const Vector predicted =
      local_.hessian.cwiseAbs().lazyProduct(extent.head(n)) + gradient.cwiseAbs();
  return miss.cwiseAbs().dot(extent.head(n)) > square(share) * predicted.dot(extent.head(n));
}

void PastHorizonLineariser::take_expansions(LinearisedQp& qp, const Path& nominal) {
  const Problem& problem = qp.transcription().problem();
  const int n = problem.states, m = problem.controls, last = nominal.length() - 1;
  local_.state = nominal.states().row(last + 1);
  local_.control = nominal.controls().row(last);
  if (problem.nonlinear) {
    point_ = last_point(nominal);
    next_ = local_.state + qp.expansions().defects.row(last).transpose();
    jacobian_ =
        Eigen::Map<const RowMatrix>(qp.expansions().plant.jacobian.row(last).data(), n, n + m);
    local_.dynamics.transition = Series(jacobian_.leftCols(n));
    local_.dynamics.input = Series(jacobian_.rightCols(m));
    local_.dynamics.offset = Series(next_ - jacobian_.lazyProduct(point_));
  }
  if (!problem.state_function) return;
  Linearisation& cost = qp.expansions().running_cost;
  const double scale = scale_of_running_cost(qp.transcription());
  cost_ = scale * cost.values(last, 0);
  local_.gradient = scale * cost.jacobian.row(last);
  local_.hessian = scale * hessian_at(cost, last);
}

// Holds the functions against their expansions where those lead. The plant's serves for as long as
// it errs by less than the change that it predicts.
Step PastHorizonLineariser::trusted_steps(const Transcription& transcription, const Forecast& ahead,
                                          Step first) const {
  const Problem& problem = transcription.problem();
  const int n = problem.states;
  const Eigen::Index count = ahead.points.rows();
  const Matrix states = ahead.points.leftCols(n);
  // A column for each state's change in a step, and one for the cost's change from the plan's end.
  Matrix predicted = Matrix::Zero(count, n + 1), errors = predicted;
  try {
    if (problem.nonlinear) {
      problem.nonlinear->evaluate({first}, states, ahead.points.rightCols(problem.controls),
                                  errors.leftCols(n));
      predicted.leftCols(n) = (ahead.points.rowwise() - point_.transpose())
                                  .lazyProduct(jacobian_.transpose())
                                  .rowwise() +
                              next_.transpose();
      errors.leftCols(n) -= predicted.leftCols(n);
      predicted.leftCols(n) -= states;
      for (const int angle : problem.nonlinear->angles())
        errors.col(angle) = errors.col(angle).unaryExpr(&wrapped);
    }
    if (problem.state_function) {
      problem.state_function->evaluate({first}, states, states.leftCols(0), errors.rightCols(1));
      const Matrix moves = states.rowwise() - local_.state.transpose();
      predicted.col(n) =
          moves.lazyProduct(local_.gradient) +
          0.5 * moves.lazyProduct(local_.hessian).cwiseProduct(moves).rowwise().sum();
      errors.col(n) = scale_of_running_cost(transcription) * errors.col(n).array() - cost_ -
                      predicted.col(n).array();
    }
  } catch (const OutsideDomain&) {
    return 0;
  }
  Eigen::ArrayXd allowed(n + 1);
  allowed << local_.state.cwiseAbs(), std::abs(cost_);
  predicted.col(n) *= kSettings.terminal_cost.trusted_cost_error;
  allowed =
      rounding_of_row(1) * allowed + predicted.cwiseAbs().colwise().maxCoeff().transpose().array();
  // A cost that is far from quadratic would draw the plan's end to a minimum that is not there.
  if (!(errors.col(n).array().abs() <= allowed[n]).all()) return 0;
  for (Eigen::Index k = 0; k < count; ++k) {
    if (!(errors.row(k).transpose().array().abs() <= allowed).all()) return (Step{1} << k) / 2;
  }
  return ahead.lookahead;
}

Change PastHorizonLineariser::refit(LinearisedQp& qp, const Iterate& iterate) {
  const Transcription& transcription = qp.transcription();
  const Step end = qp.front() + qp.chain().length();
  if (transcription.has_end_cost(end)) return {};
  if (qp.local_terminal_cost().covers(end) &&
      !(iterate.may_change_objective && is_stale(qp, iterate.nominal)))
    return {};
  take_expansions(qp, iterate.nominal);
  const Step lookahead = trusted_steps(transcription, forecast(transcription, local_, end), end);
  qp.set_terminal_cost({transcription, local_, end, lookahead}, lookahead);
  qp.write_end(qp.chain());
  return {true};
}

}  // namespace

std::unique_ptr<Lineariser> linearise_running_cost() {
  return std::make_unique<RunningCostLineariser>();
}
std::unique_ptr<Lineariser> linearise_past_horizon() {
  return std::make_unique<PastHorizonLineariser>();
}

}  // namespace pathep
