// Path-integral control by sequential Monte Carlo: the control is the weighted mean of the first
// noise over the paths that survive.
#pragma once

#include <memory>
#include <optional>

#include "control/controller.hpp"
#include "sampling/archipelago.hpp"
#include "sampling/guide.hpp"
#include "sampling/walls.hpp"

namespace pathep {

struct MonteCarloOptions {
  int samples = 50'000;
  bool guided = false;
  double margin = 3;
  std::uint64_t seed = 0;
  bool seed_is_given = false;  // if not, a simulation's seed alone decides its episodes
  int threads = 1;
};

class MonteCarlo final : public Controller {
 public:
  MonteCarlo(std::shared_ptr<const Model> model, const MonteCarloOptions& options);

  std::unique_ptr<Controller> clone() const override;
  void begin_episode(std::uint64_t seed, std::uint32_t episode) override;

 private:
  struct Answer {
    sampling::Estimate estimate;
    Outcome outcome;
    sampling::Guide* stand_in;  // if not null, it has been solved and its controls are to be used
  };

  Outcome decide(const Situation& situation, Vector& control) override;
  Plan make_plan(const Situation& situation) override;
  void forget() override;
  void adopt(const std::shared_ptr<const Model>& model) override;
  void archive_solver(Archive& archive) override;

  std::optional<sampling::Guide> guide_if_needed(
      const std::shared_ptr<const Formulation>& formulation) const;
  sampling::Estimate sample(const Situation& situation, std::optional<sampling::Guide>& guide,
                            bool with_margins, bool for_plan);
  Answer answer(const Situation& situation, std::optional<sampling::Guide>& guide, bool for_plan);

  MonteCarloOptions options_;
  Words key_;
  std::shared_ptr<const Formulation> formulation_;
  Walls walls_;
  std::optional<sampling::Guide> guide_;  // warm-started from call to call
  sampling::Archipelago archipelago_;
};

}  // namespace pathep
