"""The ball throw of Mensink, Verbeek and Kappen: an end cost with two basins."""

from dataclasses import dataclass

import numpy as np

from pathep import _checks
from pathep._checks import Array
from pathep.constraints import Bounds
from pathep.dynamics import Linear
from pathep.problem import Problem
from pathep.tasks._task import Task

THROWS = ("both", "overarm", "underarm")
BOARD_DISTANCE = 7.0
GRAVITY = 10.0


@dataclass(frozen=True)
class SquaredMiss:
    """y² for a ball let go at (angle, angular velocity), where y is its height at the board.

    The arm has length 1 and points up at angle 0, so an overarm throw has a positive velocity.
    The cost is infinite if the ball does not fly toward the board, or the throw is not allowed.
    """

    throws: str = "both"

    def __call__(self, states: Array) -> Array:
        angle, velocity = states[:, 0], states[:, 1]
        sine, cosine = np.sin(angle), np.cos(angle)
        forward = velocity * cosine
        allowed = forward > 1e-60  # any slower, and y² would overflow
        if self.throws != "both":
            allowed &= (velocity > 0) == (self.throws == "overarm")
        flight = (BOARD_DISTANCE - sine) / np.where(allowed, forward, 1)
        height = cosine - 1 - flight * (velocity * sine + GRAVITY / 2 * flight)
        return np.where(allowed, height * height, np.inf)


def ball(velocity: float = 0.0, throws: str = "both") -> Task:
    """An arm that starts upright at `velocity`, and lets go of a ball after two seconds."""
    if not isinstance(throws, str) or throws not in THROWS:
        raise ValueError(f"throws must be one of {', '.join(THROWS)}; got {throws!r}")
    problem = Problem.from_continuous(
        Linear([[0, 1], [0, 0]], [0, 1]),
        dt=0.1,
        steps=20,
        noise_intensity=1,
        control_cost=1,
        method="euler",
        constraints=[Bounds((-0.75 * np.pi, -20), (np.pi, 20))],
        end_cost=SquaredMiss(throws),
    )
    return Task(problem, np.r_[0.0, _checks.point("velocity", velocity, 1)])
