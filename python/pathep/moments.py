"""The moments of a Gaussian on an interval."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pathep import _checks
from pathep._checks import Array
from pathep._native import core


def truncated_moments(
    mean: ArrayLike, var: ArrayLike, lower: ArrayLike, upper: ArrayLike
) -> tuple[Array, Array, Array]:
    """The log mass, the mean and the variance of N(mean, var) on [lower, upper].

    The arguments broadcast as in NumPy, and the bounds may be infinite. The results are good to
    1e-9 relative, also in far tails and narrow intervals, and the mean is always in the interval.
    Equal bounds give a log mass of −inf and a variance of 0.
    """
    given = {"mean": mean, "var": var, "lower": lower, "upper": upper}
    arrays = [_checks.real_view(name, value) for name, value in given.items()]
    try:
        shape = np.broadcast(*arrays).shape
    except ValueError as error:
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise ValueError(
            f"mean, var, lower and upper must broadcast together, got {shapes}"
        ) from error
    _checks.within_memory("the moments of mean, var, lower and upper", 24 * math.prod(shape))
    results = np.empty((3, *shape))
    whole = [x if x.size == 1 or x.shape == shape else np.broadcast_to(x, shape) for x in arrays]
    if not core.truncated_moments(whole[0], whole[1], whole[2], whole[3], results):
        _explain(*arrays)
    return results[0], results[1], results[2]


def _explain(mean: Array, var: Array, lower: Array, upper: Array) -> None:
    _checks.real_array("mean", mean)
    bad = _checks.real_array("var", var) <= 0
    if bad.any():
        raise ValueError(f"var must be above 0, got {var[bad][0]}{_checks.position(bad)}")
    _checks.real_array("lower", lower, infinite=True)
    _checks.real_array("upper", upper, infinite=True)
    _checks.ordered("lower", lower, "upper", upper)
