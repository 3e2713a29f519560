#include "sqp/plant_lineariser.hpp"

#include <algorithm>
#include <cmath>

namespace pathep {
namespace {

constexpr int kFeedbackPeriod = 16;  // steps between sizings of the control reserve

// Moves a quadratic cost's target by whole turns, to the nearest to `state`.
template <class Row>
void turn_target(const Problem& problem, const Quadratic& cost, Step step, double temperature,
                 const Row& state, Chain::VectorMap pull) {
  if (cost.empty()) return;
  for (const int angle : problem.angles) {
    const double error = state[angle] - cost.target.vector(step)[angle];
    pull.head(problem.states) +=
        cost.weight.matrix(step).col(angle) * ((error - wrapped(error)) / temperature);
  }
}

}  // namespace

Change PlantLineariser::refit(LinearisedQp& qp, const Refit& refit) {
  const Problem& problem = qp.transcription().problem();
  const double temperature = qp.transcription().passive().temperature();
  const int n = problem.states, m = problem.controls;
  const Moves moves = refit.nominal.moves();
  Chain& chain = qp.chain();
  problem.nonlinear->linearise(moves.steps, moves.from, moves.controls, !refit.cold,
                               linearisation_);

  Change change;
  for (int i = 0; i < chain.length(); ++i) {
    const Eigen::Map<const RowMatrix> jacobian(linearisation_.jacobian.row(i).data(), n, n + m);
    offset_ = linearisation_.values.row(i);
    for (const int angle : problem.nonlinear->angles()) {
      offset_[angle] = moves.to(i, angle) + wrapped(offset_[angle] - moves.to(i, angle));
    }
    const double size = offset_.cwiseAbs().maxCoeff() + moves.controls.row(i).cwiseAbs().maxCoeff();
    for (int j = 0; j < n; ++j) offset_ -= jacobian.col(j) * moves.from(i, j);
    for (int j = 0; j < m; ++j) offset_ -= jacobian.col(n + j) * moves.controls(i, j);
    old_offset_ = chain.offset(i);
    change.altered |= qp.write_dynamics(i, jacobian, offset_);
    change.altered |= (chain.offset(i) - old_offset_).cwiseAbs().maxCoeff() > 1e-8 * size;
    turn_target(problem, problem.state_cost, moves.steps[i], temperature, moves.to.row(i),
                chain.shift(i));
  }
  turn_target(problem, problem.end_cost, 0, temperature, moves.to.row(chain.length() - 1),
              chain.end_shift());
  change.altered |= !problem.angles.empty();
  if (!refit.cold) add_springs(qp, refit.nominal);
  if (qp.margins_are_live() && (qp.all_margins_due() || qp.front() % kFeedbackPeriod == 0)) {
    qp.measure_feedback();
  }
  qp.refit_linear_margins();
  return change;
}

void PlantLineariser::add_springs(LinearisedQp& qp, const Path& nominal) {
  const Problem& problem = qp.transcription().problem();
  const int n = problem.states, m = problem.controls;
  Chain& chain = qp.chain();
  if (costates_.rows() == 0) return;
  const int inputs = chain.shape().states > n ? n + m : n;  // the control only if the chain has it
  for (int i = 0; i < chain.length(); ++i) {
    const Eigen::Map<const RowMatrix> curvatures(linearisation_.curvatures.row(i).data(), n, n + m);
    const auto costate =
        costates_.row(std::clamp<Step>(qp.front() + i - observed_front_, 0, costates_.rows() - 1));
    for (int j = i > 0 ? 0 : n; j < inputs; ++j) {
      const double stiffness = std::max(costate.head(n).dot(curvatures.col(j)), 0.0);
      if (!(stiffness > 0 && stiffness < kInfinity)) continue;
      const int stage = j < n ? i - 1 : i;
      chain.precision(stage)(j, j) += stiffness;
      chain.shift(stage)[j] +=
          stiffness * (j < n ? nominal.states()(i, j) : nominal.controls()(i, j - n));
    }
  }
}

void PlantLineariser::observe(LinearisedQp& qp) {
  Chain& chain = qp.chain();
  costates_.resize(chain.length(), chain.shape().states);
  for (int i = 0; i < chain.length(); ++i) chain.costate(i, costates_.row(i).transpose());
  observed_front_ = qp.front();
}

}  // namespace pathep
