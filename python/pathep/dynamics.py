"""Linear plants, and their conversion from continuous time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pathep import _checks
from pathep._checks import Array, Sizes, with_time_axis
from pathep._frozen import Frozen
from pathep._native import core


class Linear(Frozen):
    """The dynamics f(x, u) = A x + B u + offset.

    Args:
        A: (n, n), or (T, n, n) to vary in time. A number or a 1-D array is its diagonal.
        B: (n, m), or (T, n, m). A 1-D array is a column; a number is that multiple of the identity.
        offset: (n,) or (T, n); zero by default.
    """

    A: Array
    B: Array
    offset: Array
    _continuous: bool | None = None  # known only for another library's system, or once discretised
    _start: int = 0  # the step that row 0 belongs to

    def __init__(self, A: ArrayLike, B: ArrayLike, offset: ArrayLike | None = None) -> None:
        a, b = _checks.real_array("A", A), _checks.real_array("B", B)
        if a.ndim > 1 and a.shape[-2] != a.shape[-1]:
            raise ValueError(f"A must be square, got shape {a.shape}")
        given = b.shape
        if b.ndim == 1:
            b = b[:, None]
        states = a.shape[-1] if a.ndim else b.shape[-2] if b.ndim else 1
        controls = b.shape[-1] if b.ndim else states
        _checks.integer("the number of states in A", states, 1, _checks.MAX_SIZE)
        _checks.integer("the number of controls in B", controls, 1, _checks.MAX_SIZE)
        if b.ndim and b.shape[-2] != states:
            raise ValueError(f"B must have {states} rows, one for each state, got shape {given}")
        self._set(
            A=Sizes(states, controls, None).square("A", a, states),
            B=b if b.ndim else b * np.eye(states),
            offset=_checks.real_array("offset", 0 if offset is None else offset),
        )
        self._set(**vars(self._fitted(Sizes(states, controls, None))))

    @classmethod
    def from_statespace(cls, system: Any) -> "Linear":
        """The A and B of a python-control or SciPy state-space system.

        Give a discrete system to `Problem` and a continuous one to `Problem.from_continuous`; the
        other way round is refused. Limits on outputs are `Bounds(lower, upper, matrix=system.C)`.
        """
        if not all(hasattr(system, name) for name in ("A", "B", "dt")):
            raise TypeError(
                f"system must be a state-space system, got {type(system).__name__}; "
                "convert it with control.ss(system) or system.to_ss()"
            )
        # Continuous time is dt=None in SciPy and dt=0 in python-control, whose None means either.
        unspecified = system.dt is None and hasattr(system, "isctime")
        continuous = None if unspecified else not system.dt
        return cls(system.A, system.B)._with(_continuous=continuous)

    @property
    def states(self) -> int:
        return int(self.A.shape[-1])

    @property
    def controls(self) -> int:
        return int(self.B.shape[-1])

    def _fitted(self, sizes: Sizes) -> "Linear":
        if self._continuous:
            raise ValueError("dynamics is a continuous-time system; use Problem.from_continuous")
        return self._with(
            A=sizes.square("A", self.A, sizes.states),
            B=sizes.matrix("B", self.B, sizes.states, sizes.controls),
            offset=sizes.vector("offset", self.offset, sizes.states),
        )

    def _discretised(self, sizes: Sizes, dt: float, method: str | None) -> "Linear":
        if self._continuous is False:
            raise ValueError("dynamics is a discrete-time system; use Problem, not from_continuous")
        if method not in (None, "zoh", "euler", "rk4"):
            raise ValueError(f"method must be 'zoh', 'euler' or 'rk4', got {method!r}")
        plant = self._with(_continuous=None)._fitted(sizes)
        lengths = {len(x) for x in (plant.A, plant.B, plant.offset[..., None]) if x.ndim == 3}
        if len(lengths) > 1:
            raise ValueError(
                f"A, B and offset must vary over the same steps, got {sorted(lengths)}"
            )
        with np.errstate(over="ignore", invalid="ignore"):
            if method in (None, "zoh"):
                transition, integral = _exact_flow(plant.A, dt)
            else:
                transition, integral = _taylor_flow(plant.A, dt, 1 if method == "euler" else 4)
        if not np.isfinite(transition).all():
            raise ValueError(f"dt is too long for these dynamics: a step of {dt} overflows")
        offset = (integral @ plant.offset[..., None])[..., 0]
        return Linear(transition, integral @ plant.B, offset)._with(_continuous=False)

    def _attach(self, model: core.Problem, constraints: object) -> None:
        model.set_linear(
            with_time_axis(self.A, 2),
            with_time_axis(self.B, 2),
            with_time_axis(self.offset, 1),
            self._start,
        )


def _taylor_flow(rate: Array, dt: float, order: int) -> tuple[Array, Array]:
    """exp(A dt) and its integral over the step, to the given order in dt."""
    identity = np.eye(rate.shape[-1])
    series = identity
    for power in range(order, 1, -1):
        series = identity + rate @ series * (dt / power)
    return identity + rate @ series * dt, series * dt


def _exact_flow(rate: Array, dt: float) -> tuple[Array, Array]:
    """The same to rounding, by scaling and squaring."""
    halvings = max(int(np.frexp(np.abs(rate).sum(axis=-1).max() * dt)[1]), 0)
    transition, integral = _taylor_flow(rate, dt * 0.5**halvings, 19)
    for _ in range(halvings):
        integral = integral + transition @ integral
        transition = transition @ transition
    return transition, integral
