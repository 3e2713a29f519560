// Where the SQP loop starts from.
#pragma once

#include "sqp/linearised_qp.hpp"

namespace pathep {

enum class Start : std::uint8_t {
  // The user's guess. With none it is standing still, as a roll-out of an unstable plant could go
  // anywhere; or, if the actuators are weak, the cheapest of some random roll-outs.
  kDefault,
  kStandingStill,
  kRollout,  // of the cheapest control
};

Path guess_path(const Transcription& transcription, const InitialCondition& initial,
                Start start = Start::kDefault);

// Whether the default start is a random roll-out.
bool shoots_at_random(const Transcription& transcription, const InitialCondition& initial);

// Sets `path`, which is the QP's solution, a little aside, within the active limits. A minimum
// draws the iteration back, and a saddle drives it on.
void perturb(LinearisedQp& qp, Path& path);

// The problem's own cost of a path, but for its first move and an end cost that is a function.
double path_cost(const Transcription& transcription, const Path& path);

}  // namespace pathep
