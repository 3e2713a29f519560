#include "model/model.hpp"

#include "bindings/bindings.hpp"

namespace pathep::bindings {

Series to_series(const py::object& array, Step start) {
  if (array.is_none()) return {};
  const auto values = array.cast<Array>();
  return {{values.data(), values.data() + values.size()},
          values.shape(0),
          static_cast<int>(values.shape(1)),
          values.ndim() > 2 ? static_cast<int>(values.shape(2)) : 1,
          start};
}

namespace {

using Object = const py::object&;

template <Quadratic Model::* Cost>
void set_cost(Model& model, Object weight, Object target, Object linear, Step start) {
  model.*Cost = {to_series(weight, start), to_series(target, start), to_series(linear, start)};
}

template <IntervalSeries Model::* Limits>
void set_limits(Model& model, Object lower, Object upper, Step start) {
  model.*Limits = {to_series(lower, start), to_series(upper, start)};
}

// Python fills a Model through these setters, and leaves it alone once a controller has it.
const Section kSection(Section::kModel, [](py::module_& module) {
  module.attr("ENDLESS") = kEndless;
  py::class_<Model, std::shared_ptr<Model>>(module, "Model")
      .def(py::init([](int states, int controls, Step steps, int delay) {
        auto model = std::make_shared<Model>();
        model->states = states;
        model->controls = controls;
        model->steps = steps;
        model->delay = delay;
        return model;
      }))
      .def("set_linear",
           [](Model& model, Object transition, Object input, Object offset, Step start) {
             model.linear.transition = to_series(transition, start);
             model.linear.input = to_series(input, start);
             model.linear.offset = to_series(offset, start);
           })
      .def("set_noise",
           [](Model& model, Object noise, Object disturbance, Object estimate) {
             model.noise_cov = to_series(noise);
             model.disturbance_cov = to_series(disturbance);
             model.estimate_cov = to_series(estimate);
           })
      .def("set_control_cost", &set_cost<&Model::control_cost>)
      .def("set_state_cost", &set_cost<&Model::state_cost>)
      .def("set_end_cost", &set_cost<&Model::end_cost>)
      .def("set_control_limits", &set_limits<&Model::control_limits>)
      .def("set_rate_limits", &set_limits<&Model::rate_limits>)
      .def("add_bounds", [](Model& model, int index, Object matrix, Object control_matrix,
                            Object lower, Object upper, Step start) {
        model.bounds.push_back({index,
                                to_series(matrix, start),
                                to_series(control_matrix, start),
                                {to_series(lower, start), to_series(upper, start)}});
      });
});

}  // namespace
}  // namespace pathep::bindings
