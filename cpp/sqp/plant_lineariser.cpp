// Nonlinear dynamics, to first order along the nominal path. That drops costate·f'' from the
// Lagrangian's Hessian, without which steps overshoot wherever the plant turns; its diagonal is
// kept.
#include <cmath>

#include "sqp/lineariser.hpp"

namespace pathep {
namespace {

void subtract_next_states(const Problem& problem, const Path& path, Matrix& values) {
  values -= path.states().bottomRows(path.length());
  for (const int angle : problem.nonlinear->angles())
    values.col(angle) = values.col(angle).unaryExpr(&wrapped);
}

class PlantLineariser final : public CopyableLineariser<PlantLineariser> {
 public:
  Change refit(LinearisedQp& qp, const Iterate& iterate) override;

  void add_errors(LinearisedQp& qp, const Path& /*nominal*/, const Path& trial,
                  ModelErrors& errors) override {
    const Problem& problem = qp.transcription().problem();
    const Moves moves = trial.moves();
    errors.defects.resize(trial.length(), problem.states);
    problem.nonlinear->evaluate(moves.steps, moves.from, moves.controls, errors.defects);
    subtract_next_states(problem, trial, errors.defects);
  }

 private:
  Vector offset_;
};

Change PlantLineariser::refit(LinearisedQp& qp, const Iterate& iterate) {
  const Problem& problem = qp.transcription().problem();
  const double temperature = qp.transcription().passive().temperature();
  const int n = problem.states, m = problem.controls;
  const Moves moves = iterate.nominal.moves();
  Chain& chain = qp.chain();
  Linearisation& local = qp.expansions().plant;
  Matrix& defects = qp.expansions().defects;
  problem.nonlinear->linearise(moves.steps, moves.from, moves.controls,
                               iterate.cold ? Order::kFirst : Order::kDiagonal, local);
  subtract_next_states(problem, iterate.nominal, defects = local.values);

  // After the first iteration, an unchanged Jacobian and no defect mean an unchanged plant.
  Change change{!problem.angles.empty()};
  for (int j = 0; j < n; ++j) {
    const Interval span{moves.to.col(j).minCoeff(), moves.to.col(j).maxCoeff()};
    change.altered |=
        defects.col(j).cwiseAbs().maxCoeff() >
        kUnchanged * span.width() + rounding_of_row(std::max(span.upper, -span.lower));
  }
  for (int i = 0; i < chain.length(); ++i) {
    const Eigen::Map<const RowMatrix> jacobian(local.jacobian.row(i).data(), n, n + m);
    offset_ = moves.to.row(i) + defects.row(i);
    for (int j = 0; j < n + m; ++j)
      offset_ -= jacobian.col(j) * (j < n ? moves.from(i, j) : moves.controls(i, j - n));
    change.altered |= qp.write_dynamics(i, jacobian, offset_);
    turn_target(problem, problem.state_cost, moves.steps[i], temperature, moves.to.row(i),
                chain.shift(i));
    if (iterate.cold) continue;
    const Eigen::Map<const RowMatrix> hessian(local.hessian.row(i).data(), n, n + m);
    for (int j = i > 0 ? 0 : n; j < n + m; ++j)
      qp.add_curvature(j < n ? i - 1 : i, j, qp.costate(i).head(n).dot(hessian.col(j)),
                       iterate.nominal);
  }
  if (qp.transcription().has_end_cost(qp.front() + chain.length()))
    turn_target(problem, problem.end_cost, 0, temperature, moves.to.row(chain.length() - 1),
                chain.end_shift());
  qp.refit_linear_responses();
  return change;
}

}  // namespace

std::unique_ptr<Lineariser> linearise_plant() { return std::make_unique<PlantLineariser>(); }

}  // namespace pathep
