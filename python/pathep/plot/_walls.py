"""Finds the limits that can be drawn on one state's axis."""

import numpy as np
from numpy.typing import NDArray

from pathep._checks import Array
from pathep.constraints import Bounds
from pathep.problem import Problem


def walls_of(problem: Problem, state: int, steps: NDArray[np.int_]) -> tuple[Array, Array]:
    """The tightest limits on x[step][state] that involve nothing else."""
    lower, upper = np.full(len(steps), -np.inf), np.full(len(steps), np.inf)
    for limit in problem.constraints:
        if not isinstance(limit, Bounds) or limit.matrix is None:
            continue
        rows = steps - 1 - limit._start
        matrix = held(limit.matrix, 2, rows)
        factor = matrix[:, :, state]
        alone = (factor != 0) & (np.count_nonzero(matrix, axis=2) == 1)
        if limit.control_matrix is not None:
            alone &= ~held(limit.control_matrix, 2, rows).any(axis=2)
        sides = [held(side, 1, rows) for side in (limit.lower, limit.upper)]
        low, high = np.sort(sides / np.where(alone, factor, 1), axis=0)
        lower = np.maximum(lower, np.where(alone, low, -np.inf).max(axis=1))
        upper = np.minimum(upper, np.where(alone, high, np.inf).min(axis=1))
    return lower, upper


def held(array: Array, dimensions: int, rows: NDArray[np.int_]) -> Array:
    """Those rows of an array that may vary in time; its first and last are held."""
    return (array if array.ndim > dimensions else array[None]).take(rows, axis=0, mode="clip")
