#include "bindings/bindings.hpp"
#include "geometry/shape.hpp"

namespace pathep::bindings {
namespace {

const Section kSection(Section::kProblem, [](py::module_& module) {
  py::class_<Shape>(module, "Shape")
      .def_static("disc",
                  [](double x, double y, double radius) {
                    Shape shape;
                    shape.set_disc({x, y}, radius);
                    return shape;
                  })
      .def_static("polygon",
                  [](const Array& vertices) {
                    Shape shape;
                    shape.set_polygon(vertices.data(), static_cast<int>(vertices.size() / 2));
                    return shape;
                  })
      // From the segment (x0, y0) to (x1, y1): the distance, the normal, the two nearest points.
      .def("separation", [](const Shape& shape, double x0, double y0, double x1, double y1) {
        const Separation found = shape.separation({x0, y0}, {x1, y1});
        const auto pair = [](Point point) { return py::make_tuple(point.x, point.y); };
        return py::make_tuple(found.distance, pair(found.normal), pair(found.on_query),
                              pair(found.on_shape));
      });
});

}  // namespace
}  // namespace pathep::bindings
