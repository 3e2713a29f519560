// A horizon's QP that linearisers can also write to: a nonlinear plant's Jacobians, the rows of
// limits that are not linear, each with its back-off along the plan, and the Lagrangian's
// curvature.
#pragma once

#include <memory>

#include "qp/solver.hpp"
#include "transcription/horizon_qp.hpp"

namespace pathep {

inline constexpr double kUnchanged = 1e-9;  // relative; about the error of a differenced slope

// A limit on g(x[i+1], u[i]), with g's value and slopes on the nominal path. The slopes in the
// control may be left out.
struct LinearisedRow {
  double value;
  VectorView slopes;
  Interval limit;
  RowSource source;
  Enforcement enforcement;
};

class LinearisedQp : public HorizonQp {
 public:
  // What the linearisers of the plant and of the running cost last found, a row per stage.
  struct Expansions {
    Linearisation plant, running_cost;
    Matrix defects;  // f(x[i], u[i]) − x[i+1] on the nominal path
  };

  explicit LinearisedQp(std::shared_ptr<const Transcription> transcription);

  // Resets the costs that linearisers add to. Responses that depend on the plan are worked out
  // again only if `live`: all of them if `all`, and otherwise the near and the new ones and a few
  // in turn.
  void begin_linearising(bool live, bool all);
  // Sets stage i to x[i+1] = jacobian (x[i], u[i]) + offset. Returns whether the Jacobian changed.
  bool write_dynamics(int i, const Eigen::Map<const RowMatrix>& jacobian, const VectorView& offset);
  void refit_linear_responses();
  // The site keeps its place in g, so it moves with the bound when the row turns. Returns whether
  // the row changed.
  bool write_row(int i, int index, const Path& nominal, const LinearisedRow& given);
  // Holds one entry of the last state inside an interval, by a margin alone: to miss it is no
  // failure.
  void write_end_row(int index, int state, Interval limit, const Path& nominal);
  // Leaves a row open, with no site and no back-off, until it is written again.
  void clear_row(int i, int index);
  // Adds a second derivative of the Lagrangian in entry j of (x[i+1], u[i]), if it is positive.
  void add_curvature(int i, int j, double curvature, const Path& nominal);
  // Its model holds for so many steps past the horizon.
  void set_terminal_cost(TerminalCost cost, Step trusted_steps) {
    local_terminal_cost_ = std::move(cost);
    trusted_steps_ = trusted_steps;
  }
  // Notes the multipliers of the dynamics, after a solve.
  void note_costates(Solver& solver);

  Expansions& expansions() { return expansions_; }
  const TerminalCost& local_terminal_cost() const { return local_terminal_cost_; }
  const RowMatrix& added_curvature() const { return curvature_; }
  // The slope of the cost to go in x[i+1], at the last solve that had that step or an earlier one.
  auto costate(int i) const {
    return costates_.row(std::clamp<Step>(front_ + i - costates_front_, 0, costates_.rows() - 1));
  }
  // That which a limit on on_state·x[i+1] would have.
  RowResponse response_of(int i, const VectorView& on_state);

  void archive(Archive& archive);

 private:
  bool response_is_due(int i, int index);
  RowResponse response_of_direction(int i);

  Expansions expansions_;
  RowMatrix curvature_, costates_;
  Step costates_front_ = 0;
  Vector direction_;
  bool responses_live_ = false, all_responses_ = false;
};

}  // namespace pathep
