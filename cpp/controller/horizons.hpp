// The modes over the horizon that was given. Once that has proved too short, a longer one takes
// over for as many steps as it has.
#pragma once

#include <memory>
#include <optional>

#include "controller/back_ends.hpp"

namespace pathep {

class Horizons {
 public:
  explicit Horizons(std::shared_ptr<Windows> given);

  Outcome solve(const InitialCondition& initial, Effort effort, Budget& budget);
  // Builds now what the calls from this step on may need.
  void prepare(Step step);
  // Only allocates what the given horizon needs until then.
  void reserve(Step end) { given_.prepare(0, end, false); }
  // Stops sharing tables with the object that it was copied from.
  void detach();
  void forget();
  // Takes over from `other`, which has an earlier problem.
  void inherit(Horizons& other);
  // Before a cold solve at `step`: keeps the horizon and the back-offs of `running`, which has the
  // same problem.
  void follow(Horizons& running, Step step);

  const std::shared_ptr<Windows>& windows() const { return given_.windows(); }
  bool has_branchings() const { return given_.has_branchings(); }
  // Those of the last solve.
  BackEnds& in_use() { return uses_longer_ ? longer() : given_; }
  // Over the given horizon.
  Plan plan();

  void archive(Archive& archive);

 private:
  BackEnds& longer();  // it is built when it is first needed
  bool is_longer_due(Step step) const;

  std::shared_ptr<const Transcription> transcription_;
  BackEnds given_;
  std::optional<BackEnds> longer_;
  bool uses_longer_ = false;
  bool is_longer_warming_ = false;  // it is wanted, and the budget has not let it settle
  Step longer_since_ = 0;
};

}  // namespace pathep
