#include "problem/corridor.hpp"

#include <utility>

#include "sqp/lineariser.hpp"

namespace pathep {
namespace {

class Corridor final : public Constraint {
 public:
  Corridor(int index, std::shared_ptr<const Track> track, std::array<int, 2> axes, double reward)
      : Constraint(index, 1), track_(std::move(track)), axes_(axes), reward_(reward) {}

  // The value is the distance to the nearer edge.
  Interval limit(Step /*step*/, int /*row*/) const override { return {0, kInfinity}; }
  void values(const Moves& moves, Eigen::Ref<Matrix> out) const override {
    for (Eigen::Index i = 0; i < out.rows(); ++i) {
      const Track::Place place = track_->locate(point(moves.to, i));
      out(i, 0) = -place.edges.excess(place.offset);
    }
  }

  void add_costs(const Moves& moves, Eigen::Ref<Vector> costs) const override {
    for (Eigen::Index i = 0; reward_ != 0 && i < costs.size(); ++i) {
      const Track::Place from = track_->locate(point(moves.from, i));
      const Track::Place to = track_->follow(point(moves.to, i), from.segment);
      costs[i] -= reward_ * track_->advance(from.along, to.along);
    }
  }

  std::unique_ptr<Lineariser> make_lineariser(int first_row) const override;
  bool write(LinearisedQp& qp, const Path& nominal, int row, Vector& jacobian) const;

 private:
  Point point(const MatrixView& states, Eigen::Index i) const {
    return {states(i, axes_[0]), states(i, axes_[1])};
  }

  std::shared_ptr<const Track> track_;
  std::array<int, 2> axes_;
  double reward_;
};

bool Corridor::write(LinearisedQp& qp, const Path& nominal, int row, Vector& jacobian) const {
  const Moves moves = nominal.moves();
  jacobian.setZero(moves.to.cols());
  Track::Place place = track_->locate(point(moves.from, 0));
  bool changed = false;
  for (int i = 0; i < nominal.length(); ++i) {
    place = track_->follow(point(moves.to, i), place.segment);
    jacobian(axes_) << place.left_normal.x, place.left_normal.y;
    changed |= qp.write_row(i, row, nominal, place.offset, jacobian, place.edges);
  }
  // The steps' rewards sum to the last state's place.
  qp.chain().end_shift()(axes_) += reward_ / qp.transcription().passive().temperature() *
                                   Eigen::Vector2d(place.direction.x, place.direction.y);
  return changed;
}

class CorridorLineariser final : public CopyableLineariser<CorridorLineariser> {
 public:
  CorridorLineariser(const Corridor& corridor, int row) : corridor_(&corridor), row_(row) {}

  Change refit(LinearisedQp& qp, const Refit& refit) override {
    return {corridor_->write(qp, refit.nominal, row_, jacobian_)};
  }

 private:
  const Corridor* corridor_;
  int row_;
  Vector jacobian_;
};

std::unique_ptr<Lineariser> Corridor::make_lineariser(int first_row) const {
  return std::make_unique<CorridorLineariser>(*this, first_row);
}

}  // namespace

std::shared_ptr<const Constraint> corridor(int index, std::shared_ptr<const Track> track,
                                           std::array<int, 2> axes, double progress_reward) {
  return std::make_shared<Corridor>(index, std::move(track), axes, progress_reward);
}

}  // namespace pathep
