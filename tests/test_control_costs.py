"""A weight on moves, and a control weight that is tiny or zero."""

import numpy as np
import pytest
from bench._dense_qp import DenseQP
from bench.problems import random_definite, saturating
from numpy.testing import assert_allclose
from scipy import linalg, optimize

import pathep as pe

HOUR = np.arange(96) % 24
PRICE = np.where(HOUR < 6, 0.12, np.where((HOUR >= 16) & (HOUR < 21), 0.40, 0.25))[:, None] * [
    1,
    -1,
]


def battery(weight, **options):
    return pe.Problem(
        pe.Linear(1.0, [[0.95, -1 / 0.95]]),
        steps=None,
        noise_cov=0,
        control_cost=pe.Quadratic(weight, linear=PRICE),
        control_limits=(0, 5),
        constraints=[pe.Bounds(1.35, 13.5)],
        **options,
    )


@pytest.mark.parametrize("weight", [1e-4, 1e-6, 1e-8, 1e-10, 1e-15, 0])
def test_a_battery_makes_its_profit_at_any_small_weight(weight):
    controller = pe.EP(battery(weight, disturbance_cov=0.05**2), horizon=24, margin=5)
    run = pe.simulate(controller, [6.0], steps=72, episodes=1, seed=0, paths=True)
    assert -(run.controls[0] * PRICE[:72]).sum() == pytest.approx(9.53, abs=0.05)
    assert (run.failures, run.unsolved_steps[0]) == (0, 0)


def test_with_no_weight_and_no_noise_the_plan_solves_the_linear_program():
    problem = battery(0).replace(steps=96)
    level = np.kron(np.tri(96), problem.dynamics.B)
    best = optimize.linprog(
        PRICE.ravel(), np.r_[level, -level], np.repeat([7.5, 4.65], 96), bounds=(0, 5)
    )
    plan = pe.EP(problem, margin=0).plan([6.0])
    assert plan.status is pe.Status.OK
    assert (plan.controls * PRICE).sum() == pytest.approx(best.fun, rel=1e-5)


@pytest.mark.parametrize("weight", [1e-4, 0])
def test_riding_a_limit_with_no_noise_and_no_margin_is_no_failure(weight):
    run = pe.simulate(
        pe.EP(battery(weight), horizon=24, margin=0),
        [6.0],
        steps=72,
        episodes=1,
        seed=0,
        paths=True,
    )
    assert run.failures == 0
    assert run.states.max() == pytest.approx(13.5, abs=1e-4)


@pytest.mark.parametrize(
    "limit", [pe.Bounds(0.3, 0.3, [1, 0]), pe.Constraint(lambda x, u: x[:, 0] - 0.3, 0, 0)]
)
def test_an_equality_holds_to_rounding_which_is_no_failure(limit):
    plant = pe.Linear([[0.9, 0.3], [0.1, 0.7]], [0.7, 0.2])
    problem = pe.Problem(plant, steps=30, noise_cov=0, control_cost=1, constraints=limit)
    run = pe.simulate(pe.EP(problem), [0.1, 1.7], episodes=1, seed=0)
    assert (run.failures, run.unsolved_steps[0]) == (0, 0)
    shifted = problem.replace(dynamics=pe.Linear(plant.A, plant.B, 1e-6))
    assert pe.simulate(pe.EP(problem), [0.1, 1.7], plant=shifted, episodes=1, seed=0).failures == 1


@pytest.mark.parametrize("previous", [None, 0.4])
@pytest.mark.parametrize("weight", [0.1, 0])
@pytest.mark.parametrize("seed", range(5))
def test_a_weight_on_moves_gives_the_qps_plan(seed, weight, previous):
    task = saturating(2 + seed, seed)
    m = task.problem.controls
    problem = task.problem.replace(
        control_cost=weight,
        control_rate_cost=random_definite(np.random.default_rng(seed), m),
        control_rate_limits=(-1.5, 1.5) if seed % 2 else None,
    )
    previous = None if previous is None else np.full(m, previous)
    oracle, controller = DenseQP(problem, task.x0, previous), pe.EP(problem, margin=0)
    assert_allclose(controller.plan(task.x0, previous=previous).controls, oracle.solve(), atol=1e-3)
    assert_allclose(controller.control(task.x0, 0, previous), oracle.solve()[0], atol=1e-3)
    if previous is None:
        run = pe.simulate(controller, task.x0, episodes=1, seed=0)
        assert run.mean_cost == pytest.approx(oracle.cost(oracle.solve()), rel=1e-4)


@pytest.mark.parametrize("linear", [True, False])
def test_past_the_horizon_moves_keep_their_weight(linear):
    """Against LQR on the plant that has its control as a state."""
    A, B = np.array([[1, 0.1], [0, 1]]), np.array([[0], [0.1]])
    plant = pe.Linear(A, B) if linear else pe.Nonlinear(lambda x, u: x @ A.T + u @ B.T, 2, 1)
    problem = pe.Problem(
        plant,
        steps=None,
        noise_cov=0.01,
        control_cost=0,
        control_rate_cost=2,
        state_cost=pe.Quadratic((1, 0)),
    )
    F, G = np.block([[A, B], [0, 0, 1]]), np.r_[B, [[1]]]
    S = linalg.solve_discrete_are(F, G, np.diag([1.0, 0, 0]), 2)
    move = -np.linalg.solve(2 + G.T @ S @ G, G.T @ S @ F) @ [1, -0.5, 0.3]
    assert pe.EP(problem, horizon=3).control([1, -0.5], 0, [0.3]) == pytest.approx(
        0.3 + move, rel=1e-4
    )


def test_in_continuous_time_the_weight_is_on_the_rate():
    problem = pe.Problem.from_continuous(
        pe.Linear(0, 1), dt=0.1, steps=5, noise_intensity=0, control_cost=0, control_rate_cost=3
    )
    controller = pe.EP(problem)
    controller.update(control_rate_cost=3)
    assert problem.control_rate_cost == controller.problem.control_rate_cost == pytest.approx(30)
    with pytest.raises(ValueError, match="control_cost"):
        controller.update(control_rate_cost=None)


@pytest.mark.parametrize("linear", [True, False])
def test_a_weight_of_zero_with_limits_is_the_fastest_approach(linear):
    plant = pe.Linear(1, 0.1) if linear else pe.Nonlinear(lambda x, u: x + 0.1 * u, 1, 1)
    problem = pe.Problem(
        plant,
        steps=8,
        noise_cov=1e-4,
        control_cost=0,
        control_limits=(-1, 1),
        state_cost=pe.Quadratic(1, 0.35),
    )
    assert_allclose(pe.EP(problem).plan([0]).controls[:, 0], [1, 1, 1, 0.5, 0, 0, 0, 0], atol=1e-4)


def test_a_rate_limit_of_zero_holds_a_control_constant():
    """A free final time: the second control is the length of every step."""
    problem = pe.Problem(
        pe.Nonlinear(lambda x, u: x + u[:, 1:] * np.c_[x[:, 1], u[:, 0]], 2, 2),
        steps=20,
        noise_cov=0,
        control_cost=pe.Quadratic(1e-6, linear=(0, 1)),
        control_limits=((-1, 0.01), (1, 1)),
        control_rate_limits=((-np.inf, 0), (np.inf, 0)),
        end_cost=pe.Quadratic(1e4, (1, 0)),
    )
    plan = pe.EP(problem).plan([0, 0])
    assert plan.status is pe.Status.OK
    assert set(plan.controls[:, 1]) == {plan.control[1]}
    assert 20 * plan.control[1] == pytest.approx(2, rel=1e-3)  # bang-bang covers 1 in 2 seconds


@pytest.mark.parametrize("dt", [0.02, 0.01])
def test_a_fine_step_with_a_rate_limit_takes_few_sweeps(dt):
    crane = pe.Linear(
        [[0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1], [0, 0, -9.81 / 1.5, 0]], [0, 1, 0, -1 / 1.5]
    )
    problem = pe.Problem.from_continuous(
        crane,
        dt=dt,
        steps=round(6 / dt),
        noise_intensity=0.01 * dt,
        control_cost=0.1,
        state_cost=pe.Quadratic((1, 0, 0, 0), (2, 0, 0, 0)),
        end_cost=pe.Quadratic(10, (2, 0, 0, 0)),
        control_limits=(-1, 1),
        control_rate_limits=(-2, 2),
        constraints=[pe.Bounds(-0.08, 0.08, [0, 0, 1, 0]), pe.Bounds(-np.inf, 2.05, [1, 0, 0, 0])],
    )
    controller, x, rng, sweeps = pe.EP(problem), np.zeros(4), np.random.default_rng(0), []
    for t in range(20):
        u = controller.control(x, t)
        sweeps.append(controller.info.sweeps)
        x = problem.dynamics.A @ x + problem.dynamics.B @ (u + rng.normal(0, 0.1, 1))
    assert np.median(sweeps) <= 15


@pytest.mark.parametrize("solver", [pe.MonteCarlo, pe.Grid, pe.FixedWalls])
def test_the_path_integral_solvers_refuse_a_weight_on_moves(box, solver):
    with pytest.raises(ValueError, match="control_rate_cost"):
        solver(box.replace(control_rate_cost=1))


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_price_on_a_control_with_no_upper_limit_is_heeded_in_any_unit(unit):
    prices = np.array([1, 1, 0.5, 1, 1, 1])
    problem = pe.Problem(
        pe.Linear(0.9, 1 / unit),
        steps=6,
        noise_cov=0,
        control_cost=pe.Quadratic(0, linear=prices[:, None] / unit),
        control_limits=(0, np.inf),
        constraints=[pe.Bounds(1, 3)],
    )
    stored = 0.9**-3 - 0.9  # at the cheap step, all that the last three will lose
    controls = pe.EP(problem).plan([1]).controls[:, 0] / unit
    np.testing.assert_allclose(controls, [0.1, 0.1, stored, 0, 0, 0], atol=1e-4)
