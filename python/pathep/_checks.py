"""Turns users' values into checked ones. Every error names the argument."""

import numbers
import os
import reprlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

MAX_SIZE = 512  # states, and controls
MAX_ROWS = 4096
MAX_STEPS = 10**9
MAX_DELAY = 1000
MAX_THREADS = 1024
MAX_BYTES = 8 * 2**30  # of one workspace or result
_MATRIX_ROUNDING = 1e-6  # leaves room for matrices that were computed in single precision


def real_view(name: str, value: ArrayLike) -> Array:
    """The value as float64, copied only if it must be. NaN is not looked for."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(
            f"{name} must be a rectangular array, got {reprlib.repr(value)}"
        ) from error
    within_memory(name, 8 * array.size)  # a broadcast view can be of any size
    all_real = array.dtype == object and all(isinstance(x, numbers.Real) for x in array.flat)
    if array.dtype.kind not in "fiub" and not all_real:
        raise TypeError(f"{name} must hold real numbers, got {reprlib.repr(value)}")
    return array.astype(np.float64, copy=False)


def real_array(name: str, value: ArrayLike, *, infinite: bool = False) -> Array:
    """A read-only float64 copy with no NaN and, unless `infinite`, no infinity."""
    try:
        array = np.array(real_view(name, value), order="C")
    except TypeError as error:
        if infinite:  # other libraries write an open side as None
            raise TypeError(f"{error}; -np.inf or np.inf leaves a side open") from None
        raise
    bad = np.isnan(array) if infinite else ~np.isfinite(array)
    if np.count_nonzero(bad):  # quicker than any(), and `update` comes here at every step
        wanted = "a number or ±inf" if infinite else "finite"
        raise ValueError(f"{name} must be {wanted}, got {array[bad][0]}{position(bad)}")
    return read_only(array)


def read_only(array: Array) -> Array:
    array.setflags(write=False)
    return array


def position(mask: NDArray[np.bool_]) -> str:
    """Where the first true entry is, as the end of a sentence."""
    return f" at index {np.argwhere(mask)[0].tolist()}" if mask.ndim else ""


def number(name: str, value: float, *, positive: bool = False) -> float:
    """A finite number that is not negative."""
    array = real_array(name, value)
    if array.ndim or array < 0 or (positive and array == 0):
        wanted = "above 0" if positive else "of at least 0"
        raise ValueError(f"{name} must be one number {wanted}, got {reprlib.repr(value)}")
    return float(array)


def probability(name: str, value: float) -> float:
    """A number strictly between 0 and 1."""
    array = real_array(name, value)
    if array.ndim or not 0 < array < 1:
        raise ValueError(f"{name} must be one number between 0 and 1, got {reprlib.repr(value)}")
    return float(array)


def instance(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be of type {kind.__name__}, got {type(value).__name__}")


def integer(name: str, value: object, lowest: int, highest: int) -> int:
    """A whole number in [lowest, highest]; 1e6 will do."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        raise TypeError(f"{name} must be a whole number, got {reprlib.repr(value)}")
    if not (lowest <= value <= highest and value == int(value)):
        raise ValueError(f"{name} must be a whole number from {lowest} to {highest:,}, got {value}")
    return int(value)


def indices(name: str, value: int | Sequence[int], size: int) -> tuple[int, ...]:
    """Distinct indices into `size` states."""
    found = tuple(integer(name, item, 0, size - 1) for item in np.ravel(value).tolist())
    if len(set(found)) < len(found):
        raise ValueError(f"{name} must not repeat a state, got {found}")
    return found


def seed(value: int | None) -> int:
    return secrets.randbits(64) if value is None else integer("seed", value, 0, 2**64 - 1)


def threads(value: int | None) -> int:
    if value is not None:
        return integer("threads", value, 1, MAX_THREADS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def within_memory(cause: str, size: float) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"{cause} would take {size / 2**30:,.1f} GiB, and the limit is {MAX_BYTES // 2**30} GiB"
        )


def point(name: str, value: ArrayLike, size: int) -> Array:
    """One finite vector. A row or a column will do, and a number where the size is 1."""
    array = real_array(name, value)
    if array.shape not in ((size,), (size, 1), (1, size)) and not (size == 1 and array.ndim == 0):
        raise ValueError(f"{name} must have shape ({size},), got {array.shape}")
    return array.reshape(size)


def ordered(lower_name: str, lower: Array, upper_name: str, upper: Array) -> None:
    """Checks that each interval holds a real number."""
    try:
        bad = ~(lower <= upper) | (lower == np.inf) | (upper == -np.inf)
    except ValueError as error:
        raise ValueError(
            f"{lower_name} and {upper_name} must have matching shapes, "
            f"got {lower.shape} and {upper.shape}"
        ) from error
    if np.count_nonzero(bad):
        lower, upper = np.broadcast_arrays(lower, upper)
        raise ValueError(
            f"{lower_name} must be at most {upper_name}, with a real number between them; "
            f"got {lower[bad][0]} and {upper[bad][0]}{position(bad)}"
        )


def _with_unit_diagonal(matrix: Array) -> Array:
    """So that the units of the states do not matter."""
    diagonal = np.diagonal(matrix, axis1=-2, axis2=-1)
    largest = np.abs(matrix).max(axis=(-2, -1))[..., None]
    scale = np.sqrt(np.where(diagonal != 0, np.abs(diagonal), np.where(largest, largest, 1)))
    scaled: Array = matrix / scale[..., None] / scale[..., None, :]
    return scaled


def is_definite(semidefinite: Array) -> bool:
    return bool(np.linalg.eigvalsh(_with_unit_diagonal(semidefinite)).min() >= 1e-12)


@dataclass(frozen=True)
class Sizes:
    """Fits arrays to a problem. What varies in time keeps its leading axis; nothing else has one.

    With `steps` None a series may have any length, and its last row is held.
    """

    states: int
    controls: int
    steps: int | None

    def vector(self, name: str, array: Array, size: int) -> Array:
        if array.ndim == 0:
            return read_only(np.full(size, array))
        return self._series(name, array, (size,))

    def matrix(self, name: str, array: Array, rows: int, columns: int) -> Array:
        return self._series(name, array, (rows, columns))

    def square(self, name: str, array: Array, size: int) -> Array:
        if array.shape in ((), (size,)):
            return read_only(np.eye(size) * array)
        return self._series(name, array, (size, size))

    def semidefinite(self, name: str, array: Array, size: int) -> Array:
        matrix = self.square(name, array, size)
        entries = np.diagonal(matrix) if matrix.ndim == 2 else None
        if entries is not None and np.count_nonzero(matrix) == np.count_nonzero(entries > 0):
            return matrix  # diagonal, with no negative entry
        scaled = _with_unit_diagonal(matrix)
        if np.abs(scaled - scaled.swapaxes(-2, -1)).max() > _MATRIX_ROUNDING:
            raise ValueError(
                f"{name} must be symmetric, got {np.array2string(matrix, threshold=36)}"
            )
        if np.linalg.eigvalsh(scaled).min() < -_MATRIX_ROUNDING:
            raise ValueError(
                f"{name} must be positive semidefinite, "
                f"got an eigenvalue of {np.linalg.eigvalsh(matrix).min():.6g}"
            )
        return read_only(matrix / 2 + matrix.swapaxes(-2, -1) / 2)

    def _series(self, name: str, array: Array, shape: tuple[int, ...]) -> Array:
        if array.shape == shape:
            return array
        if array.shape == (1, *shape):
            return array.reshape(shape)
        if array.shape[1:] == shape and len(array) > 0 and self.steps in (None, len(array)):
            return array
        varying = ", ".join(map(str, (self.steps or "steps", *shape)))
        message = (
            f"{name} must have shape {shape}, or ({varying}) to vary in time; got {array.shape}"
        )
        if array.ndim == 1 and self.steps in (None, len(array)):
            axes = ", None" * len(shape)
            message += f". A 1-D array is never a time series: add an axis, as in values[:{axes}]"
        raise ValueError(message)


def with_time_axis(array: Array | None, dimensions: int) -> Array | None:
    """The form that the core takes: a leading axis always, of length 1 for a constant."""
    return array if array is None or array.ndim > dimensions else array[None]
