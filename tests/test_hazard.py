"""The low-variance estimate of risk, against closed forms and against counting."""

from dataclasses import replace

import numpy as np
import pytest
from bench._box import grid_score
from scipy import stats

import pathep as pe
from pathep._campaign import Campaign
from pathep.calibration._tally import Tally

CART = pe.Linear([[1, 0.1], [0, 1]], [0, 0.1])


def records(controller, x0, episodes, **options):
    campaign = Campaign.checked(controller, x0, seed=0, **options)
    return replace(campaign, hazard=True).run(0, episodes, lambda _: None)


class Coast:
    def control(self, x, t):
        return [0.0]

    def reset(self):
        pass


def test_one_step_has_the_exact_chance_in_every_episode():
    problem = pe.Problem(
        pe.Linear(0.5, 2, 0.1),
        steps=1,
        noise_cov=0.04,
        disturbance_cov=0.09,
        control_cost=1,
        constraints=pe.Bounds(-0.2, 1.5),
    )
    run = records(Coast(), [1.0], 200, plant=problem)
    chance = stats.norm.cdf(-0.2, 0.6, 0.5) + stats.norm.sf(1.5, 0.6, 0.5)
    assert (run["failure_step"] == 0).any()
    np.testing.assert_allclose(run["hazard"], chance, rtol=1e-12)


def test_a_position_has_its_chance_at_the_step_whose_noise_decides_it():
    walls = pe.Bounds(-np.inf, [[1.0], [0.215]], matrix=[1, 0])
    problem = pe.Problem(CART, steps=2, noise_cov=1, control_cost=1, constraints=walls)
    run = records(Coast(), [0.0, 1.0], 200, plant=problem)
    assert (run["failure_step"] == 1).any()
    np.testing.assert_allclose(run["hazard"], stats.norm.sf(0.215, 0.2, 0.01), rtol=1e-9)


def random_problem(seed):
    """Every kind of row, noise and lag, and some that vary in time."""
    rng = np.random.default_rng(seed)
    steps, n = 8, 3
    transition = np.eye(n) + 0.3 * np.eye(n, k=1) + (seed % 2) * rng.normal(0, 0.05, (steps, n, n))
    width = rng.uniform(0.3, 0.6, (steps, 1))
    position = pe.Bounds(-width / 4, width / 4, matrix=[1, 0, 0])
    mixed = pe.Bounds(-1.5, 1.5, matrix=rng.normal(size=n), control_matrix=[0.3])
    return pe.Problem(
        pe.Linear(transition, [0, 0, 0.3], rng.normal(0, 0.01, n)),
        steps=steps,
        noise_cov=rng.uniform(0.2, 1, (steps, 1, 1)),
        control_cost=1,
        constraints=[position, mixed, position][: 2 + seed % 2],
        disturbance_cov=(0, 0.002, 0) if seed % 3 == 0 else None,
        estimate_cov=1e-4 if seed % 3 == 1 else None,
        delay=seed % 2,
        control_limits=(-2, 2),
    )


@pytest.mark.parametrize("seed", range(6))
def test_its_mean_is_the_share_of_failures(seed):
    problem = random_problem(seed)
    run = records(pe.EP(problem, margin=0.5, max_sweeps=5), np.zeros(3), 4000)
    failed = run["failure_step"] >= 0
    difference = run["hazard"] - failed
    assert failed.sum() > 50
    assert abs(difference.mean()) < 4 * stats.sem(difference)


@pytest.mark.parametrize("name", ["slalom", "lane", "masses", "drift"])
def test_it_scatters_far_less_than_a_count(name):
    task = pe.tasks.get(name)
    hazards = records(pe.EP(task.problem, margin=2.5), task.x0, 300)["hazard"]
    assert 0 < hazards.var() < hazards.mean() / 4


def test_the_curve_agrees_with_quadrature():
    task = pe.tasks.get("slalom", steps=20, noise_intensity=0.2)
    curve = pe.risk_curve(task.problem, task.x0, margins=[0, 1, 2, 3], episodes=3000, seed=0)
    risks, costs = np.transpose(
        [grid_score(pe.EP(task.problem, margin=margin), task.x0) for margin in curve.margin]
    )
    assert (np.abs(curve.risk - risks) < 4 * curve.risk_error + 0.01 * risks).all()
    assert (np.abs(curve.cost - costs) < 4 * curve.cost_error).all()
    assert (curve.risk_error < np.sqrt(risks / 3000)).all()
    assert len(repr(curve).splitlines()) == 5


def test_counting_takes_over_where_the_hazard_is_noisier():
    walls = [pe.Bounds(-1, 1)] * 6  # one exit is six events
    problem = pe.Problem(pe.Linear(1, 1), steps=3, noise_cov=0.1, control_cost=1, constraints=walls)
    tally = Tally(Campaign.checked(pe.EP(problem, margin=0), [0.0], seed=0)).extend_to(5000)
    assert tally.failures > 20
    assert tally.risk == tally.failures / 5000
