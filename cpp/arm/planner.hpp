// Plans an arm's path to a target. Whatever the method, one judge gives the status.
#pragma once

#include "arm/gibbs.hpp"
#include "base/status.hpp"

namespace pathep::arm {

enum class Method : std::uint8_t { kEp, kImportance, kRejection, kHybrid, kAveragedRejection };

struct Result {
  Status status;
  Path path;  // the start alone, if the method has nothing to show
};

// `settings` is read only by the samplers.
Result plan(const Scene& scene, const Task& task, Method method, const GibbsSettings& settings);

}  // namespace pathep::arm
