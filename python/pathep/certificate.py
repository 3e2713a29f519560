"""What calibration promises, or why it cannot."""

from dataclasses import dataclass

from pathep.causes import Cause


@dataclass(frozen=True)
class Certificate:
    """With this confidence, an episode fails with a probability of at most `risk_bound`.

    It holds for the plant, the starting states and the number of steps that were simulated.
    """

    risk_bound: float
    """The exact binomial bound from `failures` in `episodes`; at most the risk asked for."""
    episodes: int
    """The episodes behind the bound. They took no part in choosing the margin."""
    failures: int
    confidence: float
    """Of the whole calibration, all its attempts together."""
    steps: int
    """The length of an episode."""
    mean_cost: float
    """Of the successful episodes."""
    attempts: int
    """The margins that were put to the test, this one included."""
    total_episodes: int
    """All that the calibration simulated."""
    seed: int
    """The seed that repeats it."""

    def __str__(self) -> str:
        return (
            f"risk at most {self.risk_bound:.3g} with {100 * self.confidence:.10g}% confidence "
            f"({self.failures:,} failures in {self.episodes:,} fresh episodes)"
        )


class RiskUnreachable(RuntimeError):
    """No margin could be certified at the risk asked for.

    Attributes:
        best_risk: An estimate of the lowest risk found.
        margin: The margin that has it.
        causes: Where its episodes fail, the commonest cause first.
    """

    def __init__(
        self, message: str, best_risk: float, margin: float, causes: tuple[Cause, ...]
    ) -> None:
        super().__init__(message, best_risk, margin, causes)
        self.best_risk, self.margin, self.causes = best_risk, margin, causes

    def __str__(self) -> str:
        return str(self.args[0])
