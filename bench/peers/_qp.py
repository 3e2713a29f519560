"""The quadratic programme of linear MPC over one window of steps.

Each stage k has the variables (u[k], x[k+1], z[k]). A bounded row r = C x[k+1] + D u[k] is softened
by lower ≤ z ≤ upper, at the cost ½ w (r − z)². An infinite weight w leaves z out, and the bounds
are then hard.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy import sparse

import pathep as pe

FAR = 1e6  # stands in for infinity in a row that would otherwise have no bound at all
RESERVE_STEPS = 10


@dataclass
class QP:
    """Minimise ½ vᵀPv + qᵀv subject to E v = e, g_lower ≤ G v ≤ g_upper and lower ≤ v ≤ upper.

    These are the vectors for the state 0. The state x adds `by_state @ x` to the first rows of e.
    The first rows of G limit the rate of u[0], if anything does.
    """

    stages: int
    P: sparse.csc_matrix
    q: np.ndarray
    E: sparse.csc_matrix
    e: np.ndarray
    G: sparse.csc_matrix
    g_lower: np.ndarray
    g_upper: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    by_state: np.ndarray


@dataclass(frozen=True)
class Tightening:
    shift: np.ndarray  # (steps ahead, rows) or broadcastable to it; the last row is held
    weight: np.ndarray  # (rows,) or a number
    reserve: float


def at(series: np.ndarray, steps: np.ndarray, dimensions: int) -> np.ndarray:
    """The values at those steps, of something that may vary in time; its last row is held."""
    series = series if series.ndim > dimensions else series[None]
    return series[np.minimum(steps, len(series) - 1)]


def build(problem: pe.Problem, steps: np.ndarray, tightening: Tightening) -> QP:
    n, m, stages = problem.states, problem.controls, len(steps)
    rows, row_lower, row_upper = _tightened_rows(problem, steps, tightening.shift)
    soft = rows.shape[1] if np.isfinite(tightening.weight).all() else 0
    size = m + n + soft
    u, x, z = slice(m), slice(m, m + n), slice(m + n, size)

    P, q = np.zeros((stages, size, size)), np.zeros((stages, size))
    lower, upper = np.full((stages, size), -np.inf), np.full((stages, size), np.inf)
    for part, stage, cost in (
        (u, slice(None), problem.control_cost),
        (x, slice(None), problem.state_cost),
        (x, slice(-1, None), _terminal_cost(problem, steps[-1:])),
    ):
        if cost is not None:
            weight, when = at(cost.weight, steps[stage], 2), steps[stage]
            P[stage, part, part] += weight
            q[stage, part] += at(cost.linear, when, 1)
            q[stage, part] -= np.einsum("kij,kj->ki", weight, at(cost.target, when, 1))
    if problem.control_limits is not None:
        held = tightening.reserve * np.minimum(np.arange(stages) / RESERVE_STEPS, 1)[:, None]
        low, high = (at(side, steps, 1) for side in problem.control_limits)
        neutral = np.clip(at(problem.control_cost.target, steps, 1), low, high)
        lower[:, u], upper[:, u] = (neutral + (side - neutral) * (1 - held) for side in (low, high))

    softened = np.concatenate([rows, np.tile(-np.eye(rows.shape[1], soft), (stages, 1, 1))], axis=2)
    inequalities = []  # each is its own stage's block, the block before it, and the two sides
    if problem.control_rate_limits is not None:
        pick = np.tile(np.eye(m, size), (stages, 1, 1))
        inequalities.append((pick, -pick, *(at(s, steps, 1) for s in problem.control_rate_limits)))
    if not soft:
        inequalities.append((softened, 0 * softened, row_lower, row_upper))
    else:
        P += softened.swapaxes(1, 2) * tightening.weight @ softened
        lower[:, z], upper[:, z] = row_lower, row_upper
        inequalities.append((softened[:, :0], softened[:, :0], row_lower[:, :0], row_upper[:, :0]))
    own, before, g_lower, g_upper = (
        np.concatenate(p, axis=1) for p in zip(*inequalities, strict=True)
    )
    unbounded = np.isinf(g_lower) & np.isinf(g_upper)
    g_lower[unbounded], g_upper[unbounded] = -FAR, FAR

    plant = problem.dynamics
    transition = at(plant.A, steps, 2)
    arriving, leaving = np.zeros((2, stages, n, size))
    arriving[:, :, u], arriving[:, :, x] = -at(plant.B, steps, 2), np.eye(n)
    leaving[:, :, x] = -transition
    return QP(
        stages,
        _banded(P, 0 * P),
        q.ravel(),
        _banded(arriving, leaving),
        at(plant.offset, steps, 1).ravel(),
        _banded(own, before),
        g_lower.ravel(),
        g_upper.ravel(),
        lower.ravel(),
        upper.ravel(),
        transition[0],
    )


def _tightened_rows(
    problem: pe.Problem, steps: np.ndarray, shift: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each stage's rows (D, C), with their bounds moved inward, to the middle at most."""
    n, m, stages = problem.states, problem.controls, len(steps)
    parts = [(np.zeros((stages, 0, m + n)), np.zeros((stages, 0)), np.zeros((stages, 0)))]
    for bounds in problem.constraints:
        on_state = at(bounds.matrix, steps, 2)
        on_control = np.zeros((*on_state.shape[:2], m))
        if bounds.control_matrix is not None:
            on_control = at(bounds.control_matrix, steps, 2)
        row = np.concatenate([on_control, on_state], axis=2)
        parts.append((row, at(bounds.lower, steps, 1), at(bounds.upper, steps, 1)))
    rows, lower, upper = (np.concatenate(part, axis=1) for part in zip(*parts, strict=True))
    inset = np.minimum(at(np.atleast_1d(shift), np.arange(stages), 1), (upper - lower) / 2)
    return rows, lower + inset, np.maximum(upper - inset, lower + inset)


def _terminal_cost(problem: pe.Problem, last: np.ndarray) -> pe.Quadratic | None:
    """The end cost where it applies, and otherwise LQR's cost to go about the current target."""
    if last[0] + 1 == problem.steps or (problem.steps is None and problem.end_cost is not None):
        return problem.end_cost
    if problem.state_cost is None:
        return None
    plant, cost = problem.dynamics, problem.state_cost
    A, B, Q, R = (
        at(series, last, 2)[0]
        for series in (plant.A, plant.B, cost.weight, problem.control_cost.weight)
    )
    to_go = scipy.linalg.solve_discrete_are(A, B, Q, R)
    return pe.Quadratic(to_go - Q, at(cost.target, last, 1)[0])


def _banded(own: np.ndarray, before: np.ndarray) -> sparse.csc_matrix:
    """The matrix with the blocks `own` on its diagonal, and `before[1:]` to their left."""
    stages, height, width = own.shape
    both = np.concatenate([before, own], axis=2)
    both[0, :, :width] = 0
    k, i, j = np.nonzero(both)
    entries = both[k, i, j], (k * height + i, (k - 1) * width + j)
    return sparse.csc_matrix(entries, shape=(stages * height, stages * width))
