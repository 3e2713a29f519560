"""One state or control against time, between its limits."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pathep import _checks
from pathep._checks import Array
from pathep.episodes import Episodes
from pathep.plot import _axes
from pathep.plot._recorded import draw_paths, recorded_states
from pathep.plot._walls import held, walls_of
from pathep.problem import Problem
from pathep.results import Plan

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def episodes(
    episodes: Episodes,
    problem: Problem,
    *,
    state: int = 0,
    most: int = 100,
    color: str = _axes.PATH,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Simulated paths of one state between its walls, with a cross where each failure happened.

    Args:
        episodes: From `simulate(..., paths=True)`.
        problem: Gives the walls: the rows of its `Bounds` that limit this state alone.
        state: The index of the state.
        most: Only the first so many episodes are drawn.
        color: Of the paths.
        label: Their name in a legend.
        ax: Where to draw.
    """
    states = recorded_states(episodes, problem)
    state = _checks.integer("state", state, 0, problem.states - 1)
    values = states[: _checks.integer("most", most, 1, 10**6), :, state]
    steps = np.arange(values.shape[1])
    times = np.broadcast_to(steps * (problem.dt or 1), values.shape)
    ax = _axes.axes_or_new(ax)
    draw_paths(ax, np.stack([times, values], axis=-1), episodes, color, label)
    _draw_state_walls(ax, problem, state, steps)
    return ax


def controls(
    episodes: Episodes,
    problem: Problem,
    *,
    control: int = 0,
    most: int = 100,
    color: str = _axes.PATH,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One control as it acted, without its noise, between its `control_limits`.

    `control` is its index; the other arguments are those of `episodes`.
    """
    recorded_states(episodes, problem)
    assert episodes.controls is not None
    count = min(problem.controls, episodes.controls.shape[2])
    control = _checks.integer("control", control, 0, count - 1)
    values = episodes.controls[: _checks.integer("most", most, 1, 10**6), :, control]
    steps = np.arange(episodes.steps)
    times = np.c_[steps, steps + 1].ravel() * (problem.dt or 1)  # each is held for its step
    points = np.stack(np.broadcast_arrays(times, values.repeat(2, axis=1)), axis=-1)
    ax = _axes.axes_or_new(ax)
    draw_paths(ax, points, episodes, color, label, last=2 * episodes.last_state - 1)
    rows = steps.repeat(2) - problem._limits_start
    walls = [held(side, 1, rows)[:, control] for side in problem.control_limits or ()]
    _draw_walls(ax, problem, times, walls)
    ax.set_ylabel("u" if problem.controls == 1 else f"u[{control}]")
    return ax


def plan(
    plan: Plan,
    problem: Problem,
    episodes: Episodes | None = None,
    *,
    state: int = 0,
    t: int = 0,
    coverage: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """A plan's mean between its walls, with the band in which `plan.cov` expects the plant.

    Args:
        plan: From a controller's `plan(x, t)`.
        problem: Gives the walls.
        episodes: From `simulate(..., paths=True)`, to draw the band that they fill as well.
        state: The index of the state.
        t: The step at which the plan starts.
        coverage: The share, of the episodes that reach each step, that lies inside a band.
        ax: Where to draw.
    """
    _checks.instance("plan", plan, Plan)
    _checks.instance("problem", problem, Problem)
    state = _checks.integer("state", state, 0, min(problem.states, plan.mean.shape[1]) - 1)
    steps = _checks.integer("t", t, 0, problem._last_step) + np.arange(len(plan.mean))
    coverage = _checks.probability("coverage", coverage)
    states = None if episodes is None else recorded_states(episodes, problem)
    dt = problem.dt or 1
    ax = _axes.axes_or_new(ax)
    ax.plot(steps * dt, plan.mean[:, state], color=_axes.PLAN, label="plan", zorder=3)
    if plan.cov is not None:
        reach = NormalDist().inv_cdf((1 + coverage) / 2) * np.sqrt(
            plan.cov[:, state, state].clip(0)
        )
        edges = plan.mean[:, state] + np.outer([-1, 1], reach)
        label = f"{100 * coverage:g}% by the plan"
        ax.fill_between(
            steps * dt, *edges, fc="none", ec=_axes.PLAN, ls="--", lw=0.8, zorder=3, label=label
        )
    if episodes is not None and states is not None:
        reached = episodes.last_state
        filled = np.arange(reached.max() + 1)
        values = np.where(filled <= reached[:, None], states[:, filled, state], np.nan)
        low, high = np.nanquantile(values, [(1 - coverage) / 2, (1 + coverage) / 2], axis=0)
        label = f"{100 * coverage:g}% of episodes"
        ax.fill_between(filled * dt, low, high, color=_axes.PATH, alpha=0.35, lw=0, label=label)
        steps = np.arange(max(steps[-1], filled[-1]) + 1)
    _draw_state_walls(ax, problem, state, steps)
    ax.legend()
    return ax


def _draw_state_walls(ax: Axes, problem: Problem, state: int, steps: NDArray[np.int_]) -> None:
    _draw_walls(ax, problem, steps * np.float64(problem.dt or 1), walls_of(problem, state, steps))
    ax.set_ylabel("x" if problem.states == 1 else f"x[{state}]")


def _draw_walls(ax: Axes, problem: Problem, times: Array, walls: Sequence[Array]) -> None:
    """`walls` is the lower and the upper, or empty."""
    ax.set_xlabel("step" if problem.dt is None else "time")
    ax.set_xlim(times[0], times[-1])
    walls = [np.where(np.isinf(wall), np.nan, wall) for wall in walls]
    for wall in walls:
        ax.plot(times, wall, color=_axes.WALL_EDGE, lw=1, zorder=1)
    ax.autoscale_view(scalex=False)
    bottom, top = ax.get_ylim()
    # Far past the view, which a later call on these axes may widen; and outside the data limits.
    limits, far = ax.dataLim.frozen(), 100 * (top - bottom)
    for wall, outside in zip(walls, (bottom - far, top + far), strict=False):
        ax.fill_between(times, wall, outside, color=_axes.WALL, lw=0, zorder=0)
    ax.dataLim.set(limits)
