#include "arm/planner.hpp"
#include "arm/swept_check.hpp"
#include "bindings/bindings.hpp"

namespace pathep::bindings {
namespace {

// `table` has a row each for the lengths, the lower limits and the upper limits.
arm::Arm to_arm(const Array& table) {
  const auto rows = as_matrix(table);
  return {rows.row(0).transpose(), rows.row(1).transpose(), rows.row(2).transpose()};
}

// The list must outlive the result.
std::vector<const Shape*> to_shapes(const py::list& list) {
  std::vector<const Shape*> shapes;
  for (const py::handle item : list) shapes.push_back(item.cast<const Shape*>());
  return shapes;
}

arm::Path to_arm_path(const Array& poses) {
  arm::Path path;
  const auto rows = as_matrix(poses);
  for (Eigen::Index i = 0; i < rows.rows(); ++i) path.emplace_back(rows.row(i).transpose());
  return path;
}

arm::GibbsSettings to_gibbs_settings(const py::dict& options) {
  if (options.empty()) return {};
  const auto matrix = [&](const char* name) -> Matrix {
    return as_matrix(options[name].cast<Array>());
  };
  const auto count = [&](const char* name) { return options[name].cast<int>(); };
  return {matrix("W"),    matrix("C_trans"), matrix("C_task"),
          count("steps"), count("rounds"),   count("samples")};
}

py::tuple arm_plan(const Array& table, const py::list& shapes, const Array& start, double x,
                   double y, double clearance, double tolerance, std::uint64_t seed, int threads,
                   int method, const py::dict& options) {
  const arm::Scene scene(to_arm(table), to_shapes(shapes), clearance);
  const arm::Task task{as_vector(start), {x, y}, clearance, tolerance, seed, threads};
  const arm::GibbsSettings settings = to_gibbs_settings(options);
  const arm::Result result = [&] {
    const LongCall call;
    return arm::plan(scene, task, static_cast<arm::Method>(method), settings);
  }();
  Array path({static_cast<py::ssize_t>(result.path.size()), start.size()});
  double* out = path.mutable_data();
  for (const arm::Configuration& pose : result.path)
    out = std::copy_n(pose.data(), pose.size(), out);
  return py::make_tuple(static_cast<int>(result.status), path);
}

bool arm_is_free(const Array& table, const py::list& shapes, const Array& poses) {
  const arm::Scene scene(to_arm(table), to_shapes(shapes), 0);
  const arm::Path path = to_arm_path(poses);
  const LongCall call;
  return arm::SweptCheck(scene).is_free(path);
}

Array arm_distances(const Array& table, const py::list& shapes, const Array& poses) {
  const arm::Scene scene(to_arm(table), to_shapes(shapes), kInfinity);
  const auto rows = as_matrix(poses);
  Array result(rows.rows());
  double* out = result.mutable_data();
  {
    const LongCall call;
    for (Eigen::Index i = 0; i < rows.rows(); ++i) {
      if (i % 64 == 63) checkpoint();
      out[i] = scene.distance(arm::Configuration(rows.row(i).transpose()));
    }
  }
  return result;
}

const Section kSection(Section::kRest, [](py::module_& module) {
  module.def("arm_plan", &arm_plan);
  module.def("arm_is_free", &arm_is_free);
  module.def("arm_distances", &arm_distances);
});

}  // namespace
}  // namespace pathep::bindings
