// A window that factors can also write to: a nonlinear plant's Jacobians, and the rows of limits
// that are not linear, each with its margin along the current plan.
#pragma once

#include <memory>

#include "transcription/horizon_qp.hpp"

namespace pathep {

class LinearisedQp : public HorizonQp {
 public:
  explicit LinearisedQp(std::shared_ptr<const Transcription> transcription);

  // Resets the costs that factors add to. Margins that depend on the plan are worked out again only
  // if `live`: all of them if `all`, and otherwise the near and the new ones and a few in turn.
  void begin_refit(bool live, bool all);
  bool margins_are_live() const { return margins_live_; }
  bool all_margins_due() const { return margins_live_ && all_margins_; }
  // Sets stage i to x[i+1] = slopes (x[i], u[i]) + offset. Returns whether the slopes changed.
  bool write_dynamics(int i, const Eigen::Map<const RowMatrix>& jacobian, const VectorView& offset);
  void measure_feedback() { tightening_.measure_feedback(plant(), front_); }
  void refit_linear_margins();
  // Sets a row to keep g within `limit`, where g has `value` and `slopes` on the nominal path. The
  // slopes are in x[i+1] and then, optionally, u[i]. The site keeps its place in g, so it moves
  // with the bound when the row turns. `is_edge` marks an obstacle's. Returns whether the row
  // changed.
  bool write_row(int i, int row, const Path& nominal, double value, const VectorView& jacobian,
                 Interval limit, bool is_edge = false);
  // Leaves a row open, with no site and no margin, until it is written again.
  void clear_row(int i, int row);
  // The margin that a limit on on_state·x[i+1] would have.
  BackOff margin_of(int i, const VectorView& on_state);

  void archive(Archive& archive);

 private:
  // A nonlinear plant's Jacobians, a row per slot.
  struct Jacobian final : Jacobians {
    Eigen::Map<const RowMatrix> by_state(Step step) const override {
      return {of_state.row(step % of_state.rows()).data(), states, states};
    }
    Eigen::Map<const RowMatrix> by_control(Step step) const override {
      return {of_control.row(step % of_control.rows()).data(), states, controls};
    }
    int states = 0, controls = 0;
    RowMatrix of_state, of_control;
  };

  bool margin_is_due(int i, int row);
  const Jacobians& plant() const;

  Jacobian jacobian_;
  Vector direction_;
  bool margins_live_ = false, all_margins_ = false;
};

}  // namespace pathep
