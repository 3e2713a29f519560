#include "smc/island_filter.hpp"

#include <algorithm>
#include <cmath>

#include "base/threads.hpp"

namespace pathep::smc {
namespace {

constexpr double kSmallestIsland = 2048;
// Islands grow as this × √samples, so that both their number and their size keep growing.
constexpr double kIslandGrowth = 12;
constexpr double kPathBytes = 128e6;              // past this, keeping paths uses only two threads
constexpr std::size_t kRetainedBytes = 32 << 20;  // by a workspace, between runs

// Draws on a lattice are not independent, so the error of the evidence must come from the spread of
// the islands, and that takes several.
constexpr int kFewestOnLattice = 4096, kFewestIslandsOnLattice = 8;

struct Task {
  const ProposalBatch* batch;
  int samples;
};

}  // namespace

// A power of two, which most numbers of threads divide.
int count_islands(int samples) {
  const double size = std::max(kSmallestIsland, kIslandGrowth * std::sqrt(samples));
  return 1 << std::max(std::ilogb(samples / size), 0);
}

Estimate IslandFilter::run(const std::vector<ProposalBatch>& batches, const NoiseSource& source,
                           bool paths) {
  std::vector<Task> tasks;
  std::int64_t samples = 0;
  const bool on_lattice = batches.size() == 1 && batches[0].program.truncates_states &&
                          batches[0].samples >= kFewestOnLattice;
  for (const ProposalBatch& batch : batches) {
    const int islands =
        std::max(count_islands(batch.samples), on_lattice ? kFewestIslandsOnLattice : 1);
    for (int i = 0; i < islands; ++i) tasks.push_back({&batch, (batch.samples + i) / islands});
    samples += batch.samples;
  }
  const Program& first = batches[0].program;
  int threads = first.problem->calls_interpreter() ? 1 : std::min<int>(threads_, tasks.size());
  if (paths) {
    const double bytes =
        sizeof(double) * first.layout.size() * first.stages.size() * tasks[0].samples;
    threads = static_cast<int>(std::min<double>(threads, std::max(kPathBytes / bytes, 2.0)));
  }
  workspaces_.resize(std::max<std::size_t>(workspaces_.size(), threads));

  std::vector<Tally> tallies(tasks.size());
  parallel_for(
      static_cast<std::int64_t>(tasks.size()), threads, [&](std::int64_t index, int worker) {
        const auto& [batch, size] = tasks[index];
        NoiseSource own = source;
        own.on_lattice = on_lattice;
        own.island = static_cast<std::uint32_t>(index);
        tallies[index] = workspaces_[worker].run(batch->program, own, size, paths);
        tallies[index].log_evidence += std::log(static_cast<double>(size) / batch->samples);
      });
  for (Island& workspace : workspaces_) {
    if (workspace.bytes() > kRetainedBytes) workspace = {};
  }
  return pool(tallies, samples, on_lattice,
              first.passive->spread().matrix(first.front).rowwise().squaredNorm());
}

}  // namespace pathep::smc
