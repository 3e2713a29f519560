"""The statement of a control problem: plant, noise, costs and limits."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pathep import _checks
from pathep._checks import Array, Sizes, with_time_axis
from pathep._frozen import Frozen
from pathep._native import core
from pathep.constraints import Limit
from pathep.costs import Quadratic
from pathep.dynamics import Linear
from pathep.end_cost import EndCost
from pathep.nonlinear import Nonlinear, RunningCost
from pathep.obstacles import attach_obstacles

Dynamics = Linear | Nonlinear
StateCost = Quadratic | RunningCost | Callable[..., Any]
FinalCost = Quadratic | EndCost | Callable[..., Any]
Limits = tuple[ArrayLike, ArrayLike]


class Problem(Frozen):
    """A noisy plant in discrete time, with its costs and its limits.

        x[t+1] = f(x[t], u[t − delay] + e[t]) + d[t]
        cost   = Σ control_cost(u[t]) + state_cost(x[t+1]),  plus end_cost(x[T])

    Whatever varies in time has a leading axis of length T, whose row t belongs to the step from
    x[t] to x[t+1]. The arguments are checked and copied, and stand as attributes in full shape.

    Args:
        dynamics: The function f.
        steps: T, or None for a task with no end. Series then have any length; the last row is held.
        noise_cov: The covariance of e, (m, m), or 0 for none. A number or a 1-D array is its
            diagonal.
        control_cost: R, for ½ uᵀRu, or a `Quadratic`. It may be singular or 0 if the controls have
            limits or a `control_rate_cost`.
        constraints: The limits on x[1..T]. An episode fails when it breaks a hard one.
        state_cost: The cost of each of x[1..T]: a `Quadratic`, or a smooth function from (N, n) to
            (N,) in any form that `Nonlinear` takes.
        end_cost: The cost of x[T]: a `Quadratic`, an `EndCost` or its function. With `steps=None`,
            it is the cost of the last state of each horizon.
        control_limits: (lower, upper) on u[t], each a number, (m,) or (T, m).
        control_rate_limits: (lower, upper) on u[t] − u[t−1]; they must allow 0.
        control_rate_cost: S, (m, m), for the cost ½ ΔuᵀSΔu of each move Δu = u[t] − u[t−1].
        disturbance_cov: The covariance of d, (n, n).
        estimate_cov: The covariance of the white noise on the state that the controller sees.
        delay: The steps from sending a control to its acting. Until the first arrives, u is 0,
            or the nearest value within its limits.
    """

    dynamics: Dynamics
    steps: int | None
    noise_cov: Array
    control_cost: Quadratic
    constraints: tuple[Limit, ...]
    state_cost: Quadratic | RunningCost | None
    end_cost: Quadratic | EndCost | None
    control_limits: tuple[Array, Array] | None
    control_rate_limits: tuple[Array, Array] | None
    control_rate_cost: Array | None
    disturbance_cov: Array | None
    estimate_cov: Array | None
    delay: int
    dt: float | None = None
    """The length of a step, if the problem was stated in continuous time."""
    _method: str | None = None  # of discretisation
    _limits_start: int = 0  # the steps that row 0 belongs to: of the control limits,
    _rates_start: int = 0  # of the rate limits,
    _moves_start: int = 0  # and of the rate cost

    def __init__(
        self,
        dynamics: Dynamics,
        *,
        steps: int | None,
        noise_cov: ArrayLike,
        control_cost: ArrayLike | Quadratic,
        constraints: Limit | Iterable[Limit] = (),
        state_cost: StateCost | None = None,
        end_cost: FinalCost | None = None,
        control_limits: Limits | None = None,
        control_rate_limits: Limits | None = None,
        control_rate_cost: ArrayLike | None = None,
        disturbance_cov: ArrayLike | None = None,
        estimate_cov: ArrayLike | None = None,
        delay: int = 0,
    ) -> None:
        sizes = _sizes_of(dynamics, steps)
        n = sizes.states
        self._set(
            dynamics=dynamics._fitted(sizes),
            steps=sizes.steps,
            noise_cov=_control_noise("cov", noise_cov, sizes),
            control_cost=_control_cost(control_cost, sizes),
            constraints=_constraints(constraints, sizes),
            state_cost=_state_cost(state_cost, sizes),
            end_cost=_end_cost(end_cost, sizes),
            control_limits=_limits("control_limits", control_limits, sizes),
            control_rate_limits=_rate_limits(control_rate_limits, sizes),
            control_rate_cost=_rate_cost(control_rate_cost, sizes),
            disturbance_cov=_optional_covariance("disturbance_cov", disturbance_cov, sizes, n),
            estimate_cov=_optional_covariance("estimate_cov", estimate_cov, sizes, n),
            delay=_checks.integer("delay", delay, 0, _checks.MAX_DELAY),
        )
        self._check_control_is_bounded()

    @classmethod
    def from_continuous(
        cls,
        dynamics: Dynamics,
        *,
        dt: float,
        steps: int | None,
        noise_intensity: ArrayLike,
        control_cost: ArrayLike | Quadratic,
        method: str | None = None,
        constraints: Limit | Iterable[Limit] = (),
        state_cost: StateCost | None = None,
        end_cost: FinalCost | None = None,
        control_limits: Limits | None = None,
        control_rate_limits: Limits | None = None,
        control_rate_cost: ArrayLike | None = None,
        disturbance_intensity: ArrayLike | None = None,
        estimate_cov: ArrayLike | None = None,
        delay: int = 0,
    ) -> "Problem":
        """A problem whose dynamics give dx/dt, and whose running costs and rates are per second.

        noise_cov is `noise_intensity` / dt, and disturbance_cov is `disturbance_intensity` × dt.
        `control_rate_cost` weighs du/dt, and so is divided by dt. The other arguments are those
        of `Problem`.

        Args:
            dt: The length of a step.
            method: "zoh" (exact, and the default for `Linear`), "rk4" (the default for `Nonlinear`)
                or "euler".
        """
        dt = _checks.number("dt", dt, positive=True)
        sizes = _sizes_of(dynamics, steps)
        running = _state_cost(state_cost, sizes)
        disturbance = _optional_covariance(
            "disturbance_intensity", disturbance_intensity, sizes, sizes.states
        )
        return cls(
            dynamics._discretised(sizes, dt, method),
            steps=steps,
            noise_cov=_control_noise("intensity", noise_intensity, sizes) / dt,
            control_cost=_control_cost(control_cost, sizes)._scaled(dt),
            constraints=[limit._scaled(dt) for limit in _constraints(constraints, sizes)],
            state_cost=None if running is None else running._scaled(dt),
            end_cost=end_cost,
            control_limits=control_limits,
            control_rate_limits=_rate_limits(control_rate_limits, sizes, dt),
            control_rate_cost=_rate_cost(control_rate_cost, sizes, dt),
            disturbance_cov=None if disturbance is None else disturbance * dt,
            estimate_cov=estimate_cov,
            delay=delay,
        )._with(dt=dt, _method=method)

    @property
    def states(self) -> int:
        """n, the size of the state."""
        return self.dynamics.states

    @property
    def controls(self) -> int:
        """m, the size of the control."""
        return self.dynamics.controls

    def replace(self, **changes: Any) -> "Problem":
        """A copy with some of `Problem`'s arguments changed. They are all per step."""
        arguments = {name: getattr(self, name) for name in _ARGUMENTS} | changes
        return Problem(**arguments)._with(
            dt=self.dt,
            _method=self._method,
            _limits_start=0 if "control_limits" in changes else self._limits_start,
            _rates_start=0 if "control_rate_limits" in changes else self._rates_start,
            _moves_start=0 if "control_rate_cost" in changes else self._moves_start,
        )

    def _updated(self, start: int, parts: dict[str, Any]) -> "Problem":
        """A copy with new parts, whose series begin at `start` and are held."""
        sizes = Sizes(self.states, self.controls, None)
        per_step = self.dt or 1
        fields: dict[str, Any] = {}
        if "dynamics" in parts:
            fields["dynamics"] = self._new_dynamics(parts["dynamics"], sizes)._with(_start=start)
        if "control_cost" in parts:
            effort = _control_cost(parts["control_cost"], sizes)
            fields["control_cost"] = effort._scaled(per_step)._with(_start=start)
        if "control_limits" in parts:
            limits = _limits("control_limits", parts["control_limits"], sizes)
            fields.update(control_limits=limits, _limits_start=start)
        if "control_rate_limits" in parts:
            rates = _rate_limits(parts["control_rate_limits"], sizes, per_step)
            fields.update(control_rate_limits=rates, _rates_start=start)
        if "control_rate_cost" in parts:
            moves = _rate_cost(parts["control_rate_cost"], sizes, per_step)
            fields.update(control_rate_cost=moves, _moves_start=start)
        if "constraints" in parts:
            fitted = _constraints(parts["constraints"], sizes)
            fields["constraints"] = tuple(
                limit._scaled(per_step)._with(_start=start) for limit in fitted
            )
        if "state_cost" in parts:
            cost = _state_cost(parts["state_cost"], sizes)
            fields["state_cost"] = cost and cost._scaled(per_step)._with(_start=start)
        if "end_cost" in parts:
            fields["end_cost"] = _end_cost(parts["end_cost"], sizes)
        updated = self._with(**fields)
        if fields.keys() - {"dynamics", "state_cost", "end_cost"}:
            updated._check_control_is_bounded()
        return updated

    def _check_control_is_bounded(self) -> None:
        weight = self.control_cost.weight
        if (
            self.control_limits is None
            and self.control_rate_limits is None
            and not np.any(self.control_rate_cost)
            and not any(limit._involves_control for limit in self.constraints)
            and not _checks.is_definite(weight)
        ):
            raise ValueError(
                "control_cost weight must be positive definite, unless the controls have limits or "
                f"a control_rate_cost; got an eigenvalue of {np.linalg.eigvalsh(weight).min():.6g}"
            )

    def _new_dynamics(self, dynamics: Dynamics, sizes: Sizes) -> Dynamics:
        if _sizes_of(dynamics, None) != sizes:
            raise ValueError(
                f"dynamics must keep the {sizes.states} states and {sizes.controls} controls, "
                f"got {dynamics.states} and {dynamics.controls}"
            )
        if self.dt is not None:
            dynamics = dynamics._discretised(sizes, self.dt, self._method)
        return dynamics._fitted(sizes)

    @property
    def _last_step(self) -> int:
        return (self.steps or core.ENDLESS // 4) - 1

    @cached_property
    def _model(self) -> core.Problem:
        model = core.Problem(self.states, self.controls, self.steps or core.ENDLESS, self.delay)
        self.dynamics._attach(model, self.constraints)
        covariances = (self.noise_cov, self.disturbance_cov, self.estimate_cov)
        model.set_noise(*(with_time_axis(covariance, 2) for covariance in covariances))
        model.set_control_cost(*self.control_cost._arrays())
        model.set_rate_cost(with_time_axis(self.control_rate_cost, 2), self._moves_start)
        if isinstance(self.state_cost, Quadratic):
            model.set_state_cost(*self.state_cost._arrays())
        elif self.state_cost is not None:
            self.state_cost._attach(model, self.states)
        if isinstance(self.end_cost, Quadratic):
            model.set_end_cost(*self.end_cost._arrays())
        elif self.end_cost is not None:
            self.end_cost._attach(model)
        if self.control_limits is not None:
            lower, upper = (with_time_axis(x, 1) for x in self.control_limits)
            model.set_control_limits(lower, upper, self._limits_start)
        if self.control_rate_limits is not None:
            lower, upper = (with_time_axis(x, 1) for x in self.control_rate_limits)
            model.set_rate_limits(lower, upper, self._rates_start)
        for index, limit in enumerate(self.constraints):
            limit._attach(model, index)
        attach_obstacles(model, self.constraints)
        model.validate()
        return model

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_model"}


_ARGUMENTS = tuple(inspect.signature(Problem).parameters)


def _sizes_of(dynamics: Dynamics, steps: int | None) -> Sizes:
    if not isinstance(dynamics, Dynamics):
        raise TypeError(
            f"dynamics must be a Linear or a Nonlinear, got {type(dynamics).__name__}; wrap it in "
            "Linear(A, B), Linear.from_statespace(system) or Nonlinear(step, states, controls)"
        )
    if steps is not None:
        steps = _checks.integer("steps", steps, 1, _checks.MAX_STEPS)
    return Sizes(dynamics.states, dynamics.controls, steps)


def _covariance(name: str, value: ArrayLike, sizes: Sizes, size: int) -> Array:
    return sizes.semidefinite(name, _checks.real_array(name, value), size)


def _control_noise(form: str, value: ArrayLike, sizes: Sizes) -> Array:
    name = f"noise_{form}"
    shape = _checks.real_view(name, value).shape
    if sizes.states != sizes.controls and shape in ((sizes.states,), (sizes.states,) * 2):
        raise ValueError(
            f"{name} is noise on the control, and must have shape {(sizes.controls,) * 2}; "
            f"got {shape}. Noise on the states is disturbance_{form}"
        )
    return _covariance(name, value, sizes, sizes.controls)


def _optional_covariance(
    name: str, value: ArrayLike | None, sizes: Sizes, size: int
) -> Array | None:
    return None if value is None else _covariance(name, value, sizes, size)


def _control_cost(cost: ArrayLike | Quadratic, sizes: Sizes) -> Quadratic:
    if not isinstance(cost, Quadratic):
        cost = Quadratic(_checks.real_array("control_cost", cost))
    return cost._fitted("control_cost", sizes, sizes.controls)


def _rate_cost(weight: ArrayLike | None, sizes: Sizes, dt: float = 1) -> Array | None:
    if weight is None:
        return None
    return _covariance("control_rate_cost", weight, sizes, sizes.controls) / dt


def _state_cost(cost: StateCost | None, sizes: Sizes) -> Quadratic | RunningCost | None:
    if cost is None:
        return None
    if not isinstance(cost, Quadratic | RunningCost):
        cost = RunningCost(cost)
    return cost._fitted("state_cost", sizes, sizes.states)


def _end_cost(cost: FinalCost | None, sizes: Sizes) -> Quadratic | EndCost | None:
    if cost is None:
        return None
    if isinstance(cost, Quadratic):
        return cost._fitted("end_cost", replace(sizes, steps=1), sizes.states)
    return (cost if isinstance(cost, EndCost) else EndCost(cost))._fitted(sizes.states)


def _constraints(given: Limit | Iterable[Limit], sizes: Sizes) -> tuple[Limit, ...]:
    fitted = []
    for index, limit in enumerate(given if isinstance(given, Iterable) else [given]):
        name = f"constraints[{index}]"
        if not isinstance(limit, Limit):
            raise TypeError(
                f"{name} must be a constraint such as Bounds, got {type(limit).__name__}"
            )
        fitted.append(limit._fitted(name, sizes))
    rows = sum(limit._rows for limit in fitted)
    _checks.integer("the number of rows in constraints", rows, 0, _checks.MAX_ROWS)
    return tuple(fitted)


def _limits(name: str, limits: Limits | None, sizes: Sizes) -> tuple[Array, Array] | None:
    if limits is None:
        return None
    try:
        lower, upper = limits
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be a pair (lower, upper), got {limits!r}") from error

    def side(label: str, value: ArrayLike) -> Array:
        return sizes.vector(label, _checks.real_array(label, value, infinite=True), sizes.controls)

    fitted = side(f"{name} lower", lower), side(f"{name} upper", upper)
    _checks.ordered(f"{name} lower", fitted[0], "upper", fitted[1])
    return fitted


def _rate_limits(limits: Limits | None, sizes: Sizes, dt: float = 1) -> tuple[Array, Array] | None:
    fitted = _limits("control_rate_limits", limits, sizes)
    if fitted is not None and (fitted[0].max() > 0 or fitted[1].min() < 0):
        raise ValueError(f"control_rate_limits must allow a change of 0, got {limits!r}")
    return fitted and (fitted[0] * dt, fitted[1] * dt)
