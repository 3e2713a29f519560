// Obstacles as rows. Each state must lie in the separating half-planes of the step before it and
// the step after. The two nearly agree on a smooth path, and then share one row, since EP would
// count a repeated limit twice.
//
// Of a stage's rows, row k holds the k-th obstacle watched, and row watched + k its second
// half-plane if that needs one.
#pragma once

#include <memory>
#include <vector>

#include "control/fork.hpp"
#include "limits/obstacle_field.hpp"

namespace pathep {

class ObstacleFactor final : public CopyableFactor<ObstacleFactor, Fork> {
 public:
  ObstacleFactor(const ObstacleField& field, int first_row)
      : field_(&field), first_row_(first_row) {}

  Change refit(Window& window, const Refit& refit) override;
  void archive(Archive& archive) override { archive(watches_, watched_until_, suspended_); }

  void suspend() override { suspended_ = true; }
  int find_ways(Window& window, const Path& path) override;
  void take_way(int way, Path& guess) override;
  bool is_same_way(const Path& path, const Fork& other, const Path& other_path) const override;
  bool is_cramped(Window& window) const override;
  void amend(Window& window, Outcome& outcome) override;

 private:
  struct Watch {
    int obstacle = -1;
    bool split = false;  // over two rows
    HalfPlane written;   // in its one row; none at first
  };

  Watch* watches_of(Window& window, int i) {
    return &watches_[window.chain().slot(i) * field_->watched()];
  }
  void extend_watches(Window& window, bool cold);
  void choose_watched(Window& window, const Path& path, int i);
  bool write_stage(Window& window, const Refit& refit, int i);

  const ObstacleField* field_;
  int first_row_;
  std::vector<Watch> watches_;  // by the chain's slot
  Step watched_until_ = 0;
  bool suspended_ = false;
  std::shared_ptr<const std::vector<Path>> ways_;

  std::vector<HalfPlane> separators_;  // by obstacle, then by step
  std::vector<double> distances_;
  Vector slopes_;
};

}  // namespace pathep
