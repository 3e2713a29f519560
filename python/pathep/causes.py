"""Where episodes fail."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Places = Counter[tuple[int, int, int]]
"""Failures by constraint, row and step."""

_NOT_CONSTRAINTS = {-1: "a state that was not finite", -2: "an infinite end cost"}


class Cause(NamedTuple):
    """The failures at one row of one constraint."""

    constraint: int
    """The index in the problem's `constraints`; −2 for an infinite end cost, −1 for an overflow."""
    row: int
    failures: int
    share: float
    """Of all the failures."""
    step: int
    """The step with the most."""
    steps: tuple[int, int]
    """The first and the last step of the middle 90%."""

    def __str__(self) -> str:
        name = f"constraints[{self.constraint}] row {self.row}"
        first, last = self.steps
        when = f"step {first}" if first == last else f"steps {first} to {last}, most at {self.step}"
        return f"{_NOT_CONSTRAINTS.get(self.constraint, name)} at {when} ({self.share:.0%})"


def count_places(
    constraints: NDArray[np.int32], rows: NDArray[np.int32], steps: NDArray[np.int64]
) -> Places:
    """From one entry per episode; a negative step is a success."""
    failed = steps >= 0
    places = np.column_stack([constraints[failed], rows[failed], steps[failed]])
    distinct, counts = np.unique(places, axis=0, return_counts=True)
    return Counter(dict(zip(map(tuple, distinct.tolist()), counts.tolist(), strict=True)))


def summarise(places: Places) -> tuple[Cause, ...]:
    """One cause per row, the commonest first."""
    by_row = defaultdict(list)
    for (constraint, row, step), count in sorted(places.items()):
        by_row[constraint, row].append((step, count))
    total, causes = places.total(), []
    for (constraint, row), pairs in by_row.items():
        steps, counts = np.transpose(pairs)
        failures = int(counts.sum())
        first, last = steps[np.searchsorted(counts.cumsum(), [0.05 * failures, 0.95 * failures])]
        worst = int(steps[counts.argmax()])
        causes.append(
            Cause(constraint, row, failures, failures / total, worst, (int(first), int(last)))
        )
    return tuple(sorted(causes, key=lambda cause: -cause.failures))


def describe(causes: tuple[Cause, ...], most: int = 3) -> str:
    rest = [f"and {len(causes) - most} more"] if len(causes) > most else []
    return "; ".join([*map(str, causes[:most]), *rest])
