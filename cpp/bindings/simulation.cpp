#include "simulation/simulate.hpp"

#include "bindings/bindings.hpp"

namespace pathep::bindings {
namespace {

template <class Value>
Value* data_of(const py::dict& arrays, const char* name) {
  if (!arrays.contains(name)) return nullptr;
  return static_cast<Value*>(arrays[name].cast<py::array>().mutable_data());
}

// Fills the arrays in `out`, which are named after the fields of EpisodeRecords.
void run_episodes(ControllerHandle& handle, const Problem& plant, const Array& starts,
                  std::uint64_t seed, Purpose purpose, std::int64_t first_episode, Step steps,
                  int threads, bool repeatable, const py::dict& out, const py::function& progress) {
  const std::unique_ptr<Controller> controller = Claim(handle)->clone();
  const bool serial = plant.calls_interpreter() || controller->problem().calls_interpreter();
  const EpisodeBatch batch{as_matrix(starts),
                           seed,
                           purpose,
                           first_episode,
                           static_cast<std::int64_t>(py::len(out["cost"])),
                           steps,
                           serial ? 1 : threads,
                           repeatable};
  const EpisodeRecords records{data_of<double>(out, "cost"),
                               data_of<std::int64_t>(out, "failure_step"),
                               data_of<std::int32_t>(out, "failure_constraint"),
                               data_of<std::int32_t>(out, "failure_row"),
                               data_of<std::int32_t>(out, "unsolved_steps"),
                               data_of<std::int32_t>(out, "relaxed_steps"),
                               data_of<double>(out, "hazard"),
                               data_of<double>(out, "states"),
                               data_of<double>(out, "controls")};
  std::atomic<std::int64_t> finished{0};
  const std::function<void()> report = [&] {
    call_python(progress, py::make_tuple(finished.load()));
  };
  const LongCall call(true, &report);
  simulate(*controller, plant, batch, records, finished);
}

// One per row. A function is called once for them all.
Array final_costs(const Problem& problem, const Array& states) {
  const Matrix points = as_matrix(states);
  Vector costs(points.rows());
  for (Eigen::Index i = 0; i < costs.size(); ++i)
    costs[i] = problem.end_cost(0, points.row(i).transpose(), problem.angles);
  problem.add_end_function(points, costs);
  return to_array(costs);
}

// Someone else's controller. Its owner keeps the two functions alive, and runs it on one thread.
class ForeignController final : public Controller {
 public:
  ForeignController(std::shared_ptr<const Problem> problem, py::handle control, py::handle reset)
      : Controller(std::move(problem)), control_(control), reset_(reset) {}

  std::unique_ptr<Controller> clone() const override {
    return std::make_unique<ForeignController>(*this);
  }

 private:
  Outcome decide(const InitialCondition& initial, Vector& control) override {
    const WithGil gil;
    const py::tuple arguments = py::make_tuple(to_array(initial.state), initial.step);
    control = as_vector(call_python(control_, arguments).cast<Array>());
    return {};
  }
  void forget() override {
    const WithGil gil;
    call_python(reset_);
  }
  Plan make_plan(const InitialCondition& /*initial*/) override {
    throw std::logic_error("no plan");
  }
  void adopt(const std::shared_ptr<const Problem>& /*problem*/) override {}
  void archive_solver(Archive& /*archive*/) override {}

  py::handle control_, reset_;
};

const Section kSection(Section::kRest, [](py::module_& module) {
  module.def("simulate", &run_episodes);
  module.def("final_costs", &final_costs);
  module.def(
      "foreign_controller",
      [](std::shared_ptr<Problem> problem, const py::function& control, const py::function& reset) {
        return make_controller<ForeignController>(std::move(problem), control, reset);
      },
      py::keep_alive<0, 2>(), py::keep_alive<0, 3>());
});

}  // namespace
}  // namespace pathep::bindings
