"""Running sums over one controller's episodes, in constant memory."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pathep._campaign import Campaign, Records
from pathep.causes import Places, count_places

PAIRED = 64  # the first episodes, whose costs are kept to compare margins on the same noise
_BLOCK = 2**17  # episodes in memory at once; fixed, so that no executor changes a sum's rounding


class Tally:
    """Estimates of risk and cost that can be sharpened with more episodes."""

    def __init__(self, campaign: Campaign, first: int = 0) -> None:
        self._campaign, self._first = replace(campaign, hazard=True), first
        self.episodes = self.failures = 0
        self.places = Places()
        self.first_costs, self.first_successes = np.empty(0), np.empty(0, bool)
        self._hazards, self._costs = np.zeros(2), np.zeros(2)  # the sum, and that of the squares

    def extend_to(self, episodes: int, progress: Callable[[int], None] = lambda _: None) -> "Tally":
        """`progress` is told how many episodes the tally has."""
        while self.episodes < episodes:
            count = min(episodes - self.episodes, _BLOCK)
            first = self._first + self.episodes
            self._add(self._campaign.run(first, count, lambda done: progress(self.episodes + done)))
        return self

    def _add(self, records: Records) -> None:
        success = records["failure_step"] < 0
        if self.episodes == 0:
            self.first_costs = records["cost"][:PAIRED].copy()
            self.first_successes = success[:PAIRED].copy()
        self.episodes += len(success)
        self.failures += int(np.count_nonzero(~success))
        self.places += count_places(
            records["failure_constraint"], records["failure_row"], records["failure_step"]
        )
        hazards, costs = records["hazard"], records["cost"][success]
        self._hazards += hazards.sum(), np.square(hazards).sum()
        with np.errstate(over="ignore"):
            self._costs += costs.sum(), np.square(costs).sum()

    def _sums(self) -> tuple[float, float]:
        """Of the hazards, unless counting does better: if they scatter, or nearly all fail."""
        total, squares = self._hazards.tolist()
        if squares < 2 * self.failures + 2 and self.failures < 0.9 * self.episodes:
            return total, squares
        return self.failures, self.failures

    @property
    def risk(self) -> float:
        return min(max(self._sums()[0] / self.episodes, 0), 1)

    def risk_error(self, risk: float | None = None) -> float:
        """The standard error that `self.risk` has if the true risk is `risk`, by default itself.

        An episode's variance is in proportion to the risk. The factor is 1 for a count and less
        for the hazard; one failure is added in estimating it, for the kinds not seen yet.
        """
        total, squares = self._sums()
        factor = (squares + 1) / (max(total, 0) + 1)
        risk = max(self.risk if risk is None else risk, factor / self.episodes)
        return math.sqrt(factor * risk * max(1 - risk, 1 / self.episodes) / self.episodes)

    @property
    def mean_cost(self) -> float:
        """Of the successful episodes; infinite if there are none."""
        successes = self.episodes - self.failures
        return float(self._costs[0]) / successes if successes else math.inf

    @property
    def cost_error(self) -> float:
        successes = self.episodes - self.failures
        if successes < 2 or not np.isfinite(self._costs).all():
            return math.inf
        variance = float(self._costs[1]) / successes - self.mean_cost * self.mean_cost
        return math.sqrt(max(variance, 0) / (successes - 1))
