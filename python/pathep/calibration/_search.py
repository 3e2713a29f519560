"""The search for the cheapest margin that should pass a test.

It climbs a ladder of margins until one is safe, and then closes in on the crossing below that rung.
All margins see the same noise, and each gets only the episodes needed to tell it from the aim. A
mistake here costs time or money, and never the promise: that rests on the test alone.
"""

import enum
import math
from collections.abc import Callable
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from pathep._campaign import Campaign
from pathep.calibration._acceptance import AcceptanceTest
from pathep.calibration._tally import PAIRED, Tally

_USUAL_RUNGS = (0.0, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0)
# For a plant that is much noisier than its model.
_LADDER = (*_USUAL_RUNGS, 32.0, 64.0, *(4.0**power for power in range(4, 11)))
_CLEAR = 2.5  # standard errors
_GROWTH = 1.4  # of a margin's episodes, between looks
_PRECISION = 0.6  # of the search's estimate, against that of the test's count
_ROUGH_PRECISION = 2.5
_RESOLUTION = 0.01  # of the margin, where the risk jumps
_TRUST = 0.7  # how far from the aim a slope is trusted, as a share of the way to the risk asked for


class Verdict(enum.Enum):
    SAFE = enum.auto()
    NEAR = enum.auto()
    RISKY = enum.auto()


class Spending:
    """Counts the episodes of all of a calibration's searches."""

    def __init__(self, progress: Callable[[int], None]) -> None:
        self._progress = progress
        self.episodes = 0

    def extend(self, tally: Tally, episodes: float) -> Tally:
        others = self.episodes - tally.episodes
        tally.extend_to(math.ceil(episodes), lambda done: self._progress(others + done))
        self.episodes = others + tally.episodes
        return tally


class Search:
    """It remembers every margin tried, so that a second search repeats no episode."""

    def __init__(self, campaign_for: Callable[[float], Campaign], spent: Spending) -> None:
        self._campaign_for, self.extend = campaign_for, spent.extend
        self._tallies: dict[float, Tally] = {}
        self._trust, self._precision = _TRUST, _PRECISION

    def roughly(self, test: AcceptanceTest) -> tuple[float | None, Tally]:
        """`cheapest` on fewer episodes, with its tally; or None, with the safest margin's."""
        self._precision = _ROUGH_PRECISION
        margin = self.cheapest(test)
        self._precision = _PRECISION
        return margin, self.safest(test)[1] if margin is None else self.at(margin)

    def learn_from_failed_test(self, margin: float, tally: Tally) -> None:
        self._tallies[margin] = tally
        self._trust = 0  # the curve may be less smooth than it looked

    def cheapest(self, test: AcceptanceTest) -> float | None:
        """The cheapest margin found whose risk is at most about the test's aim, if any."""
        safe = self._climb(test)
        if safe is None:
            safe = self._look_between_rungs(test)
        return None if safe is None else self._cheaper_above(self._crossing(safe, test), test)

    def safest(self, test: AcceptanceTest) -> tuple[float, Tally]:
        """The margin of least risk, known to 10% and well enough to compare with the request."""
        while True:
            margin, tally = min(self._tallies.items(), key=lambda item: (item[1].risk, item[0]))
            wanted = min(0.1 * tally.risk, abs(tally.risk - test.risk) / _CLEAR)
            if tally.risk_error() <= wanted or tally.episodes >= test.episodes:
                return margin, tally
            self.extend(tally, min(2 * tally.episodes, test.episodes))

    def at(self, margin: float) -> Tally:
        if margin not in self._tallies:
            self._tallies[margin] = self.extend(Tally(self._campaign_for(margin)), PAIRED)
        return self._tallies[margin]

    def _judge(self, margin: float, test: AcceptanceTest) -> Verdict:
        tally, aim = self.at(margin), test.aim
        precise = self._precision * math.sqrt(aim * (1 - aim) / test.episodes)
        while True:
            doubt = _CLEAR * tally.risk_error(max(tally.risk, aim))
            if abs(tally.risk - aim) > max(doubt, self._trust * (test.risk - aim)):
                return Verdict.RISKY if tally.risk > aim else Verdict.SAFE
            needed = min(tally.episodes * (tally.risk_error(aim) / precise) ** 2, test.episodes / 2)
            if needed < 1.1 * tally.episodes:
                return Verdict.NEAR
            self.extend(tally, min(_GROWTH * tally.episodes, needed))

    def _meets(self, margin: float, test: AcceptanceTest) -> bool:
        self._judge(margin, test)
        return self.at(margin).risk <= test.aim

    def _climb(self, test: AcceptanceTest) -> float | None:
        if self._meets(0.0, test):
            return 0.0
        for below, rung in pairwise(_LADDER):
            if self._is_saturated(below, rung):
                return None
            if self._meets(rung, test):
                return rung
            least, tally = min(tried.risk for tried in self._tallies.values()), self.at(rung)
            if rung >= _USUAL_RUNGS[-1] and tally.risk - _CLEAR * tally.risk_error() > least:
                return None
        return None

    def _is_saturated(self, margin: float, above: float) -> bool:
        """Whether every limit is already as tight as it gets, so that more changes nothing."""
        costs = self.at(margin).first_costs
        if not np.array_equal(costs, self.at(above).first_costs):
            return False
        top = self.extend(Tally(self._campaign_for(_LADDER[-1])), PAIRED)
        return np.array_equal(costs, top.first_costs)

    def _look_between_rungs(self, test: AcceptanceTest) -> float | None:
        """Too much margin can be as risky as too little, and the dip may lie between two rungs."""
        for _ in range(3):
            best, margins = self.safest(test)[0], sorted(self._tallies)
            index = margins.index(best)
            for neighbour in margins[max(index - 1, 0) : index + 2]:
                if self._meets(middle := (best + neighbour) / 2, test):
                    return middle
        return None

    def _crossing(self, high: float, test: AcceptanceTest) -> float:
        """Where the risk falls through the aim, just below a margin that meets it."""
        risky = (m for m, tally in self._tallies.items() if m < high and tally.risk > test.aim)
        low = max(risky, default=0.0)
        for end in (low, high):
            if low < high and self._judge(end, test) is Verdict.NEAR:
                return self._interpolate(low, high, test.aim)
        while high - low > _RESOLUTION * max(high, 1):
            inset = 0.1 * (high - low)
            guess = min(max(self._interpolate(low, high, test.aim), low + inset), high - inset)
            verdict = self._judge(guess, test)
            low, high = (guess, high) if self.at(guess).risk > test.aim else (low, guess)
            if verdict is Verdict.NEAR:
                return self._interpolate(low, high, test.aim)
        return high

    def _interpolate(self, low: float, high: float, aim: float) -> float:
        """Linear in the normal quantile of the risk, as the margin counts in deviations."""

        def quantile(margin: float) -> float:
            tally = self.at(margin)
            unseen = 0.25 / tally.episodes
            return NormalDist().inv_cdf(min(max(tally.risk, min(unseen, aim / 4)), 1 - unseen))

        fall = quantile(low) - quantile(high)
        share = (quantile(low) - NormalDist().inv_cdf(aim)) / fall if fall > 0 else 1
        return low + min(max(share, 0), 1) * (high - low)

    def _cheaper_above(self, margin: float, test: AcceptanceTest) -> float:
        """The cost nearly always rises with the margin; where it does not, climbs on."""
        for rung in (rung for rung in _USUAL_RUNGS if rung > margin):
            saving, error = find_saving(self.at(margin), self.at(rung))
            if saving < -_CLEAR * error:
                break
            if saving > _CLEAR * error and self._meets(rung, test):
                margin = rung
        return margin


def find_saving(one: Tally, other: Tally) -> tuple[float, float]:
    """How much less `other` costs on the episodes where both succeed, and the standard error."""
    both = one.first_successes & other.first_successes
    if both.sum() < 2:
        return 0, math.inf
    savings = one.first_costs[both] - other.first_costs[both]
    rounding = 1e-6 * np.abs(one.first_costs[both]).mean()
    return savings.mean(), savings.std(ddof=1) / math.sqrt(len(savings)) + rounding
