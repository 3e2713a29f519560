// The kinds of limit, as plain data that say what is true. How EP approximates each is in sqp/.
#pragma once

#include <array>
#include <memory>
#include <variant>
#include <vector>

#include "geometry/track.hpp"
#include "problem/function.hpp"
#include "problem/obstacle.hpp"
#include "problem/series.hpp"

namespace pathep {

// Steps of the plant, a row each.
struct Moves {
  Steps steps;
  MatrixView from, controls, to;
};

// How one row of a limit is held.
struct Enforcement {
  double price = kInfinity;  // of a unit of violation for a step; finite for a soft limit
  int priority = 0;          // where hard limits conflict, the lower gives way

  bool is_hard() const { return price == kInfinity; }
};

// A row as the user knows it: `index` is a place in the problem's constraints.
struct RowSource {
  int index = -1, row = 0;
};

// lower <= matrix x[t+1] + control_matrix u[t] <= upper. The control matrix may be empty.
struct Bounds {
  int index;
  Series matrix, control_matrix;
  IntervalSeries limits;
  std::vector<Enforcement> enforcement;

  int rows() const { return matrix.rows(); }
  double value(Step step, int row, const VectorView& next, const VectorView& control) const;
  // Whether the row is a hard limit on the control alone.
  bool limits_actuator(Step step, int row) const;
  // The control that such a row limits, if there is only one; otherwise −1.
  int lone_control(Step step, int row) const;
};

// lower <= function(x[t+1], u[t]) <= upper.
struct FunctionLimit {
  int index;
  FunctionPtr function;
  IntervalSeries limits;
  std::vector<Enforcement> enforcement;
};

// Keeps two states between the edges of a track, and may reward the distance along it. Its value is
// the distance to the nearer edge.
struct Corridor {
  int index;
  std::shared_ptr<const Track> track;
  std::array<int, 2> axes;
  double progress_reward;

  Point point(const MatrixView& states, Eigen::Index i) const {
    return {states(i, axes[0]), states(i, axes[1])};
  }
};

// All of a problem's obstacles, with a row for each: its signed distance from the straight line
// between two states.
struct ObstacleField {
  std::vector<Obstacle> obstacles;
};

// A limit that is not linear. A move keeps it if each of its values is within that row's limit.
struct Constraint {
  std::variant<FunctionLimit, Corridor, ObstacleField> kind;

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&kind);
  }
  int rows() const;
  RowSource source(int row) const;
  Interval limit(Step step, int row) const;
  Enforcement enforcement(int row) const;
  void values(const Moves& moves, Eigen::Ref<Matrix> out) const;  // a column per row
  void add_costs(const Moves& moves, Eigen::Ref<Vector> costs) const;
};

}  // namespace pathep
