"""The binomial test that a margin must pass, and the risk at which it nearly always does."""

import math
from dataclasses import dataclass
from functools import cached_property

from pathep import _binomial

ATTEMPTS = 4
MAX_EPISODES = 10**9  # of one attempt, so that all have their own 32-bit numbers
_FIRST_SHARE = 0.8  # of the doubt that is left, taken by each attempt
_PASS_RATE = 0.997  # of a margin whose risk is exactly the aim


def level(confidence: float, attempt: int) -> float:
    """The confidence of one attempt, from 0. Their doubts add up to less than 1 − confidence."""
    return 1 - (1 - confidence) * _FIRST_SHARE * (1 - _FIRST_SHARE) ** attempt


def default_episodes(risk: float, confidence: float) -> int:
    """Enough to aim at 70% of a risk of 0.01. Small risks are dear, and settle for half."""
    failures = max(180 * (risk / 0.01) ** 0.25, 60) * max(math.log(1 - confidence) / -3, 1)
    return math.ceil(min(failures / min(risk, 1 - risk) / 100, 1e18)) * 100


def fewest_episodes(risk: float, confidence: float) -> int:
    """With fewer, not even a run without failures certifies the risk."""
    return math.floor(min(math.log1p(-level(confidence, 0)) / math.log1p(-risk), 1e18)) + 1


@dataclass(frozen=True)
class AcceptanceTest:
    risk: float
    level: float
    episodes: int

    def bound(self, failures: int) -> float:
        return _binomial.upper_bound(failures, self.episodes, self.level)

    @cached_property
    def allowed(self) -> int:
        """The most failures that pass; −1 if the test cannot be passed."""
        return _binomial.most_events(self.risk, self.episodes, self.level)

    @cached_property
    def aim(self) -> float:
        return _binomial.lower_bound(self.allowed + 1, self.episodes, _PASS_RATE)
