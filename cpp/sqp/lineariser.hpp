// A part of the problem that the chain cannot hold exactly, and that is approximated again about
// the plan between solves: nonlinear dynamics, a cost that is not quadratic, a curved limit.
#pragma once

#include <memory>

#include "problem/path.hpp"
#include "sqp/linearised_qp.hpp"

namespace pathep {

struct Iterate {
  const Path& nominal;  // what to linearise about
  bool cold;            // the first since the window started afresh
  int iteration;        // within this solve
  Effort effort;
  bool may_change_objective;  // no line search will have to compare across this change
};

struct Change {
  bool altered = false;  // the chain differs by more than rounding from the one last solved
  // How far the lineariser is from its own fixed point, in deviations. It is 0 for one that depends
  // only on the nominal path.
  double residual = 0;
};

// What the QP gets wrong at a trial path, a row per stage.
struct ModelErrors {
  Matrix defects;   // f(x[i], u[i]) − x[i+1]
  Matrix rows;      // each row's true value, less its linearised one
  double cost = 0;  // likewise, over λ
};

class Lineariser {
 public:
  virtual ~Lineariser() = default;
  virtual std::unique_ptr<Lineariser> clone() const = 0;

  // Writes rows, and adds to the chain's costs. The end cost, and the stage costs if they are
  // refitted at all, have just been reset to the problem's quadratic ones.
  virtual Change refit(LinearisedQp& qp, const Iterate& iterate) = 0;
  // Adds this part's errors at `trial`, against the last refit about `nominal`.
  virtual void add_errors(LinearisedQp& /*qp*/, const Path& /*nominal*/, const Path& /*trial*/,
                          ModelErrors& /*errors*/) {}
  // What it adds to the log evidence, beyond its rows' sites and the problem's step costs.
  virtual double log_evidence(LinearisedQp& /*qp*/) { return 0; }
  virtual void archive(Archive& /*archive*/) {}
};

// Gives a kind of lineariser its clone().
template <class Kind, class Base = Lineariser>
class CopyableLineariser : public Base {
 public:
  std::unique_ptr<Lineariser> clone() const final {
    return std::make_unique<Kind>(static_cast<const Kind&>(*this));
  }
};

// In the order of refitting. Copying the list clones them.
struct Linearisers : std::vector<std::unique_ptr<Lineariser>> {
  Linearisers() = default;
  // NOLINTNEXTLINE(bugprone-copy-constructor-init): the base cannot be copied
  Linearisers(const Linearisers& other) : vector() {
    for (const auto& own : other) push_back(own->clone());
  }
  Linearisers(Linearisers&&) = default;
  Linearisers& operator=(Linearisers other) {
    swap(other);
    return *this;
  }
};

// Those of the smooth parts. Their arguments must outlive them.
std::unique_ptr<Lineariser> linearise_plant();
std::unique_ptr<Lineariser> linearise_running_cost();
std::unique_ptr<Lineariser> linearise_past_horizon();  // it must follow those two
std::unique_ptr<Lineariser> linearise_limit(const FunctionLimit& limit, int first_row);
std::unique_ptr<Lineariser> linearise_limit(const Corridor& corridor, int first_row);

}  // namespace pathep
