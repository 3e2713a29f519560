"""An arm's path: its poses in the plane, its angles over time, and a film of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from pathep import _checks
from pathep._checks import Array
from pathep.arm._arm import Arm, checked_arm
from pathep.arm._collisions import Obstacles, checked_obstacles
from pathep.plot import _axes
from pathep.plot._regions import draw_region

if TYPE_CHECKING:
    from matplotlib.animation import FuncAnimation
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_TRACE_POINTS = 1000


def arm_poses(
    arm: Arm,
    path: ArrayLike,
    obstacles: Obstacles = (),
    *,
    target: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The arm at each waypoint, from light at the start to black, and the line that its tip draws.

    Args:
        arm: The arm.
        path: (waypoints, links), as in the result of `arm.plan`.
        obstacles: Drawn in grey.
        target: Drawn as a star.
        ax: The axes to draw on.
    """
    poses = checked_arm(arm)._path(path)
    ax = _draw_scene(arm, poses, obstacles, target, ax)
    for points, shade in zip(arm.points(poses), np.linspace(0.85, 0, len(poses)), strict=True):
        ax.plot(*points.T, color=(shade,) * 3, lw=1.5, marker="o", ms=2.5)
    return ax


def arm_angles(arm: Arm, path: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Each joint's angle at each waypoint. A shortest path is straight between its contacts."""
    poses = checked_arm(arm)._path(path)
    ax = _axes.axes_or_new(ax)
    for joint, angles in enumerate(poses.T, start=1):
        ax.plot(angles, marker=".", label=f"joint {joint}")
    ax.set(xlabel="time step", ylabel="angle (rad)")
    ax.locator_params(axis="x", integer=True)
    ax.legend(fontsize="small", ncols=1 + len(arm.lengths) // 4)
    return ax


def arm_animation(
    arm: Arm,
    path: ArrayLike,
    obstacles: Obstacles = (),
    *,
    target: ArrayLike | None = None,
    frames: int = 60,
    ax: Axes | None = None,
) -> FuncAnimation:
    """The motion, at 20 frames a second. Keep the result while it plays, or call its `save`.

    The other arguments are those of `arm_poses`.
    """
    poses = checked_arm(arm)._path(path)
    points = arm.points(_over_time(poses, _checks.integer("frames", frames, 2, 100_000)))
    ax = _draw_scene(arm, poses, obstacles, target, ax)
    (links,) = ax.plot(*points[0].T, color=_axes.PLAN, lw=3, marker="o", ms=5)

    def show(frame: int) -> list[Artist]:
        links.set_data(*points[frame].T)
        return [links]

    from matplotlib.animation import FuncAnimation

    figure = ax.figure.figure  # the whole one, if the axes are in a part of it
    return FuncAnimation(figure, show, frames=len(points), interval=50)


def _over_time(poses: Array, count: int) -> Array:
    times, steps = np.linspace(0, len(poses) - 1, count), np.arange(len(poses))
    return np.column_stack([np.interp(times, steps, angles) for angles in poses.T])


def _draw_scene(
    arm: Arm, poses: Array, obstacles: Obstacles, target: ArrayLike | None, ax: Axes | None
) -> Axes:
    regions = checked_obstacles(obstacles)
    star = None if target is None else _checks.point("target", target, 2)
    ax = _axes.axes_or_new(ax)
    for region in regions:
        draw_region(ax, region)
    swept = arm.points(_over_time(poses, _TRACE_POINTS))
    ax.update_datalim(swept.reshape(-1, 2))
    ax.plot(*swept[:, -1].T, color=_axes.PATH, lw=1, zorder=3)
    if star is not None:
        ax.plot(*star, marker="*", ms=12, color=_axes.FAILURE, zorder=4)
    ax.set(xlabel="x", ylabel="y", aspect="equal")
    return ax
