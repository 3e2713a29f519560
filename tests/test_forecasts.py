"""`update` with new dynamics, control costs and actuator limits."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pathep as pe

HEAT, LOSS, ROOM = 2e6, 200.0, [293.5]  # J/K, W/K and K
OUTSIDE = np.linspace(275, 268, 12)[:, None]


def linear(outside):
    return pe.Linear(-LOSS / HEAT, 1 / HEAT, offset=LOSS / HEAT * outside)


def rate(x, u, outside):
    return (u + LOSS * (outside - x)) / HEAT


def room(**changes):
    arguments = {
        "dynamics": linear(280.0),
        "dt": 900,
        "steps": None,
        "noise_intensity": 0,
        "disturbance_intensity": 1e-5,
        "control_cost": 1e-9,
        "control_limits": (0, 8000),
        "constraints": pe.Bounds(293, 297),
    }
    return pe.Problem.from_continuous(**arguments | changes)


CHANGES = {
    "offset": {"dynamics": linear(OUTSIDE)},
    "matrices": {"dynamics": pe.Linear(np.linspace(0, -2e-5, 12)[:, None, None], 1 / HEAT)},
    "parameters": {"dynamics": pe.Nonlinear(rate, 1, 1, parameters=OUTSIDE)},
    "price": {"control_cost": pe.Quadratic(1e-9, linear=1e-5 * (OUTSIDE < 272))},
    "weight": {"control_cost": 1e-9 * np.arange(1, 13)[:, None, None]},
    "limits": {"control_limits": (0, np.where(OUTSIDE < 272, 2000, 8000))},
    "no limits": {"control_limits": None},
    "rates": {"control_rate_limits": (-1, np.linspace(0.03, 0.1, 12)[:, None])},
}


@pytest.mark.parametrize("method", [None, "euler"])
@pytest.mark.parametrize("name", CHANGES)
def test_a_forecast_from_a_later_step_gives_what_a_new_problem_would(name, method):
    controller = pe.EP(room(method=method), horizon=10)
    new = pe.EP(room(method=method, **CHANGES[name]), horizon=10)
    last = controller.control(ROOM, 499)
    before = controller.plan(ROOM, 502).controls
    controller.update(**CHANGES[name], start=500)
    assert_allclose(controller.control(ROOM, 500), new.control(ROOM, 0, previous=last), atol=20)
    for each in (controller, new):
        each.reset()
    expected = new.plan(ROOM, 2).controls
    assert name == "no limits" or abs(expected - before).max() > 100
    rebuilt = pe.EP(controller.problem.replace(delay=0), horizon=10)
    for each in (controller, pickle.loads(pickle.dumps(controller)), rebuilt):
        assert_allclose(each.plan(ROOM, 502).controls, expected, atol=0.01)


@pytest.mark.parametrize("form", [linear, lambda p: pe.Nonlinear(rate, 1, 1, parameters=p)])
def test_the_heater_settles_on_the_heat_that_the_new_weather_takes(form):
    controller, x = pe.EP(room(), horizon=10), np.array(ROOM)
    for t in range(30):
        outside = np.array([280.0 if t < 10 else 265.0])
        controller.update(dynamics=form(outside), start=t)
        u = controller.control(x, t)
        settled = outside + u / LOSS
        x = settled + (x - settled) * np.exp(-900 * LOSS / HEAT)
        assert 293.2 < x[0] < 293.6
    assert u == pytest.approx(LOSS * (x - 265), rel=1e-3)


def test_a_discrete_problem_takes_discrete_dynamics():
    problem = pe.Problem(
        pe.Linear(1, 1), steps=1, noise_cov=0, control_cost=1, end_cost=pe.Quadratic(1)
    )
    controller = pe.EP(problem)
    controller.update(dynamics=pe.Linear(2, 1, offset=3), control_cost=4)
    assert controller.control([1], 0) == pytest.approx(-(2 + 3) / (1 + 4))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("dynamics", pe.Linear(np.eye(2), [0, 1])),
        ("dynamics", room().dynamics),  # would be discretised twice
        ("dynamics", None),
        ("control_cost", -1),
        ("control_limits", (1, 0)),
        ("control_rate_limits", (1, 2)),
    ],
)
def test_a_bad_part_is_named_and_changes_nothing(name, value):
    controller = pe.EP(room(), horizon=10)
    problem = controller.problem
    with pytest.raises((ValueError, TypeError), match=f"^{name}"):
        controller.update(**{name: value})
    assert controller.problem is problem


@pytest.mark.parametrize("build", [pe.Grid, lambda p: pe.MonteCarlo(p, samples=500, seed=0)])
def test_the_other_controllers_take_forecasts_too(build):
    problem = pe.tasks.get("fixed", steps=10).problem
    drift = np.linspace(0, 3, 10)[:, None]
    controller = build(problem)
    controller.update(dynamics=pe.Linear(0, 1, offset=drift[4:]), start=4)
    new = build(problem.replace(dynamics=pe.Linear(1, 0.1, offset=0.1 * drift)))
    assert controller.control([0], 4) == pytest.approx(new.control([0], 4), rel=1e-6)
    assert controller.control([0], 4) < -0.3
