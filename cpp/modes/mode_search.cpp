#include "modes/mode_search.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/threads.hpp"

namespace pathep {
namespace {

bool outranks(Mode& a, Mode& b) {
  return a.grade() != b.grade() ? a.grade() < b.grade() : a.score() > b.score();
}

class Search {
 public:
  Search(const InitialCondition& initial, std::vector<Mode>& modes)
      : initial_(initial), modes_(modes) {}

  // Solves each way that `parent` lists at a branching, and goes on to the later branchings if they
  // are `suspended`.
  void branch(Mode parent, int branching, bool suspended) {
    const bool complete = !suspended || branching + 1 == parent.branchings();
    const int branches =
        parent.branching(branching).find_branches(parent.sqp().qp(), parent.sqp().nominal());
    std::vector<Mode> partial;
    for (int branch = 0; branch < branches; ++branch) {
      checkpoint();
      Mode child = parent;
      Path guess = parent.sqp().nominal();
      child.branching(branching).take_branch(branch, guess);
      if (complete && is_known(child, guess)) continue;
      child.sqp().start_from(guess);
      child.settle(initial_, Effort::kRealTime);
      (complete ? modes_ : partial).push_back(std::move(child));
    }
    rank_modes(partial);
    for (std::size_t i = 0; i < partial.size() && i < kSettings.modes.most_branches; ++i)
      branch(std::move(partial[i]), branching + 1, true);
  }

 private:
  bool is_known(Mode& child, const Path& guess) {
    return std::any_of(modes_.begin(), modes_.end(), [&](Mode& mode) {
      return mode.grade() == Mode::kSolved && child.is_same(mode, &guess);
    });
  }

  const InitialCondition& initial_;
  std::vector<Mode>& modes_;
};

}  // namespace

void search_for_modes(const std::shared_ptr<const Transcription>& transcription,
                      const InitialCondition& initial, std::vector<Mode>& modes) {
  Mode root(transcription);
  for (int branching = 0; branching < root.branchings(); ++branching)
    root.branching(branching).suspend();
  if (!modes.empty() && modes[0].grade() == Mode::kSolved)
    root.sqp().start_from(modes[0].sqp().nominal());
  root.settle(initial, Effort::kRealTime);
  Search search(initial, modes);
  search.branch(std::move(root), 0, true);

  std::ptrdiff_t changed = -1;
  for (int round = 0; round < kSettings.modes.rounds_of_changes; ++round) {
    const std::ptrdiff_t best =
        std::min_element(modes.begin(), modes.end(), outranks) - modes.begin();
    if (best == std::exchange(changed, best)) break;
    for (int branching = 0; branching < modes[best].branchings(); ++branching)
      search.branch(modes[best], branching, false);
  }
}

void rank_modes(std::vector<Mode>& modes) {
  std::vector<int> order(modes.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return outranks(modes[a], modes[b]); });
  std::vector<Mode> ranked;
  for (const int index : order) {
    Mode& mode = modes[index];
    if (std::none_of(ranked.begin(), ranked.end(),
                     [&](Mode& other) { return mode.is_same(other); })) {
      ranked.push_back(std::move(mode));
    }
  }
  modes.swap(ranked);
}

}  // namespace pathep
