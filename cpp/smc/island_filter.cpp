#include "smc/island_filter.hpp"

#include <algorithm>
#include <cmath>

#include "base/settings.hpp"
#include "base/threads.hpp"

namespace pathep::smc {
namespace {

constexpr double kPathBytes = 128e6;              // past this, keeping paths uses only two threads
constexpr std::size_t kRetainedBytes = 32 << 20;  // by a workspace, between runs

struct Task {
  const ProposalBatch* batch;
  int samples;
};

}  // namespace

// A power of two, which most numbers of threads divide.
int count_islands(int samples) {
  const double size = std::max(kSettings.sampler.smallest_island,
                               kSettings.sampler.island_growth * std::sqrt(samples));
  return 1 << std::max(std::ilogb(samples / size), 0);
}

Estimate IslandFilter::run(const std::vector<ProposalBatch>& batches, const NoiseSource& source,
                           bool paths) {
  std::vector<Task> tasks;
  std::int64_t samples = 0;
  const bool on_lattice = batches.size() == 1 && batches[0].program.truncates_states &&
                          batches[0].samples >= kSettings.sampler.fewest_on_lattice;
  for (const ProposalBatch& batch : batches) {
    const int islands = std::max(count_islands(batch.samples),
                                 on_lattice ? kSettings.sampler.fewest_islands_on_lattice : 1);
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
