"""Path integrals by methods that share no code with the package."""

import csv
from pathlib import Path

import numpy as np
from scipy.special import logsumexp

import pathep as pe

with (Path(__file__).parent / "data/box_values.csv").open() as file:
    BOX_VALUES = [
        (
            row["wall"],
            float(row["x0"]),
            float(row["exact_log_evidence"]),
            float(row["exact_control"]),
        )
        for row in csv.DictReader(file)
    ]


def by_rejection(problem, x0, keeps, cost=lambda path: 0, samples=200_000):
    """Weighted NumPy rollouts of a constant plant with matched noise, at temperature 1.

    `keeps(states, controls)` and `cost(states)` take (samples, T + 1, n) and (samples, T, m).
    Returns the log evidence, the mean controls, the mean path, and the effective sample size.
    """
    rng, plant = np.random.default_rng(0), problem.dynamics
    spread = np.linalg.cholesky(problem.noise_cov)
    controls = rng.standard_normal((samples, problem.steps, problem.controls)) @ spread.T
    states = [np.tile(np.asarray(x0, float), (samples, 1))]
    for u in controls.swapaxes(0, 1):
        x = states[-1]
        linear = isinstance(plant, pe.Linear)
        states.append(x @ plant.A.T + u @ plant.B.T if linear else plant.step(x, u))
    states = np.stack(states, axis=1)
    logs = np.where(keeps(states, controls), -cost(states), -np.inf)
    weights = np.exp(logs - logsumexp(logs))
    return (
        logsumexp(logs) - np.log(samples),
        np.tensordot(weights, controls, 1),
        np.tensordot(weights, states, 1),
        1 / np.sum(weights**2),
    )


def assert_matches_rejection(plan, reference, deviation=1.0):
    """Within four standard errors of the two together; `deviation` bounds the controls' own."""
    log_evidence, controls, mean, effective = reference
    spread = np.sqrt(1 / effective + 1 / (plan.effective_samples or np.inf))
    assert spread < 0.02
    assert plan.status is pe.Status.OK
    assert abs(plan.log_evidence - log_evidence) < 4 * spread
    assert np.abs(plan.controls - controls).max() < 4 * deviation * spread
    room = np.sqrt(np.diagonal(plan.posterior_cov, axis1=1, axis2=2))
    assert np.all(np.abs(plan.mean - mean) <= 4 * spread * room + 1e-6)


def cart(**parts):
    """A short double integrator at temperature 1, whose noise does not move the position."""
    plant = pe.Linear([[1, 0.5], [0, 1]], [0, 0.5])
    return pe.Problem(plant, **{"steps": 5, "noise_cov": 1, "control_cost": 1} | parts)


def within(values, lower, upper):
    inside = (values >= lower) & (values <= upper)
    return inside.reshape(len(inside), -1).all(axis=1)


def short_cases():
    """Per name: a problem, its start, and its limits and costs as `by_rejection` takes them."""
    plane = pe.Linear([[1, 0.2], [-0.1, 0.9]], [[0.5, 0.1], [0.2, 0.4]])
    two = {"steps": 4, "noise_cov": 1, "control_cost": 1}
    coupled = np.array([[1, 0.4], [0.4, 0.8]])
    return {
        "a row that the noise moves a step late": (
            cart(constraints=pe.Bounds([-1, -1], [0.8, 1.2]), end_cost=pe.Quadratic(1, [1, 0])),
            [0.2, 0.4],
            lambda x, u: within(x[:, 1:], [-1, -1], [0.8, 1.2]),
            lambda x: np.sum((x[:, -1] - [1, 0]) ** 2, axis=1) / 2,
        ),
        "a limit on state and control": (
            cart(constraints=pe.Bounds(-1.5, 1, [1, 0.5], control_matrix=[0.4])),
            [0.3, 0.2],
            lambda x, u: within(x[:, 1:] @ [1, 0.5] + 0.4 * u[..., 0], -1.5, 1),
        ),
        "a control limit": (
            cart(control_limits=(-0.7, np.inf), constraints=pe.Bounds(-np.inf, 2, [1, 0])),
            [0.0, 0.3],
            lambda x, u: within(u, -0.7, np.inf) & within(x[:, 1:, 0], -np.inf, 2),
        ),
        "two noises and slanted rows": (
            pe.Problem(plane, **two, constraints=pe.Bounds(-1, [1.3, 0.8], [[1, 1], [1, -2]])),
            [0.3, 0.1],
            lambda x, u: within(x[:, 1:] @ np.array([[1, 1], [1, -2]]).T, -1, [1.3, 0.8]),
        ),
        "two limited controls": (
            pe.Problem(
                plane,
                **two,
                control_limits=([-1, -np.inf], [np.inf, 1.5]),
                state_cost=pe.Quadratic(0.5),
            ),
            [0.5, -0.2],
            lambda x, u: within(u, [-1, -np.inf], [np.inf, 1.5]),
            lambda x: np.sum(x[:, 1:] ** 2, axis=(1, 2)) / 4,
        ),
        "two coupled controls on one state": (
            pe.Problem(
                pe.Linear(0.9, [[0.5, -0.3]]),
                steps=4,
                noise_cov=coupled,
                control_cost=np.linalg.inv(coupled),
                constraints=pe.Bounds(-0.4, 1),
            ),
            [-0.2],
            lambda x, u: within(x[:, 1:], -0.4, 1),
        ),
        "costs that are functions": (
            cart(
                state_cost=lambda x: 0.2 * np.sqrt(1 + x[:, 0] ** 2),
                end_cost=lambda x: np.cos(x[:, 0]) + 0.5 * x[:, 1] ** 2,
            ),
            [0.2, 0.1],
            lambda x, u: True,
            lambda x: (
                0.2 * np.sqrt(1 + x[:, 1:, 0] ** 2).sum(axis=1)
                + np.cos(x[:, -1, 0])
                + 0.5 * x[:, -1, 1] ** 2
            ),
        ),
    }
