// Where the grid must lie. It covers, at each step, a tube round each of EP's modes that is wide
// enough for the closed loop; if a cost is a function, which may have basins that EP has not found,
// it also covers all that the noise can reach. One state is padded with a second that stays 0.
#pragma once

#include <array>
#include <vector>

#include "controller/controller.hpp"
#include "tightening/passive_dynamics.hpp"

namespace pathep::grid {

using Point = Eigen::Vector2d;
using Square = Eigen::Matrix2d;

template <class Padded, class Given>
Padded pad(const Given& given) {
  Padded padded = Padded::Zero();
  padded.topLeftCorner(given.rows(), given.cols()) = given;
  return padded;
}

// One step in the coordinates of its noise: x[t+1] = basis ξ with ξ = η + w, where η is the
// noiseless step from x[t], and w is standard normal in its first `rank` entries and otherwise 0.
struct GridFrame {
  int rank = 1;
  Square basis, inverse, to_eta;
  Point eta_offset;
  Matrix to_control;  // u = neutral + to_control w
  Vector cheapest;
  std::array<Interval, 2> region;  // of ξ

  Point eta(const Point& state) const { return to_eta * state + eta_offset; }
};

class GridBounds {
 public:
  // `plan` is EP's, from the step and the state at which the grid bounds starts.
  GridBounds(const Problem& problem, const PassiveDynamics& passive, Step front, const Plan& plan);

  const GridFrame& frame(Step step) const { return frames_[step - front_]; }
  // Whether the paths from this state lie well inside the regions.
  bool serves(Step step, const Point& state) const;

 private:
  struct Tube {
    std::vector<Point> centres;  // from x[front] on
    std::vector<Square> covariances;
    double reach, trusted;  // in deviations
  };

  Tube follow(const Problem& problem, const PassiveDynamics& passive, const Point& start,
              const Plan* plan) const;
  GridFrame make_frame(const Problem& problem, const PassiveDynamics& passive, Step step) const;

  Step front_;
  std::vector<Tube> tubes_;
  std::vector<GridFrame> frames_;
};

}  // namespace pathep::grid
