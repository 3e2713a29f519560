"""Seeded linear problems of any size, for the benchmarks and the tests."""

from collections.abc import Callable

import numpy as np
import scipy.linalg

import pathep as pe


def random_plant(rng: np.random.Generator, states: int, controls: int, radius: float) -> pe.Linear:
    """A dense plant near the identity, as a sampled one is, with the given spectral radius."""
    A = scipy.linalg.expm(0.2 * rng.standard_normal((states, states)) / np.sqrt(states))
    B = 0.2 * rng.standard_normal((states, controls)) / np.sqrt(controls)
    return pe.Linear(A * radius / np.abs(np.linalg.eigvals(A)).max(), B)


def random_definite(rng: np.random.Generator, size: int) -> np.ndarray:
    factor = rng.standard_normal((size, size))
    return factor @ factor.T / size + 0.3 * np.eye(size)


def rollout(plant: pe.Linear, x0: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """x[1..T] with no noise, for a plant that is constant in time."""
    states = [x0]
    for u in controls:
        states.append(plant.A @ states[-1] + plant.B @ u + plant.offset)
    return np.array(states[1:])


def corridor(states: int, *, steps: int = 50, rows: int | None = None, seed: int = 0) -> pe.Task:
    """Some rows of the state must stay near a winding path, while the cost pulls toward 0.

    There is a control for every three states, and as many bounded rows unless `rows` is given.
    """
    rng = np.random.default_rng([seed, states])
    controls = -(-states // 3)
    plant = random_plant(rng, states, controls, radius=0.99)
    phases, rates = rng.uniform(0, 2 * np.pi, controls), rng.uniform(0.05, 0.2, controls)
    path = rollout(plant, np.zeros(states), 2 * np.sin(np.outer(range(steps), rates) + phases))
    matrix = rng.standard_normal((rows or controls, states)) / np.sqrt(states)
    deviation = 0.3
    # Five times the deviation that five steps of noise give each row.
    responses = np.hstack([np.linalg.matrix_power(plant.A, k) @ plant.B for k in range(5)])
    half_width = 5 * deviation * np.linalg.norm(matrix @ responses, axis=1)
    centre = path @ matrix.T
    problem = pe.Problem(
        plant,
        steps=steps,
        noise_cov=deviation**2,
        control_cost=1,
        state_cost=pe.Quadratic(0.1),
        constraints=[pe.Bounds(centre - half_width, centre + half_width, matrix)],
    )
    return pe.Task(problem, np.zeros(states))


def saturating(states: int, seed: int, noise_share: float = 0.0) -> pe.Task:
    """A feasible problem whose target is out of reach, so that both kinds of limit are active.

    The controls lie in [−1, 1], and the noise's deviation is `noise_share` of that range. About
    half of the plants are unstable.
    """
    rng = np.random.default_rng([seed, states])
    controls, steps = int(rng.integers(1, states // 2 + 2)), int(rng.integers(10, 31))
    plant = random_plant(rng, states, controls, radius=rng.uniform(0.9, 1.1))
    x0 = 0.3 * rng.standard_normal(states)
    path = rollout(plant, x0, rng.uniform(-0.7, 0.7, (steps, controls)))
    room = rng.uniform(0.05, 0.3, (2, states))
    problem = pe.Problem(
        plant,
        steps=steps,
        noise_cov=(2 * noise_share) ** 2,
        control_cost=0.1 * random_definite(rng, controls),
        state_cost=pe.Quadratic(random_definite(rng, states), 3 * rng.standard_normal(states)),
        constraints=[pe.Bounds(path.min(axis=0) - room[0], path.max(axis=0) + room[1])],
        control_limits=(-1, 1),
    )
    return pe.Task(problem, x0)


def crowd(people: int = 16, seed: int = 0) -> tuple[pe.Task, Callable[[int], list[pe.Disc]]]:
    """A unicycle crosses a square among people who walk straight on, at 10 Hz.

    The function gives the discs as they are forecast at a step, for an `update`.
    """
    rng, dt = np.random.default_rng([seed, people]), 0.1
    starts = rng.uniform((2.5, -5), (10, 5), (people, 2))
    velocities = rng.uniform(-0.4, 0.4, (people, 2))

    def forecast(step: int, ahead: int = 60) -> list[pe.Disc]:
        seconds = dt * (step + np.arange(1, ahead + 1))[:, None]
        return [pe.Disc(at + seconds * by, 0.4) for at, by in zip(starts, velocities, strict=True)]

    def drive(x: np.ndarray, u: np.ndarray) -> np.ndarray:
        speed, turn = u.T
        return x + dt * np.column_stack([speed * np.cos(x[:, 2]), speed * np.sin(x[:, 2]), turn])

    problem = pe.Problem(
        pe.Nonlinear(drive, 3, 2, angles=[2]),
        steps=None,
        noise_cov=(0.03**2, 0.05**2),
        control_cost=0.2,
        state_cost=pe.Quadratic((1, 1, 0), (12, 0, 0)),
        control_limits=((-0.5, -2), (1.2, 2)),
        constraints=forecast(0, 300),
    )
    return pe.Task(problem, np.zeros(3)), forecast
