// Finds modes. The problem is solved with its branchings left out; the first branching lists its
// ways from that solution, each of which is solved for the next branching, and so on. Then the best
// mode tries changes to its ways. A search can be broken off, and go on at a later step.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "modes/mode.hpp"

namespace pathep {

class ModeSearch {
 public:
  // Adds the modes that are not yet in `modes`, which have been solved from this initial condition,
  // as far as the budget goes. Returns whether the search is over.
  bool advance(const std::shared_ptr<const Transcription>& transcription,
               const InitialCondition& initial, std::vector<Mode>& modes, Budget& budget);
  // What it last solved, after a call that found no mode for an empty list.
  const Mode* unfinished() const { return child_ ? &*child_ : nullptr; }

 private:
  // A solved mode, whose ways at a branching are being tried.
  struct Fork {
    Mode parent;
    int branching;
    bool suspends_later;  // the branchings after this one
    int ways = -1, next = 0;
    std::vector<Mode> partial;

    bool completes() const { return !suspends_later || branching + 1 == parent.branchings(); }
  };

  struct Call {
    const std::shared_ptr<const Transcription>& transcription;
    const InitialCondition& initial;
    std::vector<Mode>& modes;
    Budget& budget;

    bool allows(Piece piece) const;
  };

  // Each returns false if the budget does not allow it.
  bool make_root(const Call& call);
  bool settle_child(const Call& call, Mode& child);
  bool place_child(const Call& call, Mode& child);
  bool take_next_way(const Call& call);
  void leave_fork();
  // Returns false if there is none to make.
  bool begin_round_of_changes(std::vector<Mode>& modes);

  std::vector<Fork> forks_;  // the last is the one at work
  std::optional<Mode> child_;
  int tries_ = 0, calls_ = 0, rounds_ = 0;  // the first two are the child's
  bool has_root_ = false, is_child_settled_ = false, has_new_best_ = true;
};

// Sorts by rank, and drops repeats.
void rank_modes(std::vector<Mode>& modes);

}  // namespace pathep
