// Path-integral control by sequential Monte Carlo: the control is the weighted mean of the first
// noise over the paths that survive.
#pragma once

#include <memory>
#include <optional>

#include "controller/controller.hpp"
#include "smc/guide.hpp"
#include "smc/island_filter.hpp"
#include "smc/tightened_limits.hpp"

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
  MonteCarlo(std::shared_ptr<const Problem> problem, const MonteCarloOptions& options);

  std::unique_ptr<Controller> clone() const override;
  double temperature() const override { return transcription_->passive().temperature(); }
  void begin_episode(std::uint64_t seed, std::uint32_t episode) override;

 private:
  struct Answer {
    smc::Estimate estimate;
    Outcome outcome;
    smc::Guide* stand_in;  // if not null, it has been solved and its controls are to be used
  };

  Outcome decide(const InitialCondition& initial, Vector& control) override;
  Plan make_plan(const InitialCondition& initial) override;
  void forget() override;
  void adopt(const std::shared_ptr<const Problem>& problem) override;
  void archive_solver(Archive& archive) override;

  std::optional<smc::Guide> guide_if_needed(
      const std::shared_ptr<const Transcription>& transcription) const;
  smc::Estimate sample(const InitialCondition& initial, std::optional<smc::Guide>& guide,
                       bool with_margins, bool for_plan);
  Answer answer(const InitialCondition& initial, std::optional<smc::Guide>& guide, bool for_plan);

  MonteCarloOptions options_;
  Words key_;
  std::shared_ptr<const Transcription> transcription_;
  TightenedLimits limits_;
  std::optional<smc::Guide> guide_;  // warm-started from call to call
  smc::IslandFilter island_filter_;
};

}  // namespace pathep
