"""The tasks with linear dynamics, bounds and quadratic costs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pathep import _checks
from pathep._checks import Array
from pathep.constraints import Bounds
from pathep.costs import Quadratic
from pathep.dynamics import Linear
from pathep.problem import Problem
from pathep.tasks._task import Task

Walls = Callable[[Array], tuple[Array, Array | float]]

# The centre and the half-width at the share s of the time.
_WALLS: dict[str, Walls] = {
    "fixed": lambda s: (0 * s, 1),
    "ramp": lambda s: (1.5 * s, 1),
    "slalom": lambda s: (0.75 * np.sin(2 * np.pi * s), 0.5),
    "funnel": lambda s: (0.5 * np.sin(2 * np.pi * s), 1 - 0.7 * np.sin(np.pi * s) ** 2),
}


def _shares(steps: int) -> Array:
    return np.arange(1, steps + 1)[:, None] / steps


def _box(walls: Walls, steps: int = 100, noise_intensity: float = 1.0, x0: float = 0.0) -> Task:
    """The particle in a box, for one second."""
    steps = _checks.integer("steps", steps, 1, 10**7)
    centre, half_width = walls(_shares(steps))
    problem = Problem.from_continuous(
        Linear(0, 1),
        dt=1 / steps,
        steps=steps,
        noise_intensity=noise_intensity,
        control_cost=1,
        method="euler",
        constraints=[Bounds(centre - half_width, centre + half_width)],
    )
    return Task(problem, _checks.point("x0", x0, 1).copy())


def point_mass(noise_intensity: float, goal: float, **limits: Any) -> Task:
    """A planar double integrator that has three seconds to come to rest at (goal, 0)."""
    problem = Problem.from_continuous(
        Linear(np.eye(4, k=2), np.eye(4, 2, k=-2)),
        dt=0.05,
        steps=60,
        noise_intensity=noise_intensity,
        control_cost=1,
        method="euler",
        end_cost=Quadratic(20, (goal, 0, 0, 0)),
        **limits,
    )
    return Task(problem, np.zeros(4))


def _lane() -> Task:
    centre = 0.8 * np.sin(2 * np.pi * _shares(60)) ** 3
    lane = Bounds(centre - 0.3, centre + 0.3, matrix=[0, 1, 0, 0])
    speed = Bounds(-4, 4, matrix=np.eye(4)[2:])
    return point_mass(1, 3, constraints=[lane, speed])


def _masses() -> Task:
    springs = np.eye(6, k=1) + np.eye(6, k=-1) - 2 * np.eye(6)
    push = np.zeros((12, 3))
    for control, (left, right) in enumerate([(0, 1), (2, 4), (3, 5)]):
        push[[6 + left, 6 + right], control] = -1, 1
    dt = 0.5
    problem = Problem.from_continuous(
        Linear(np.block([[np.zeros((6, 6)), np.eye(6)], [springs, np.zeros((6, 6))]]), push),
        dt=dt,
        steps=30,
        noise_intensity=0.09 * dt,
        control_cost=1 / dt,
        constraints=[Bounds(-0.8, 0.8, matrix=np.eye(6, 12))],
    )
    return Task(problem._with(dt=None), np.r_[0.5, -0.5, 0.3, -0.3, 0.5, -0.3, np.zeros(6)])


def _cart(**parts: Any) -> Task:
    dynamics = Linear([[1.0, 0.05], [0.0, 1.0]], [0.0, 0.05])
    return Task(
        Problem(dynamics, steps=60, noise_cov=0.09, control_cost=0.05, **parts), np.zeros(2)
    )


def _brake() -> Task:
    return _cart(
        control_limits=(-1, 4),
        constraints=[Bounds(-np.inf, 3, matrix=[1, 0])],
        end_cost=Quadratic(20, (3.3, 0)),
    )


def _drift() -> Task:
    return _cart(
        disturbance_cov=(0.01**2, 0),
        constraints=[Bounds(-0.3, 0.3, matrix=[1, 0])],
        state_cost=Quadratic((1, 0), (0.5, 0)),
        end_cost=Quadratic((20, 0), (0.5, 0)),
    )


BUILDERS: dict[str, Callable[..., Task]] = {
    **{name: partial(_box, walls) for name, walls in _WALLS.items()},
    "lane": _lane,
    "masses": _masses,
    "brake": _brake,
    "drift": _drift,
}
