"""Tunes tightened MPC to a risk, with the same low-variance estimate that calibration uses."""

from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

import pathep as pe
from bench.peers.mpc import TightenedMPC
from pathep._campaign import Campaign
from pathep.calibration._tally import Tally

_STEP = 1.15  # of the shift, while looking for a bracket


class Point(NamedTuple):
    shift: float
    risk: float
    cost: float


@dataclass(frozen=True)
class Family:
    """MPC settings that leave one number, the shift, to be tuned."""

    weight: float
    first_shift: float
    reserve: float = 0.0
    growth: int = 0
    """If not 0, the shift grows as the root of the steps ahead, from 2 up to this many."""
    options: dict[str, Any] = field(default_factory=dict)

    def controller(self, problem: pe.Problem, shift: float) -> TightenedMPC:
        ahead = np.arange(1, max(self.growth, 2) + 1)[:, None]
        shifts = shift * np.sqrt(np.maximum(ahead, 2) / 2)
        return TightenedMPC(problem, shifts, self.weight, reserve=self.reserve, **self.options)

    def __str__(self) -> str:
        reserve = f", reserve {self.reserve:g}" if self.reserve else ""
        growth = f", growing for {self.growth} steps" if self.growth else ""
        return f"weight {self.weight:g}{reserve}{growth}"


def score(controller: Any, task: pe.Task, episodes: int, seed: int) -> Tally:
    campaign = Campaign.checked(controller, task.x0, plant=task.problem, seed=seed)
    return Tally(campaign).extend_to(episodes)


def measurer(family: Family, task: pe.Task, episodes: int, seed: int) -> Callable[[float], Point]:
    def measure(shift: float) -> Point:
        tally = score(family.controller(task.problem, shift), task, episodes, seed)
        return Point(shift, tally.risk, tally.mean_cost)

    return measure


def bracket(measure: Callable[[float], Point], shift: float, risk: float) -> list[Point] | None:
    """Two neighbouring shifts with the risk between them, or None if no shift reaches it."""
    last, step = measure(shift), _STEP
    for _ in range(6):
        point = measure(last.shift * (step if last.risk > risk else 1 / step))
        if (point.risk > risk) != (last.risk > risk):
            return [last, point]
        far = not 1 / 4 < point.risk / risk < 4
        last, step = point, _STEP**2 if far else _STEP
    return None


def interpolate(pair: list[Point], risk: float) -> Point:
    """Linear in the normal quantile of the risk."""
    one, other, wanted = (
        NormalDist().inv_cdf(np.clip(r, risk / 20, 1 - 1e-9))
        for r in (pair[0].risk, pair[1].risk, risk)
    )
    shift, _, cost = np.add(pair[0], np.subtract(*pair[::-1]) * (wanted - one) / (other - one))
    return Point(float(shift), risk, float(cost))
