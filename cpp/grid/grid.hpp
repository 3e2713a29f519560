// The path integral by quadrature, for a linear plant of one or two states.
//
// Rate limits would add states, so they only clip the control. A limit on the controls must bind
// one noise: the Python layer refuses the others.
#pragma once

#include <memory>

#include "controller/controller.hpp"
#include "grid/value_tables.hpp"
#include "smc/guide.hpp"

namespace pathep {

class Grid final : public Controller {
 public:
  // `nodes` is the most along an axis.
  Grid(const std::shared_ptr<const Problem>& problem, double margin, int nodes);

  std::unique_ptr<Controller> clone() const override { return std::make_unique<Grid>(*this); }

  double temperature() const override { return transcription_->passive().temperature(); }

 private:
  // Where a grid bounds started. The answers depend on nothing else from the past.
  struct Anchor {
    Step step = -1;
    Vector state;
  };
  struct Cache;

  Outcome decide(const InitialCondition& initial, Vector& control) override;
  Plan make_plan(const InitialCondition& initial) override;
  void forget() override;
  void adopt(const std::shared_ptr<const Problem>& problem) override;
  void archive_solver(Archive& archive) override;

  smc::Guide ask_ep(const Anchor& anchor) const;
  std::shared_ptr<grid::ValueTables> value_tables_at(const Anchor& anchor) const;
  Plan solve(const InitialCondition& initial, grid::ValueTables* value_tables, bool whole) const;

  double margin_;
  int nodes_;
  std::shared_ptr<const Transcription> transcription_;
  std::shared_ptr<Cache> cache_;  // recent atlases, shared with clones
  Anchor anchor_;
  std::shared_ptr<grid::ValueTables> value_tables_;
};

}  // namespace pathep
