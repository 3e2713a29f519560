// The tables of log ψ over one survey. They are made when first needed and then kept, and several
// threads may share them.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "exact/stage.hpp"
#include "sampling/walls.hpp"

namespace pathep::exact {

class Atlas {
 public:
  Atlas(std::shared_ptr<const Formulation> formulation, int nodes, Step front, const Plan& guess);

  bool serves(Step step, const VectorView& state) const {
    return survey_.serves(step, pad<Point>(state));
  }

  // The plan with the margins or without: to the end if `whole`, and otherwise its
  // first step. Its log evidence is −inf if no path survives. It is infeasible if a limit that no
  // control can help is broken, and then goes on as if it were not.
  Plan plan(Step step, const VectorView& state, bool with_margins, bool whole);

 private:
  using StagePtr = std::shared_ptr<const Stage>;
  // Margins depend on how far ahead a step is, up to the lookahead `steady_`.
  struct Tables {
    std::vector<StagePtr> steady, nearest;  // by step; the nearest are at a lookahead of 1
  };

  Tables& tables_for(bool with_margins) { return with_margins ? with_margins_ : without_margins_; }
  Stage make_stage(Step step, int lookahead, bool with_margins, const Stage* next);
  StagePtr make_table(Step step, int lookahead, bool with_margins, const Stage* next);
  StagePtr steady_table(Step step, bool with_margins);
  std::vector<StagePtr> tables_ahead(Step step, bool with_margins, bool whole);

  std::shared_ptr<const Formulation> formulation_;
  Stage::Setting setting_;
  Step front_;
  Survey survey_;
  int steady_ = 1;
  std::timed_mutex mutex_;  // guards all below
  Walls walls_;
  Tables with_margins_, without_margins_;
};

}  // namespace pathep::exact
