"""Hard limits on linear combinations of the state and the control."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from pathep import _checks
from pathep._checks import Array, Sizes, with_time_axis
from pathep._frozen import Frozen
from pathep._native import core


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


class Bounds(Limit):
    """The limit lower ≤ matrix · x[t+1] + control_matrix · u[t] ≤ upper.

    Args:
        lower: A number, (rows,) or (T, rows); −inf leaves the side open.
        upper: Likewise, with +inf. Equal bounds make an equality.
        matrix: (rows, n) or (T, rows, n); a 1-D array is one row. The identity by default.
        control_matrix: (rows, m) or (T, rows, m); a 1-D array is one row. Zero by default.
    """

    lower: Array
    upper: Array
    matrix: Array | None
    control_matrix: Array | None

    def __init__(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        matrix: ArrayLike | None = None,
        control_matrix: ArrayLike | None = None,
    ) -> None:
        self._set(
            lower=_checks.real_array("lower", lower, infinite=True),
            upper=_checks.real_array("upper", upper, infinite=True),
            matrix=None if matrix is None else _checks.real_array("matrix", matrix),
            control_matrix=(
                None
                if control_matrix is None
                else _checks.real_array("control_matrix", control_matrix)
            ),
        )
        _checks.ordered("lower", self.lower, "upper", self.upper)

    @property
    def _rows(self) -> int:
        return int(self.lower.shape[-1])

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
            lower=sizes.vector(f"{name} lower", self.lower, rows),
            upper=sizes.vector(f"{name} upper", self.upper, rows),
        )

    def _involves(self, state: int) -> bool:
        assert self.matrix is not None
        bounded = np.atleast_2d(np.isfinite(self.lower)).any(0) | np.atleast_2d(
            np.isfinite(self.upper)
        ).any(0)
        return bool(self.matrix[..., bounded, state].any())

    def _attach(self, model: core.Problem, index: int) -> None:
        model.add_bounds(
            index,
            with_time_axis(self.matrix, 2),
            with_time_axis(self.control_matrix, 2),
            with_time_axis(self.lower, 1),
            with_time_axis(self.upper, 1),
            self._start,
        )
