"""Questions about an arm and its obstacles, for paths from any source."""

import reprlib
from collections.abc import Iterable

from numpy.typing import ArrayLike

from pathep._checks import Array
from pathep._native import core
from pathep.arm._arm import Arm, checked_arm
from pathep.obstacles import Disc, Polygon

MAX_OBSTACLES = 1024

Obstacles = Iterable[Disc | Polygon]


def is_free(arm: Arm, path: ArrayLike, obstacles: Obstacles) -> bool:
    """Whether a path of shape (waypoints, links) is proved free, between its waypoints too.

    Coming within 1e-9 of the reach counts as contact. The joint limits are not looked at.
    """
    poses = checked_arm(arm)._path(path)
    return core.arm_is_free(arm._table, shapes_of(obstacles), poses)


def distance(arm: Arm, poses: ArrayLike, obstacles: Obstacles) -> Array:
    """For poses of (..., links), the signed distance between the links and the nearest obstacle."""
    array = checked_arm(arm)._poses("poses", poses)
    rows = array.reshape(-1, len(arm.lengths))
    return core.arm_distances(arm._table, shapes_of(obstacles), rows).reshape(array.shape[:-1])


def checked_obstacles(obstacles: Obstacles) -> list[Disc | Polygon]:
    if not isinstance(obstacles, Iterable):
        raise TypeError(
            f"obstacles must be a list of Disc and Polygon, got {reprlib.repr(obstacles)}"
        )
    checked: list[Disc | Polygon] = []
    for i, obstacle in enumerate(obstacles):
        if not isinstance(obstacle, Disc | Polygon):
            raise TypeError(
                f"obstacles[{i}] must be a Disc or a Polygon, got {reprlib.repr(obstacle)}"
            )
        if obstacle.moves or obstacle.axes != (0, 1):
            raise ValueError(
                f"obstacles[{i}] must have no time axis and axes=(0, 1) for an arm, got {obstacle}"
            )
        if i == MAX_OBSTACLES:
            raise ValueError(f"obstacles must number at most {MAX_OBSTACLES:,}, got more")
        checked.append(obstacle)
    return checked


def shapes_of(obstacles: Obstacles) -> list[core.Shape]:
    return [obstacle._shape() for obstacle in checked_obstacles(obstacles)]
