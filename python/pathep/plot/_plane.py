"""Two states against each other."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pathep import _checks
from pathep._checks import Array
from pathep._native import core
from pathep.corridor import Corridor
from pathep.episodes import Episodes
from pathep.obstacles import Disc, Polygon
from pathep.plot import _axes
from pathep.plot._recorded import draw_paths, recorded_states
from pathep.plot._regions import draw_region
from pathep.plot._walls import walls_of
from pathep.problem import Problem
from pathep.results import Plan

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ELLIPSES = 10
_GRID = 400
_SHADES = "pathep end cost"  # marks the image, so that several runs can share one


def paths(
    episodes: Episodes,
    problem: Problem,
    *,
    states: Sequence[int] = (0, 1),
    most: int = 100,
    color: str = _axes.PATH,
    label: str | None = None,
    plan: Plan | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Simulated paths in a plane, among its obstacles and tracks, with a cross at each failure.

    Walls that stand still are drawn too, and an obstacle that moves at six times, the last darkest.
    `states` names the two that span the plane. A `plan` is drawn on top, with ellipses that hold
    95% by its `cov`. The other arguments are those of `episodes`.
    """
    recorded = recorded_states(episodes, problem)
    pair = _pair(states, problem)
    points = recorded[: _checks.integer("most", most, 1, 10**6)][:, :, pair]
    ax = _axes.axes_or_new(ax)
    draw_paths(ax, points, episodes, color, label)
    for limit in problem.constraints:
        if isinstance(limit, Disc | Polygon | Corridor) and set(limit.axes) == set(pair):
            draw_region(ax, limit, swapped=list(limit.axes) != pair)
            ax.set_aspect("equal")
    for state, draw_line in zip(pair, (ax.axvline, ax.axhline), strict=True):
        for wall in walls_of(problem, state, np.arange(1, episodes.steps + 1)):
            if np.isfinite(wall[0]) and (wall == wall[0]).all():
                draw_line(wall[0], color=_axes.WALL_EDGE, lw=1, zorder=1)
    if plan is not None:
        _draw_plan(ax, plan, problem, pair)
    ax.autoscale_view()
    ax.set(xlabel=f"x[{pair[0]}]", ylabel=f"x[{pair[1]}]")
    return ax


def end_states(
    episodes: Episodes,
    problem: Problem,
    *,
    states: Sequence[int] = (0, 1),
    most: int = 1000,
    color: str = _axes.PATH,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Where episodes ended, over the end cost: darker is cheaper, and white is infinite.

    The picture spans the last step's walls, or else the end states. States other than the two in
    `states` are held at their median. An episode that failed at its last step is a cross; those
    that failed earlier have no end state. A second call on the same axes adds only its points.
    The arguments are those of `paths`, but for `plan`.
    """
    recorded = recorded_states(episodes, problem)
    pair = _pair(states, problem)
    if problem.end_cost is None:
        raise ValueError("problem must have an end_cost, got None")
    drawn = np.arange(len(episodes)) < _checks.integer("most", most, 1, 10**6)
    ended = drawn & (episodes.last_state == episodes.steps)
    ax = _axes.axes_or_new(ax)
    if not any(image.get_gid() == _SHADES for image in ax.images):
        _shade(ax, problem, pair, recorded[ended if ended.any() else ..., -1], episodes.steps)
    x, y = recorded[ended & episodes.success, -1][:, pair].T
    ax.scatter(x, y, s=22, color=color, edgecolors="white", linewidths=0.4, label=label, zorder=3)
    x, y = recorded[ended & ~episodes.success, -1][:, pair].T
    ax.scatter(x, y, marker="x", s=28, color=_axes.FAILURE, zorder=4)
    ax.set(xlabel=f"x[{pair[0]}] at the end", ylabel=f"x[{pair[1]}] at the end")
    return ax


def _draw_plan(ax: Axes, plan: Plan, problem: Problem, pair: list[int]) -> None:
    _checks.instance("plan", plan, Plan)
    if plan.mean.shape[1] != problem.states:
        raise ValueError(f"plan must have {problem.states} states, got {plan.mean.shape[1]}")
    mean = plan.mean[:, pair]
    ax.plot(*mean.T, color=_axes.PLAN, label="plan", zorder=3)
    if plan.cov is None:
        return
    angle = np.linspace(0, 2 * np.pi, 64)
    circle = np.sqrt(-2 * np.log(0.05)) * np.array([np.cos(angle), np.sin(angle)])
    for step in np.unique(np.linspace(0, len(mean) - 1, _ELLIPSES + 1).round().astype(int))[1:]:
        variances, axes = np.linalg.eigh(plan.cov[step][np.ix_(pair, pair)])
        ellipse = mean[step, :, None] + axes * np.sqrt(variances.clip(0)) @ circle
        ax.plot(*ellipse, color=_axes.PLAN, lw=0.8, zorder=3)


def _pair(states: Sequence[int], problem: Problem) -> list[int]:
    pair = _checks.indices("states", states, problem.states)
    if len(pair) != 2:
        raise ValueError(f"states must name two states, got {states!r}")
    return list(pair)


def _span(problem: Problem, state: int, values: Array, step: int) -> tuple[float, float]:
    lower, upper = np.ravel(walls_of(problem, state, np.array([step])))
    room = np.ptp(values) or abs(values[0]) or 1
    if lower >= upper:
        return lower - room, upper + room
    return (
        lower if np.isfinite(lower) else min(values.min(), upper) - room,
        upper if np.isfinite(upper) else max(values.max(), lower) + room,
    )


def _shade(ax: Axes, problem: Problem, pair: list[int], ends: Array, step: int) -> None:
    across, up = (_span(problem, state, ends[:, state], step) for state in pair)
    centres = (np.arange(_GRID) + 0.5) / _GRID
    grid = np.meshgrid(*(low + (high - low) * centres for low, high in (across, up)))
    points = np.tile(np.median(ends, axis=0), (_GRID**2, 1))
    points[:, pair] = np.reshape(grid, (2, -1)).T
    costs = core.final_costs(problem._model, points)
    # Shaded by rank, since an end cost may span any range.
    finite = np.sort(costs[np.isfinite(costs)])
    shades = np.ma.array(np.searchsorted(finite, costs) / max(len(finite), 1), mask=np.isinf(costs))
    ax.imshow(
        shades.reshape(_GRID, _GRID) ** 0.6,
        extent=(*across, *up),
        origin="lower",
        aspect="auto",
        cmap="gray",
        vmin=-0.25,
        vmax=1.08,
        gid=_SHADES,
    )
