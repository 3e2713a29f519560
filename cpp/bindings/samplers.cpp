#include "bindings/bindings.hpp"
#include "grid/fixed_walls.hpp"
#include "grid/grid.hpp"
#include "smc/monte_carlo.hpp"

namespace pathep::bindings {
namespace {

using Floats = py::array_t<float, py::array::c_style | py::array::forcecast>;

// For tests: the sample that each slot holds after systematic resampling.
py::list resample(const Floats& weights, double offset) {
  smc::Resampler resampler;
  resampler.resize(static_cast<int>(weights.size()));
  resampler.resample(weights.data(), offset);
  py::list parents;
  for (py::ssize_t slot = 0; slot < weights.size(); ++slot) parents.append(slot);
  for (const smc::Copy& copy : resampler) parents[copy.child] = copy.parent;
  return parents;
}

const Section kSection(Section::kRest, [](py::module_& module) {
  module.def("monte_carlo", [](std::shared_ptr<Problem> problem, int samples, bool guided,
                               double margin, std::uint64_t seed, bool seed_is_given, int threads) {
    return make_controller<MonteCarlo>(
        std::move(problem),
        MonteCarloOptions{samples, guided, margin, seed, seed_is_given, threads});
  });
  module.def("count_islands", &smc::count_islands);
  module.def("resample", &resample);
  module.def("grid", [](std::shared_ptr<Problem> problem, double margin, int nodes) {
    return make_controller<Grid>(problem, margin, nodes);
  });
  module.def("fixed_walls",
             [](std::shared_ptr<Problem> problem) { return make_controller<FixedWalls>(problem); });
});

}  // namespace
}  // namespace pathep::bindings
