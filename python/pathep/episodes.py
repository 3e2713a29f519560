"""The results of a simulation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pathep import _binomial
from pathep._checks import Array
from pathep.causes import Cause, count_places, summarise


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """One entry per simulated episode."""

    seed: int
    """The seed that repeats this run."""
    steps: int
    """The length of an episode that does not fail."""
    cost: Array
    """The cost, up to and including the failing step if there is one."""
    failure_step: NDArray[np.int64]
    """The step that broke a limit, or −1."""
    failure_constraint: NDArray[np.int32]
    """Its index in the problem's `constraints`; −2 for an infinite end cost, otherwise −1."""
    failure_row: NDArray[np.int32]
    """The row of that constraint; −1 for a success."""
    unsolved_steps: NDArray[np.int32]
    """The number of steps at which the controller's status was not OK."""
    relaxed_steps: NDArray[np.int32]
    """The number of steps at which a margin gave way; see `Info.margins_relaxed`."""
    states: Array | None = None
    """(episodes, T + 1, n), with `paths=True`. After a failure the last state is held."""
    controls: Array | None = None
    """(episodes, T, m), with `paths=True`: as they acted, without noise; 0 after a failure."""

    def __len__(self) -> int:
        return len(self.cost)

    @property
    def success(self) -> NDArray[np.bool_]:
        """Whether each episode kept every limit."""
        return self.failure_step < 0

    @property
    def last_state(self) -> NDArray[np.int64]:
        """The index of each episode's last state: T, or that of the state that broke a limit."""
        return np.where(self.success, self.steps, self.failure_step + 1)

    @property
    def failures(self) -> int:
        return len(self) - int(np.count_nonzero(self.success))

    @property
    def risk(self) -> float:
        """The share of the episodes that failed."""
        return self.failures / len(self)

    @property
    def risk_interval(self) -> tuple[float, float]:
        """The exact (Clopper–Pearson) 95% interval for the probability of failure."""
        return _binomial.interval(self.failures, len(self))

    @property
    def mean_cost(self) -> float | None:
        """The mean cost of the successful episodes, or None if there were none."""
        return float(self.cost[self.success].mean()) if self.failures < len(self) else None

    @property
    def causes(self) -> tuple[Cause, ...]:
        """Where the failures happened, the commonest cause first."""
        return summarise(count_places(self.failure_constraint, self.failure_row, self.failure_step))

    def __repr__(self) -> str:
        low, high = self.risk_interval
        digits = max(len(str(len(self) - 1)) - 2, 1)
        text = (
            f"{len(self):,} episodes: success {1 - self.risk:.{digits}%} "
            f"(95% interval {1 - high:.{digits}%} to {1 - low:.{digits}%})"
        )
        if self.mean_cost is not None:
            text += f", mean cost {self.mean_cost:.4g}"
        if unsolved := int(self.unsolved_steps.sum()):
            text += f"; {unsolved:,} steps had a status other than OK"
        if relaxed := int(self.relaxed_steps.sum()):
            text += f"; margins gave way at {relaxed:,} steps"
        return text
