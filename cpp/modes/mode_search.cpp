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

}  // namespace

// Until there is a mode, each call needs a solve to take its control from.
bool ModeSearch::Call::allows(Piece piece) const {
  return (modes.empty() && budget.spent() == 0) ||
         budget.allows({piece}, transcription->window(initial.step));
}

bool ModeSearch::advance(const std::shared_ptr<const Transcription>& transcription,
                         const InitialCondition& initial, std::vector<Mode>& modes,
                         Budget& budget) {
  const Call call{transcription, initial, modes, budget};
  if (!has_root_ && !make_root(call)) return false;
  for (;;) {
    checkpoint();
    if (child_) {
      if (!(is_child_settled_ ? place_child(call, *child_) : settle_child(call, *child_)))
        return false;
    } else if (forks_.empty()) {
      if (!begin_round_of_changes(modes)) return true;
    } else if (forks_.back().next == forks_.back().ways) {
      leave_fork();
    } else if (!take_next_way(call)) {
      return false;
    }
  }
}

bool ModeSearch::make_root(const Call& call) {
  if (!call.allows(Piece::kNewMode)) return false;
  const Budget::Timer timer(call.budget, Piece::kNewMode,
                            call.transcription->window(call.initial.step));
  Mode& root = child_.emplace(call.transcription);
  for (int branching = 0; branching < root.branchings(); ++branching)
    root.branching(branching).suspend();
  if (!call.modes.empty() && call.modes[0].grade() == Mode::kSolved)
    root.sqp().start_from(call.modes[0].sqp().nominal());
  return has_root_ = true;
}

// It has a second try if it does not converge, and more if the budget cuts them short.
bool ModeSearch::settle_child(const Call& call, Mode& child) {
  if (!child.can_solve(call.initial, call.budget)) return false;
  const bool is_cut =
      child.solve_and_score(call.initial, Effort::kRealTime, call.budget).work.is_cut_short;
  is_child_settled_ = is_cut ? ++calls_ == kSettings.modes.most_calls
                             : child.grade() != Mode::kUnsettled || ++tries_ == 2;
  return !is_cut || is_child_settled_;
}

bool ModeSearch::place_child(const Call& call, Mode& child) {
  const bool is_complete = !forks_.empty() && forks_.back().completes();
  if (!is_complete && call.modes.empty() && call.budget.is_limited() && call.budget.spent() > 0)
    return false;
  if (is_complete && !child.is_of(*call.transcription, call.initial.step)) {
    if (!call.allows(Piece::kNewMode)) return false;
    child = child.carried_over(call.transcription);
    is_child_settled_ = false, calls_ = kSettings.modes.most_calls - 1, tries_ = 1;
    return true;
  }
  if (forks_.empty()) {
    forks_.push_back({std::move(child), 0, true});
  } else if (is_complete) {
    has_new_best_ |= std::all_of(call.modes.begin(), call.modes.end(),
                                 [&](Mode& mode) { return outranks(child, mode); });
    call.modes.push_back(std::move(child));
  } else {
    forks_.back().partial.push_back(std::move(child));
  }
  child_.reset();
  return true;
}

bool ModeSearch::take_next_way(const Call& call) {
  Fork& fork = forks_.back();
  const Piece piece = fork.ways < 0 ? Piece::kRoutes : Piece::kNewMode;
  if (!call.allows(piece)) return false;
  Sqp& parent = fork.parent.sqp();
  const Budget::Timer timer(call.budget, piece, parent.nominal().length());
  if (fork.ways < 0) {
    fork.ways = fork.parent.branching(fork.branching).find_branches(parent.qp(), parent.nominal());
    return true;
  }
  Mode child = fork.parent;
  Path guess = parent.nominal();
  child.branching(fork.branching).take_branch(fork.next++, guess);
  const Step step = call.initial.step;
  if (guess.covers(step)) guess.shift(step, call.transcription->window(step));
  const auto is_known_as = [&](Mode& mode) {
    return mode.grade() == Mode::kSolved && child.is_same(mode, &guess);
  };
  if (fork.completes() && std::any_of(call.modes.begin(), call.modes.end(), is_known_as))
    return true;
  child.sqp().start_from(guess);
  child_ = std::move(child);
  is_child_settled_ = false, tries_ = calls_ = 0;
  return true;
}

void ModeSearch::leave_fork() {
  std::vector<Mode> partial = std::move(forks_.back().partial);
  const int next = forks_.back().branching + 1;
  forks_.pop_back();
  rank_modes(partial);
  for (auto i = std::min(partial.size(), kSettings.modes.most_branches); i > 0; --i)
    forks_.push_back({std::move(partial[i - 1]), next, true});
}

bool ModeSearch::begin_round_of_changes(std::vector<Mode>& modes) {
  if (!std::exchange(has_new_best_, false) || rounds_++ == kSettings.modes.rounds_of_changes ||
      modes.empty())
    return false;
  const Mode& best = *std::min_element(modes.begin(), modes.end(), outranks);
  for (int branching = best.branchings() - 1; branching >= 0; --branching)
    forks_.push_back({best, branching, false});
  return true;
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
