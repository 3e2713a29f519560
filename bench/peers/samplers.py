"""Path sampling by other means: the same algorithm in numba, rollouts in JAX, and SciPy's QMC.

Each is compiled for one task, with its matrices as constants. They take tasks with a constant
linear plant, matched diagonal noise, bounds and at most a quadratic end cost, at margin 0.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import pathep as pe
from bench.peers._bounds import stacked_bounds


@dataclass(frozen=True)
class Arrays:
    """x' = transition x + response w, with lower[t] ≤ rows x' ≤ upper[t]."""

    start: np.ndarray
    transition: np.ndarray
    response: np.ndarray
    rows: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    end_weight: np.ndarray  # over the temperature
    target: np.ndarray

    @classmethod
    def of(cls, task: pe.Task) -> "Arrays":
        problem, end = task.problem, task.problem.end_cost
        temperature = (problem.noise_cov @ problem.control_cost.weight)[0, 0]
        return cls(
            task.x0,
            np.array(problem.dynamics.A),
            problem.dynamics.B @ np.sqrt(problem.noise_cov),
            *stacked_bounds(problem),
            np.zeros_like(problem.dynamics.A) if end is None else end.weight / temperature,
            np.zeros(problem.states) if end is None else np.array(end.target),
        )


def numba_sampler(task: pe.Task, samples: int, islands: int) -> Callable[[], float]:
    """Kill and resample, in islands as pathep does. The call returns the log evidence."""
    import numba

    given = Arrays.of(task)
    start, transition, response, rows = given.start, given.transition, given.response, given.rows
    lower, upper, end_weight, target = given.lower, given.upper, given.end_weight, given.target
    (n, m), (steps, limits), size = response.shape, lower.shape, samples // islands

    @numba.njit(fastmath=True, error_model="numpy")
    def run_island(generator):
        x, moved = np.empty((n, size)), np.empty((n, size))
        noise, first = np.empty((m, size)), np.empty((m, size))
        alive = np.empty(size, np.bool_)
        living, dead = np.empty(size, np.uint32), np.empty(size, np.uint32)
        for k in range(n):
            x[k] = start[k]
        log_evidence = 0.0
        for t in range(steps):
            for j in range(m):
                for i in range(size):
                    noise[j, i] = generator.standard_normal()
            if t == 0:
                first[:] = noise
            for k in range(n):  # samples innermost, so that these loops are vectorised
                for i in range(size):
                    total = 0.0
                    for j in range(n):
                        total += transition[k, j] * x[j, i]
                    for j in range(m):
                        total += response[k, j] * noise[j, i]
                    moved[k, i] = total
            x, moved = moved, x
            alive[:] = True
            for r in range(limits):
                low, high = lower[t, r], upper[t, r]
                for i in range(size):
                    value = 0.0
                    for k in range(n):
                        value += rows[r, k] * x[k, i]
                    alive[i] &= (value >= low) & (value <= high)
            survivors = 0
            for i in range(size):
                living[survivors] = dead[i - survivors] = i
                survivors += alive[i]
            log_evidence += np.log(survivors / size)
            for child in dead[: size - survivors]:
                parent = living[int(generator.random() * survivors)]
                for k in range(n):
                    x[k, child] = x[k, parent]
                for j in range(m):
                    first[j, child] = first[j, parent]
        weights = np.empty(size)
        for i in range(size):
            cost = 0.0
            for k in range(n):
                for j in range(n):
                    cost += (x[k, i] - target[k]) * end_weight[k, j] * (x[j, i] - target[j])
            weights[i] = np.exp(log_evidence - cost / 2)
        return weights.mean(), (first * weights).sum(axis=1)

    generator = np.random.Generator(np.random.SFC64(0))  # NumPy's fastest
    return lambda: float(np.log(np.mean([run_island(generator)[0] for _ in range(islands)])))


def jax_rollouts(task: pe.Task, samples: int, generator: str) -> Callable[[], float]:
    """Weighted rollouts in single precision, with no resampling. The call returns the evidence."""
    import jax
    import jax.numpy as jnp

    given = Arrays.of(task)

    def times(matrix: np.ndarray, columns: list) -> list:
        """Written out, so that XLA fuses it and drops the zeros."""
        return [sum(float(a) * z for a, z in zip(row, columns, strict=True) if a) for row in matrix]

    plant = np.hstack([given.transition, given.response])

    def draw(key):
        return jax.random.normal(key, (given.response.shape[1], samples))

    def step(carry, inputs):
        (x, alive), (key, lower, upper) = carry, inputs
        x = times(plant, [*x, *draw(key)])
        for r, value in enumerate(times(given.rows, x)):
            alive &= (value >= lower[r]) & (value <= upper[r])
        return (x, alive), None

    @jax.jit
    def run(key):
        keys = jax.random.split(key, len(given.lower))
        start = [jnp.full(samples, value, jnp.float32) for value in given.start]
        carry = start, jnp.ones(samples, bool)
        (x, alive), _ = jax.lax.scan(step, carry, (keys, given.lower, given.upper))
        error = jnp.stack(x) - given.target[:, None]
        weights = alive * jnp.exp(-(error * (given.end_weight @ error)).sum(axis=0) / 2)
        return weights.mean(), draw(keys[0]) @ weights

    key = jax.random.key(0, impl=generator)
    return lambda: float(run(key)[0])


def scipy_survival(task: pe.Task, points: int, seed: int) -> float:
    """The probability that a particle in a box survives, as that of a multivariate normal."""
    from scipy.stats import multivariate_normal

    given = Arrays.of(task)
    steps = np.arange(1, len(given.lower) + 1)
    return multivariate_normal.cdf(
        given.upper[:, 0],
        mean=np.full(len(steps), given.start[0]),
        cov=given.response.item() ** 2 * np.minimum.outer(steps, steps),
        lower_limit=given.lower[:, 0],
        maxpts=points,
        abseps=0,
        rng=seed,
    )
