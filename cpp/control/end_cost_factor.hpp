// An end cost given as a function: one site on the end states, fitted to one of its basins.
// An infinite cost is a limit like any other, so the plan keeps a margin from it.
#pragma once

#include <vector>

#include "control/fork.hpp"
#include "end_cost/basin.hpp"

namespace pathep {

class EndCostFactor final : public CopyableFactor<EndCostFactor, Fork> {
 public:
  Change refit(Window& window, const Refit& refit) override;
  double log_evidence(Window& window) override;
  void archive(Archive& archive) override;

  void suspend() override;
  int find_ways(Window& window, const Path& path) override;
  void take_way(int way, Path& guess) override;
  bool is_same_way(const Path& path, const Fork& other, const Path& other_path) const override;
  void inherit(const Fork& other, double rescale) override;
  void amend(Window& window, Outcome& outcome) override;

 private:
  double fit(Window& window, const Refit& refit);
  bool hold(const Landscape& landscape, const Frame& marginal);
  double relax(const Landscape& landscape, const EndSite& old, const Frame& before);
  void size_insets(Window& window, const Landscape& landscape, const Frame& marginal);

  Basin basin_;  // its site is empty if none has been found
  std::vector<Basin> ways_;
  BasinFitter fitter_;
  Vector insets_, last_move_;
  double share_ = 1;  // of each update that is taken
  int failures_ = 0;  // of fits in a row, in this solve
  bool suspended_ = false, lost_ = false, ran_away_ = false;
};

}  // namespace pathep
