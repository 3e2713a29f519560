"""A problem's `Bounds` as plain arrays."""

import numpy as np

import pathep as pe


def stacked_bounds(problem: pe.Problem) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The constant matrix and the two sides of lower[t] ≤ matrix x[t+1] ≤ upper[t]."""
    sets = problem.constraints
    lower, upper = (
        np.hstack([np.broadcast_to(side, (problem.steps, side.shape[-1])) for side in sides])
        for sides in ([bounds.lower for bounds in sets], [bounds.upper for bounds in sets])
    )
    return np.vstack([bounds.matrix for bounds in sets]), lower, upper
