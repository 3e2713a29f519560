// Splits a run's samples into independent islands, and runs them in parallel.
//
// The split depends only on the number of samples, so no result depends on the threads. Islands are
// pooled by their evidence, which keeps the evidence unbiased.
#pragma once

#include <vector>

#include "smc/island.hpp"

namespace pathep::smc {

// A program, and how many samples take it. The evidences of a run's courses add up.
struct ProposalBatch {
  Program program;
  int samples;
};

int count_islands(int samples);

class IslandFilter {
 public:
  explicit IslandFilter(int threads) : threads_(threads) {}
  IslandFilter(const IslandFilter& other) : threads_(other.threads_) {}  // buffers are not state
  IslandFilter& operator=(const IslandFilter&) = delete;

  Estimate run(const std::vector<ProposalBatch>& batches, const NoiseSource& source, bool paths);

 private:
  int threads_;
  std::vector<Island> workspaces_;  // one per thread
};

}  // namespace pathep::smc
