#include "problem/constraint.hpp"

#include "base/pacer.hpp"

namespace pathep {
namespace {

void values_of(const FunctionLimit& limit, const Moves& moves, Eigen::Ref<Matrix> out) {
  limit.function->evaluate(moves.steps, moves.to, moves.controls, out);
}

void values_of(const Corridor& corridor, const Moves& moves, Eigen::Ref<Matrix> out) {
  for (Eigen::Index i = 0; i < out.rows(); ++i) {
    const Track::Place place = corridor.track->locate(corridor.point(moves.to, i));
    out(i, 0) = -place.edges.excess(place.offset);
  }
}

void values_of(const ObstacleField& field, const Moves& moves, Eigen::Ref<Matrix> out) {
  Pacer pacer;
  for (Eigen::Index row = 0; row < out.cols(); ++row) {
    const Obstacle& obstacle = field.obstacles[row];
    for (Eigen::Index i = 0; i < moves.to.rows(); ++i) {
      const Step step = moves.steps.period == 1 ? moves.steps.first : moves.steps[i];
      const Shape& shape = obstacle.at(step);
      pacer.spend(shape.edges().size() + 1);
      const Point from = obstacle.point(moves.from, i), to = obstacle.point(moves.to, i);
      const bool is_exempt = step == 0 && shape.separation(from).distance <= 0;  // x[0] is free
      out(i, row) = shape.separation(is_exempt ? to : from, to).distance;
    }
  }
}

}  // namespace

double Bounds::value(Step step, int row, const VectorView& next, const VectorView& control) const {
  const double from_state = matrix.matrix(step).row(row).dot(next);
  return control_matrix.empty() ? from_state
                                : from_state + control_matrix.matrix(step).row(row).dot(control);
}

bool Bounds::limits_actuator(Step step, int row) const {
  return !control_matrix.empty() && enforcement[row].is_hard() &&
         matrix.matrix(step).row(row).isZero(0) && !control_matrix.matrix(step).row(row).isZero(0);
}

int Bounds::lone_control(Step step, int row) const {
  if (!limits_actuator(step, row)) return -1;
  const auto weights = control_matrix.matrix(step).row(row).array();
  int control = -1;
  weights.abs().maxCoeff(&control);
  return (weights != 0).count() == 1 ? control : -1;
}

int Constraint::rows() const {
  if (const auto* limit = as<FunctionLimit>()) return limit->function->outputs();
  if (const auto* field = as<ObstacleField>()) return static_cast<int>(field->obstacles.size());
  return 1;
}

RowSource Constraint::source(int row) const {
  if (const auto* limit = as<FunctionLimit>()) return {limit->index, row};
  if (const auto* field = as<ObstacleField>()) return {field->obstacles[row].index, 0};
  return {std::get<Corridor>(kind).index, 0};
}

Interval Constraint::limit(Step step, int row) const {
  const auto* limit = as<FunctionLimit>();
  return limit != nullptr ? limit->limits.at(step, row) : Interval{0, kInfinity};
}

Enforcement Constraint::enforcement(int row) const {
  const auto* limit = as<FunctionLimit>();
  return limit != nullptr ? limit->enforcement[row] : Enforcement{};
}

void Constraint::values(const Moves& moves, Eigen::Ref<Matrix> out) const {
  std::visit([&](const auto& own) { values_of(own, moves, out); }, kind);
}

void Constraint::add_costs(const Moves& moves, Eigen::Ref<Vector> costs) const {
  const auto* corridor = as<Corridor>();
  for (Eigen::Index i = 0;
       corridor != nullptr && corridor->progress_reward != 0 && i < costs.size(); ++i) {
    const Track& track = *corridor->track;
    const Track::Place from = track.locate(corridor->point(moves.from, i));
    const Track::Place to = track.follow(corridor->point(moves.to, i), from.segment);
    costs[i] -= corridor->progress_reward * track.advance(from.along, to.along);
  }
  Matrix all;
  for (int row = 0; as<FunctionLimit>() != nullptr && row < rows(); ++row) {
    if (enforcement(row).is_hard()) continue;
    if (all.size() == 0) all.resize(costs.size(), rows()), values(moves, all);
    for (Eigen::Index i = 0; i < costs.size(); ++i)
      costs[i] += enforcement(row).price * limit(moves.steps[i], row).violation(all(i, row));
  }
}

}  // namespace pathep
