// What the benchmarks need in order to set a peer beside a controller.
#include <chrono>

#include "bindings/bindings.hpp"
#include "controller/ep_controller.hpp"

namespace pathep::bindings {
namespace {

// The seconds that control() takes at each of the states, from step 0 on.
Array time_steps(ControllerHandle& handle, const Array& states) {
  using Clock = std::chrono::steady_clock;
  const Claim controller(handle);
  Vector seconds(states.shape(0));
  for (Step t = 0; t < seconds.size(); ++t) {
    handle.state = as_matrix(states).row(t);
    const Clock::time_point start = Clock::now();
    controller->control(handle.state, t);
    seconds[t] = std::chrono::duration<double>(Clock::now() - start).count();
  }
  return to_array(seconds);
}

// The linear rows' directions over (x, u, u's move), and their back-offs at each stage of the last
// call.
py::tuple back_offs(ControllerHandle& handle) {
  const Claim controller(handle);
  HorizonQp& qp = dynamic_cast<EpController&>(*controller).window();
  const Transcription& transcription = qp.transcription();
  LinearLimits limits = transcription.limits();
  const Problem& problem = transcription.problem();
  RowMatrix directions(limits.size(), problem.states + 2 * problem.controls),
      table(qp.chain().length(), limits.size());
  for (int index = 0; index < limits.size(); ++index) {
    directions.row(index) = limits.at(qp.front())[index].direction;
    const double unit = index < qp.chain().shape().first_state_row()
                            ? transcription.passive().spread().matrix(qp.front())(index, index)
                            : 1;
    for (int i = 0; i < table.rows(); ++i)
      table(i, index) =
          i < qp.response(i, index).relative_degree ? 0 : unit * qp.back_off(i, index);
  }
  return py::make_tuple(to_array(directions), to_array(table));
}

const Section kSection(Section::kRest, [](py::module_& module) {
  module.def("time_steps", &time_steps);
  module.def("back_offs", &back_offs);
});

}  // namespace
}  // namespace pathep::bindings
