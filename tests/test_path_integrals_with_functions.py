"""End costs, nonlinear plants, limits on functions and obstacles, in the samplers and the grid."""

from functools import partial

import casadi
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from path_oracles import assert_matches_rejection, by_rejection, cart, within

import pathep as pe

MAKERS = {
    "plain": partial(pe.MonteCarlo, margin=0, seed=0),
    "guided": partial(pe.MonteCarlo, margin=0, seed=0, guided=True),
    "grid": partial(pe.Grid, margin=0),
}
every = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
samplers = pytest.mark.parametrize("make", list(MAKERS.values())[:2], ids=["plain", "guided"])

# By starting velocity: −log ψ and the first control overarm, then underarm. From another grid,
# good to about 0.1 and 0.02.
BALL = {
    -5: (65.5, 7.86, 171.4, 18.47),
    -2.5: (55.8, -0.06, 127.9, 12.80),
    -1.25: (58.7, -3.42, 112.1, 9.87),
    0: (66.0, -6.38, 100.3, 6.88),
    1.25: (77.0, -8.94, 92.6, 3.84),
    2.5: (91.4, -11.36, 89.1, 0.74),
    5: (129.8, -16.16, 95.4, -5.81),
}


@pytest.mark.parametrize("velocity", BALL)
@pytest.mark.parametrize(("throws", "column"), [("overarm", 0), ("underarm", 2)])
def test_the_grid_gives_the_ball_table(velocity, throws, column):
    task = pe.tasks.get("ball", velocity=velocity, throws=throws)
    plan = pe.Grid(task.problem, margin=0).plan(task.x0)
    assert -plan.log_evidence == pytest.approx(BALL[velocity][column], abs=0.1)
    assert plan.control[0] == pytest.approx(BALL[velocity][column + 1], abs=0.02)


@pytest.mark.parametrize("velocity", [0, 2.5])
def test_a_thousand_guided_samples_give_the_evidence_of_both_throws(velocity):
    task = pe.tasks.get("ball", velocity=velocity)
    exact = pe.Grid(task.problem, margin=0).plan(task.x0)
    plans = [MAKERS["guided"](task.problem, samples=1000, seed=s).plan(task.x0) for s in range(20)]
    misses = [plan.log_evidence - exact.log_evidence for plan in plans]
    assert np.sqrt(np.mean(np.square(misses))) < 0.05  # one throw alone would miss by 0.1 at 2.5
    assert np.mean([plan.control for plan in plans]) == pytest.approx(exact.control[0], abs=0.15)


@every
def test_a_flat_end_cost_only_scales_the_evidence(make):
    problem = cart(constraints=pe.Bounds(-1, 1))
    bare = make(problem).plan([0.2, 0.1])
    plan = make(problem.replace(end_cost=lambda x: np.full(len(x), 7.0))).plan([0.2, 0.1])
    assert plan.log_evidence == pytest.approx(bare.log_evidence - 7, abs=2e-3)
    assert plan.control == pytest.approx(bare.control, abs=2e-3)


@every
@pytest.mark.parametrize("outside", [np.inf, 1e6])
def test_an_end_cost_with_a_jump_acts_as_a_bound(make, outside):
    problem = pe.tasks.get("fixed", steps=20).problem.replace(
        constraints=(), end_cost=lambda x: np.where((x[:, 0] > 1) & (x[:, 0] < 2), 0, outside)
    )
    plan = make(problem).plan([0])
    assert abs(plan.log_evidence - np.log(0.135905)) < 4 * (plan.log_evidence_error or 5e-4) < 0.1
    assert abs(plan.control[0] - 1.38317) < 4 * (plan.control_error or 5e-4) < 0.4


@every
@pytest.mark.parametrize("radius", [0, 1e-7])
def test_an_end_cost_that_is_infinite_nearly_everywhere_is_admitted(make, radius):
    problem = cart(end_cost=lambda x: np.where(np.hypot(*(x - 0.777).T) < radius, 0, np.inf))
    controller = make(problem)
    with pytest.warns(pe.SolveWarning):
        assert np.isfinite(controller.control([0, 0], 0)).all()
    assert controller.plan([0, 0]).status is not pe.Status.OK


@every
@pytest.mark.parametrize(("fault", "error"), [("raise", KeyError), ("nan", ValueError)])
def test_a_function_that_fails_leaves_the_controller_working(make, fault, error):
    broken = []

    def end_cost(x):
        if broken == ["raise"]:
            raise KeyError("mine")
        return x[:, 0] ** 2 * (np.nan if broken else 1)

    controller, fresh = (make(cart(end_cost=end_cost)) for _ in range(2))
    broken.append(fault)
    with pytest.raises(error, match=r"mine|end_cost"):
        controller.control([1, 0], 0)
    broken.clear()
    assert_array_equal(controller.control([1, 0], 0), fresh.control([1, 0], 0))


def as_nonlinear(plant, route):
    A, B = plant.A, plant.B
    if route == "numpy":
        return pe.Nonlinear(lambda x, u: x @ A.T + u @ B.T, *B.shape)
    x, u = casadi.SX.sym("x", len(A)), casadi.SX.sym("u", B.shape[1])
    return pe.Nonlinear(
        casadi.Function("f", [x, u], [casadi.DM(A) @ x + casadi.DM(B) @ u]), *B.shape
    )


@pytest.mark.parametrize("route", ["numpy", "casadi"])
@pytest.mark.parametrize("margin", [0, 0.5])
def test_a_linear_plant_given_as_nonlinear_gives_the_linear_answer(route, margin):
    linear = cart(constraints=pe.Bounds(-1.5, 1.5), end_cost=pe.Quadratic(1, [1, 0]))
    problems = linear, linear.replace(dynamics=as_nonlinear(linear.dynamics, route))
    expected, plan = (MAKERS["plain"](p, margin=margin).plan([0.2, 0.4]) for p in problems)
    assert_allclose(plan.controls, expected.controls, atol=1e-6)
    assert plan.log_evidence == pytest.approx(expected.log_evidence, abs=1e-6)
    expected, plan = (MAKERS["guided"](p, margin=margin).plan([0.2, 0.4]) for p in problems)
    assert abs(plan.log_evidence - expected.log_evidence) < 5 * plan.log_evidence_error < 0.02
    assert abs(plan.control - expected.control) < 5 * plan.control_error < 0.04


@samplers
@pytest.mark.parametrize("wraps", [False, True])
def test_a_pendulum_across_the_seam_matches_plain_rejection(make, wraps):
    def wrapped(angle):
        return (angle + np.pi) % (2 * np.pi) - np.pi

    def swing(x, u, wraps=False):
        angle = x[:, 0] + 0.3 * x[:, 1]
        speed = x[:, 1] + 0.3 * (u[:, 0] - np.sin(x[:, 0]))
        return np.c_[wrapped(angle) if wraps else angle, speed]

    problem = cart(
        constraints=pe.Constraint(lambda x, u: x[:, 1] ** 2 + 0.2 * u[:, 0], -np.inf, 1),
        state_cost=pe.Quadratic([1, 0], [-3, 0]),
    ).replace(dynamics=pe.Nonlinear(swing, 2, 1, angles=[0]))
    reference = by_rejection(
        problem,
        [3, 0.3],
        lambda x, u: within(x[:, 1:, 1] ** 2 + 0.2 * u[..., 0], -np.inf, 1),
        lambda x: np.sum(wrapped(x[:, 1:, 0] + 3) ** 2, axis=1) / 2,
    )
    plant = pe.Nonlinear(partial(swing, wraps=wraps), 2, 1, angles=[0])
    assert_matches_rejection(make(problem.replace(dynamics=plant)).plan([3, 0.3]), reference)


def walker(limit):
    """A point in the plane that drifts to the right."""
    plant = pe.Linear(np.eye(2), 0.3 * np.eye(2))
    return pe.Problem(
        plant,
        steps=6,
        noise_cov=1,
        control_cost=1,
        constraints=limit,
        end_cost=pe.Quadratic(2, [1.5, 0]),
    )


def along_the_way(x):
    """Points on each straight move, a row per path."""
    shares = np.linspace(0, 1, 25)[:, None]
    return (x[:, :-1, None] * (1 - shares) + x[:, 1:, None] * shares).reshape(len(x), -1, 2)


SQUARE = [[0.5, -0.2], [0.9, -0.2], [0.9, 0.3], [0.5, 0.3]]
PLACES = {
    "disc": (
        pe.Disc([0.7, 0.05], 0.25),
        lambda x, u: (np.sum((along_the_way(x) - [0.7, 0.05]) ** 2, axis=2) > 0.25**2).all(axis=1),
    ),
    "polygon": (
        pe.Polygon(SQUARE),
        lambda x, u: (np.abs(along_the_way(x) - [0.7, 0.05]) > [0.2, 0.25]).any(axis=2).all(axis=1),
    ),
    "corridor": (
        pe.Corridor(np.c_[np.linspace(-9, 9, 50), np.zeros(50)], 0.6, 0.3),
        lambda x, u: within(x[:, 1:, 1], -0.3, 0.6),
    ),
}


@samplers
@pytest.mark.parametrize("place", PLACES)
def test_obstacles_and_corridors_match_plain_rejection(make, place):
    limit, keeps = PLACES[place]
    reference = by_rejection(
        walker(limit), [0, 0], keeps, lambda x: np.sum((x[:, -1] - [1.5, 0]) ** 2, axis=1), 60_000
    )
    assert_matches_rejection(make(walker(limit)).plan([0, 0]), reference)


@samplers
def test_a_margin_moves_a_function_limit_as_it_does_a_bound(make):
    limits = pe.Bounds(-1.5, 1.5, [0, 1], [0]), pe.Constraint(lambda x, u: x[:, 1], -1.5, 1.5)
    bound, function = (make(cart(constraints=limit), margin=1).plan([0, 0.6]) for limit in limits)
    assert abs(function.log_evidence - bound.log_evidence) < 5 * function.log_evidence_error < 0.04


def test_among_obstacles_the_guided_errors_match_the_spread_over_seeds():
    task = pe.tasks.get("discs")
    plans = [MAKERS["guided"](task.problem, samples=2000, seed=s).plan(task.x0) for s in range(40)]
    spread = np.std([plan.log_evidence for plan in plans])
    assert spread < 1.5 * np.median([plan.log_evidence_error for plan in plans]) < 0.1


def test_the_guided_sampler_drives_between_the_discs():
    task = pe.tasks.get("discs")
    controller = pe.MonteCarlo(task.problem, samples=500, guided=True)
    episodes = pe.simulate(controller, task.x0, episodes=6, seed=0)
    assert episodes.failures == 0
    assert episodes.mean_cost < 10
