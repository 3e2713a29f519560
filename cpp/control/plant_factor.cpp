#include "control/plant_factor.hpp"

#include <algorithm>
#include <cmath>

namespace pathep {
namespace {

constexpr int kFeedbackPeriod = 16;  // steps between sizings of the control reserve

// Moves a quadratic cost's target by whole turns, to the nearest to `state`.
template <class Row>
void turn_target(const Model& model, const Quadratic& cost, Step step, double temperature,
                 const Row& state, Chain::VectorMap pull) {
  if (cost.empty()) return;
  for (const int angle : model.angles) {
    const double error = state[angle] - cost.target.vector(step)[angle];
    pull.head(model.states) +=
        cost.weight.matrix(step).col(angle) * ((error - wrapped(error)) / temperature);
  }
}

}  // namespace

Change PlantFactor::refit(Window& window, const Refit& refit) {
  const Model& model = window.formulation().model();
  const double temperature = window.formulation().prior().temperature();
  const int n = model.states, m = model.controls;
  const Moves moves = refit.nominal.moves();
  Chain& chain = window.chain();
  model.nonlinear->linearise(moves.steps, moves.from, moves.controls, !refit.cold, linearisation_);

  Change change;
  for (int i = 0; i < chain.length(); ++i) {
    const Eigen::Map<const RowMatrix> slopes(linearisation_.slopes.row(i).data(), n, n + m);
    offset_ = linearisation_.values.row(i);
    for (const int angle : model.nonlinear->angles()) {
      offset_[angle] = moves.to(i, angle) + wrapped(offset_[angle] - moves.to(i, angle));
    }
    const double size = offset_.cwiseAbs().maxCoeff() + moves.controls.row(i).cwiseAbs().maxCoeff();
    for (int j = 0; j < n; ++j) offset_ -= slopes.col(j) * moves.from(i, j);
    for (int j = 0; j < m; ++j) offset_ -= slopes.col(n + j) * moves.controls(i, j);
    old_offset_ = chain.offset(i);
    change.altered |= window.write_dynamics(i, slopes, offset_);
    change.altered |= (chain.offset(i) - old_offset_).cwiseAbs().maxCoeff() > 1e-8 * size;
    turn_target(model, model.state_cost, moves.steps[i], temperature, moves.to.row(i),
                chain.pull(i));
  }
  turn_target(model, model.end_cost, 0, temperature, moves.to.row(chain.length() - 1),
              chain.end_pull());
  change.altered |= !model.angles.empty();
  if (!refit.cold) add_springs(window, refit.nominal);
  if (window.margins_are_live() &&
      (window.all_margins_due() || window.front() % kFeedbackPeriod == 0)) {
    window.measure_feedback();
  }
  window.refit_linear_margins();
  return change;
}

void PlantFactor::add_springs(Window& window, const Path& nominal) {
  const Model& model = window.formulation().model();
  const int n = model.states, m = model.controls;
  Chain& chain = window.chain();
  if (costates_.rows() == 0) return;
  const int inputs = chain.shape().states > n ? n + m : n;  // the control only if the chain has it
  for (int i = 0; i < chain.length(); ++i) {
    const Eigen::Map<const RowMatrix> curvatures(linearisation_.curvatures.row(i).data(), n, n + m);
    const auto costate = costates_.row(
        std::clamp<Step>(window.front() + i - observed_front_, 0, costates_.rows() - 1));
    for (int j = i > 0 ? 0 : n; j < inputs; ++j) {
      const double stiffness = std::max(costate.head(n).dot(curvatures.col(j)), 0.0);
      if (!(stiffness > 0 && stiffness < kInfinity)) continue;
      const int stage = j < n ? i - 1 : i;
      chain.weight(stage)(j, j) += stiffness;
      chain.pull(stage)[j] +=
          stiffness * (j < n ? nominal.states()(i, j) : nominal.controls()(i, j - n));
    }
  }
}

void PlantFactor::observe(Window& window) {
  Chain& chain = window.chain();
  costates_.resize(chain.length(), chain.shape().states);
  for (int i = 0; i < chain.length(); ++i) chain.costate(i, costates_.row(i).transpose());
  observed_front_ = window.front();
}

}  // namespace pathep
