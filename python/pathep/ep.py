"""The Expectation Propagation controller."""

from dataclasses import replace
from typing import Any

from pathep import _checks
from pathep._native import core
from pathep._risk import MarginController
from pathep.end_cost import EndCost
from pathep.obstacles import Obstacle
from pathep.problem import Problem
from pathep.results import Plan

_MODES_IN_A_SEARCH = 20
_TERMINAL_ROWS = 8  # for each limit; every step has room for them
_BYTES_A_ROW = 2200  # mostly the fall-back's, in the controller and in the copy that `plan` makes


class EP(MarginController):
    """Path-integral control by Expectation Propagation.

    Args:
        problem: What to control.
        risk: The greatest acceptable probability that an episode breaks a hard limit; by default
            0.01. With `steps=None` it is per 1,000 steps. If the limits are too narrow for it,
            there is a `RiskWarning`.
        margin: In place of `risk`: how far inside each limit to plan, in that row's deviations
            under the closed loop. 0 is the controller of Mensink, Verbeek and Kappen.
        control_margin: With `margin`: the same for the actuators' limits, which is the part of
            their range that later steps leave to feedback. By default it is `margin`.
        horizon: The steps to look ahead; by default all that remain. Needed if `steps` is None.
        max_sweeps: The most passes over the horizon in one call of `control`, searches included.
            A call that is cut short has the status NOT_CONVERGED, and the next one carries on.
        deadline: The same in seconds. A call always makes one pass, however long that takes. Call
            `prepare` before the loop.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        risk: float | None = None,
        margin: float | None = None,
        control_margin: float | None = None,
        horizon: int | None = None,
        max_sweeps: int | None = None,
        deadline: float | None = None,
    ) -> None:
        def optional(name: str, value: int | None) -> int | None:
            return None if value is None else _checks.integer(name, value, 1, _checks.MAX_STEPS)

        if control_margin is not None and margin is None:
            raise ValueError(f"control_margin needs a margin too; got only {control_margin!r}")
        self._control_margin = (
            None if control_margin is None else _checks.number("control_margin", control_margin)
        )
        self._horizon = optional("horizon", horizon)
        self._max_sweeps = optional("max_sweeps", max_sweeps)
        self._deadline = (
            None if deadline is None else _checks.number("deadline", deadline, positive=True)
        )
        super().__init__(problem, risk, margin)

    @property
    def control_margin(self) -> float:
        return self._margin if self._control_margin is None else self._control_margin

    @property
    def options(self) -> dict[str, Any]:
        """All that it takes to build this controller again, as `EP(problem, **options)`."""
        options = {
            "risk": self._risk,
            "margin": self._margin if self._risk is None else None,
            "control_margin": self._control_margin,
            "horizon": self._horizon,
            "max_sweeps": self._max_sweeps,
            "deadline": self._deadline,
        }
        return {name: value for name, value in options.items() if value is not None}

    @property
    def horizon(self) -> int | None:
        return self._horizon

    def _completed(self, plan: Plan) -> Plan:
        return plan if plan.modes else replace(plan, modes=(plan,))

    def _check(self, problem: Problem) -> None:
        lengths = [length for length in (problem.steps, self._horizon) if length is not None]
        if not lengths:
            raise ValueError("horizon must be given for a problem with steps=None, got None")
        end_cost = problem.end_cost
        if isinstance(end_cost, EndCost) and len(end_cost.states or ()) > core.MOST_END_STATES:
            raise ValueError(
                f"end_cost may depend on at most {core.MOST_END_STATES} states for EP, got "
                f"{len(end_cost.states or ())}; name those that it needs, as in "
                "EndCost(fn, states=(0, 1))"
            )
        size = problem.states + 2 * problem.controls + 1
        obstacles = sum(isinstance(limit, Obstacle) for limit in problem.constraints)
        rows = sum(limit._rows for limit in problem.constraints)
        if problem.control_limits is not None or problem.control_rate_limits is not None:
            rows += 3 * problem.controls
        if self._margin > 0 and min(lengths) != problem.steps:
            rows += _TERMINAL_ROWS * (rows - obstacles)
        rows += min(2 * obstacles, 8) - obstacles  # a step watches only the nearest
        modes = _MODES_IN_A_SEARCH if obstacles or isinstance(end_cost, EndCost) else 1
        _checks.within_memory(
            f"planning {min(lengths):,} steps at once (give a shorter horizon)",
            modes
            * min(lengths)
            * (8 * size * (4 * size + rows) + _BYTES_A_ROW * rows + 24 * obstacles),
        )

    def _build(self, model: core.Problem) -> core.Controller:
        return core.ep(
            model,
            self._margin,
            self.control_margin,
            self._horizon or 0,
            self._max_sweeps or 0,
            self._deadline or 0,
        )

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value:g}" for name, value in self.options.items())
        return f"EP({options})"
