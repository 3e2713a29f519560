// Limits that become one row of the chain for each of their own.
#include "sqp/lineariser.hpp"

namespace pathep {
namespace {

// To first order, with the diagonal of multiplier·g'' in the Lagrangian's Hessian.
class FunctionLimitLineariser final : public CopyableLineariser<FunctionLimitLineariser> {
 public:
  FunctionLimitLineariser(const FunctionLimit& limit, int first_row)
      : limit_(&limit), first_row_(first_row) {}

  Change refit(LinearisedQp& qp, const Iterate& iterate) override {
    const Moves moves = iterate.nominal.moves();
    const int inputs = static_cast<int>(moves.to.cols() + moves.controls.cols());
    limit_->function->linearise(moves.steps, moves.to, moves.controls, Order::kDiagonal, local_);
    Change change;
    for (int i = 0; i < moves.to.rows(); ++i) {
      curvature_.setZero(inputs);
      for (int row = 0; row < local_.values.cols(); ++row) {
        const double multiplier = qp.chain().site(i, first_row_ + row).multiplier();
        if (multiplier != 0)
          curvature_ -= multiplier * local_.hessian.row(i).segment(row * inputs, inputs);
        const Eigen::Map<const Vector> slopes(&local_.jacobian(i, row * inputs), inputs);
        change.altered |= qp.write_row(i, first_row_ + row, iterate.nominal,
                                       {local_.values(i, row),
                                        slopes,
                                        limit_->limits.at(moves.steps[i], row),
                                        {limit_->index, row},
                                        limit_->enforcement[row]});
      }
      for (int j = 0; j < inputs; ++j) qp.add_curvature(i, j, curvature_[j], iterate.nominal);
    }
    return change;
  }

  void add_errors(LinearisedQp& /*qp*/, const Path& nominal, const Path& trial,
                  ModelErrors& errors) override {
    const Moves from = nominal.moves(), to = trial.moves();
    const Eigen::Index n = to.to.cols(), inputs = n + to.controls.cols();
    auto own = errors.rows.middleCols(first_row_, local_.values.cols());
    limit_->function->evaluate(to.steps, to.to, to.controls, own);
    own -= local_.values;
    for (Eigen::Index j = 0; j < inputs; ++j) {
      move_ =
          j < n ? to.to.col(j) - from.to.col(j) : to.controls.col(j - n) - from.controls.col(j - n);
      for (Eigen::Index row = 0; row < own.cols(); ++row)
        own.col(row) -= local_.jacobian.col(row * inputs + j).cwiseProduct(move_);
    }
  }

  void archive(Archive& archive) override { archive(local_.step_shares); }

 private:
  const FunctionLimit* limit_;
  int first_row_;
  Linearisation local_;
  Vector curvature_, move_;
};

// The edges are one interval on the offset from the centre line.
class CorridorLineariser final : public CopyableLineariser<CorridorLineariser> {
 public:
  CorridorLineariser(const Corridor& corridor, int row) : corridor_(&corridor), row_(row) {}

  Change refit(LinearisedQp& qp, const Iterate& iterate) override {
    const Moves moves = iterate.nominal.moves();
    const Track& track = *corridor_->track;
    slopes_.setZero(moves.to.cols());
    places_.clear();
    Track::Place place = track.locate(corridor_->point(moves.from, 0));
    Change change;
    for (int i = 0; i < moves.to.rows(); ++i) {
      place = places_.emplace_back(track.follow(corridor_->point(moves.to, i), place.segment));
      slopes_(corridor_->axes) << place.left_normal.x, place.left_normal.y;
      change.altered |=
          qp.write_row(i, row_, iterate.nominal,
                       {place.offset, slopes_, place.edges, {corridor_->index, 0}, {}});
    }
    // The steps' rewards sum to the last state's place.
    qp.chain().end_shift()(corridor_->axes) +=
        reward(qp) * Eigen::Vector2d(place.direction.x, place.direction.y);
    return change;
  }

  // The reward is taken as linearised: along straight segments it jumps at each corner.
  void add_errors(LinearisedQp& /*qp*/, const Path& nominal, const Path& trial,
                  ModelErrors& errors) override {
    const Moves from = nominal.moves(), to = trial.moves();
    for (int i = 0; i < trial.length(); ++i) {
      const Point point = corridor_->point(to.to, i);
      errors.rows(i, row_) = corridor_->track->follow(point, places_[i].segment).offset -
                             places_[i].offset -
                             dot(places_[i].left_normal, point - corridor_->point(from.to, i));
    }
  }

 private:
  double reward(LinearisedQp& qp) const {
    return corridor_->progress_reward / qp.transcription().passive().temperature();
  }

  const Corridor* corridor_;
  int row_;
  std::vector<Track::Place> places_;
  Vector slopes_;
};

}  // namespace

std::unique_ptr<Lineariser> linearise_limit(const FunctionLimit& limit, int first_row) {
  return std::make_unique<FunctionLimitLineariser>(limit, first_row);
}

std::unique_ptr<Lineariser> linearise_limit(const Corridor& corridor, int first_row) {
  return std::make_unique<CorridorLineariser>(corridor, first_row);
}

}  // namespace pathep
