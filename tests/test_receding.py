"""A receding horizon, tasks with no end, `update` and `max_sweeps`."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.linalg
from bench.problems import random_plant
from examples import quadcopter
from linear_oracles import lqr, varying_problem
from numpy.testing import assert_allclose, assert_array_equal

import pathep as pe


@pytest.fixture
def endless():
    return pe.tasks.get("drift").problem.replace(steps=None, end_cost=None)


def wall(position):
    return pe.Bounds(-position, position, matrix=[1, 0])


@pytest.mark.parametrize("horizon", [1, 5, 30])
@pytest.mark.parametrize("radius", [0.9, 1.3])
def test_the_default_terminal_cost_makes_any_horizon_the_endless_lqr(radius, horizon):
    plant, x = random_plant(np.random.default_rng(0), 4, 2, radius), np.array([1, -2, 0.5, 3])
    problem = pe.Problem(
        plant, steps=None, noise_cov=0.1, control_cost=2, state_cost=pe.Quadratic(1)
    )
    A, B, R = plant.A, plant.B, 2 * np.eye(2)
    S = scipy.linalg.solve_discrete_are(A, B, np.eye(4), R)
    expected = -np.linalg.solve(R + B.T @ S @ B, B.T @ S @ A @ x)
    controller = pe.EP(problem, horizon=horizon)
    for t in (0, 1, 2, 1000, 10**12, 10**12 + 1):
        assert_allclose(controller.control(x, t), expected, rtol=1e-7)
    assert len(controller.plan(x, 7).controls) == horizon


@pytest.mark.parametrize("horizon", [1, 4, 11, 12, 100])
def test_on_a_finite_task_with_no_bounds_the_horizon_changes_nothing(horizon):
    problem, x0, _ = varying_problem(0, 3, bounded=False)
    controller = pe.EP(problem, horizon=horizon)
    for t, (gain, feedforward) in enumerate(zip(*lqr(problem), strict=True)):
        assert_allclose(controller.control(x0, t), gain @ x0 + feedforward, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "horizon"), [("slalom", 30), ("lane", 30), ("drift", 20), ("masses", 10)]
)
def test_a_short_horizon_scores_like_the_whole(name, horizon):
    task = pe.tasks.get(name)
    short, whole = (
        pe.simulate(pe.EP(task.problem, horizon=h), task.x0, episodes=500, seed=0)
        for h in (horizon, None)
    )
    assert short.risk <= 0.01
    assert short.mean_cost <= 1.1 * whole.mean_cost


def test_the_quadcopter_with_defaults():
    task = quadcopter.task()
    controller = pe.EP(task.problem, horizon=quadcopter.HORIZON)
    run = pe.simulate(controller, task.x0, episodes=200, seed=0, paths=True)
    assert run.risk <= 0.01
    states = run.states[run.success]
    assert np.abs(states[..., 3:5]).max(axis=(1, 2)).min() > 0.9 * quadcopter.TILT
    assert np.abs(states[:, 55::80, :2] - quadcopter.CORNERS).max() < 0.3


def test_the_quadcopters_model_hovers_and_tilts_the_right_way():
    plant, hover = quadcopter.task().problem.dynamics, np.full(4, 9.81 / 4)
    assert_allclose(plant.B @ hover + plant.offset, 0, atol=1e-14)
    nose_down = plant.B @ (hover + np.array([-1, 0, 1, 0])) + plant.offset
    assert nose_down[10] == pytest.approx(2 * 0.2 / 0.01 * 0.05)  # torque / inertia × dt
    assert nose_down[6] > 0


def test_a_long_run_does_not_drift_from_a_fresh_solve(endless):
    controller, rng, x = pe.EP(endless, horizon=30), np.random.default_rng(0), np.zeros(2)
    plant, gaps = endless.dynamics, []
    for t, noise in enumerate(rng.standard_normal((30_000, 2)).clip(-2, 2) * [0.3, 0.005]):
        u = controller.control(x, t)
        if t % 100 == 0:
            gaps.append((u - controller.plan(x).control) / 0.3)
        if t == 100:
            saved = len(pickle.dumps(controller))
        x = plant.A @ x + plant.B @ (u + noise[0]) + [noise[1], 0]
    assert np.sqrt(np.mean(np.square(gaps[-100:]))) < 0.02
    assert len(pickle.dumps(controller)) == saved


def test_an_endless_task_is_simulated_for_the_steps_given(endless):
    controller = pe.EP(endless, horizon=20)
    run = pe.simulate(controller, [0, 0], episodes=3, seed=0, steps=70, paths=True)
    assert run.states.shape == (3, 71, 2)
    with pytest.raises(ValueError, match="steps"):
        pe.simulate(controller, [0, 0])


@pytest.mark.parametrize(
    "change",
    [
        {"constraints": wall(0.25)},
        {"constraints": []},
        {"constraints": [wall(0.3), pe.Bounds(-0.1, 0.1, matrix=[0, 1])]},
        {"constraints": pe.Bounds(-0.3, 0.3, matrix=[1, 0], control_matrix=[0.1])},
        {"state_cost": pe.Quadratic((5, 1), (-0.5, 0))},
        {"state_cost": None},
        {"end_cost": pe.Quadratic(50, (-0.2, 0))},
    ],
    ids=["tighter", "none", "more", "mixed", "target", "no cost", "end cost"],
)
@pytest.mark.parametrize("horizon", [None, 15])
def test_an_update_gives_what_a_new_controller_would(change, horizon):
    problem, x = pe.tasks.get("drift").problem, [0.1, 0.05]
    controller, new = (
        pe.EP(problem, horizon=horizon),
        pe.EP(problem.replace(**change), horizon=horizon),
    )
    for t in range(5):
        controller.control(x, t)
    controller.update(**change)
    expected = new.plan(x, 5)
    assert_allclose(controller.plan(x, 5).controls, expected.controls, atol=1e-7)
    assert_allclose(controller.control(x, 5), expected.control, atol=0.1 * 0.3)
    assert problem.constraints[0].upper == 0.3  # the first problem stands
    runs = (pe.simulate(each, x, episodes=3, seed=0) for each in (controller, new))
    assert_allclose(*(run.cost for run in runs), rtol=1e-9)


def test_an_updated_series_begins_at_start_and_its_last_row_is_held(endless):
    narrowing = np.linspace(0.3, 0.2, 8)[:, None]
    controller = pe.EP(endless, horizon=20)
    controller.update(constraints=wall(narrowing), start=10**6)
    in_full = pe.EP(
        endless.replace(constraints=wall(np.r_[narrowing, np.full((40, 1), 0.2)])), horizon=20
    )
    for t in (0, 3, 30):
        for each in (controller, pickle.loads(pickle.dumps(controller))):
            assert_allclose(
                each.plan([0.1, 0], 10**6 + t).controls,
                in_full.plan([0.1, 0], t).controls,
                atol=1e-7,
            )


@pytest.mark.filterwarnings("ignore::pathep.SolveWarning")  # two sweeps are too few on purpose
def test_an_update_keeps_the_warm_start_and_the_remembered_control(endless):
    problem = endless.replace(control_rate_limits=(-0.5, 0.5))
    updated, spared = (pe.EP(problem, horizon=30, max_sweeps=2) for _ in range(2))
    for t in range(40):
        updated.control([0.2, 0], t)
        spared.control([0.2, 0], t)
    updated.update(constraints=wall(0.3))
    assert_allclose(updated.control([0.2, 0], 40), spared.control([0.2, 0], 40), atol=0.01)
    last = updated.control([0.2, 0], 41)
    updated.update(state_cost=pe.Quadratic((1e4, 0), (-0.2, 0)))
    assert updated.plan([0.2, 0], 42).control >= last - 0.5


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("constraints", pe.Bounds(-1, 1, matrix=[1, 0, 0])),
        ("state_cost", 3),
        ("end_cost", pe.Quadratic(-1)),
        ("start", -1),
    ],
)
def test_a_bad_update_is_named_and_changes_nothing(endless, name, value):
    controller = pe.EP(endless, horizon=10)
    before = controller.plan([0, 0]).controls
    with pytest.raises((ValueError, TypeError), match=name):
        controller.update(**{"constraints": wall(0.1), name: value})
    assert_array_equal(controller.plan([0, 0]).controls, before)


@pytest.mark.parametrize(
    ("name", "max_sweeps"), [("slalom", 1), ("lane", 1), ("lane", 2), ("brake", 1), ("brake", 2)]
)
def test_capped_calls_say_so_and_carry_on_to_the_answer(name, max_sweeps):
    task = pe.tasks.get(name)
    controller = pe.EP(task.problem, max_sweeps=max_sweeps)
    with pytest.warns(pe.SolveWarning, match="NOT_CONVERGED"):
        controller.control(task.x0, 0)
    assert controller.status is pe.Status.NOT_CONVERGED
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pe.SolveWarning)
        for _ in range(100):
            control = controller.control(task.x0, 0)
    assert controller.status is pe.Status.OK
    plan = controller.plan(task.x0)
    assert plan.status is pe.Status.OK  # the cap is on `control` alone
    assert_allclose(control, plan.control, atol=0.02 * np.sqrt(task.problem.noise_cov.max()))


@pytest.mark.parametrize("name", ["slalom", "lane", "brake", "drift"])
def test_three_sweeps_a_step_keep_the_limits(name):
    task = pe.tasks.get(name)
    assert (
        pe.simulate(pe.EP(task.problem, max_sweeps=3), task.x0, episodes=500, seed=0).risk <= 0.01
    )


@pytest.mark.parametrize("half_width", [3, 30, np.inf])
def test_a_long_horizon_far_from_its_bounds_follows_the_plan(half_width):
    """Here new steps enter the window without a backward pass."""
    plant = random_plant(np.random.default_rng(3), 4, 2, radius=1.02)
    target = np.sin(0.1 * np.arange(120))[:, None] * np.ones(4)
    problem = pe.Problem(
        plant,
        steps=120,
        noise_cov=0.01,
        control_cost=1,
        state_cost=pe.Quadratic(1, target),
        constraints=pe.Bounds(-half_width, half_width),
    )
    controller = pe.EP(problem, horizon=40)
    run = pe.simulate(controller, np.zeros(4), episodes=1, seed=0, paths=True)
    planned = [controller.plan(x, t).control for t, x in enumerate(run.states[0, :-1])]
    assert_allclose(run.controls[0], planned, atol=1e-9 if np.isinf(half_width) else 1e-3)


def test_a_moving_equality_is_followed_as_the_plan_follows_it():
    plant = random_plant(np.random.default_rng(3), 3, 2, radius=1)
    schedule = np.sin(0.2 * np.arange(60))[:, None]
    problem = pe.Problem(
        plant,
        steps=60,
        noise_cov=0.01,
        control_cost=1,
        state_cost=pe.Quadratic(1),
        constraints=pe.Bounds(schedule, schedule, [1, 0, 0]),
    )
    controller, x = pe.EP(problem, horizon=12), np.zeros(3)
    for t in range(60):
        control = controller.control(x, t)
        assert_allclose(control, controller.plan(x, t).control, atol=2e-3)
        x = plant.A @ x + plant.B @ control
