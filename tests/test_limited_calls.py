"""`max_sweeps`, `deadline` and `prepare`. No test here depends on how long anything takes."""

import pickle

import numpy as np
import pytest
from bench.problems import crowd
from examples import lap
from numpy.testing import assert_allclose, assert_array_equal

import pathep as pe

pytestmark = pytest.mark.filterwarnings("ignore::pathep.SolveWarning")


@pytest.mark.parametrize("cap", [1, 5, 20])
def test_the_cap_holds_among_people_who_are_forecast_anew(cap):
    task, forecast = crowd(8)
    controller, x = pe.EP(task.problem, horizon=30, max_sweeps=cap), task.x0
    for t in range(40):
        controller.update(constraints=forecast(t), start=t)
        u = controller.control(x, t)
        assert controller.info.sweeps <= cap
        x = x + 0.1 * np.array([u[0] * np.cos(x[2]), u[0] * np.sin(x[2]), u[1]])
    assert x[0] > 2


@pytest.mark.parametrize("name", ["ball", "discs"])
def test_a_search_goes_on_over_the_calls_and_finds_the_same_mode(name):
    task = pe.tasks.get(name)
    controller = pe.EP(task.problem, max_sweeps=4)
    for _ in range(200):
        control = controller.control(task.x0, 0)
        assert controller.info.sweeps <= 4
    assert controller.status is pe.Status.OK
    deviation = np.sqrt(task.problem.noise_cov.max())
    assert_allclose(control, pe.EP(task.problem).control(task.x0, 0), atol=0.2 * deviation)


def test_calls_that_are_cut_short_keep_a_car_on_its_track():
    problem, x0 = lap.lap_problem(lap.made_up_track())
    controller = pe.EP(problem, horizon=lap.HORIZON, max_sweeps=5)
    run = pe.simulate(controller, x0, episodes=4, seed=2, steps=340)
    assert run.failures == 0
    assert run.unsolved_steps.min() > 20


@pytest.mark.parametrize("name", ["lane", "brake", "discs"])
def test_a_deadline_that_has_always_passed_leaves_one_sweep(name):
    task = pe.tasks.get(name)
    controller = pe.EP(task.problem, deadline=1e-12)
    assert np.isfinite(controller.control(task.x0, 0)).all()
    assert (controller.status, controller.info.sweeps) == (pe.Status.NOT_CONVERGED, 1)


@pytest.mark.parametrize("name", ["lane", "brake"])
def test_a_deadline_that_never_comes_changes_nothing(name):
    task = pe.tasks.get(name)
    timed = pickle.loads(pickle.dumps(pe.EP(task.problem, deadline=1e6)))
    assert timed.options["deadline"] == 1e6
    assert_array_equal(timed.control(task.x0, 0), pe.EP(task.problem).control(task.x0, 0))


@pytest.mark.parametrize("name", ["slalom", "brake", "discs"])
def test_after_prepare_a_few_sweeps_give_the_answer(name):
    task = pe.tasks.get(name)
    controller = pe.EP(task.problem, max_sweeps=3)
    controller.prepare(task.x0)
    assert controller.status is pe.Status.OK
    assert controller.info.sweeps > 3
    deviation = np.sqrt(task.problem.noise_cov.max())
    expected = pe.EP(task.problem).control(task.x0, 0)
    assert_allclose(controller.control(task.x0, 0), expected, atol=0.1 * deviation)
    assert controller.status is pe.Status.OK


def test_prepare_sends_no_control():
    task = pe.tasks.get("brake")
    problem = task.problem.replace(control_rate_limits=(-0.05, 0.05))
    prepared = pe.EP(problem)
    prepared.prepare(task.x0)
    other = task.x0 + np.array([0.3, 0.3])
    move = prepared.control(other, 0) - pe.EP(problem).control(task.x0, 0)
    assert abs(move) > 2 * 0.05  # a first move is free


@pytest.mark.parametrize("deadline", [0, -1, np.nan, np.inf, "1 ms"])
def test_a_bad_deadline_is_named(deadline):
    with pytest.raises((TypeError, ValueError), match="deadline"):
        pe.EP(pe.tasks.get("lane").problem, deadline=deadline)


def test_a_bad_start_is_named_and_the_controller_still_works():
    task = pe.tasks.get("lane")
    controller = pe.EP(task.problem)
    with pytest.raises(ValueError, match="x0"):
        controller.prepare([0, np.nan, 0, 0])
    controller.prepare(list(task.x0))
    assert controller.status is pe.Status.OK
