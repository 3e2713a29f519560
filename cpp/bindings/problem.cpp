#include "problem/problem.hpp"

#include "bindings/bindings.hpp"
#include "problem/validate.hpp"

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

std::vector<Enforcement> to_enforcement(const Array& prices, const Array& priorities) {
  std::vector<Enforcement> rows;
  rows.reserve(prices.size());
  for (py::ssize_t i = 0; i < prices.size(); ++i)
    rows.push_back({prices.at(i), static_cast<int>(priorities.at(i))});
  return rows;
}

namespace {

using Object = const py::object&;

template <Quadratic Problem::* Cost>
void set_cost(Problem& problem, Object weight, Object target, Object linear, Step start) {
  problem.*Cost = {to_series(weight, start), to_series(target, start), to_series(linear, start)};
}

template <IntervalSeries Problem::* Limits>
void set_limits(Problem& problem, Object lower, Object upper, Step start) {
  problem.*Limits = {to_series(lower, start), to_series(upper, start)};
}

// Python fills a Problem through these setters, has it validated, and then leaves it alone.
const Section kSection(Section::kProblem, [](py::module_& module) {
  module.attr("ENDLESS") = kEndless;
  module.attr("LARGEST_PRIORITY") = kLargestPriority;
  py::class_<Problem, std::shared_ptr<Problem>>(module, "Problem")
      .def(py::init([](int states, int controls, Step steps, int delay) {
        auto problem = std::make_shared<Problem>();
        problem->states = states;
        problem->controls = controls;
        problem->steps = steps;
        problem->delay = delay;
        return problem;
      }))
      .def("set_linear",
           [](Problem& problem, Object transition, Object input, Object offset, Step start) {
             problem.linear.transition = to_series(transition, start);
             problem.linear.input = to_series(input, start);
             problem.linear.offset = to_series(offset, start);
           })
      .def("set_noise",
           [](Problem& problem, Object noise, Object disturbance, Object estimate) {
             problem.noise_cov = to_series(noise);
             problem.disturbance_cov = to_series(disturbance);
             problem.estimate_cov = to_series(estimate);
           })
      .def("set_control_cost", &set_cost<&Problem::control_cost>)
      .def("set_rate_cost", [](Problem& problem, Object weight,
                               Step start) { problem.rate_cost = to_series(weight, start); })
      .def("validate",
           [](const Problem& problem) {
             const LongCall call(false);
             validate(problem);
           })
      .def("set_state_cost", &set_cost<&Problem::state_cost>)
      .def("set_end_cost", &set_cost<&Problem::end_cost>)
      .def("set_control_limits", &set_limits<&Problem::control_limits>)
      .def("set_rate_limits", &set_limits<&Problem::rate_limits>)
      .def("add_bounds",
           [](Problem& problem, int index, Object matrix, Object control_matrix, Object lower,
              Object upper, const Array& prices, const Array& priorities, Step start) {
             problem.bounds.push_back({index,
                                       to_series(matrix, start),
                                       to_series(control_matrix, start),
                                       {to_series(lower, start), to_series(upper, start)},
                                       to_enforcement(prices, priorities)});
           });
});

}  // namespace
}  // namespace pathep::bindings
