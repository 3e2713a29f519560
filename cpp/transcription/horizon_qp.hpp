// A chain and its rows over the steps that lie ahead, kept in line with the problem as time moves
// on. It writes each stage's linear dynamics, quadratic costs and linear limits, and the back-offs
// for its distance ahead. It is the only writer of the rows.
#pragma once

#include <memory>
#include <vector>

#include "problem/initial_condition.hpp"
#include "problem/path.hpp"
#include "qp/row.hpp"
#include "tightening/margin_price.hpp"
#include "tightening/reach.hpp"
#include "tightening/terminal_set.hpp"
#include "tightening/tube.hpp"
#include "transcription/stage_writer.hpp"

namespace pathep {

class HorizonQp {
 public:
  explicit HorizonQp(std::shared_ptr<const Transcription> transcription);

  bool covers(Step step) const { return step >= front_ && step < front_ + chain_.length(); }
  // Moves the front to the initial step. Returns false if no site could be kept.
  bool move_to(const InitialCondition& initial);
  // The same with no site kept, from this first state of the chain. The back-offs stay.
  void jump_to(Step step, const VectorView& start);
  // Only writes the stages' dynamics, costs and limits.
  void load_window(Step step);
  // Drops the sites, and unless `keep_margins`, all that the back-offs were fitted to.
  void forget(bool keep_margins = false);
  void forget_margins();
  // Takes over the sites of the linear rows that `other` has too.
  void inherit(HorizonQp& other);

  // Before a cold solve: keeps the tube and the terminal set of `other`, which has the same
  // problem.
  void hold_margins_of(const HorizonQp& other);
  // The tube and the terminal set are fitted to the plan, and the plan to them: in a few rounds at
  // first, and then now and again. Each of these takes the last solve's sites and means.
  bool is_in_first_rounds() const { return schedule_.rounds_left > 0; }
  // After a lone update they start afresh, as a new controller's would, if there is time. A stream
  // of updates must move them slowly, as each plan's multipliers are mostly noise.
  void restart_after_update(bool has_time);
  // One of those rounds. Returns whether the rows have changed enough to solve again.
  bool fit_margins(const Outcome& last, Budget& budget);
  // For the solves to come.
  void refresh_margins(bool in_conflict, Budget& budget);
  // Counts calls that went past the chain.
  void note_calls(int calls);
  // Whether the back-offs can do without a look at the next call, and how often they were refitted.
  bool has_settled() const;
  int fits() const { return schedule_.fits; }
  // If the last refresh had none.
  void leave_time_for_margins(Budget::Part& part) const;
  // After a solve in which margins gave way. Returns whether their price was too low.
  bool reprice_margins();
  // Whether that would look at the price again, after so many more calls.
  bool is_price_due(int calls = 0) const {
    return margin_price_.of_deviation > 0 &&
           schedule_.since_priced + calls >= kSettings.margins.longest_period;
  }
  // Before each solve whose rows or dynamics have been written anew. Unless `follow`, the
  // deviations are held.
  void finish_rows(bool follow, bool exact = false);

  // Brings the rows in line with a refresh.
  void finish_stale_rows();

  // Gives each row of a stage a price at most this, over λ, in place of the last; ∞ leaves it be.
  void soften(const Vector& prices);

  bool is_held_by_terminal_set();
  // Whether the last solve calls for a longer horizon.
  bool lacks_steps(const Outcome& last);
  // Whether its path does, as it heads for a limit that the terminal set does not stand for.
  bool meets_limit_out_of_reach(const Path& path);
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
  const RowResponse& response(int i, int index) const { return responses_[chain_.index(i, index)]; }
  // Of the row under the closed loop, so far ahead.
  double deviation(int i, int index) const {
    return std::max(tube_.deviation(i, index), response(i, index).deviation);
  }
  double back_off(int i, int index) const {
    return transcription_->margins().back_off(row(i, index).rank, response(i, index),
                                              deviation(i, index));
  }

  // The one that its bounds have.
  double held_back_off(int i, int index) const;

  TerminalRow terminal_row(int k) const;

  RowMatrix predict_covariances() { return tube_.predict_covariances(planned()); }
  const Jacobians& plant() const;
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
    double offset = 0;         // the constraint's value less the row's
    double price = kInfinity;  // the problem's own, over λ
    RowSource source;          // of a row that is not linear
    bool has_response = false, on_control = false;
  };

  // A nonlinear plant's Jacobians, a row for each step modulo the capacity.
  struct PlannedJacobians final : Jacobians {
    Eigen::Map<const RowMatrix> by_state(Step step) const override {
      return {of_state.row(step % of_state.rows()).data(), states, states};
    }
    Eigen::Map<const RowMatrix> by_control(Step step) const override {
      return {of_control.row(step % of_control.rows()).data(), states, controls};
    }
    int states = 0, controls = 0;
    RowMatrix of_state, of_control;
  };

  void archive_stages(Archive& archive);
  void set_limit(int i, int index, Interval limit, const RowResponse& response);
  RowState& state_of(int i, int index) { return states_[chain_.index(i, index)]; }

  std::shared_ptr<const Transcription> transcription_;
  Chain chain_;
  Rows rows_;
  StageWriter writer_;
  LinearLimits limits_;
  RowResponses responder_;
  PlannedJacobians jacobians_;
  Step trusted_steps_ = kEndless;  // past the horizon, of a local model
  TerminalCost local_terminal_cost_;
  Vector control_;
  Step front_ = 0;

 private:
  void append();
  void load(int i);
  PlannedRows planned() { return {chain_, rows_, responses_, plant(), front_}; }
  double priced_length(const Row& row, const Site& site) const;
  bool can_wait(int i, int index) const;
  void write_bounds(int i, int index, bool exact = false);
  double terminal_deviation(int k) const;
  void write_terminal_rows();
  void move_terminal_sites(int from_slot);
  int refresh_period() const;
  bool fit_terminal_set(Budget& budget);
  void price_margins();
  void rewrite_bounds(int count, bool exact);
  void start_like_previous_stage(int i, int rows);
  bool last_stage_is_like_tail();
  void set_start(const InitialCondition& initial);

  const TerminalCost* tail() const;

  struct Schedule {
    int rounds_left = 0, observed = 0, fits = 0;
    int since_refresh = 0, since_priced = 0;  // calls
    int since_update = kSettings.margins.longest_period;
    bool must_refit = false, is_lone_update = false;
    bool is_behind = false;     // a fit was due, and there was no time
    bool is_makeshift = false;  // fitted to a plan that broke a limit
  };

  Tube tube_;
  TerminalSet terminal_set_;
  Reach reach_;
  MarginPricer pricer_;
  Schedule schedule_;
  MarginPrice margin_price_;
  std::vector<RowResponse> responses_;
  std::vector<Slot> slots_;
  std::vector<RowState> states_;
  Vector start_, softened_;
  Step end_written_ = -1;
  int changing_stages_ = 1;  // the leading ones, whose bounds change when the front moves
  bool shared_parts_written_ = false, any_contradiction_ = false, has_previous_ = false;
  bool terminal_rows_stale_ = false, all_bounds_stale_ = false, cuts_a_back_off_ = false;
};

}  // namespace pathep
