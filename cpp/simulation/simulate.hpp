// The closed loop, over many episodes: observe, ask the controller, add noise, step, check.
#pragma once

#include <atomic>
#include <cstdint>

#include "controller/controller.hpp"
#include "math/random.hpp"

namespace pathep {

struct EpisodeBatch {
  RowMatrix starts;  // each episode draws one row
  std::uint64_t seed = 0;
  Purpose purpose = Purpose::kPlant;
  std::int64_t first_episode = 0, episodes = 0;
  Step steps = 0;
  int threads = 1;
  // Whether the controller's answers depend only on the calls since its reset, and a clone carries
  // on exactly as it would.
  bool repeatable = false;
};

// Where to write one entry per episode. The hazard and the paths may be null; after a failure the
// paths hold their last state and zero controls.
struct EpisodeRecords {
  double* cost;
  std::int64_t* failure_step;        // −1 for a success
  std::int32_t* failure_constraint;  // as in Diagnosis
  std::int32_t* failure_row;         // of that constraint
  std::int32_t* unsolved_steps;      // whose status was not OK
  std::int32_t* relaxed_steps;       // at which margins gave way
  double* hazard;                    // see hazard.hpp
  double* states;                    // episodes × (steps + 1) × n
  double* controls;                  // episodes × steps × m, as they acted, without noise
};

// Runs copies of the controller on the plant. An episode's noise depends only on the seed, the
// purpose and its number. `finished` counts episodes as they end.
void simulate(const Controller& controller, const Problem& plant, const EpisodeBatch& batch,
              const EpisodeRecords& records, std::atomic<std::int64_t>& finished);

}  // namespace pathep
