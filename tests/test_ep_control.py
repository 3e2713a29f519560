"""`EP.control` in closed loop: its distance from the converged plan, and its scores."""

import numpy as np
import pytest
from bench._timing import visited_states
from bench.problems import corridor
from examples import quadcopter
from linear_oracles import at, varying_problem

import pathep as pe

# The step before a failure can be infeasible; distance_from_plan checks the status itself.
pytestmark = pytest.mark.filterwarnings("ignore::pathep.SolveWarning")

# The least success, and the cost of a prototype with margin 3. In `funnel` the margin does not fit,
# and the cost is that of keeping to the middle.
TARGETS = {
    "fixed": (0.995, 1.85),
    "ramp": (0.995, 2.84),
    "slalom": (0.995, 20.4),
    "funnel": (0.965, 18.3),
    "lane": (0.995, 28.2),
    "masses": (0.995, 0.87),
}


def distance_from_plan(controller, x, t):
    """The root mean square over the controls, in deviations of their noise."""
    plan = controller.plan(x, t)
    gap = controller.control(x, t) - plan.control
    assert controller.status is plan.status is not pe.Status.NOT_CONVERGED
    return np.sqrt(gap @ np.linalg.solve(at(controller.problem.noise_cov, t, 2), gap) / len(gap))


def worst_episode(problem, x0, *, episodes=3, steps=None, **options):
    controller, worst = pe.EP(problem, **options), 0
    run = pe.simulate(controller, x0, episodes=episodes, seed=0, steps=steps, paths=True)
    for path in visited_states(run):
        controller.reset()
        distances = [distance_from_plan(controller, x, t) for t, x in enumerate(path)]
        worst = max(worst, np.sqrt(np.mean(np.square(distances))))
    return worst


@pytest.mark.parametrize("margin", [0, 3])
@pytest.mark.parametrize("name", TARGETS)
def test_control_stays_near_the_plan_on_the_suite(name, margin):
    task = pe.tasks.get(name)
    assert worst_episode(task.problem, task.x0, margin=margin) < 0.02


@pytest.mark.parametrize(
    ("name", "changes", "horizon"),
    [
        ("brake", {}, None),
        ("brake", {"control_rate_limits": (-0.3, 0.3)}, None),
        ("drift", {}, 20),
        ("lane", {"delay": 2, "estimate_cov": 1e-4}, None),
        ("lane", {}, 20),
    ],
)
def test_control_stays_near_the_plan_on_real_plants(name, changes, horizon):
    task = pe.tasks.get(name)
    assert worst_episode(task.problem.replace(**changes), task.x0, horizon=horizon) < 0.02


def test_control_stays_near_the_plan_on_the_quadcopter():
    task, horizon = quadcopter.task(), quadcopter.HORIZON
    assert worst_episode(task.problem, task.x0, episodes=1, steps=100, horizon=horizon) < 0.02


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("states", [1, 2, 3, 5, 8, 13])
def test_control_stays_near_the_plan_in_generated_corridors(states, seed):
    task = corridor(states, steps=40, seed=seed)
    assert worst_episode(task.problem, task.x0, episodes=2) < 0.02


@pytest.mark.parametrize("states", range(1, 9))
def test_control_stays_near_the_plan_when_everything_varies(states):
    problem, x0, _ = varying_problem(0, states, steps=30)
    assert worst_episode(problem, x0) < 0.02


@pytest.mark.parametrize("name", ["slalom", "funnel", "lane", "masses"])
def test_control_catches_up_when_the_state_or_the_time_jumps(name):
    task, rng = pe.tasks.get(name), np.random.default_rng(0)
    controller = pe.EP(task.problem)
    run = pe.simulate(controller, task.x0, episodes=50, seed=0, paths=True)
    states, steps = run.states[run.success], task.problem.steps
    times = np.cumsum(rng.choice([0, 1, 1, 1, 2, 7, -1, -13], 150)) % steps
    distances = [distance_from_plan(controller, rng.choice(states)[t], t) for t in times]
    assert np.sqrt(np.mean(np.square(distances))) < 0.02
    assert max(distances) < 0.1


@pytest.mark.parametrize("name", TARGETS)
def test_success_and_cost_at_margin_three(name):
    task, (success, cost) = pe.tasks.get(name), TARGETS[name]
    run = pe.simulate(pe.EP(task.problem, margin=3), task.x0, episodes=10_000, seed=0)
    assert 1 - run.risk >= success
    assert run.mean_cost <= 1.03 * cost


@pytest.mark.parametrize(
    ("name", "success", "cost"), [("fixed", 0.932, 0.67), ("slalom", 0.437, 5.92)]
)
def test_margin_zero_scores_like_the_papers_controller(name, success, cost):
    task = pe.tasks.get(name)
    run = pe.simulate(pe.EP(task.problem, margin=0), task.x0, episodes=4000, seed=0)
    assert 1 - run.risk == pytest.approx(success, abs=0.03)
    assert run.mean_cost == pytest.approx(cost, rel=0.05)


def test_plan_leaves_the_warm_start_alone_and_reset_forgets_it():
    problem, states = pe.tasks.get("slalom").problem, np.linspace(0, 0.5, 10)[:, None]
    used, fresh = pe.EP(problem), pe.EP(problem)
    used.control([0.4], 20)
    used.reset()
    for t, x in enumerate(states):
        used.plan([-0.3], 60)
        assert used.control(x, t).tolist() == fresh.control(x, t).tolist()


def test_each_control_is_a_new_array(box):
    controller = pe.EP(box)
    first = controller.control([0.3], 0)
    kept = first.copy()
    controller.control([-0.3], 1)
    assert (first.shape, first.dtype) == ((1,), np.float64)
    assert first == kept
