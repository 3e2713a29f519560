"""The calls that every controller has."""

import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable
from types import EllipsisType
from typing import Any

from numpy.typing import ArrayLike

from pathep import _checks
from pathep._checks import Array
from pathep._native import core
from pathep.certificate import Certificate
from pathep.constraints import Limit
from pathep.costs import Quadratic
from pathep.problem import Dynamics, FinalCost, Limits, Problem, StateCost
from pathep.results import (
    Diagnosis,
    Info,
    NativeOutcome,
    Plan,
    SolveWarning,
    Status,
    read_info,
    read_outcome,
    read_plan,
)


class Controller(ABC):
    """A controller for one problem. It can be pickled and copied, warm start and all.

    Use it from one thread at a time: a call that overlaps another raises RuntimeError.
    """

    _certificate: Certificate | None = None

    def __init__(self, problem: Problem) -> None:
        if not isinstance(problem, Problem):
            raise TypeError(f"problem must be a Problem, got {type(problem).__name__}")
        self._problem = problem
        self._in_step = threading.RLock()  # keeps the problem and the core's model the same
        self._check(problem)
        self._native = self._build(problem._model)

    @abstractmethod
    def _check(self, problem: Problem) -> None:
        """Raises if this controller cannot take the problem, before anything is allocated."""

    @abstractmethod
    def _build(self, model: core.Problem) -> core.Controller:
        """The core's controller, from the options that the subclass has stored."""

    @property
    def problem(self) -> Problem:
        """The problem, with any updates."""
        return self._problem

    @property
    def certificate(self) -> Certificate | None:
        """What `calibrate` proved of this controller; None if nothing, or after `update`."""
        return self._certificate

    @property
    def status(self) -> Status:
        """How the last call of `control` or `plan` ended."""
        return read_outcome(self._native.outcome())[0]

    @property
    def diagnosis(self) -> Diagnosis | None:
        """Where the last call's plan breaks a limit, or None."""
        return read_outcome(self._native.outcome())[1]

    @property
    def info(self) -> Info:
        """How the last call went, and how much margin its plan kept."""
        return read_info(self._native.info())

    def control(self, x: ArrayLike, t: int, previous: ArrayLike | None = None) -> Array:
        """The control for state `x` at step `t`: shape (m,), finite, and within its limits.

        This is the real-time call. It starts from the last call's solution, and issues a
        `SolveWarning` unless its status is OK.

        Args:
            x: The state, (n,).
            t: The step, from 0 to T − 1.
            previous: The control that was really applied last, for rate limits and delay. By
                default the last one returned; with none, the first step's rate is free. At the
                first call it stands for all the controls that a delay holds.
        """
        control: Array | None = self._native.control(x, t, previous, _warn)
        if control is None:  # the core takes only clean values
            previous = self._checked_previous(previous)
            control = self._native.control(*self._checked(x, t), previous, _warn)
        assert control is not None
        return control

    def prepare(self, x0: ArrayLike, t: int = 0, *, previous: ArrayLike | None = None) -> None:
        """Does the cold solve before the loop starts, with no `deadline` and no `max_sweeps`.

        The first call of `control` is then as quick as the others. No control counts as sent, and
        `status` says how the solve ended.

        Args:
            x0: The state that the loop will start from, or one near it, (n,).
            t: The step that it will start at.
            previous: As for `control`.
        """
        self._native.prepare(*self._checked(x0, t, "x0"), self._checked_previous(previous))

    def plan(
        self,
        x: ArrayLike,
        t: int = 0,
        *,
        previous: ArrayLike | None = None,
        guess: ArrayLike | Plan | None = None,
    ) -> Plan:
        """The plan from state `x` at step `t`, solved to convergence.

        It changes neither the warm start nor the remembered control.

        Args:
            x: The state, (n,).
            t: The step, from 0 to T − 1.
            previous: As for `control`.
            guess: Where a nonlinear solve starts: a `Plan`, or controls (steps, m) from `t` on, of
                which the last is held.
        """
        state, t = self._checked(x, t)
        self._check_plan(self._problem._last_step + 1 - t)
        previous = self._checked_previous(previous)
        fields = self._native.plan(state, t, previous, *self._checked_guess(guess))
        return self._completed(read_plan(fields))

    def _check_plan(self, steps: int) -> None:  # noqa: B027
        """Raises if a plan with so many steps to go would be too large."""

    def _completed(self, plan: Plan) -> Plan:
        return plan

    def reset(self, *, guess: ArrayLike | Plan | None = None) -> None:
        """Forgets the warm start and the remembered controls.

        Args:
            guess: Where the next call of `control` starts; as for `plan`.
        """
        self._native.reset(*self._checked_guess(guess))

    def update(
        self,
        *,
        dynamics: Dynamics | EllipsisType = ...,
        constraints: Limit | Iterable[Limit] | EllipsisType = ...,
        state_cost: StateCost | EllipsisType | None = ...,
        end_cost: FinalCost | EllipsisType | None = ...,
        control_cost: ArrayLike | Quadratic | EllipsisType = ...,
        control_limits: Limits | EllipsisType | None = ...,
        control_rate_limits: Limits | EllipsisType | None = ...,
        control_rate_cost: ArrayLike | EllipsisType | None = ...,
        start: int = 0,
    ) -> None:
        """Replaces the parts that are given, keeps the warm start, and clears any certificate.

        Row 0 of a series belongs to step `start`, and its last row is held. If the problem came
        from `Problem.from_continuous`, they mean what they meant there: `dynamics` gives dx/dt,
        and running costs, prices and rates are per second.
        """
        parts = {
            "dynamics": dynamics,
            "constraints": constraints,
            "state_cost": state_cost,
            "end_cost": end_cost,
            "control_cost": control_cost,
            "control_limits": control_limits,
            "control_rate_limits": control_rate_limits,
            "control_rate_cost": control_rate_cost,
        }
        with self._in_step:
            problem = self._problem._updated(
                _checks.integer("start", start, 0, self._problem._last_step),
                {name: part for name, part in parts.items() if part is not ...},
            )
            self._check(problem)
            self._native.update(problem._model, self, {"_problem": problem, "_certificate": None})

    def _checked(self, x: ArrayLike, t: int, name: str = "x") -> tuple[Array, int]:
        problem = self._problem
        return _checks.point(name, x, problem.states), _checks.integer(
            "t", t, 0, problem._last_step
        )

    def _checked_previous(self, previous: ArrayLike | None) -> Array | None:
        controls = self._problem.controls
        return None if previous is None else _checks.point("previous", previous, controls)

    def _checked_guess(self, guess: ArrayLike | Plan | None) -> tuple[Array | None, Array | None]:
        """Its controls, and its states if it has them."""

        def rows(name: str, value: ArrayLike, size: int) -> Array:
            array = _checks.real_array(name, value)
            array = array.reshape(-1, 1) if size == 1 and array.ndim < 2 else array
            if array.ndim != 2 or array.shape[1] != size or not len(array):
                raise ValueError(f"{name} must have shape (steps, {size}), got {array.shape}")
            return array

        n, m = self._problem.states, self._problem.controls
        if isinstance(guess, Plan):
            return rows("guess.controls", guess.controls, m), rows("guess.mean", guess.mean, n)
        return None if guess is None else rows("guess", guess, m), None

    def __getstate__(self) -> dict[str, Any]:
        with self._in_step:
            return vars(self) | {"_native": self._native.save(), "_in_step": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _in_step=threading.RLock())
        self._native = self._build(self._problem._model)
        self._native.restore(state["_native"])


def _warn(outcome: NativeOutcome) -> None:
    # The text has no figures, so that Python shows it once and does not remember one per step.
    status, diagnosis = read_outcome(outcome)
    cause = "" if diagnosis is None else "; the controller's diagnosis says where"
    warnings.warn(f"control ended with status {status.name}{cause}", SolveWarning, stacklevel=3)
