// A chain over the steps that lie ahead, kept in line with the problem as time moves on.
// It writes each stage's linear dynamics, quadratic costs and linear limits, and the margins for
// its distance ahead. The linear limits take the first rows of a stage; the problem's other
// constraints follow in order.
#pragma once

#include <memory>
#include <vector>

#include "controller/controller.hpp"
#include "problem/path.hpp"
#include "riccati/chain.hpp"
#include "transcription/transcription.hpp"

namespace pathep {

class HorizonQp {
 public:
  explicit HorizonQp(std::shared_ptr<const Transcription> transcription);

  bool covers(Step step) const { return step >= front_ && step < front_ + chain_.length(); }
  // Moves the front to the situation's step. Returns false if no site could be kept.
  bool move_to(const InitialCondition& initial);
  void forget() { chain_.clear(); }
  // Takes over the sites of the linear rows that `other` has too.
  void inherit(HorizonQp& other);

  // Writes the bounds of the first `count` stages again, from their limits and margins.
  void write_bounds(int count);

  // Bounds the rows that the control moves only faintly by their true limits, if the mean path
  // breaks one of those and none that is wholly out of reach. Returns whether it did.
  bool bound_faint_rows();

  // The first stage with limits that exclude each other, or −1.
  int first_contradiction() const;

  const Transcription& transcription() const { return *transcription_; }
  Chain& chain() { return chain_; }
  const Vector& start() const { return start_; }  // the chain's first state
  Step front() const { return front_; }
  const BackOff& margin(int i, int row) { return state_of(i, row).margin; }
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
    BackOff margin;
    double offset = 0;  // the constraint's value less the row's
    bool has_margin = false;
  };

  void archive_stages(Archive& archive);
  void append();
  void load(int i);
  void start_like_previous_stage(int i, int rows);
  bool last_stage_is_like_tail();
  void set_start(const InitialCondition& initial);
  void set_limit(int i, int row, Interval limit, const BackOff& margin);
  RowState& state_of(int i, int row) {
    return row_states_[std::size_t(chain_.slot(i)) * chain_.shape().rows + row];
  }

  std::shared_ptr<const Transcription> transcription_;
  Chain chain_;
  StageWriter writer_;
  LinearLimits limits_;
  Tightening tightening_;
  std::vector<Slot> slots_;
  std::vector<RowState> row_states_;
  Vector start_, control_;
  Step front_ = 0, end_written_ = -1;
  int changing_stages_ = 1;  // the leading ones, whose bounds change when the front moves
  bool shared_parts_written_ = false, any_contradiction_ = false;
};

}  // namespace pathep
