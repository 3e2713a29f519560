"""`EP.plan` against reference values, a dense EP, LQR and closed forms."""

import csv
from pathlib import Path

import numpy as np
import pytest
from linear_oracles import dense_ep, lqr, varying_problem
from numpy.testing import assert_allclose
from scipy import stats

import pathep as pe

BOX_VALUES = list(
    csv.DictReader((Path(__file__).parent / "data/box_values.csv").read_text().split())
)


def plan_without_margin(problem, x, t=0):
    plan = pe.EP(problem, margin=0).plan(x, t)
    assert plan.status is pe.Status.OK
    return plan


def assert_is_dense_ep(problem, x0, temperature, tolerance):
    plan = plan_without_margin(problem, x0)
    found = plan.controls, plan.mean, plan.posterior_cov, plan.log_evidence
    for ours, expected in zip(found, dense_ep(problem, x0, temperature), strict=True):
        assert_allclose(ours, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("row", BOX_VALUES, ids=lambda row: f"{row['wall']} {row['x0']}")
def test_the_fixed_point_on_the_box_tasks(row):
    plan = plan_without_margin(pe.tasks.get(row["wall"]).problem, [float(row["x0"])])
    assert plan.log_evidence == pytest.approx(float(row["ep_log_evidence"]), abs=1e-4)
    assert plan.control[0] == pytest.approx(float(row["ep_control"]), abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("states", [*range(1, 10), 13, 17])
def test_it_agrees_with_a_dense_ep(states, seed):
    assert_is_dense_ep(*varying_problem(seed, states), tolerance=1e-6)


@pytest.mark.parametrize(("name", "temperature"), [("lane", 1), ("masses", 0.09)])
def test_it_agrees_with_a_dense_ep_when_the_state_noise_is_singular(name, temperature):
    task = pe.tasks.get(name)
    assert_is_dense_ep(task.problem, task.x0, temperature, tolerance=1e-5)


@pytest.mark.parametrize("margin", [0, 3])
@pytest.mark.parametrize("states", [*range(1, 10), 12, 13, 16, 25, 48])
def test_with_no_bounds_it_is_lqr(states, margin):
    problem, x0, _ = varying_problem(0, states, bounded=False)
    rng = np.random.default_rng(states)
    target, linear = rng.standard_normal((2, problem.steps, problem.controls))
    problem = problem.replace(
        control_cost=pe.Quadratic(problem.control_cost.weight, target, linear)
    )
    gains, feedforward = lqr(problem)
    controller = pe.EP(problem, margin=margin)
    plan = controller.plan(x0)
    close = {"rtol": 1e-9, "atol": 1e-9}
    assert_allclose(plan.gains, gains, **close)
    assert_allclose(
        plan.controls, np.einsum("kij,kj->ki", gains, plan.mean[:-1]) + feedforward, **close
    )
    for t, x in enumerate(rng.standard_normal((problem.steps, states))):
        assert_allclose(controller.control(x, t), gains[t] @ x + feedforward[t], **close)


@pytest.mark.parametrize("states", [1, 3, 6])
def test_with_no_bounds_the_evidence_and_the_covariance_are_exact(states):
    assert_is_dense_ep(*varying_problem(1, states, bounded=False), tolerance=1e-9)


def test_a_bound_on_the_last_step_alone_is_exact(box):
    lower, upper = np.full((100, 1), -np.inf), np.full((100, 1), np.inf)
    lower[-1], upper[-1] = 1, 2
    plan = plan_without_margin(box.replace(constraints=pe.Bounds(lower, upper)), [0])
    assert np.exp(plan.log_evidence) == pytest.approx(0.135905, abs=1e-6)
    assert plan.control[0] == pytest.approx(1.38317, abs=1e-5)
    assert plan.posterior_cov[-1, 0, 0] == pytest.approx(stats.truncnorm.var(1, 2), rel=1e-7)


def test_a_later_start_is_the_shorter_problem():
    problem, t = pe.tasks.get("slalom").problem, 37
    walls = problem.constraints[0]
    rest = problem.replace(steps=100 - t, constraints=pe.Bounds(walls.lower[t:], walls.upper[t:]))
    late, short = pe.EP(problem, margin=3).plan([0.5], t), pe.EP(rest, margin=3).plan([0.5])
    assert_allclose(late.controls, short.controls, atol=1e-6)
    assert late.log_evidence == pytest.approx(short.log_evidence, abs=1e-7)


def test_the_fields_of_a_plan_fit_together():
    problem, x = pe.tasks.get("lane").problem, [0.1, 0.3, 1.0, 0.5]
    plan, plant = pe.EP(problem).plan(x, 7), problem.dynamics
    assert (plan.controls.shape, plan.gains.shape) == ((53, 2), (53, 2, 4))
    assert (plan.mean.shape, plan.posterior_cov.shape) == ((54, 4), (54, 4, 4))
    assert plan.mean[0].tolist() == x
    assert plan.control.tolist() == plan.controls[0].tolist()
    assert not plan.posterior_cov[0].any()
    assert np.linalg.eigvalsh(plan.posterior_cov).min() > -1e-12
    assert_allclose(
        plan.mean[1:], plan.mean[:-1] @ plant.A.T + plan.controls @ plant.B.T, atol=1e-12
    )
    assert plan.diagnosis is None


def test_the_gains_carry_the_posterior_covariance_forward():
    """Under the feedback law, Cov(x[t+1], x[t]) = (A + B K) P[t]; with one state P[t+1] follows."""
    problem = pe.tasks.get("slalom").problem
    plan = plan_without_margin(problem, [0])
    variance, closed_loop = plan.posterior_cov[:, 0, 0], 1 + 0.01 * plan.gains[:, 0, 0]
    assert_allclose(variance[1:], closed_loop**2 * variance[:-1] + 0.01 * closed_loop, rtol=1e-7)
    assert np.all(closed_loop < 1)


@pytest.mark.parametrize(("margin", "inset"), [(1, 0.1), (3, 0.3), (100, 0.98)])
def test_a_margin_moves_each_wall_by_that_many_deviations_up_to_a_limit(box, margin, inset):
    moved = plan_without_margin(box.replace(constraints=pe.Bounds(inset - 1, 1 - inset)), [0.1])
    plan = pe.EP(box, margin=margin).plan([0.1])
    assert_allclose(plan.controls, moved.controls, atol=1e-6)
    assert plan.log_evidence == pytest.approx(moved.log_evidence, abs=1e-6)


def test_a_plan_of_100000_steps_is_steady_in_the_middle(box):
    plan = pe.EP(box.replace(steps=100_000, constraints=pe.Bounds(-1, 1)), margin=3).plan([0.3])
    short = pe.EP(box.replace(steps=1000, constraints=pe.Bounds(-1, 1)), margin=3).plan([0.3])
    assert plan.status is pe.Status.OK
    assert_allclose(plan.controls[:100], short.controls[:100], atol=1e-6)
    assert_allclose(plan.posterior_cov[50_000], short.posterior_cov[500], rtol=1e-6)
