// A chain over the steps that lie ahead, kept in line with the model as time moves on.
// It writes each stage's linear dynamics, quadratic costs and linear limits, and the margins for
// its distance ahead. The linear limits take the first rows of a stage; the model's other
// constraints follow in order.
#pragma once

#include <memory>
#include <vector>

#include "chain/chain.hpp"
#include "control/controller.hpp"
#include "control/formulation.hpp"
#include "control/path.hpp"

namespace pathep {

class LinearWindow {
 public:
  explicit LinearWindow(std::shared_ptr<const Formulation> formulation);

  bool covers(Step step) const { return step >= front_ && step < front_ + chain_.length(); }
  // Moves the front to the situation's step. Returns false if no site could be kept.
  bool move_to(const Situation& situation);
  void forget() { chain_.clear(); }
  // Takes over the sites of the linear rows that `other` has too.
  void inherit(LinearWindow& other);

  // Writes the bounds of the first `count` stages again, from their limits and margins.
  void write_bounds(int count);

  // Bounds the rows that the control moves only faintly by their true limits, if the mean path
  // breaks one of those and none that is wholly out of reach. Returns whether it did.
  bool bound_faint_rows();

  // The first stage with limits that exclude each other, or −1.
  int first_contradiction() const;

  const Formulation& formulation() const { return *formulation_; }
  Chain& chain() { return chain_; }
  const Vector& start() const { return start_; }  // the chain's first state
  Step front() const { return front_; }
  const Margin& margin(int i, int row) { return state_of(i, row).margin; }
  // The control of stage i at the chain's last means.
  void mean_control(int i, Eigen::Ref<Vector> out);
  // Propagates the means, and copies them out.
  void read_path(Path& path);

 protected:
  struct Slot {
    Step step = -1;  // whose data it holds
    bool contradictory = false;
  };
  struct RowState {
    Margin margin;
    double offset = 0;  // the constraint's value less the row's
    bool has_margin = false;
  };

  void archive_stages(Archive& archive);
  void append();
  void load(int i);
  void start_like_previous_stage(int i, int rows);
  bool last_stage_is_like_tail();
  void set_start(const Situation& situation);
  void set_limit(int i, int row, Interval limit, const Margin& margin);
  RowState& state_of(int i, int row) {
    return row_states_[std::size_t(chain_.slot(i)) * chain_.shape().rows + row];
  }

  std::shared_ptr<const Formulation> formulation_;
  Chain chain_;
  StageWriter writer_;
  LinearLimits limits_;
  Margins margins_;
  std::vector<Slot> slots_;
  std::vector<RowState> row_states_;
  Vector start_, control_;
  Step front_ = 0, end_written_ = -1;
  int changing_stages_ = 1;  // the leading ones, whose bounds change when the front moves
  bool shared_parts_written_ = false, any_contradiction_ = false;
};

}  // namespace pathep
