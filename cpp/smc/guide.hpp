// EP as the samplers use it: for proposals, for margins that depend on the plan, and for a control
// when no path keeps the margins.
#pragma once

#include <list>
#include <memory>
#include <vector>

#include "modes/modes.hpp"
#include "smc/program_writer.hpp"

namespace pathep::smc {

// In the path integral a limit on the control binds each path's own, so its sites must as well.
std::shared_ptr<const Transcription> transcribe_paths(std::shared_ptr<const Problem> problem,
                                                      double margin);

class Guide {
 public:
  explicit Guide(std::shared_ptr<const Transcription> transcription);

  void solve(const InitialCondition& initial, Effort effort);

  // The results of the last solve.
  Status status() const { return status_; }
  LinearisedQp& incumbent() { return modes_.sqp(0).qp(); }
  // Shares samples between the modes that matter. Where EP has had to choose a basin or a side,
  // some go to a chain that has made no choice, to find the paths that all modes leave out.
  std::vector<Proposal> proposals(int samples);
  void first_control(Vector& out) { modes_.first_control(out); }
  Plan plan() { return modes_.plan(); }
  // The same without the fields that only EP's own plans have.
  Plan bare_plan();

  void forget() { modes_.forget(); }
  void inherit(Guide& other) { modes_.inherit(other.modes_); }
  void archive(Archive& archive) { modes_.archive(archive); }

 private:
  Chain& make_undecided();
  Chain& widened(Chain& chain);

  Modes modes_;
  Status status_ = Status::kOk;
  std::list<Chain> copies_;  // that the last proposals point to
};

}  // namespace pathep::smc
