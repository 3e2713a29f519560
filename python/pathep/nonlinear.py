"""Dynamics, limits and running costs that are given as functions."""

import contextlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pathep import _checks, _functions
from pathep._checks import Array, Sizes
from pathep._frozen import Frozen
from pathep._functions import Signature, UserFunction
from pathep._native import core
from pathep.constraints import Bounds, Interval, Limit


class Nonlinear(Frozen):
    """The dynamics f(x, u) = step(x, u), or step(x, u, p) with `parameters`.

    `step` is one of these. The last two run with no Python in the loop, and so on all cores.

    - A NumPy function that maps arrays (N, n) and (N, m) to (N, n).
    - A `casadi.Function` of one point. It is differentiated exactly.
    - A numba `cfunc`, or another C function, of (x, u, out) or (x, u, p, out), all pointers to
      float64. It returns nothing, or an int that is 0 only on failure.

    Args:
        step: The next state or, for `Problem.from_continuous`, dx/dt.
        states: n.
        controls: m.
        jacobian: Takes the same arguments. A NumPy one returns the pair (N, n, n), (N, n, m); a
            compiled one gives the n × (n + m) matrix row by row. By default, central differences.
        angles: The states to which a whole turn makes no difference. Quadratic costs take them the
            short way round, unless `Bounds` limit them.
        parameters: (k,), or (T, k) to vary in time.
    """

    step: UserFunction
    states: int
    controls: int
    jacobian: UserFunction | None
    angles: tuple[int, ...]
    parameters: Array | None
    _integration: tuple[float, bool] | None = None  # dt, and whether by Runge–Kutta
    _start: int = 0  # the step that row 0 belongs to

    def __init__(
        self,
        step: UserFunction,
        states: int,
        controls: int,
        *,
        jacobian: UserFunction | None = None,
        angles: int | Sequence[int] = (),
        parameters: ArrayLike | None = None,
    ) -> None:
        states = _checks.integer("states", states, 1, _checks.MAX_SIZE)
        if parameters is not None:
            parameters = np.atleast_1d(_checks.real_array("parameters", parameters))
            if parameters.size == 0:
                raise ValueError(f"parameters must not be empty, got shape {parameters.shape}")
        self._set(
            step=step,
            states=states,
            controls=_checks.integer("controls", controls, 1, _checks.MAX_SIZE),
            jacobian=jacobian,
            angles=_checks.indices("angles", angles, states),
            parameters=parameters,
        )
        _functions.check(step, self._signature())
        if jacobian is not None:
            _functions.check(jacobian, _functions.jacobian_signature(self._signature()))

    def _signature(self) -> Signature:
        wrapped = () if self._integration else self.angles  # a rate never wraps
        return Signature(
            "step",
            self.states,
            self.states,
            self.controls,
            self.parameters,
            angles=wrapped,
            start=self._start,
        )

    def _fitted(self, sizes: Sizes) -> "Nonlinear":
        if self.parameters is None:
            return self
        if self.parameters.shape == (sizes.steps,) and len(self.parameters) > 12:
            raise ValueError(
                f"parameters has shape {self.parameters.shape}, and a 1-D array is never a time "
                "series: add an axis, as values[:, None] for a series or values[None] for constants"
            )
        size = self.parameters.shape[-1]
        return self._with(parameters=sizes.vector("parameters", self.parameters, size))

    def _discretised(self, sizes: Sizes, dt: float, method: str | None) -> "Nonlinear":
        if method not in (None, "rk4", "euler"):
            raise ValueError(f"method must be 'rk4' or 'euler' for Nonlinear, got {method!r}")
        if self._integration:
            raise ValueError("dynamics is already in discrete time; use Problem")
        return self._with(_integration=(dt, method != "euler"))

    def _attach(self, model: core.Problem, constraints: Sequence[Limit]) -> None:
        step = _functions.to_native(self.step, self._signature(), self.jacobian, differentiate=True)
        if self._integration:
            step = step.integrated(*self._integration)
        bounds = [limit for limit in constraints if isinstance(limit, Bounds)]
        free = [i for i in self.angles if not any(limit._confines_angle(i) for limit in bounds)]
        core.set_nonlinear(model, step, free)


class Constraint(Interval):
    """The limit lower ≤ g(x[t+1], u[t]) ≤ upper. EP linearises it along its plan.

    Args:
        g: A function in any form that `Nonlinear` takes. A NumPy one returns (N,) or (N, rows);
            if both bounds are numbers, it is called once on zeros to count its rows.
        lower: A number, (rows,) or (T, rows); −inf leaves the side open.
        upper: Likewise, with +inf.
        soft: As for `Bounds`.
        priority: As for `Bounds`. A row with no slope in the state is an actuator's limit.
    """

    g: UserFunction
    _signature: Signature

    def __init__(
        self,
        g: UserFunction,
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        soft: ArrayLike | None = None,
        priority: ArrayLike = 0,
    ) -> None:
        self._set(g=g)
        self._set_interval(lower, upper, soft, priority)

    @property
    def _involves_control(self) -> bool:
        return True

    def _count_rows(self, sizes: Sizes) -> int:
        if _functions.is_casadi(self.g):
            return int(self.g.numel_out(0))
        shape = np.broadcast_shapes(self.lower.shape, self.upper.shape)
        if _functions.c_pointer(self.g) is None and shape in ((), (sizes.steps,)):
            # Zeros may be outside its domain; if it is at fault, that shows in the first real call.
            with contextlib.suppress(Exception), np.errstate(all="ignore"):
                result = self.g(np.zeros((2, sizes.states)), np.zeros((2, sizes.controls)))
                shape = np.shape(result)[1:]
        return shape[-1] if shape else 1

    def _fitted(self, name: str, sizes: Sizes) -> "Constraint":
        rows = _checks.integer(f"the rows of {name}", self._count_rows(sizes), 1, _checks.MAX_ROWS)
        signature = Signature(f"{name} g", sizes.states, rows, sizes.controls)
        _functions.check(self.g, signature)
        return self._with(**self._fitted_interval(name, sizes, rows), _signature=signature)

    def _attach(self, model: core.Problem, index: int) -> None:
        g = _functions.to_native(self.g, self._signature, differentiate=True)
        core.add_function_limit(model, index, g, *self._interval_arrays())


class RunningCost(Frozen):
    """A `state_cost` function as a problem holds it: the cost of a step is scale × function(x)."""

    function: UserFunction
    scale: float

    def __init__(self, function: UserFunction, scale: float = 1.0) -> None:
        self._set(function=function, scale=scale)

    def _fitted(self, name: str, sizes: Sizes, size: int) -> "RunningCost":
        _functions.check(self.function, Signature(name, size, 1))
        return self

    def _scaled(self, factor: float) -> "RunningCost":
        return RunningCost(self.function, self.scale * factor)

    def _attach(self, model: core.Problem, states: int) -> None:
        function = _functions.to_native(self.function, Signature("state_cost", states, 1))
        core.set_state_function(model, function, self.scale)
