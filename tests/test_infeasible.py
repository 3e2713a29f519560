"""Limits that cannot be met: the status, the diagnosis, the way back, and recovery."""

import numpy as np
import pytest
from bench.problems import rollout
from numpy.testing import assert_allclose

import pathep as pe


def cart(noise_cov=0.01, **parts):
    parts = {
        "constraints": pe.Bounds(-np.inf, 0.5, matrix=[1, 0]),
        "control_limits": (-1, 1),
    } | parts
    plant = pe.Linear([[1, 0.1], [0, 1]], [0, 0.1])
    return pe.Problem(plant, steps=40, noise_cov=noise_cov, control_cost=1, **parts)


def infeasible_control(controller, x, t=0):
    with pytest.warns(pe.SolveWarning, match="INFEASIBLE"):
        control = controller.control(x, t)
    assert controller.status is pe.Status.INFEASIBLE
    assert np.isfinite(control).all()
    return control


def test_walls_that_exclude_each_other(box):
    lower = np.full((100, 1), -np.inf)
    lower[30] = 1.5
    controller = pe.EP(box.replace(constraints=[*box.constraints, pe.Bounds(lower, np.inf)]))
    infeasible_control(controller, [0])
    assert controller.diagnosis.step == 30
    assert controller.diagnosis.violation == pytest.approx(0.5, abs=0.01)
    controller.control([0], 31)
    assert (controller.status, controller.diagnosis) == (pe.Status.OK, None)


@pytest.mark.parametrize("margin", [0, 3])
def test_limits_that_exclude_each_other_only_through_the_dynamics(margin):
    lower = np.full((40, 1), -np.inf)
    lower[9] = 2  # ten steps at a speed of at most 1 reach 0.9
    limits = [pe.Bounds(-1, 1, matrix=[0, 1]), pe.Bounds(lower, np.inf, matrix=[1, 0])]
    controller = pe.EP(cart(constraints=limits, control_limits=None), margin=margin)
    assert infeasible_control(controller, [0, 0]) > 0
    plan = controller.plan([0, 0])
    assert plan.status is pe.Status.INFEASIBLE
    assert np.isfinite(plan.mean).all()


def test_a_limit_on_a_state_that_no_control_moves():
    plant = pe.Linear([1.1, 1], [0, 1])
    limits = [pe.Bounds(-1, 1, matrix=[0, 1]), pe.Bounds(-2, 2, matrix=[1, 0])]
    controller = pe.EP(
        pe.Problem(plant, steps=20, noise_cov=0.01, control_cost=1, constraints=limits)
    )
    assert infeasible_control(controller, [1, 0.95], 3) < 0  # it still keeps the other limit
    assert controller.diagnosis == pytest.approx((3 + 7, 1, 1.1**8 - 2))


@pytest.mark.parametrize("noise_cov", [0, 0.01, 1])
@pytest.mark.parametrize("margin", [0, 3])
def test_a_failure_does_not_poison_later_calls(margin, noise_cov):
    controller, fresh = (pe.EP(cart(noise_cov), margin=margin) for _ in range(2))
    for _ in range(4):
        assert -1 <= infeasible_control(controller, [2, 0]) < -0.9
        assert controller.diagnosis == pytest.approx((0, 0, 1.5))
    assert_allclose(controller.control([0, 0], 0), fresh.control([0, 0], 0), atol=1e-9)
    assert (controller.status, controller.diagnosis) == (pe.Status.OK, None)


@pytest.mark.parametrize("horizon", [None, 15])
def test_it_brakes_fully_when_too_fast_and_recovers_by_itself(horizon):
    problem, x = cart(), np.array([0, 1.2])
    controller, statuses = pe.EP(problem, horizon=horizon), []
    braked = rollout(problem.dynamics, x, -np.ones((40, 1)))[:, 0]
    plan, first_over = controller.plan(x), np.argmax(braked > 0.5)
    assert plan.diagnosis == pytest.approx((first_over, 0, braked[first_over] - 0.5), abs=1e-3)
    positions = []
    with pytest.warns(pe.SolveWarning):  # noqa: PT031
        for t in range(40):
            x = rollout(problem.dynamics, x, [controller.control(x, t)])[0]
            positions.append(x[0])
            statuses.append(controller.status)
    assert max(positions) == pytest.approx(braked.max(), abs=1e-3)
    back_inside = np.flatnonzero(braked > 0.5)[-1] + 1
    assert set(statuses[:back_inside]) == {pe.Status.INFEASIBLE}
    assert set(statuses[back_inside + 2 :]) == {pe.Status.OK}
    assert max(positions[back_inside + 1 :]) <= 0.5


@pytest.mark.parametrize("position", [0.3, 0.44, 0.449])
def test_margins_give_way_before_a_problem_is_called_infeasible(position):
    controller = pe.EP(cart(noise_cov=1), margin=10)
    x = [position - 0.01, 0.3]  # full braking stops it 0.06 further on
    assert controller.control(x, 0) < 0
    plan = controller.plan(x)
    assert plan.status is pe.Status.OK
    assert plan.mean[:, 0].max() <= 0.5


def test_the_simulation_counts_unsolved_steps_without_warning():
    run = pe.simulate(pe.EP(cart()), [0, 1.2], episodes=4, seed=0)
    assert run.risk == 1
    assert np.all(run.unsolved_steps == run.failure_step + 1)


@pytest.mark.parametrize(("direct", "status"), [(1e-3, pe.Status.OK), (1e-6, pe.Status.INFEASIBLE)])
@pytest.mark.parametrize("others", [[], [pe.Constraint(lambda x, u: x[:, 1], -1e3, 1e3)]])
def test_a_step_that_the_control_barely_moves_is_saved_if_it_can_be(direct, status, others):
    plant = pe.Linear([[1, 0.1], [0, 1]], [direct, 0.1])  # a step later the position moves by 0.01
    problem = cart().replace(dynamics=plant, constraints=[*cart().constraints, *others])
    plan = pe.EP(problem).plan([0.5, 0.005])
    assert plan.status is status
    assert (plan.mean[1:, 0].max() <= 0.5) == (status is pe.Status.OK)


@pytest.mark.parametrize("steps", [5, 20, 50, 100])
@pytest.mark.parametrize(("pole", "x"), [(1.2, 0.9), (1.5, 0.9), (2, 0.6)])
def test_a_lost_unstable_plant_is_reported_and_still_resisted(pole, x, steps):
    problem = pe.Problem(
        pe.Linear(pole, 0.1),
        steps=steps,
        noise_cov=0.01,
        control_cost=1,
        control_limits=(-1, 1),
        constraints=pe.Bounds(-1, 1),
    )
    controller = pe.EP(problem)
    assert_allclose(infeasible_control(controller, [x]), [-1], atol=1e-4)
    path = rollout(problem.dynamics, np.array([x]), -np.ones((steps, 1)))[:, 0]
    first = np.argmax(path > 1)
    assert controller.diagnosis.step == first
    assert controller.diagnosis.violation == pytest.approx(path[first] - 1, abs=1e-4)
