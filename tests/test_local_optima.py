"""First guesses, saddles, poor local optima, and the cost past a nonlinear plant's horizon."""

import numpy as np
import pytest
from bench import nonlinear
from numpy.testing import assert_allclose

import pathep as pe


def drive(x, u):
    return np.c_[u[:, 0] * np.cos(x[:, 2]), u[:, 0] * np.sin(x[:, 2]), u[:, 1]]


def sideways(goal=2, **options):
    return pe.Problem.from_continuous(
        pe.Nonlinear(drive, 3, 2, angles=[2]),
        dt=0.1,
        steps=50,
        noise_intensity=0,
        control_cost=1,
        end_cost=pe.Quadratic((100, 100, 0), (0, goal, 0)),
        **options,
    )


@pytest.mark.parametrize("guess", [None, np.zeros((50, 2))], ids=["none", "the saddle"])
def test_standing_still_is_a_saddle_and_is_left(guess):
    controller = pe.EP(sideways())
    assert_allclose(controller.plan([0, 0, 0], guess=guess).mean[-1, :2], [0, 2], atol=0.02)
    controller.reset(guess=guess)
    assert np.abs(controller.control([0, 0, 0], 0)).max() > 0.3


def test_a_saddle_that_a_warm_start_finds_itself_on_is_left():
    controller = pe.EP(sideways(goal=0))
    for t in range(20):
        if t == 2:
            controller.update(end_cost=sideways().end_cost)
        u = controller.control([0, 0, 0], t)
    assert np.abs(u).max() > 0.3


def head_on(**changes):
    task = pe.tasks.get("discs")
    disc = pe.Constraint(lambda x, u: np.hypot(x[:, 0] - 2, x[:, 1]), 0.5, np.inf)
    return task.problem.replace(constraints=disc, **changes)


def test_a_bump_of_cost_that_is_met_head_on_is_gone_round():
    problem = head_on().replace(
        constraints=(), state_cost=lambda x: 1.5 * np.exp(-4 * ((x[:, :2] - (2, 0)) ** 2).sum(1))
    )
    assert np.abs(pe.EP(problem).plan(np.zeros(4)).mean[:, 1]).max() > 0.5


@pytest.mark.parametrize("delay", [0, 2])
@pytest.mark.parametrize("side", [1, -1])
def test_a_guess_chooses_the_side(side, delay):
    controller, x0 = pe.EP(head_on(delay=delay)), np.array([0, 0.02, 0, 0])
    guess = np.c_[np.full(60, 1.0), side * np.repeat([1, -1], [20, 40])]
    plan = controller.plan(x0, guess=guess)
    assert plan.status is pe.Status.OK
    assert (side * plan.mean[:, 1]).max() > 0.5
    again = controller.plan(x0, guess=plan)
    assert_allclose(again.controls, plan.controls, atol=1e-3)
    for start in guess.tolist(), plan:
        controller.reset(guess=start)
        assert_allclose(controller.control(x0, 0), plan.control, atol=0.2)


@pytest.mark.parametrize("guess", [[], np.zeros((5, 3)), [[np.nan, 0]], "left", np.zeros(2)])
def test_a_bad_guess_is_named(guess):
    controller = pe.EP(sideways())
    for call in (
        lambda: controller.plan([0, 0, 0], guess=guess),
        lambda: controller.reset(guess=guess),
    ):
        with pytest.raises((TypeError, ValueError), match="guess"):
            call()


def test_a_footprint_goes_through_a_door():
    def step(x, u):
        heading = x[:, 2] + 0.025 * u[:, 1]
        return x + 0.05 * np.c_[u[:, 0] * np.cos(heading), u[:, 0] * np.sin(heading), u[:, 1]]

    edges = [(a, b) for a in np.linspace(-0.35, 0.35, 8) for b in (-0.22, 0.22)]
    ahead, left = np.array([*edges, (0.35, 0), (-0.35, 0)]).T

    def clearance(x, u):
        c, s = np.cos(x[:, 2:]), np.sin(x[:, 2:])
        east, north = x[:, :1] + c * ahead - s * left, x[:, 1:2] + s * ahead + c * left
        gaps = np.stack([np.abs(east - 1.55) - 0.06, 0.4 - np.abs(north)])
        return np.linalg.norm(np.maximum(gaps, 0), axis=0) + np.minimum(gaps.max(0), 0)

    along = np.linspace(0, 3.5, 180)
    path = np.c_[along, np.interp(along, [0, 1, 2.1, 3.5], [0.6, 0, 0, 0.6]), 0 * along]
    problem = pe.Problem(
        pe.Nonlinear(step, 3, 2, angles=[2]),
        steps=None,
        noise_cov=(0.03**2, 0.05**2),
        control_cost=0.1,
        state_cost=pe.Quadratic((1, 1, 0), path),
        control_limits=((-0.35, -1.9), (0.5, 1.9)),
        control_rate_limits=((-0.15, -0.175), (0.15, 0.175)),
        constraints=pe.Constraint(clearance, 0, np.inf),
    )
    run = pe.simulate(
        pe.EP(problem, horizon=56), [0, 0.6, 0], steps=260, episodes=2, seed=0, paths=True
    )
    assert run.failures == 0
    assert np.abs(run.states[:, -1, :2] - path[-1, :2]).max() < 0.05


def cart_pole(x, u):
    sine, cosine = np.sin(x[:, 2]), np.cos(x[:, 2])
    push = (u[:, 0] + 0.1 * sine * (0.5 * x[:, 3] ** 2 - 9.81 * cosine)) / (1 + 0.1 * sine**2)
    return np.c_[x[:, 1], push, x[:, 3], (9.81 * sine - push * cosine) / 0.5]


@pytest.mark.parametrize("horizon", [3, 10, 30])
@pytest.mark.parametrize("tilt", [0.05, 0.4])
def test_a_short_horizon_holds_an_unstable_plant_at_the_cost_of_a_long_one(tilt, horizon):
    problem = pe.Problem.from_continuous(
        pe.Nonlinear(cart_pole, 4, 1),
        dt=0.02,
        steps=None,
        noise_intensity=2e-4,
        control_cost=0.1,
        state_cost=pe.Quadratic((1, 0.1, 10, 0.1)),
        control_limits=(-20, 20),
    )
    short, long = (
        pe.simulate(pe.EP(problem, horizon=h), [0, 0, tilt, 0], steps=300, episodes=1, seed=0)
        for h in (horizon, 200)
    )
    assert short.mean_cost == pytest.approx(long.mean_cost, rel=0.02)


def test_a_cost_that_is_far_from_quadratic_is_not_trusted_far_past_the_horizon():
    problem = pe.Problem(
        pe.Linear([[1, 0.1], [0, 1]], [0, 0.1]),
        steps=None,
        noise_cov=0,
        control_cost=0.1,
        state_cost=lambda x: np.sqrt(0.1 + (x[:, 0] - 30) ** 2),
    )
    short, long = (
        pe.simulate(pe.EP(problem, horizon=h), [0, 0], steps=150, episodes=1, seed=0)
        for h in (20, 150)
    )
    assert short.mean_cost <= 1.1 * long.mean_cost


def test_plans_are_as_good_as_ipopts():
    verdicts = [
        nonlinear.verdict(seed, with_guess) for seed in range(24) for with_guess in (True, False)
    ]
    assert nonlinear.BROKEN not in verdicts
    assert verdicts.count(nonlinear.GOOD) >= 45
