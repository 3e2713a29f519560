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
    NativeOutcome,
    Plan,
    SolveWarning,
    Status,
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
            if previous is not None:
                previous = _checks.point("previous", previous, self._problem.controls)
            control = self._native.control(*self._checked(x, t), previous, _warn)
        assert control is not None
        return control

    def plan(self, x: ArrayLike, t: int = 0) -> Plan:
        """The plan from state `x` at step `t`, solved to convergence.

        It changes neither the warm start nor the remembered control.
        """
        return read_plan(self._native.plan(*self._checked(x, t)))

    def reset(self) -> None:
        """Forgets the warm start and the remembered controls."""
        self._native.reset()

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
        start: int = 0,
    ) -> None:
        """Replaces the parts that are given, keeps the warm start, and clears any certificate.

        Row 0 of a series belongs to step `start`, and its last row is held. If the problem came
        from `Problem.from_continuous`, they mean what they meant there: `dynamics` gives dx/dt,
        and running costs and rate limits are per second.
        """
        parts = {
            "dynamics": dynamics,
            "constraints": constraints,
            "state_cost": state_cost,
            "end_cost": end_cost,
            "control_cost": control_cost,
            "control_limits": control_limits,
            "control_rate_limits": control_rate_limits,
        }
        with self._in_step:
            problem = self._problem._updated(
                _checks.integer("start", start, 0, self._problem._last_step),
                {name: part for name, part in parts.items() if part is not ...},
            )
            self._check(problem)
            self._native.update(problem._model, self, {"_problem": problem, "_certificate": None})

    def _checked(self, x: ArrayLike, t: int) -> tuple[Array, int]:
        problem = self._problem
        return _checks.point("x", x, problem.states), _checks.integer("t", t, 0, problem._last_step)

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
