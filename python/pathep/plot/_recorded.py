"""Reads and draws the paths that a simulation kept."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pathep import _checks
from pathep._checks import Array
from pathep.episodes import Episodes
from pathep.plot import _axes
from pathep.problem import Problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def recorded_states(episodes: Episodes, problem: Problem) -> Array:
    _checks.instance("episodes", episodes, Episodes)
    _checks.instance("problem", problem, Problem)
    if episodes.states is None:
        raise ValueError("episodes must come from simulate(..., paths=True), got no paths")
    if episodes.states.shape[2] != problem.states:
        raise ValueError(
            f"problem must have the episodes' {episodes.states.shape[2]} states, "
            f"got {problem.states}"
        )
    return episodes.states


def draw_paths(
    ax: Axes,
    points: Array,
    episodes: Episodes,
    color: str,
    label: str | None,
    last: NDArray[np.int64] | None = None,
) -> None:
    """`points` is (k, points, 2), for the first k episodes. A failed path ends at a cross.

    `last` is the index of each path's last point, if there is not one point to a state.
    """
    from matplotlib.collections import LineCollection

    count = len(points)
    last = (episodes.last_state if last is None else last)[:count]
    failed = ~episodes.success[:count]
    paths = [path[: end + 1] for path, end in zip(points, last, strict=True)]
    alpha = float(np.clip(2 / np.sqrt(count), 0.05, 0.9))
    ax.add_collection(LineCollection(paths, colors=color, linewidths=0.8, alpha=alpha))
    if label is not None:
        ax.plot([], [], color=color, label=label)
    x, y = points[failed, last[failed]].T
    ax.scatter(x, y, marker="x", s=28, color=_axes.FAILURE, zorder=4)
