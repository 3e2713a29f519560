// A chain over the steps that lie ahead, kept in line with the model as time moves on.
// It writes each stage's dynamics, costs and limits, and the margins for its distance ahead.
// The linear limits take the first rows of a stage; the model's other constraints follow in order.
#pragma once

#include <memory>
#include <vector>

#include "chain/chain.hpp"
#include "control/controller.hpp"
#include "control/formulation.hpp"
#include "control/path.hpp"

namespace pathep {

class Window {
 public:
  explicit Window(std::shared_ptr<const Formulation> formulation);

  bool covers(Step step) const { return step >= front_ && step < front_ + chain_.length(); }
  // Moves the front to the situation's step. Returns false if no site could be kept.
  bool move_to(const Situation& situation);
  void forget() { chain_.clear(); }
  // Takes over the sites of the linear rows that `other` has too.
  void inherit(Window& other);

  // Writes the bounds of the first `count` stages again, from their limits and margins.
  void write_bounds(int count);

  // The first stage with limits that exclude each other, or −1.
  int first_contradiction() const;

  // Resets the costs that factors add to. Margins that depend on the plan are worked out again only
  // if `live`: all of them if `all`, and otherwise the near and the new ones and a few in turn.
  void begin_refit(bool live, bool all);
  bool margins_are_live() const { return margins_live_; }
  bool all_margins_due() const { return margins_live_ && all_margins_; }
  // Sets stage i to x[i+1] = slopes (x[i], u[i]) + offset. Returns whether the slopes changed.
  bool write_dynamics(int i, const Eigen::Map<const RowMatrix>& slopes, const VectorView& offset);
  void measure_feedback() { margins_.measure_feedback(plant(), front_); }
  void refit_linear_margins();
  // Sets a row to keep g within `limit`, where g has `value` and `slopes` on the nominal path. The
  // slopes are in x[i+1] and then, optionally, u[i]. The site keeps its place in g, so it moves
  // with the bound when the row turns. Returns whether the row changed.
  bool write_row(int i, int row, const Path& nominal, double value, const VectorView& slopes,
                 Interval limit);
  // Leaves a row open, with no site and no margin, until it is written again.
  void clear_row(int i, int row);
  // The margin that a limit on on_state·x[i+1] would have.
  Margin margin_of(int i, const VectorView& on_state);

  const Formulation& formulation() const { return *formulation_; }
  Chain& chain() { return chain_; }
  const Vector& start() const { return start_; }  // the chain's first state
  Step front() const { return front_; }
  const Margin& margin(int i, int row) { return state_of(i, row).margin; }
  // The control of stage i at the chain's last means.
  void mean_control(int i, Eigen::Ref<Vector> out);
  // Propagates the means, and copies them out.
  void read_path(Path& path);

  void archive(Archive& archive);

 private:
  struct Slot {
    Step step = -1;  // whose data it holds
    bool contradictory = false;
  };
  struct RowState {
    Margin margin;
    double offset = 0;  // the constraint's value less the row's
    bool has_margin = false;
  };
  // A nonlinear plant's Jacobians, a row per slot.
  struct Slopes final : Jacobians {
    Eigen::Map<const RowMatrix> by_state(Step step) const override {
      return {of_state.row(step % of_state.rows()).data(), states, states};
    }
    Eigen::Map<const RowMatrix> by_control(Step step) const override {
      return {of_control.row(step % of_control.rows()).data(), states, controls};
    }
    int states = 0, controls = 0;
    RowMatrix of_state, of_control;
  };

  void append();
  void load(int i);
  void start_like_previous_stage(int i);
  void set_start(const Situation& situation);
  void set_limit(int i, int row, Interval limit, const Margin& margin);
  bool margin_is_due(int i, int row);
  const Jacobians& plant() const;
  RowState& state_of(int i, int row) {
    return row_states_[std::size_t(chain_.slot(i)) * chain_.shape().rows + row];
  }

  std::shared_ptr<const Formulation> formulation_;
  Chain chain_;
  StageWriter writer_;
  LinearLimits limits_;
  Margins margins_;
  Slopes slopes_;
  std::vector<Slot> slots_;
  std::vector<RowState> row_states_;
  Vector start_, direction_, control_;
  Step front_ = 0, end_written_ = -1;
  int changing_stages_ = 1;  // the leading ones, whose bounds change when the front moves
  bool shared_parts_written_ = false, any_contradiction_ = false;
  bool margins_live_ = false, all_margins_ = false;
};

}  // namespace pathep
