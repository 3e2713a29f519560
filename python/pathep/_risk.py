"""From the risk that a user accepts to the margin that keeps it, with no simulation."""

from statistics import NormalDist

from pathep import _checks
from pathep.problem import Problem

DEFAULT_RISK = 0.01
ENDLESS_STEPS = 1000


def risk_and_margin(
    problem: Problem, risk: float | None, margin: float | None
) -> tuple[float | None, float]:
    """The risk, which is None if a margin was given, and the margin in force."""
    if margin is not None:
        if risk is not None:
            raise ValueError(f"give risk or margin, not both; got risk={risk!r}, margin={margin!r}")
        return None, _checks.number("margin", margin)
    risk = DEFAULT_RISK if risk is None else _checks.probability("risk", risk)
    # Boole's inequality. A plan can hold only as many rows on their bounds as it has controls; they
    # get half of the risk, and the other half is for rows that are near theirs or give way.
    chances = 2 * (problem.steps or ENDLESS_STEPS) * problem.controls
    return risk, -NormalDist().inv_cdf(risk / chances)
