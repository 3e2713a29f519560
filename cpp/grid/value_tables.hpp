// The tables of log ψ over one grid bounds. They are made when first needed and then kept, and
// several threads may share them.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "grid/grid_stage.hpp"
#include "smc/tightened_limits.hpp"

namespace pathep::grid {

class ValueTables {
 public:
  ValueTables(std::shared_ptr<const Transcription> transcription, int nodes, Step front,
              const Plan& guess, LinearisedQp& planned);

  bool serves(Step step, const VectorView& state) const {
    return grid_bounds_.serves(step, pad<Point>(state));
  }

  // The plan with the margins or without: to the end if `whole`, and otherwise its
  // first step. Its log evidence is −inf if no path survives. It is infeasible if a limit that no
  // control can help is broken, and then goes on as if it were not.
  Plan plan(Step step, const VectorView& state, bool with_margins, bool whole);

 private:
  using StagePtr = std::shared_ptr<const GridStage>;
  // Margins depend on how far ahead a step is, up to the lookahead `steady_`.
  struct Tables {
    std::vector<StagePtr> steady, nearest;  // by step; the nearest are at a lookahead of 1
  };

  Tables& tables_for(bool with_margins) { return with_margins ? with_margins_ : without_margins_; }
  GridStage make_stage(Step step, int lookahead, bool with_margins, const GridStage* next);
  StagePtr make_table(Step step, int lookahead, bool with_margins, const GridStage* next);
  StagePtr steady_table(Step step, bool with_margins);
  std::vector<StagePtr> tables_ahead(Step step, bool with_margins, bool whole);

  std::shared_ptr<const Transcription> transcription_;
  GridStage::Setting setting_;
  Step front_;
  GridBounds grid_bounds_;
  int steady_ = 1;
  std::timed_mutex mutex_;  // guards all below
  TightenedLimits limits_;
  Tables with_margins_, without_margins_;
};

}  // namespace pathep::grid
