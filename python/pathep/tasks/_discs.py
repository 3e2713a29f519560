"""A point mass among discs."""

import numpy as np

from pathep import _checks
from pathep.obstacles import Disc
from pathep.tasks._linear import point_mass
from pathep.tasks._task import Task

GOAL = 4.0


def _random_field(seed: int) -> list[Disc]:
    generator = np.random.default_rng(seed)
    count = generator.integers(3, 11)
    found: list[Disc] = []
    while len(found) < count:
        x, y, radius = generator.uniform((0.8, -1.5, 0.2), (3.2, 1.5, 0.5))
        if min(np.hypot(x, y), np.hypot(x - GOAL, y)) >= radius + 0.3:
            found.append(Disc((x, y), radius))
    return found


def discs(field: int | None = None) -> Task:
    """Three discs, the first of them head on; or 3 to 10 at random, with `field` as the seed."""
    if field is None:
        obstacles = [Disc(center, 0.4) for center in [(1.3, 0), (2.7, 0.45), (2.7, -0.6)]]
    else:
        obstacles = _random_field(_checks.integer("field", field, 0, 2**32 - 1))
    return point_mass(0.25, GOAL, constraints=obstacles)
