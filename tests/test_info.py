"""What `info` and `Episodes` say of how a call went."""

import copy

import numpy as np
import pytest

import pathep as pe

BRAKE = pe.tasks.get("brake").problem


def test_the_margin_kept_is_the_plans_least_distance_in_deviations(box):
    walls = [pe.Bounds(-5, 5), pe.Bounds([-9, -1], [9, 1], [[2], [1]])]
    problem = box.replace(constraints=walls, state_cost=pe.Quadratic(1e4, 2))
    plan = pe.EP(problem, margin=3).plan([0], 10)
    distances = (1 - plan.mean[1:, 0]) / 0.1  # a step's noise has a deviation of 0.1
    assert plan.info.margin_kept == pytest.approx(distances.min())
    assert 3 < plan.info.margin_kept < 3.1
    assert distances[plan.info.margin_step - 10] == pytest.approx(distances.min())
    assert (plan.info.margin_constraint, plan.info.margin_row) == (1, 1)
    assert plan.info.temperature == pytest.approx(1)
    assert not plan.info.margins_relaxed


def test_a_margin_that_gives_way_shows():
    controller = pe.EP(BRAKE, margin=5)
    controller.control([0, 0], 0)
    assert controller.info.margin_kept == pytest.approx(5, abs=0.01)
    assert not controller.info.fell_back
    # Full braking stops 0.002 short of the wall, where a step's noise moves it by 0.00075.
    controller.control([3 - 0.525 - 0.002, 1], 20)
    info = controller.info
    assert controller.status is pe.Status.OK
    assert info.margins_relaxed
    assert 0 < info.margin_kept <= 0.002 / 0.00075
    assert info.margin_step in (39, 40)
    assert info.sweeps > 5


def test_an_interval_too_narrow_for_the_margin_shows(box):
    roomy, narrow = (pe.simulate(pe.EP(box, margin=m), [0], episodes=3, seed=0) for m in (3, 10))
    assert (roomy.relaxed_steps.tolist(), narrow.relaxed_steps.tolist()) == ([0] * 3, [100] * 3)
    assert "gave way" in repr(narrow)


def test_episodes_count_the_steps_that_info_reports():
    run = pe.simulate(pe.EP(BRAKE), [0, 0], episodes=5, seed=7, paths=True)
    for states, expected in zip(run.states, run.relaxed_steps, strict=True):
        controller, count = pe.EP(BRAKE), 0
        for t, x in enumerate(states[:-1]):
            controller.control(x, t)
            count += controller.info.margins_relaxed
        assert count == expected
    assert run.relaxed_steps.any()


@pytest.mark.parametrize("name", ["lane", "discs", "ball"])
def test_it_describes_the_last_call_whatever_happens_next(name):
    task = pe.tasks.get(name)
    controller, twin = pe.EP(task.problem), pe.EP(task.problem)
    assert (controller.info.sweeps, controller.info.margin_kept) == (0, None)
    for each in controller, twin:
        each.control(task.x0, 0)
    assert copy.deepcopy(controller).info == twin.info
    controller.update(constraints=())
    assert controller.info.margin_kept == twin.info.margin_kept < np.inf
    assert controller.plan(task.x0).info == controller.info
    assert (controller.info.margin_kept, controller.info.margin_step) == (np.inf, None)


def test_an_obstacle_and_a_function_limit_are_named():
    task = pe.tasks.get("discs")
    plan = pe.EP(task.problem).plan(task.x0)
    disc = task.problem.constraints[plan.info.margin_constraint]
    gaps = np.linalg.norm(plan.mean[1:, :2] - disc.center, axis=1) - disc.radius
    assert abs(gaps.argmin() - plan.info.margin_step) <= 1
    speed = pe.Constraint(lambda x, u: x[:, 2:], -1.3, 1.3)
    info = pe.EP(task.problem.replace(constraints=[pe.Bounds(-9, 9), speed])).plan(task.x0).info
    assert (info.margin_constraint, info.margin_row) == (1, 0)


def test_the_other_controllers_give_the_temperature(box):
    for controller in pe.MonteCarlo(box, samples=100, seed=0), pe.Grid(box):
        assert controller.plan([0]).info == controller.info
        assert (controller.info.temperature, controller.info.margin_kept) == (
            pytest.approx(1),
            None,
        )
