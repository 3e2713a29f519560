// Splits a run's samples into independent islands, and runs them in parallel.
//
// The split depends only on the number of samples, so no result depends on the threads. Islands are
// pooled by their evidence, which keeps the evidence unbiased.
#pragma once

#include <vector>

#include "sampling/island.hpp"

namespace pathep::sampling {

// A course, and how many samples take it. The evidences of a run's courses add up.
struct Voyage {
  Course course;
  int samples;
};

int count_islands(int samples);

class Archipelago {
 public:
  explicit Archipelago(int threads) : threads_(threads) {}
  Archipelago(const Archipelago& other) : threads_(other.threads_) {}  // buffers are not state
  Archipelago& operator=(const Archipelago&) = delete;

  Estimate run(const std::vector<Voyage>& voyages, const Source& source, bool paths);

 private:
  int threads_;
  std::vector<Island> workspaces_;  // one per thread
};

}  // namespace pathep::sampling
