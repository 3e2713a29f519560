"""The planner's entry point, and its result."""

import reprlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pathep import _checks
from pathep._checks import Array, Sizes
from pathep._native import core
from pathep.arm._arm import MAX_ANGLE, Arm, checked_arm
from pathep.arm._collisions import Obstacles, shapes_of
from pathep.results import Status

METHODS = ("ep", "importance", "rejection", "hybrid")  # in the core's order
_AVERAGED_REJECTION = len(METHODS)


@dataclass(frozen=True, eq=False)
class Result:
    """A planned path. Follow it only if the status is `Status.OK`."""

    status: Status
    path: Array = field(repr=False)
    """(waypoints, links), from the start, joined by straight lines in joint space. After a
    failure it is the sampler's attempt, or the start alone."""

    @property
    def length(self) -> float:
        """In joint space, in radians."""
        return float(np.linalg.norm(np.diff(self.path, axis=0), axis=1).sum())

    @property
    def jitter(self) -> float:
        """The sum of the angles by which the path turns in joint space: 0 for a straight one."""
        steps = np.diff(self.path, axis=0)
        sizes = np.linalg.norm(steps, axis=1)
        directions = steps[sizes > 0] / sizes[sizes > 0, None]
        chords = np.linalg.norm(np.diff(directions, axis=0), axis=1)
        return float(2 * np.arcsin(np.minimum(chords / 2, 1)).sum())

    def __repr__(self) -> str:
        return f"Result({self.status}, {len(self.path)} waypoints, length {self.length:.3f})"


def plan(
    arm: Arm,
    start: ArrayLike,
    target: ArrayLike,
    obstacles: Obstacles,
    *,
    method: str = "ep",
    clearance: float | None = None,
    tolerance: float = 1e-3,
    seed: int | None = None,
    threads: int | None = None,
    W: ArrayLike | None = None,
    C_trans: ArrayLike | None = None,
    C_task: ArrayLike | None = None,
    steps: int | None = None,
    rounds: int | None = None,
    samples: int | None = None,
    average: bool = False,
) -> Result:
    """Plans a path from a pose to one that puts the tip on a target.

    `Status.OK` means that the tip ends within `tolerance` of the target, and that the whole path
    keeps the joint limits and is proved free of collisions.

    Args:
        arm: The arm.
        start: (links,): the angles, within the limits.
        target: (2,): the point for the tip.
        obstacles: Up to 1,024 of `Disc` and `Polygon`, which must not move.
        method: "ep", or one of the Gibbs samplers: "importance", "rejection" and "hybrid".
        clearance: The distance to aim to keep from obstacles; 1% of the reach by default. It gives
            way where the start, the target or a gap leaves less.
        tolerance: How near the tip must come.
        seed: The same seed gives the same path, on any number of threads.
        threads: For "ep"; all cores by default.
        W: For the samplers, as is all that follows: the covariance of the draws round a state.
        C_trans: The covariance of a step between two states.
        C_task: The covariance of the tip round the target.
        steps: The number of states after the start.
        rounds: The number of sweeps over the states.
        samples: The number of draws for each state in each round.
        average: For "rejection": take the mean of the accepted draws, and not the first.
    """
    pose = _checked_start(checked_arm(arm), start)
    x, y = _checks.point("target", target, 2).tolist()
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, got {reprlib.repr(method)}")
    if not isinstance(average, bool | np.bool_):
        raise TypeError(f"average must be True or False, got {reprlib.repr(average)}")
    if average and method != "rejection":
        raise ValueError(f"average is an option of method 'rejection', got method {method!r}")
    options = {"W": W, "C_trans": C_trans, "C_task": C_task}
    options |= {"steps": steps, "rounds": rounds, "samples": samples}
    given = {name: value for name, value in options.items() if value is not None}
    if given and method == "ep":
        raise ValueError(f"{next(iter(given))} is an option of the samplers, got method 'ep'")
    reach = arm.reach
    tolerance = _checks.number("tolerance", tolerance)
    if tolerance < 1e-12 * reach:
        raise ValueError(f"tolerance must be at least 1e-12 of the reach, {reach}; got {tolerance}")
    status, path = core.arm_plan(
        arm._table,
        shapes_of(obstacles),
        pose,
        x,
        y,
        0.01 * reach if clearance is None else _checks.number("clearance", clearance),
        tolerance,
        _checks.seed(seed),
        _checks.threads(threads),
        _AVERAGED_REJECTION if average else METHODS.index(method),
        {} if method == "ep" else _sampler_settings(arm, method, given),
    )
    return Result(Status(status), path)


def _checked_start(arm: Arm, start: ArrayLike) -> Array:
    pose = _checks.point("start", start, len(arm.lengths))
    _, lower, upper = arm._table.tolist()
    for joint, angle in enumerate(pose.tolist()):
        least, most = max(lower[joint], -MAX_ANGLE), min(upper[joint], MAX_ANGLE)
        if not least <= angle <= most:
            raise ValueError(
                f"start must be within the limits, {least} to {most} for joint {joint}; got {angle}"
            )
    return pose


def _sampler_settings(arm: Arm, method: str, given: dict[str, Any]) -> dict[str, Any]:
    links = len(arm.lengths)

    def covariance(name: str, size: int, deviation: float) -> Array:
        if name not in given:
            return deviation**2 * np.eye(size)
        array = _checks.real_array(name, given[name])
        if array.shape not in ((), (size,), (size, size)):
            raise ValueError(
                f"{name} must be a number, or have shape ({size},) or ({size}, {size}); "
                f"got {array.shape}"
            )
        matrix = Sizes(size, size, 1).semidefinite(name, array, size)
        if not _checks.is_definite(matrix):
            raise ValueError(f"{name} must be positive definite, got a singular matrix")
        return matrix

    def count(name: str, default: int, most: int) -> int:
        return _checks.integer(name, given.get(name, default), 1, most)

    # Wide draws help a sampler past an obstacle; the hybrid has via-points, and can be smoother.
    draw, step = (0.07, 0.05) if method == "hybrid" else (0.15, 0.08)
    return {
        "W": covariance("W", links, draw / links**0.5),
        "C_trans": covariance("C_trans", links, step),
        "C_task": covariance("C_task", 2, 0.005 * arm.reach),
        "steps": count("steps", 20, 10_000),
        "rounds": count("rounds", 200, 10**6),
        "samples": count("samples", 32, 10_000),
    }
