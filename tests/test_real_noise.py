"""Noise that does not match the cost, disturbances, errors of the estimate, and delay."""

import numpy as np
import pytest
from bench.problems import rollout
from linear_oracles import lqr, varying_problem
from numpy.testing import assert_allclose

import pathep as pe


def run(problem, x0, episodes=1000, **options):
    return pe.simulate(pe.EP(problem), x0, episodes=episodes, seed=0, **options)


@pytest.mark.parametrize(
    "noise_cov",
    [
        0,
        (20, 0),
        (0, 20),
        (2, 20),
        (200, 2),
        [[10, 10], [10, 10]],
        np.linspace(0, 20, 60)[:, None, None] * np.eye(2),
    ],
    ids=["none", "along", "across", "unequal", "mostly along", "rank one", "growing"],
)
def test_lane_is_kept_under_any_noise(noise_cov):
    task = pe.tasks.get("lane")
    episodes = run(task.problem.replace(noise_cov=noise_cov), task.x0, 400)
    assert episodes.risk <= 0.01


@pytest.mark.parametrize("noise_cov", [0, 1e-20, 1e12, "singular"])
def test_with_no_bounds_the_noise_does_not_change_the_control(noise_cov):
    problem, x0, _ = varying_problem(2, 5, bounded=False)
    if noise_cov == "singular":
        noise_cov = np.ones((problem.controls, problem.controls))
    noisy = problem.replace(noise_cov=noise_cov, disturbance_cov=0.3, estimate_cov=0.2)
    gains, feedforward = lqr(problem)
    assert_allclose(pe.EP(noisy).control(x0, 0), gains[0] @ x0 + feedforward[0], rtol=1e-9)


def test_drift_with_defaults():
    task = pe.tasks.get("drift")
    episodes = run(task.problem, task.x0, 5000)
    assert episodes.risk <= 0.01
    assert episodes.mean_cost <= 4.7


def test_lane_with_a_delay_and_a_noisy_estimate():
    task = pe.tasks.get("lane")
    assert run(task.problem.replace(delay=2, estimate_cov=0.01**2), task.x0, 3000).risk <= 0.01


@pytest.mark.parametrize(
    "flaw",
    [{"disturbance_cov": (0.02**2, 0)}, {"estimate_cov": (0.02**2, 0)}, {"delay": 4}],
    ids=str,
)
def test_the_margin_allows_for_a_flaw_that_defeats_a_controller_blind_to_it(flaw):
    task = pe.tasks.get("drift")
    ideal = task.problem.replace(disturbance_cov=None)
    flawed = ideal.replace(**flaw)
    assert run(flawed, task.x0, 500).risk <= 0.02
    assert run(ideal, task.x0, 500, plant=flawed).risk > 0.1


@pytest.mark.parametrize("delay", [1, 3])
def test_with_no_noise_a_delay_only_postpones_the_start(delay):
    problem, x0 = pe.tasks.get("brake").problem.replace(noise_cov=0), np.array([0.2, 0.5])
    late = run(problem.replace(delay=delay), x0, 1, paths=True)
    coasted = rollout(problem.dynamics, x0, np.zeros((delay, 1)))[-1]
    expected = pe.EP(problem).plan(coasted, delay)
    assert late.risk == 0
    assert not late.controls[0, :delay].any()
    assert_allclose(late.states[0, delay:], expected.mean, atol=5e-3)
    plan = pe.EP(problem.replace(delay=delay)).plan(x0)
    assert (len(plan.mean), len(plan.controls), len(plan.gains)) == (61, 60, 60)
    assert_allclose(plan.mean[delay:], expected.mean, atol=1e-6)
    assert_allclose(plan.controls[:-delay], expected.controls, atol=1e-5)


def test_with_a_delay_the_gain_is_on_the_state_that_is_seen():
    problem, x0, _ = varying_problem(0, 3, bounded=False)
    controller, step = pe.EP(problem.replace(delay=2)), np.array([0.3, -0.2, 0.5])
    plan = controller.plan(x0)
    assert_allclose(
        controller.plan(x0 + step).control, plan.control + plan.gains[0] @ step, atol=1e-9
    )


def test_a_plan_whose_controls_would_all_come_too_late(box):
    plan = pe.EP(box.replace(delay=2)).plan([0.5], 98)
    assert plan.mean.tolist() == [[0.5]] * 3
    assert (plan.controls.shape, plan.gains.shape) == ((2, 1), (2, 1, 1))
    assert pe.EP(box.replace(delay=2)).plan([1.5], 98).status is pe.Status.INFEASIBLE


def test_a_limit_on_a_state_keeps_a_reserve_for_the_limit_that_it_brakes_for():
    """A motor's angle, speed and current, with an end stop just past the target."""
    motor = pe.Linear([[0, 1, 0], [0, -0.5, 1500], [0, -30, -1200]], [0, 0, 1000])
    problem = pe.Problem.from_continuous(
        motor,
        dt=1e-3,
        steps=150,
        noise_intensity=0.2**2 * 1e-3,
        disturbance_intensity=[0, 0.3**2 / 1e-3, 0],
        control_cost=1e-2,
        state_cost=pe.Quadratic([10, 0, 0], target=[10, 0, 0]),
        control_limits=(-24, 24),
        constraints=pe.Bounds([-np.inf, -200, -5], [10.05, 200, 5]),
    )
    controller = pe.EP(problem, margin=5, horizon=40)
    assert pe.simulate(controller, np.zeros(3), episodes=40, seed=0).success.all()


def test_the_first_previous_stands_for_all_that_a_delay_holds():
    problem = pe.Problem(
        pe.Linear(0.5, 1.0),
        steps=30,
        noise_cov=1e-4,
        control_cost=pe.Quadratic(1, target=40),
        constraints=pe.Bounds(70, 90),
        delay=5,
    )
    controller = pe.EP(problem)
    assert_allclose(controller.control([80], 0, previous=[40]), [40])
    assert_allclose(controller.control([80], 1), [40])


@pytest.mark.parametrize("lower", [-np.inf, -20, -2])
def test_that_reserve_leaves_a_plant_at_rest_alone(lower):
    problem = pe.Problem.from_continuous(
        pe.Linear(np.eye(3, k=1), [0, 0, 1]),
        dt=0.01,
        steps=100,
        noise_intensity=1e-4,
        disturbance_intensity=[1e-3, 0, 0],
        control_cost=1,
        state_cost=pe.Quadratic([1, 0, 0]),
        constraints=pe.Bounds([-1, -np.inf, lower], [1, np.inf, 2]),
    )
    assert_allclose(pe.EP(problem).control(np.zeros(3), 0), [0], atol=1e-3)
