"""Limits on linear combinations of the state and the control."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from pathep import _checks
from pathep._checks import Array, Sizes, with_time_axis
from pathep._frozen import Frozen
from pathep._native import core

_MANY_TURNS = 100  # radians: a bound so far off is there to say "none"


class Limit(Frozen, ABC):
    """What may stand in a problem's `constraints`."""

    _start: int = 0  # the step that row 0 belongs to

    @abstractmethod
    def _fitted(self, name: str, sizes: Sizes) -> "Limit":
        """A copy whose arrays have been checked against the problem and have their full shapes."""

    @abstractmethod
    def _attach(self, model: core.Problem, index: int) -> None:
        """Adds the fitted limit to the core's model."""

    @property
    def _rows(self) -> int:
        """The sites that the fitted limit needs at each step."""
        return 1

    @property
    def _involves_control(self) -> bool:
        return False

    def _scaled(self, factor: float) -> "Limit":
        """With any price per step multiplied by `factor`."""
        return self


class Interval(Limit, ABC):
    """A limit whose rows each lie between two bounds, and may be soft or have a priority."""

    lower: Array
    upper: Array
    soft: Array | None
    priority: Array

    def _set_interval(
        self, lower: ArrayLike, upper: ArrayLike, soft: ArrayLike | None, priority: ArrayLike
    ) -> None:
        prices = None if soft is None else _checks.real_array("soft", soft, infinite=True)
        if prices is not None and (isinstance(soft, bool) or np.any(prices < 0)):
            raise ValueError(f"soft must be a price of at least 0, or None; got {soft!r}")
        ranks = _checks.real_array("priority", priority)
        if np.any((ranks != np.round(ranks)) | (np.abs(ranks) > core.LARGEST_PRIORITY)):
            raise ValueError(
                f"priority must be a whole number within ±{core.LARGEST_PRIORITY:,}, "
                f"got {priority!r}"
            )
        self._set(
            lower=_checks.real_array("lower", lower, infinite=True),
            upper=_checks.real_array("upper", upper, infinite=True),
            soft=prices,
            priority=ranks,
        )
        _checks.ordered("lower", self.lower, "upper", self.upper)

    def _fitted_interval(self, name: str, sizes: Sizes, rows: int) -> dict[str, Array]:
        for label, values in ("soft", self.soft), ("priority", self.priority):
            if values is not None and values.shape not in ((), (rows,)):
                raise ValueError(
                    f"{name} {label} must be a number or have shape ({rows},), got {values.shape}"
                )
        return {
            "lower": sizes.vector(f"{name} lower", self.lower, rows),
            "upper": sizes.vector(f"{name} upper", self.upper, rows),
        }

    @property
    def _rows(self) -> int:
        return int(self.lower.shape[-1])

    def _scaled(self, factor: float) -> Limit:
        return self if self.soft is None else self._with(soft=np.asarray(self.soft * factor))

    def _interval_arrays(self) -> tuple[Array | None, Array | None, Array, Array, int]:
        return (
            with_time_axis(self.lower, 1),
            with_time_axis(self.upper, 1),
            np.full(self._rows, np.inf if self.soft is None else self.soft),
            np.full(self._rows, self.priority),
            self._start,
        )


class Bounds(Interval):
    """The limit lower ≤ matrix · x[t+1] + control_matrix · u[t] ≤ upper.

    Args:
        lower: A number, (rows,) or (T, rows); −inf leaves the side open.
        upper: Likewise, with +inf. Equal bounds make an equality.
        matrix: (rows, n) or (T, rows, n); a 1-D array is one row. The identity by default.
        control_matrix: (rows, m) or (T, rows, m); a 1-D array is one row. Zero by default.
        soft: Makes it a cost and never a failure: the price of a unit of violation for a step, or
            for a second in `Problem.from_continuous`. A number or (rows,), where inf stays hard.
        priority: Where hard limits conflict, the lower gives way first. A whole number, or (rows,).
            A row on the control alone is an actuator's limit, and never gives way.
    """

    matrix: Array | None
    control_matrix: Array | None

    def __init__(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        matrix: ArrayLike | None = None,
        control_matrix: ArrayLike | None = None,
        *,
        soft: ArrayLike | None = None,
        priority: ArrayLike = 0,
    ) -> None:
        self._set_interval(lower, upper, soft, priority)
        self._set(
            matrix=None if matrix is None else _checks.real_array("matrix", matrix),
            control_matrix=(
                None
                if control_matrix is None
                else _checks.real_array("control_matrix", control_matrix)
            ),
        )

    @property
    def _involves_control(self) -> bool:
        return bool(np.any(self.control_matrix))

    def _fitted(self, name: str, sizes: Sizes) -> "Bounds":
        def as_rows(array: Array, columns: int) -> Array:
            return array * np.eye(columns) if array.ndim == 0 else np.atleast_2d(array)

        matrix = np.eye(sizes.states) if self.matrix is None else as_rows(self.matrix, sizes.states)
        rows = _checks.integer(f"the rows of {name} matrix", matrix.shape[-2], 1, _checks.MAX_ROWS)
        on_control = self.control_matrix
        if on_control is not None:
            on_control = as_rows(on_control, sizes.controls)
            if self.matrix is None and on_control.shape[-2] != rows:
                raise ValueError(
                    f"{name} control_matrix must have {rows} rows, as matrix is the identity by "
                    f"default; got shape {on_control.shape}. For a limit on the control alone, "
                    "give a matrix of zeros"
                )
            on_control = sizes.matrix(f"{name} control_matrix", on_control, rows, sizes.controls)
        return self._with(
            matrix=sizes.matrix(f"{name} matrix", matrix, rows, sizes.states),
            control_matrix=on_control,
            **self._fitted_interval(name, sizes, rows),
        )

    def _confines_angle(self, state: int) -> bool:
        """Whether a bound keeps that state from going round and round."""
        assert self.matrix is not None
        nearest = np.atleast_2d(np.minimum(np.abs(self.lower), np.abs(self.upper))).min(axis=0)
        return bool(np.any(nearest < _MANY_TURNS * np.abs(self.matrix[..., state])))

    def _attach(self, model: core.Problem, index: int) -> None:
        model.add_bounds(
            index,
            with_time_axis(self.matrix, 2),
            with_time_axis(self.control_matrix, 2),
            *self._interval_arrays(),
        )
