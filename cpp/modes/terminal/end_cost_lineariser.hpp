// An end cost given as a function: one site on the end states, fitted to one of its basins.
// An infinite cost is a limit like any other, so the plan keeps a margin from it.
#pragma once

#include <vector>

#include "modes/branching.hpp"
#include "modes/terminal/basin.hpp"

namespace pathep {

class EndCostLineariser final : public CopyableLineariser<EndCostLineariser, Branching> {
 public:
  Change refit(LinearisedQp& qp, const Iterate& iterate) override;
  double log_evidence(LinearisedQp& qp) override;
  void archive(Archive& archive) override;

  void suspend() override;
  int find_branches(LinearisedQp& qp, const Path& path) override;
  void take_branch(int branch, Path& guess) override;
  bool is_same_branch(const Path& path, const Branching& other,
                      const Path& other_path) const override;
  void inherit(const Branching& other, double rescale) override;
  void amend(LinearisedQp& qp, Outcome& outcome) override;

 private:
  double fit(LinearisedQp& qp, const Iterate& iterate);
  bool hold(const TiltedDensity& density, const Frame& marginal);
  double relax(const TiltedDensity& density, const EndSite& old, const Frame& before);
  void size_insets(LinearisedQp& qp, const TiltedDensity& density, const Frame& marginal,
                   const Path& nominal);

  Basin basin_;  // its site is empty if none has been found
  std::vector<Basin> branches_;
  BasinFitter fitter_;
  Vector insets_, last_move_;
  double share_ = 1;  // of each update that is taken
  int failures_ = 0;  // of fits in a row, in this solve
  bool suspended_ = false, lost_ = false, ran_away_ = false;
};

}  // namespace pathep
