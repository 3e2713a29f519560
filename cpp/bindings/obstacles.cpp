#include <pybind11/stl.h>

#include <tuple>

#include "bindings/bindings.hpp"
#include "modes/terminal/tilted_density.hpp"

namespace pathep::bindings {
namespace {

// The index, the axes, the first step, and a row per step: x, y and radius, or each vertex's x and
// y.
using Listed = std::tuple<int, std::array<int, 2>, Step, Array>;

Obstacle to_obstacle(const Listed& listed) {
  const auto& [index, axes, start, array] = listed;
  const auto rows = as_matrix(array);
  Obstacle obstacle{index, axes, std::vector<Shape>(rows.rows()), start};
  for (Eigen::Index i = 0; i < rows.rows(); ++i) {
    if (rows.cols() == 3) {
      obstacle.shapes[i].set_disc({rows(i, 0), rows(i, 1)}, rows(i, 2));
    } else {
      obstacle.shapes[i].set_polygon(rows.row(i).data(), static_cast<int>(rows.cols() / 2));
    }
  }
  return obstacle;
}

const Section kSection(Section::kProblemParts, [](py::module_& module) {
  module.attr("MOST_END_STATES") = kMostEndStates;
  module.def("set_obstacles", [](Problem& problem, const std::vector<Listed>& all) {
    std::vector<Obstacle> obstacles(all.size());
    std::transform(all.begin(), all.end(), obstacles.begin(), to_obstacle);
    problem.constraints.push_back({ObstacleField{std::move(obstacles)}});
  });
});

}  // namespace
}  // namespace pathep::bindings
