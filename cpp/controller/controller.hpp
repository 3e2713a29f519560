// What all controllers share: the memory of past controls, the delay, and the limits on the answer.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/archive.hpp"
#include "base/status.hpp"
#include "problem/initial_condition.hpp"
#include "problem/plan.hpp"
#include "problem/problem.hpp"

namespace pathep {

class Controller {
 public:
  explicit Controller(std::shared_ptr<const Problem> problem);
  virtual ~Controller() = default;
  virtual std::unique_ptr<Controller> clone() const = 0;
  // A clone that may share tables with this one, so that no two threads may use them.
  virtual std::unique_ptr<Controller> clone_in_thread() const { return clone(); }

  // The control to send at step t: finite, and within its limits. `previous`, if not null, is the
  // control that was really sent last. The result is valid until the next call.
  const Vector& control(const VectorView& state, Step t, const Vector* previous = nullptr);
  Plan plan(const VectorView& state, Step t, const Vector* previous = nullptr,
            const Guess* guess = nullptr);
  // Does the solve that control() would, with no limit on its work, and sends nothing.
  void prepare(const VectorView& state, Step t, const Vector* previous = nullptr);
  // The guess is for the next call of control().
  void reset(Guess guess = {});
  // Goes on with new bounds and costs. The sizes and the delay must be the same.
  void update(std::shared_ptr<const Problem> problem);
  // Allocates now what episodes of so many steps need.
  virtual void reserve(Step /*steps*/) {}
  // Tells a controller that draws random numbers which episode it is in.
  virtual void begin_episode(std::uint64_t /*seed*/, std::uint32_t /*episode*/) {}
  // Whether control() takes only microseconds, too few to be worth releasing a lock for.
  virtual bool is_brief() const { return false; }
  // Whether control() may be cut short, so that a loop needs prepare().
  virtual bool is_limited() const { return false; }
  virtual bool has_gains() const { return false; }
  void archive(Archive& archive);

  const Problem& problem() const { return *problem_; }
  // Of the last call.
  const Outcome& outcome() const { return outcome_; }
  const MarginKept& margin_kept();
  virtual double temperature() const { return NAN; }

 protected:
  Controller(const Controller&) = default;

  // Writes the control that acts at initial.step.
  virtual Outcome decide(const InitialCondition& initial, Vector& control) = 0;
  virtual Outcome warm_up(const InitialCondition& initial) { return decide(initial, control_); }
  // A plan from initial.step on. It must not change what decide() will answer.
  virtual Plan make_plan(const InitialCondition& initial) = 0;
  // That of the last decide(). It takes a pass over the plan, so it is found only on demand.
  virtual MarginKept find_margin_kept() { return {}; }
  virtual void forget() = 0;
  // Prepares for a new problem; if it throws, the controller must be as it was.
  virtual void adopt(const std::shared_ptr<const Problem>& problem) = 0;
  virtual void archive_solver(Archive& archive) = 0;

 private:
  void predict(const VectorView& state, Step t, const Vector* previous, Matrix* path);
  void finish(Vector& control, Outcome& outcome) const;
  Guess after_delay(Guess guess) const;
  void prepend_delay(Plan& plan, const Matrix& path, Step t) const;

  std::shared_ptr<const Problem> problem_;
  Matrix sent_;  // the last delay + 1 controls, oldest first
  Step last_step_ = -1;
  Outcome outcome_;
  std::optional<MarginKept> margin_kept_ = MarginKept{};
  Guess guess_;
  InitialCondition initial_;
  Diagnosis unavoidable_;  // a limit that breaks before the next control can act
  Matrix pending_;         // the controls that act before the one being chosen
  Vector control_, next_;
};

}  // namespace pathep
