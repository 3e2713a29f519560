#include <cmath>

#include "bindings/bindings.hpp"
#include "controller/ep_controller.hpp"
#include "tightening/least_risk.hpp"

namespace pathep::bindings {
namespace {

// Reads a float64 vector or a list of floats, of the right size and finite; all else is refused.
bool read_clean(py::handle given, Vector& out) {
  if (PyList_CheckExact(given.ptr())) {
    if (PyList_GET_SIZE(given.ptr()) != out.size()) return false;
    for (Eigen::Index i = 0; i < out.size(); ++i) {
      PyObject* item = PyList_GET_ITEM(given.ptr(), i);
      if (!PyFloat_Check(item)) return false;
      out[i] = PyFloat_AS_DOUBLE(item);
    }
  } else {
    if (!py::array_t<double, py::array::c_style>::check_(given)) return false;
    const auto array = py::reinterpret_borrow<py::array>(given);
    if (array.ndim() != 1 || array.size() != out.size()) return false;
    std::memcpy(out.data(), array.data(), sizeof(double) * out.size());
  }
  return out.allFinite();
}

py::tuple to_tuple(const Outcome& outcome) {
  const Diagnosis& where = outcome.diagnosis;
  return py::make_tuple(static_cast<int>(outcome.status), where.step, where.constraint, where.row,
                        where.violation);
}

py::tuple to_tuple(const Work& work, double temperature, const MarginKept& margin) {
  return py::make_tuple(work.sweeps, work.residual, temperature, work.fell_back,
                        work.margins_relaxed, margin.deviations, margin.step, margin.constraint,
                        margin.row);
}

Guess to_guess(const py::object& controls, const py::object& states) {
  const auto read = [](const py::object& given) {
    return given.is_none() ? RowMatrix() : RowMatrix(as_matrix(given.cast<Array>()));
  };
  return {read(controls), read(states)};
}

// Returns None, having done nothing, if an argument needs Python's checks and conversions.
py::object control(ControllerHandle& handle, py::handle state, py::handle t, py::handle previous,
                   py::handle warn) {
  Outcome outcome;
  py::object result;
  {
    const Claim controller(handle);
    int overflow = 0;
    const Step step =
        PyLong_CheckExact(t.ptr()) ? PyLong_AsLongLongAndOverflow(t.ptr(), &overflow) : -1;
    handle.previous.resize(controller->problem().controls);
    if (step < 0 || step >= controller->problem().steps || !read_clean(state, handle.state) ||
        !(previous.is_none() || read_clean(previous, handle.previous))) {
      return py::none();
    }
    const Vector* chosen = previous.is_none() ? nullptr : &handle.previous;
    if (controller->is_brief()) {
      chosen = &controller->control(handle.state, step, chosen);
    } else {
      const LongCall call;
      chosen = &controller->control(handle.state, step, chosen);
    }
    result = to_array(*chosen);
    outcome = controller->outcome();
  }
  if (outcome.status != Status::kOk) warn(to_tuple(outcome));
  return result;
}

py::dict to_dict(const Plan& plan, double temperature) {
  py::list modes;
  for (const Plan& mode : plan.modes) modes.append(to_dict(mode, temperature));
  py::dict fields;
  fields["outcome"] = to_tuple(plan.outcome);
  fields["info"] = to_tuple(plan.outcome.work, temperature, plan.margin);
  fields["controls"] = to_array(plan.controls);
  fields["mean"] = to_array(plan.mean);
  fields["covariances"] = to_array(plan.covariances);
  fields["closed_loop_covariances"] = to_array(plan.closed_loop_covariances);
  fields["log_evidence"] = plan.log_evidence;
  fields["gains"] = to_array(plan.gains);
  fields["weight"] = plan.weight;
  fields["modes"] = modes;
  fields["control_error"] = to_array(plan.control_error);
  fields["log_evidence_error"] = plan.log_evidence_error;
  fields["effective_samples"] = plan.effective_samples;
  return fields;
}

// Copies them into the handle. Returns the previous control, if there is one.
const Vector* read_arguments(ControllerHandle& handle, const Array& state,
                             const py::object& previous) {
  handle.state = as_vector(state);
  return previous.is_none() ? nullptr : &(handle.previous = as_vector(previous.cast<Array>()));
}

py::dict plan(ControllerHandle& handle, const Array& state, Step t, const py::object& previous,
              const py::object& controls, const py::object& states) {
  const Claim controller(handle);
  const Vector* before = read_arguments(handle, state, previous);
  const Guess guess = to_guess(controls, states);
  Plan result;
  {
    const LongCall call;
    result =
        controller->plan(handle.state, t, before, guess.controls.size() > 0 ? &guess : nullptr);
  }
  return to_dict(result, controller->temperature());
}

const Section kSection(Section::kController, [](py::module_& module) {
  py::class_<ControllerHandle>(module, "Controller")
      .def("control", &control)
      .def("plan", &plan)
      .def("prepare",
           [](ControllerHandle& handle, const Array& state, Step t, const py::object& previous) {
             const Claim controller(handle);
             const Vector* before = read_arguments(handle, state, previous);
             const LongCall call;
             controller->prepare(handle.state, t, before);
           })
      .def("outcome", [](ControllerHandle& handle) { return to_tuple(Claim(handle)->outcome()); })
      .def("info",
           [](ControllerHandle& handle) {
             const Claim controller(handle);
             return to_tuple(controller->outcome().work, controller->temperature(),
                             controller->margin_kept());
           })
      .def("reset",
           [](ControllerHandle& handle, const py::object& controls, const py::object& states) {
             Claim(handle)->reset(to_guess(controls, states));
           })
      // It sets the owner's attributes too, so that Ctrl-C cannot come between the two changes.
      .def("update",
           [](ControllerHandle& handle, std::shared_ptr<Problem> problem, py::handle owner,
              const py::dict& attributes) {
             const LongCall call(false);
             Claim(handle)->update(std::move(problem));
             for (const auto& [name, value] : attributes) py::setattr(owner, name, value);
           })
      .def("save",
           [](ControllerHandle& handle) {
             Archive archive;
             Claim(handle)->archive(archive);
             return py::bytes(archive.bytes());
           })
      .def("restore", [](ControllerHandle& handle, const py::bytes& saved) {
        Archive archive(saved);
        Claim(handle)->archive(archive);
      });
  module.def("least_risk", [](const Problem& problem, Step steps) {
    const LongCall call;
    const auto [risk, where] = least_risk(problem, steps);
    return std::tuple(risk, where.step, where.constraint, where.row);
  });
  module.def("ep", [](std::shared_ptr<Problem> problem, double margin, double control_margin,
                      Step horizon, int max_sweeps, double deadline) {
    return make_controller<EpController>(
        std::move(problem), EpOptions{{margin, control_margin}, horizon, max_sweeps, deadline});
  });
});

}  // namespace
}  // namespace pathep::bindings
