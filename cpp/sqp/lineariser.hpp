// A part of the problem that the chain cannot hold exactly, and that is approximated again about
// the plan between solves: nonlinear dynamics, a cost that is not quadratic, a curved limit.
#pragma once

#include <memory>

#include "problem/path.hpp"
#include "sqp/linearised_qp.hpp"

namespace pathep {

struct Refit {
  const Path& nominal;  // what to linearise about
  bool cold;            // the first refit since the window started afresh
  int iteration;        // within this solve
  bool thorough;        // the solve is to convergence, not in real time
};

struct Change {
  bool altered = false;  // the chain differs by more than rounding from the one last solved
  // How far the factor is from its own fixed point, in deviations. It is 0 for one that depends
  // only on the nominal path, whose movement the planner measures.
  double residual = 0;
};

class Lineariser {
 public:
  virtual ~Lineariser() = default;
  virtual std::unique_ptr<Lineariser> clone() const = 0;

  // Writes rows with LinearisedQp::write_row, and adds to the chain's costs. The end cost, and the
  // stage costs if they are refitted at all, have just been reset to the problem's quadratic ones.
  virtual Change refit(LinearisedQp& qp, const Refit& refit) = 0;
  // Called after each solve, while the chain still holds what was solved.
  virtual void observe(LinearisedQp& /*qp*/) {}
  // What this factor adds to the log evidence, beyond its rows' sites and the problem's step costs.
  virtual double log_evidence(LinearisedQp& /*qp*/) { return 0; }
  virtual void archive(Archive& /*archive*/) {}
};

// Gives a kind of factor its clone().
template <class Kind, class Base = Lineariser>
class CopyableLineariser : public Base {
 public:
  std::unique_ptr<Lineariser> clone() const final {
    return std::make_unique<Kind>(static_cast<const Kind&>(*this));
  }
};

// The factors of a problem, in the order of refitting. Copying it clones them.
class Linearisers {
 public:
  explicit Linearisers(const Transcription& transcription);
  Linearisers(const Linearisers& other);
  Linearisers(Linearisers&&) = default;
  Linearisers& operator=(Linearisers other) {
    all_.swap(other.all_);
    return *this;
  }

  bool empty() const { return all_.empty(); }
  auto begin() { return all_.begin(); }
  auto end() { return all_.end(); }

 private:
  std::vector<std::unique_ptr<Lineariser>> all_;
};

}  // namespace pathep
