// The path integral by quadrature, for a linear plant of one or two states.
//
// Rate limits would add states, so they only clip the control. A limit on the controls must bind
// one noise: the Python layer refuses the others.
#pragma once

#include <memory>

#include "control/controller.hpp"
#include "exact/atlas.hpp"
#include "sampling/guide.hpp"

namespace pathep {

class Grid final : public Controller {
 public:
  // `nodes` is the most along an axis.
  Grid(const std::shared_ptr<const Model>& model, double margin, int nodes);

  std::unique_ptr<Controller> clone() const override { return std::make_unique<Grid>(*this); }

 private:
  // Where a survey started. The answers depend on nothing else from the past.
  struct Anchor {
    Step step = -1;
    Vector state;
  };
  struct Library;

  Outcome decide(const Situation& situation, Vector& control) override;
  Plan make_plan(const Situation& situation) override;
  void forget() override;
  void adopt(const std::shared_ptr<const Model>& model) override;
  void archive_solver(Archive& archive) override;

  sampling::Guide ask_ep(const Anchor& anchor) const;
  std::shared_ptr<exact::Atlas> atlas_at(const Anchor& anchor) const;
  Plan solve(const Situation& situation, exact::Atlas* atlas, bool whole) const;

  double margin_;
  int nodes_;
  std::shared_ptr<const Formulation> formulation_;
  std::shared_ptr<Library> library_;  // recent atlases, shared with clones
  Anchor anchor_;
  std::shared_ptr<exact::Atlas> atlas_;
};

}  // namespace pathep
