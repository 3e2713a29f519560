"""From the risk that a user accepts to the margin that keeps it, with no simulation."""

import warnings
from statistics import NormalDist

from pathep import _checks
from pathep._native import core
from pathep.controller import Controller
from pathep.problem import Problem
from pathep.results import RiskWarning

DEFAULT_RISK = 0.01
_ENDLESS_STEPS = 1000


class MarginController(Controller):
    """A controller that takes a risk or a margin."""

    def __init__(self, problem: Problem, risk: float | None, margin: float | None) -> None:
        _checks.instance("problem", problem, Problem)
        if margin is not None and risk is not None:
            raise ValueError(f"give risk or margin, not both; got risk={risk!r}, margin={margin!r}")
        steps = problem.steps or _ENDLESS_STEPS
        self._risk: float | None = None
        if margin is None:
            self._risk = DEFAULT_RISK if risk is None else _checks.probability("risk", risk)
            self._margin = _margin_for(self._risk, steps, problem.controls)
        else:
            self._margin = _checks.number("margin", margin)
        super().__init__(problem)
        if self._risk is not None:
            _warn_if_out_of_reach(problem, self._risk, steps)

    @property
    def risk(self) -> float | None:
        """The risk that it plans for; None if a `margin` was given."""
        return self._risk

    @property
    def margin(self) -> float:
        """The margin in force, in deviations of each limited row under the closed loop."""
        return self._margin


def _margin_for(risk: float, steps: int, controls: int) -> float:
    """By Boole's inequality. Over time a plan can hold only as many rows on their bounds as it has
    controls. Those get a quarter of the risk: the rest is for the actuators' reserves, for rows
    that are near their bounds, and for margins that give way."""
    chance = risk / (4 * steps * controls)
    if chance == 0:
        raise ValueError(f"risk must be large enough to share among {steps:,} steps, got {risk!r}")
    return -NormalDist().inv_cdf(chance)


def _warn_if_out_of_reach(problem: Problem, risk: float, steps: int) -> None:
    least, step, constraint, row = core.least_risk(problem._model, steps)
    if least > risk:
        warnings.warn(
            f"risk={risk:g} is out of reach: constraints[{constraint}] row {row} is too narrow for "
            f"the noise, most of all at step {step}, so at least {least:.2g} of the runs of "
            f"{steps:,} steps will fail. The controller keeps to the middle there.",
            RiskWarning,
            stacklevel=4,
        )
