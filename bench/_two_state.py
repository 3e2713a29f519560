"""Three plants with a limited actuator, and the best that any controller can do on each."""

import csv
from pathlib import Path

import numpy as np

import pathep as pe

_FRONTIER = Path(__file__).parent.parent / "tests/data/two_state_frontier.csv"
# A[1, 0], steps, x0[0], the limit on u, the deviations of e and of d, the limits on x[0], and the
# cost's r, q and target.
_PLANTS = {
    "wall": (0, 50, -0.5, 1, 0.2, (0.01, 0.02), (-np.inf, 1), (0.02, 1, 1.3)),
    "pole": (0.4, 50, 0, 1.5, 0.15, (0.004, 0.015), (-0.3, 0.3), (0.01, 10, 0.35)),
    "slow": (0, 100, 0, 0.3, 0.1, (0.01, 0.015), (-0.5, 0.5), (0.05, 1, 0.6)),
}
NAMES = tuple(_PLANTS)


def task(name: str) -> pe.Task:
    spring, steps, start, most, noise, disturbance, limits, (r, q, target) = _PLANTS[name]
    problem = pe.Problem(
        pe.Linear([[1, 0.1], [spring, 1]], [0, 0.1]),
        steps=steps,
        noise_cov=noise**2,
        disturbance_cov=np.square(disturbance),
        control_cost=r,
        state_cost=pe.Quadratic((q, 0), (target, 0)),
        control_limits=(-most, most),
        constraints=[pe.Bounds(*limits, [1, 0])],
    )
    return pe.Task(problem, np.array([start, 0.0]))


def least_cost(name: str, risk: float) -> float:
    """By dynamic programming, interpolated in the log of the risk."""
    with _FRONTIER.open() as file:
        rows = [row for row in csv.DictReader(file) if row["task"] == name]
    risks, costs = np.array(sorted((float(row["risk"]), float(row["cost"])) for row in rows)).T
    return float(np.interp(np.log(risk), np.log(risks), costs, left=np.nan, right=np.nan))
