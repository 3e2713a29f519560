// A chain and its rows over the steps that lie ahead, kept in line with the problem as time moves
// on. It writes each stage's linear dynamics, quadratic costs and linear limits, and the back-offs
// for its distance ahead. It is the only writer of the rows.
#pragma once

#include <memory>
#include <vector>

#include "problem/initial_condition.hpp"
#include "problem/path.hpp"
#include "qp/row.hpp"
#include "transcription/stage_writer.hpp"

namespace pathep {

class HorizonQp {
 public:
  explicit HorizonQp(std::shared_ptr<const Transcription> transcription);

  bool covers(Step step) const { return step >= front_ && step < front_ + chain_.length(); }
  // Moves the front to the initial step. Returns false if no site could be kept.
  bool move_to(const InitialCondition& initial);
  void forget() { chain_.clear(); }
  // Takes over the sites of the linear rows that `other` has too.
  void inherit(HorizonQp& other);

  // Room for feedback is kept only once a limit on the state has come near. Whether that is in
  // doubt; and, from the chain's means, deciding it, which returns whether the rows changed.
  bool may_need_no_reserves() const {
    return has_reserves_ && !(reserves_ == Reserves::kAll && decided_);
  }
  bool decide_reserves();

  // Gives each row of a stage a price at most this, over λ, in place of the last; ∞ leaves it be.
  void soften(const Vector& prices);

  // The first stage with limits that exclude each other, or −1.
  int first_contradiction() const;
  // Whether an interval is too narrow for the back-off at the nearest step that has one.
  bool cuts_a_back_off() const { return cuts_a_back_off_; }
  // At the chain's means.
  MarginKept margin_kept();

  const Transcription& transcription() const { return *transcription_; }
  Chain& chain() { return chain_; }
  const Rows& rows() const { return rows_; }
  const Row& row(int i, int index) const { return rows_[chain_.index(i, index)]; }
  const BackOff& back_off(int i, int index) const {
    return states_[chain_.index(i, index)].back_off;
  }
  const Vector& start() const { return start_; }  // the chain's first state
  bool has_previous() const { return has_previous_; }
  Step front() const { return front_; }
  // Puts on a chain's last state the end cost, or the cost of the steps still to come.
  void write_end(Chain& chain) const;
  // The latter at the chain's mean, over λ; 0 if the end cost applies.
  double terminal_cost();

  // The control of stage i, and the whole path, at the means of this chain or of a copy.
  void mean_control(Chain& chain, int i, Eigen::Ref<Vector> out) const;
  void read_path(Chain& chain, Path& path);

 protected:
  struct Slot {
    Step step = -1;  // whose data it holds
    bool contradictory = false;
  };
  struct RowState {
    BackOff back_off;
    double offset = 0;         // the constraint's value less the row's
    double price = kInfinity;  // the problem's own, over λ
    RowSource source;          // of a row that is not linear
    bool has_back_off = false, on_control = false;
  };

  void archive_stages(Archive& archive);
  void set_limit(int i, int index, Interval limit, const BackOff& back_off);
  RowState& state_of(int i, int index) { return states_[chain_.index(i, index)]; }

  std::shared_ptr<const Transcription> transcription_;
  Chain chain_;
  Rows rows_;
  StageWriter writer_;
  LinearLimits limits_;
  Tightening tightening_;
  TerminalCost local_terminal_cost_;
  Vector control_;
  Step front_ = 0;

 private:
  void append();
  void load(int i);
  Interval tightened(int i, std::size_t index) const;
  void write_bounds(int count);
  void start_like_previous_stage(int i, int rows);
  bool last_stage_is_like_tail();
  void set_start(const InitialCondition& initial);
  enum class Reserves : std::uint8_t { kNone, kOfInputs, kAll };
  Reserves reserves_needed();
  const TerminalCost* tail() const;

  std::vector<Slot> slots_;
  std::vector<RowState> states_;
  Vector start_, softened_;
  Step end_written_ = -1;
  int changing_stages_ = 1;  // the leading ones, whose bounds change when the front moves
  bool shared_parts_written_ = false, any_contradiction_ = false, has_previous_ = false;
  Reserves reserves_ = Reserves::kAll;
  bool has_reserves_ = false, decided_ = false, cuts_a_back_off_ = false;
};

}  // namespace pathep
