#include <pybind11/stl.h>

#include "bindings/bindings.hpp"
#include "math/random.hpp"
#include "math/truncated_gaussian.hpp"

namespace pathep::bindings {
namespace {

// Each input has the size of a row of `out`, or size 1.
bool fill_moments(const Array& mean, const Array& variance, const Array& lower, const Array& upper,
                  Array out) {
  const py::ssize_t count = out.size() / 3;
  const auto strided = [](const Array& array) {
    return Strided{array.data(), array.size() == 1 ? 0 : 1};
  };
  double* rows = out.mutable_data();
  const LongCall call(count > 10000);
  return truncated_moments(count, strided(mean), strided(variance), strided(lower), strided(upper),
                           {rows, rows + count, rows + 2 * count});
}

const Section kSection(Section::kProblem, [](py::module_& module) {
  module.def("truncated_moments", &fill_moments, py::arg("mean"), py::arg("variance"),
             py::arg("lower"), py::arg("upper"), py::arg("out"));
  module.def("threefry",
             [](const Words& key, const Words& counter) { return threefry(key, counter); });
  py::enum_<Purpose>(module, "Purpose")
      .value("PLANT", Purpose::kPlant)
      .value("SEARCH", Purpose::kSearch)
      .value("CERTIFICATE", Purpose::kCertificate);
});

}  // namespace
}  // namespace pathep::bindings
