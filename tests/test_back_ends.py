"""The working set and the chain give the same controls, whatever their tables hold."""

import copy
import pickle

import numpy as np
import pytest
from bench import _witnessed
from bench._timing import visited_states
from bench.problems import corridor
from numpy.testing import assert_allclose, assert_array_equal

import pathep as pe

pytestmark = pytest.mark.filterwarnings("ignore::pathep.RiskWarning")


def on_chain(problem):
    """A noise that is given step by step, and differs by a rounding, rules the working set out."""
    steps = problem.steps or 2
    return problem.replace(
        noise_cov=problem.noise_cov * (1 + 1e-15 * np.arange(steps))[:, None, None]
    )


def flown(controller, x0, steps=None):
    return visited_states(pe.simulate(controller, x0, episodes=1, seed=0, steps=steps, paths=True))[
        0
    ]


def controls(controller, path, first=0):
    return np.array([controller.control(x, t) for t, x in enumerate(path, first)])


CASES = {
    "shrinking": lambda: (pe.tasks.get("lane"), None),
    "moving walls": lambda: (corridor(5, steps=60), 10),
    "limited actuator": lambda: (pe.tasks.get("brake"), 20),
    "large": lambda: (corridor(12, steps=20), None),
}


@pytest.mark.filterwarnings("ignore::pathep.SolveWarning")  # with no margin, noise breaks limits
@pytest.mark.parametrize("name", CASES)
def test_both_give_the_same_controls(name):
    task, horizon = CASES[name]()
    own, other = (
        pe.EP(p, margin=0, horizon=horizon) for p in (task.problem, on_chain(task.problem))
    )
    path = flown(own, task.x0)
    gaps = (controls(own, path) - controls(other, path)) / np.sqrt(np.diag(task.problem.noise_cov))
    assert 1e-6 < np.sqrt(np.mean(gaps**2)) < 0.03  # not one back end twice


@pytest.mark.parametrize("seed", range(2000, 2012))
def test_on_random_plants_control_stays_near_the_converged_plan(seed):
    case = _witnessed.linear(seed)
    controller, gaps = pe.EP(case.problem, horizon=10), []
    for t, x in enumerate(flown(controller, case.x0)):
        plan = controller.plan(x, t)
        gaps.append(controller.control(x, t) - plan.control)
    scale = np.sqrt(np.diag(case.problem.noise_cov))
    assert np.median(np.abs(gaps) / scale) < 0.03


def test_far_from_every_limit_it_is_lqr_to_rounding():
    task = pe.tasks.get("drift")
    free = task.problem.replace(constraints=[])
    far = task.problem.replace(constraints=pe.Bounds(-1e6, 1e6), control_limits=(-1e6, 1e6))
    path = flown(pe.EP(free), task.x0)
    expected = [pe.EP(free).plan(x, t).control for t, x in enumerate(path)]
    assert_allclose(controls(pe.EP(far, horizon=7), path), expected, atol=1e-8)


@pytest.mark.parametrize("name", CASES)
def test_no_control_depends_on_the_tables_or_on_what_was_asked(name):
    task, horizon = CASES[name]()
    controller = pe.EP(task.problem, horizon=horizon)
    path = flown(controller, task.x0)
    expected = controls(controller, path)
    controller.reset()  # its tables are full now
    for t, x in enumerate(path):
        if t == 11:
            for twin in (copy.deepcopy(controller), pickle.loads(pickle.dumps(controller))):
                assert_array_equal(controls(twin, path[t:], t), expected[t:])
        assert_array_equal(controller.control(x, t), expected[t])
        assert controller.info.margin_kept > 0
        controller.plan(x, t)


def test_a_push_past_saving_is_reported_at_once():
    task = pe.tasks.get("brake")
    controller = pe.EP(task.problem, horizon=10)
    path = flown(controller, task.x0)[:30]
    controls(controller, path)
    with pytest.warns(pe.SolveWarning, match="INFEASIBLE"):
        control = controller.control(path[-1] + [0, 100], 30)
    assert_allclose(control, task.problem.control_limits[0], atol=1e-3)


def test_after_a_push_the_margin_is_priced_again_and_kept():
    problem = pe.Problem(
        pe.Linear(1, 0.1),
        steps=60,
        noise_cov=0.02**2,
        control_cost=0.1,
        state_cost=pe.Quadratic(1),
        constraints=pe.Bounds(-1, 1),
    )
    controller = pe.EP(problem, margin=3)
    controls(controller, np.zeros((20, 1)))
    assert 2 + 0.1 * controller.control([2.0], 20)[0] == pytest.approx(1 - 3 * 0.002, abs=1e-4)


def cart(**changes):
    problem = pe.Problem(
        pe.Linear([[1, 0.1], [0, 1]], [[0.005], [0.1]]),
        steps=80,
        noise_cov=0.01,
        control_cost=0.1,
        state_cost=pe.Quadratic([1, 0.1], [1.5, 0]),
        constraints=pe.Bounds(-1, 1, [[1, 0]]),
    )
    return problem.replace(**changes)


def test_a_copy_that_its_terminal_set_holds_goes_on_alike():
    controller = pe.EP(cart(steps=None, end_cost=pe.Quadratic(5, [1.5, 0])), horizon=5)
    for t, x in enumerate(flown(controller, [0, 0], 50)):
        twin = copy.deepcopy(controller)
        assert_array_equal(twin.control(x, t), controller.control(x, t))


def test_a_horizon_of_one_step_heeds_the_rate_limit_after_a_free_first_move():
    controller = pe.EP(cart(control_rate_limits=(-0.5, 0.5)), horizon=1)
    assert pe.simulate(controller, [0, 0], episodes=20, seed=0).failures == 0
