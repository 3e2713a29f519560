#include <pybind11/stl.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "bindings/bindings.hpp"
#include "problem/compiled_function.hpp"

namespace pathep::bindings {
namespace {

using Columns = py::array_t<double, py::array::f_style | py::array::forcecast>;

// The last owner may be a thread that does not hold the GIL.
std::shared_ptr<py::object> share(py::object object) {
  return {new py::object(std::move(object)), [](py::object* held) {
            const WithGil gil;
            delete held;
          }};
}

Columns to_columns(const MatrixView& points) {
  Columns array({points.rows(), points.cols()});
  Eigen::Map<Matrix>(array.mutable_data(), points.rows(), points.cols()) = points;
  return array;
}

class PythonFunction final : public Function {
 public:
  PythonFunction(Signature signature, py::object callable)
      : Function(signature.outputs, signature.angles),
        signature_(std::move(signature)),
        callable_(share(std::move(callable))) {}

  bool calls_interpreter() const override { return true; }
  bool is_single() const override { return single_; }

  void evaluate(Steps steps, const MatrixView& states, const MatrixView& controls,
                Eigen::Ref<Matrix> out) const override {
    const WithGil gil;
    const Eigen::Index count = states.rows();
    py::list arguments;
    arguments.append(to_columns(states));
    if (signature_.takes_control) arguments.append(to_columns(controls));
    if (const Series& series = signature_.parameters; !series.empty()) {
      Matrix parameters(count, series.rows());
      for (Eigen::Index i = 0; i < count; ++i) parameters.row(i) = series.vector(steps[i]);
      arguments.append(to_columns(parameters));
    }
    const py::object returned = call(arguments);
    const auto array = py::array::ensure(returned);
    if (!array || std::string_view("fiub").find(array.dtype().kind()) == std::string_view::npos) {
      throw py::type_error(py::str("{} must return an array of real numbers, got {}")
                               .format(signature_.name, py::type::of(returned).attr("__name__")));
    }
    const bool fits =
        array.ndim() == 2 ? array.shape(1) == outputs() : array.ndim() == 1 && outputs() == 1;
    if (!fits || array.shape(0) != count) {
      const py::tuple wanted = outputs() == 1 ? py::tuple(py::make_tuple(count))
                                              : py::tuple(py::make_tuple(count, outputs()));
      throw py::value_error(
          py::str("{} must return shape {} for {} points, got {}. {}")
              .format(signature_.name, wanted, count, array.attr("shape"), kBatched));
    }
    if (array.dtype().kind() == 'f' && array.itemsize() < 8) single_ = true;
    out = Eigen::Map<const Matrix>(Columns(array).data(), count, outputs());
    signature_.check(states, out);
  }

 private:
  static constexpr const char* kBatched =
      "It is called on many points at once, one in each row: state i is x[:, i]";

  // A function that was written for one point fails with one of these errors.
  py::object call(const py::list& arguments) const {
    try {
      return call_python(*callable_, py::tuple(arguments));
    } catch (py::error_already_set& error) {
      const PyObject* type = error.type().ptr();
      if ((type == PyExc_ValueError || type == PyExc_IndexError || type == PyExc_TypeError) &&
          py::hasattr(error.value(), "add_note")) {  // since Python 3.11
        error.value().attr("add_note")(signature_.name + " raised this. " + kBatched);
      }
      throw;
    }
  }

  Signature signature_;
  std::shared_ptr<py::object> callable_;
  mutable std::atomic<bool> single_ = false;
};

// The addresses are in the order of CasadiApi's members.
CasadiApi to_api(const std::array<std::uintptr_t, 6>& addresses) {
  CasadiApi api{};
  static_assert(sizeof api == sizeof addresses);
  std::memcpy(&api, addresses.data(), sizeof api);
  return api;
}

const Section kSection(Section::kProblemParts, [](py::module_& module) {
  using Addresses = std::array<std::uintptr_t, 6>;
  py::class_<Signature>(module, "Signature")
      .def(py::init([](std::string name, int outputs, bool takes_control,
                       const py::object& parameters, Step start, bool may_be_infinite,
                       std::vector<int> angles) {
        return Signature{std::move(name), outputs,
                         takes_control,   to_series(parameters, start),
                         may_be_infinite, std::move(angles)};
      }));
  py::class_<FunctionHandle>(module, "Function")
      .def(py::init([](const Signature& signature, py::object callable) {
        return FunctionHandle{std::make_shared<PythonFunction>(signature, std::move(callable))};
      }))
      .def_static("from_address",
                  [](const Signature& signature, std::uintptr_t address, bool returns_int,
                     py::object owner) {
                    // NOLINTNEXTLINE(performance-no-int-to-ptr)
                    return FunctionHandle{c_function(signature, reinterpret_cast<void*>(address),
                                                     returns_int, share(std::move(owner)))};
                  })
      .def_static("from_casadi",
                  [](const Signature& signature, const Addresses& api, int id) {
                    return FunctionHandle{casadi_function(signature, to_api(api), id)};
                  })
      .def("with_derivatives",
           [](const FunctionHandle& self, const FunctionHandle& derivatives) {
             return FunctionHandle{with_derivatives(self.function, derivatives.function)};
           })
      .def("integrated", [](const FunctionHandle& self, double dt, bool runge_kutta) {
        return FunctionHandle{integrated(self.function, dt, runge_kutta)};
      });
  module.def("load_casadi", [](const Addresses& api, const std::string& path) {
    const LongCall call;
    return load_casadi(to_api(api), path);
  });
  module.def("set_nonlinear",
             [](Problem& problem, const FunctionHandle& step, std::vector<int> angles) {
               problem.nonlinear = step.function;
               problem.angles = std::move(angles);
             });
  module.def("add_function_limit", [](Problem& problem, int index, const FunctionHandle& g,
                                      const py::object& lower, const py::object& upper,
                                      const Array& prices, const Array& priorities, Step start) {
    problem.constraints.push_back({FunctionLimit{index,
                                                 g.function,
                                                 {to_series(lower, start), to_series(upper, start)},
                                                 to_enforcement(prices, priorities)}});
  });
  py::class_<Track, std::shared_ptr<Track>>(module, "Track")
      .def(py::init([](const Array& vertices, bool closed) {
        return std::make_shared<Track>(as_matrix(vertices), closed);
      }))
      .def("locate",
           [](const Track& track, const Array& points) {
             RowMatrix places = as_matrix(points);
             const LongCall call(false);
             for (auto row : places.rowwise()) {
               checkpoint();
               const Track::Place place = track.locate({row[0], row[1]});
               row << place.along, place.offset;
             }
             return to_array(places);
           })
      .def("add_to", [](std::shared_ptr<Track> track, Problem& problem, int index,
                        std::array<int, 2> axes, double reward) {
        problem.constraints.push_back({Corridor{index, std::move(track), axes, reward}});
      });
  module.def("set_state_function", [](Problem& problem, const FunctionHandle& cost, double scale) {
    problem.state_function = cost.function;
    problem.state_function_scale = scale;
  });
  module.def("set_end_function",
             [](Problem& problem, const FunctionHandle& cost, std::vector<int> states) {
               problem.end_function = cost.function;
               problem.end_states = std::move(states);
             });
});

}  // namespace
}  // namespace pathep::bindings
