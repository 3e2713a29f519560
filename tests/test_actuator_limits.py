"""Limits on the control, on its rate, and on state and control together."""

import numpy as np
import pytest
from bench.campaign import exact_control, within_limits
from bench.peers.mpc import TightenedMPC
from bench.problems import rollout, saturating
from numpy.testing import assert_allclose

import pathep as pe

RANGE = 2  # of each control of `saturating`


def assert_matches_the_qp(problem, x0):
    expected, controller = exact_control(problem, x0), pe.EP(problem, margin=0)
    plan = controller.plan(x0)
    assert plan.status is pe.Status.OK
    assert_allclose(plan.control, expected, atol=1e-3 * RANGE, rtol=0)
    assert_allclose(controller.control(x0, 0), expected, atol=1e-3 * RANGE, rtol=0)
    return plan


@pytest.mark.parametrize("noise_share", [0, 1e-6, 1e-4, 1e-3])
@pytest.mark.parametrize("states", range(2, 13))
def test_with_little_noise_the_first_control_is_the_qps(states, noise_share):
    on_a_control_limit = on_a_state_limit = unstable = 0
    for seed in range(8):
        task = saturating(states, seed, noise_share)
        plan = assert_matches_the_qp(task.problem, task.x0)
        bounds = task.problem.constraints[0]
        on_a_control_limit += np.abs(plan.controls).max() > 0.99
        on_a_state_limit += (
            np.min([plan.mean[1:] - bounds.lower, bounds.upper - plan.mean[1:]]) < 0.01
        )
        unstable += np.abs(np.linalg.eigvals(task.problem.dynamics.A)).max() > 1
    assert min(on_a_control_limit, on_a_state_limit) >= 6
    assert unstable > 0


@pytest.mark.filterwarnings("ignore::pathep.SolveWarning")  # it rides its limits to rounding
@pytest.mark.parametrize("rate", [None, 0.9])
@pytest.mark.parametrize("states", [2, 3, 5, 8])
def test_with_no_noise_each_warm_control_is_the_qps(states, rate):
    task = saturating(states, seed=0)
    problem = task.problem.replace(control_rate_limits=rate and (-rate, rate))
    controller, mpc = pe.EP(problem, margin=0), TightenedMPC(problem, weight=np.inf, tolerance=1e-9)
    x, previous = task.x0, None
    for t in range(problem.steps):
        expected = mpc.control(x, t)
        assert_allclose(controller.control(x, t, previous), expected, atol=1e-3 * RANGE, rtol=0)
        x, previous = rollout(problem.dynamics, x, [expected])[0], expected
    assert mpc.unsolved == 0


@pytest.mark.parametrize("states", [2, 4, 7])
def test_bounds_on_state_and_control_together_match_the_qp(states):
    task, rng = saturating(states, seed=1), np.random.default_rng(states)
    problem = task.problem.replace(constraints=())
    on_state, on_control = 0.2 * rng.standard_normal(states), rng.standard_normal(problem.controls)
    free = pe.EP(problem, margin=0).plan(task.x0)
    size = 0.5 * abs(free.mean[1] @ on_state + free.control @ on_control)
    mixed = pe.Bounds(-size, size, matrix=on_state, control_matrix=on_control)
    plan = assert_matches_the_qp(problem.replace(constraints=mixed), task.x0)
    assert np.abs(plan.mean[1:] @ on_state + plan.controls @ on_control).max() == pytest.approx(
        size, rel=1e-2
    )


def test_limits_that_vary_in_time_match_the_qp():
    task = saturating(4, seed=2)
    upper = np.linspace(0.2, 1, task.problem.steps)[:, None] * np.ones(task.problem.controls)
    problem = task.problem.replace(control_limits=(-upper[::-1], upper), constraints=())
    assert within_limits(problem, assert_matches_the_qp(problem, task.x0).controls)


def test_a_mixed_bound_is_kept_and_judged_in_closed_loop():
    task = pe.tasks.get("brake")
    power = pe.Bounds(-np.inf, 2, matrix=[0, 1], control_matrix=[1])  # v + u ≤ 2
    limited = task.problem.replace(constraints=[*task.problem.constraints, power])
    # The plan rides this bound for 27 steps, each at a risk of Φ(−margin): 3% in all at margin 3.
    aware, unaware = (
        pe.simulate(
            pe.EP(problem, margin=4), task.x0, plant=limited, episodes=300, seed=0, paths=True
        )
        for problem in (limited, task.problem)
    )
    assert aware.risk <= 0.01
    assert (aware.states[aware.success, 1:, 1] + aware.controls[aware.success, :, 0]).max() <= 2
    assert set(unaware.failure_constraint) == {1}


def test_brake_with_defaults():
    task = pe.tasks.get("brake")
    run = pe.simulate(pe.EP(task.problem), task.x0, episodes=3000, seed=0)
    assert run.risk <= 0.01
    assert run.mean_cost <= 4.2


def test_the_plan_keeps_braking_in_reserve_where_clipping_fails():
    task = pe.tasks.get("brake")
    bold, careful = (pe.EP(task.problem, margin=m).plan(task.x0).controls.min() for m in (0, 3))
    assert -1 <= bold < careful - 0.1
    unaware = pe.EP(task.problem.replace(control_limits=None))
    assert pe.simulate(unaware, task.x0, plant=task.problem, episodes=200, seed=0).risk > 0.5


def test_rate_limits_are_anticipated():
    task = pe.tasks.get("brake")
    problem = task.problem.replace(control_rate_limits=(-0.3, 0.3))
    assert pe.simulate(pe.EP(problem), task.x0, episodes=500, seed=0).risk <= 0.02


@pytest.mark.parametrize("start", [0.99, -0.99])
def test_a_weak_actuator_near_a_wall(box, start):
    controller = pe.EP(box.replace(control_limits=(-0.5, 0.5)))
    for control in (controller.control([start], 0), controller.plan([start]).control):
        assert 0 < -np.sign(start) * control[0] <= 0.5


@pytest.mark.filterwarnings("ignore::pathep.SolveWarning")
@pytest.mark.parametrize("max_sweeps", [None, 1])
@pytest.mark.parametrize("rates", [None, (-0.2, 0.1)])
def test_no_state_however_wild_gets_a_control_outside_the_limits(rates, max_sweeps):
    problem = pe.tasks.get("brake").problem.replace(control_rate_limits=rates)
    controller, rng = pe.EP(problem, max_sweeps=max_sweeps), np.random.default_rng(0)
    states = rng.standard_normal((200, 2)) * 10.0 ** rng.choice(
        [-300, 0, 0, 0, 1, 6, 30, 300], (200, 1)
    )
    controls = np.array([controller.control(x, t % 60) for t, x in enumerate(states)])
    assert within_limits(problem, controls)
    for x in states[:20]:
        assert within_limits(problem, controller.plan(x).controls)


def test_the_rate_counts_from_the_previous_control():
    problem = pe.Problem(
        pe.Linear(1, 1),
        steps=9,
        noise_cov=0,
        control_cost=1e-3,
        state_cost=pe.Quadratic(1, 1000),
        control_limits=(-5, 5),
        control_rate_limits=(-1, 1),
    )
    controller = pe.EP(problem)
    assert controller.control([0], 0) == pytest.approx(5, abs=0.01)  # with none, the step is free
    assert controller.control([0], 1, previous=[-4]) == pytest.approx(-3, abs=0.01)
    assert controller.plan([0], 2).controls[:3, 0] == pytest.approx([-2, -1, 0], abs=0.02)
    assert controller.control([0], 2) == pytest.approx(-2, abs=0.02)  # plan has changed nothing
    assert controller.control([0], 3, previous=100) == pytest.approx(5, abs=0.01)
    controller.control([0], 4, previous=-5)
    controller.reset()
    assert controller.control([0], 0) == pytest.approx(5, abs=0.01)
    for previous in ([np.nan], [1.0, 2.0], "1"):
        with pytest.raises((ValueError, TypeError), match="previous"):
            controller.control([0], 1, previous=previous)


def test_equal_limits_pin_a_control():
    task = pe.tasks.get("lane")
    problem = task.problem.replace(
        control_limits=([0.25, -np.inf], [0.25, np.inf]), constraints=task.problem.constraints[0]
    )
    plan = pe.EP(problem).plan(task.x0)
    assert plan.status is pe.Status.OK
    assert set(plan.controls[:, 0]) == {0.25}
    assert plan.mean[-1, 2] == pytest.approx(0.25 * 3, rel=1e-4)
    assert pe.simulate(pe.EP(problem), task.x0, episodes=200, seed=0).risk <= 0.02


@pytest.mark.parametrize("states", [1, 2, 3, 4, 6, 12, 19])
def test_control_limits_give_the_plan_of_the_same_limits_as_bounds(states):
    """The first are sites on the noises, and the second on controls carried in the state."""
    task = saturating(states, 0, 0.03)
    m = task.problem.controls
    weights, lower = np.linspace(0.1, 0.3, m), np.linspace(-1, -0.8, m)
    plain = task.problem.replace(
        control_cost=pe.Quadratic(weights, target=0.2),
        control_limits=(lower, 1),
        noise_cov=1e-3 / weights / 10,
    )
    on_controls = pe.Bounds(lower, 1, np.zeros((m, states)), np.eye(m))
    with_rows = plain.replace(constraints=[*plain.constraints, on_controls], control_limits=None)
    plan, expected = (pe.EP(p, margin=0).plan(task.x0) for p in (plain, with_rows))
    assert plan.status is expected.status is pe.Status.OK
    assert np.minimum(plan.controls - lower, 1 - plan.controls).min() < 0.1
    assert_allclose(plan.controls, expected.controls, atol=1e-6)
    assert_allclose(plan.posterior_cov, expected.posterior_cov, atol=1e-8)
    assert_allclose(plan.gains[:5], expected.gains[:5], atol=1e-4)  # later ones rest on the caps
    assert plan.log_evidence == pytest.approx(expected.log_evidence, abs=1e-4)


@pytest.mark.parametrize(("name", "limit"), [("fixed", 5), ("slalom", 8), ("masses", 0.5)])
def test_under_wide_noise_knowing_the_limits_is_no_worse_than_being_clipped(name, limit):
    task = pe.tasks.get(name)
    limited = task.problem.replace(control_limits=(-limit, limit))
    aware, unaware = (
        pe.simulate(pe.EP(problem), task.x0, plant=limited, episodes=200, seed=0)
        for problem in (limited, task.problem)
    )
    assert aware.risk <= unaware.risk + 0.03


@pytest.mark.parametrize("pole", [1.1, 1.3])
def test_an_unstable_plant_is_kept_from_the_edge_of_what_its_actuator_can_save(pole):
    """Past x = 1 no control holds it, and the cost pulls it that way."""
    problem = pe.Problem(
        pe.Linear(pole, pole - 1),
        steps=60,
        noise_cov=0.03**2,
        control_cost=0.1,
        state_cost=pe.Quadratic(1, 2),
        control_limits=(-1, 1),
        constraints=pe.Bounds(-1.3, 1.3),
    )
    run = pe.simulate(pe.EP(problem), [0], episodes=1000, seed=0, paths=True)
    # With a pole of 1.1 it takes 20 steps to reach the limit, so the best plan lets go at 40.
    assert (run.states[:, : 35 if pole < 1.2 else 45] < 1).all(axis=1).mean() > 0.9
    assert run.risk <= 0.01
