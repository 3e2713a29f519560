// Obstacles as rows. Each state must lie in the separating half-planes of the step before it and
// the step after. The two nearly agree on a smooth path, and then share one row, since EP would
// count a repeated limit twice.
//
// Of a stage's rows, row k holds the k-th obstacle watched, and row watched + k its second
// half-plane if that needs one.
#pragma once

#include <memory>
#include <vector>

#include "modes/branching.hpp"
#include "problem/constraint.hpp"

namespace pathep {

class ObstacleLineariser final : public CopyableLineariser<ObstacleLineariser, Branching> {
 public:
  ObstacleLineariser(const ObstacleField& field, int first_row)
      : field_(&field), first_row_(first_row), near_count_(Transcription::near_obstacles(field)) {}

  Change refit(LinearisedQp& qp, const Iterate& iterate) override;
  void archive(Archive& archive) override { archive(near_, watched_until_, suspended_); }

  void suspend() override { suspended_ = true; }
  int find_branches(LinearisedQp& qp, const Path& path) override;
  void take_branch(int branch, Path& guess) override;
  bool is_same_branch(const Path& path, const Branching& other,
                      const Path& other_path) const override;
  bool violates_back_off(LinearisedQp& qp) const override;
  void amend(LinearisedQp& qp, Outcome& outcome) override;

 private:
  struct NearObstacle {
    int obstacle = -1;
    bool split = false;  // over two rows
    HalfPlane written;   // in its one row; none at first
  };

  NearObstacle* near_at(LinearisedQp& qp, int i) {
    return &near_[qp.chain().slot(i) * near_count_];
  }
  void extend_watches(LinearisedQp& qp, bool cold);
  void choose_watched(LinearisedQp& qp, const Path& path, int i);
  bool write_stage(LinearisedQp& qp, const Iterate& iterate, int i);

  const ObstacleField* field_;
  int first_row_, near_count_;
  std::vector<NearObstacle> near_;  // by the chain's slot
  Step watched_until_ = 0;
  bool suspended_ = false;
  std::shared_ptr<const std::vector<Path>> branches_;

  std::vector<HalfPlane> separators_;  // by obstacle, then by step
  std::vector<double> distances_;
  Vector jacobian_;
};

inline std::unique_ptr<Lineariser> linearise_limit(const ObstacleField& field, int first_row) {
  return std::make_unique<ObstacleLineariser>(field, first_row);
}

}  // namespace pathep
