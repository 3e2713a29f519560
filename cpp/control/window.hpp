// A chain over the steps that lie ahead, kept in line with the model as time moves on.
// It writes each stage's dynamics, costs and limits, and the margins for its distance ahead.
#pragma once

#include <memory>
#include <vector>

#include "chain/chain.hpp"
#include "control/controller.hpp"
#include "control/formulation.hpp"

namespace pathep {

class Window {
 public:
  explicit Window(std::shared_ptr<const Formulation> formulation);

  // Moves the front to the situation's step. Returns false if no site could be kept.
  bool move_to(const Situation& situation);
  void forget() { chain_.clear(); }
  // Takes over the sites of the rows that `other` has too.
  void inherit(Window& other);

  // Sets the true limit and the margin of one site, and with them its bounds.
  void set_limit(int i, int row, Interval limit, const Margin& margin);
  // Writes the bounds of the first `count` stages again.
  void write_bounds(int count);
  // The leading stages whose bounds change when the front moves by a step.
  int changing_stages() const { return changing_stages_; }
  // The first stage with limits that exclude each other, or −1.
  int first_contradiction() const;

  const Formulation& formulation() const { return *formulation_; }
  Chain& chain() { return chain_; }
  const Vector& start() const { return start_; }  // the chain's first state
  Step front() const { return front_; }
  // The control of stage i at the chain's last means.
  void mean_control(int i, Eigen::Ref<Vector> out);

  void archive(Archive& archive);

 private:
  struct Slot {
    Step step = -1;  // whose data it holds
    bool contradictory = false;
  };

  void append();
  void load(int i);
  void set_start(const Situation& situation);
  Margin& margin_of(int i, int row);

  std::shared_ptr<const Formulation> formulation_;
  Chain chain_;
  StageWriter writer_;
  LinearLimits limits_;
  Margins margins_;
  std::vector<Slot> slots_;
  std::vector<Margin> site_margins_;
  Vector start_;
  Step front_ = 0, end_written_ = -1;
  int changing_stages_ = 1;
  bool shared_parts_written_ = false, any_contradiction_ = false;
};

}  // namespace pathep
