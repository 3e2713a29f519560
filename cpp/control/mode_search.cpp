#include "control/mode_search.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "math/threads.hpp"

namespace pathep {
namespace {

constexpr int kMostBranches = 4;     // that are followed on from a fork that is not the last
constexpr int kRoundsOfChanges = 3;  // to the best mode, while they improve it

bool outranks(Mode& a, Mode& b) {
  return a.grade() != b.grade() ? a.grade() < b.grade() : a.score() > b.score();
}

class Search {
 public:
  Search(const Situation& situation, std::vector<Mode>& modes)
      : situation_(situation), modes_(modes) {}

  // Solves each way that `parent` lists at a fork, and goes on to the later forks if they are
  // `suspended`.
  void branch(Mode parent, int fork, bool suspended) {
    const bool complete = !suspended || fork + 1 == parent.forks();
    const int ways =
        parent.fork(fork).find_ways(parent.planner().window(), parent.planner().nominal());
    std::vector<Mode> partial;
    for (int way = 0; way < ways; ++way) {
      checkpoint();
      Mode child = parent;
      Path guess = parent.planner().nominal();
      child.fork(fork).take_way(way, guess);
      if (complete && is_known(child, guess)) continue;
      child.planner().start_from(guess);
      child.settle(situation_, kRealTime);
      (complete ? modes_ : partial).push_back(std::move(child));
    }
    rank_modes(partial);
    for (std::size_t i = 0; i < partial.size() && i < kMostBranches; ++i)
      branch(std::move(partial[i]), fork + 1, true);
  }

 private:
  bool is_known(Mode& child, const Path& guess) {
    return std::any_of(modes_.begin(), modes_.end(), [&](Mode& mode) {
      return mode.grade() == Mode::kSolved && child.is_same(mode, &guess);
    });
  }

  const Situation& situation_;
  std::vector<Mode>& modes_;
};

}  // namespace

void search_for_modes(const std::shared_ptr<const Formulation>& formulation,
                      const Situation& situation, std::vector<Mode>& modes) {
  Mode root(formulation);
  for (int fork = 0; fork < root.forks(); ++fork) root.fork(fork).suspend();
  if (!modes.empty() && modes[0].grade() == Mode::kSolved)
    root.planner().start_from(modes[0].planner().nominal());
  root.settle(situation, kRealTime);
  Search search(situation, modes);
  search.branch(std::move(root), 0, true);

  std::ptrdiff_t changed = -1;
  for (int round = 0; round < kRoundsOfChanges; ++round) {
    const std::ptrdiff_t best =
        std::min_element(modes.begin(), modes.end(), outranks) - modes.begin();
    if (best == std::exchange(changed, best)) break;
    for (int fork = 0; fork < modes[best].forks(); ++fork) search.branch(modes[best], fork, false);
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
