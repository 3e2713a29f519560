"""Draws obstacles and tracks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pathep._checks import Array
from pathep.corridor import Corridor
from pathep.obstacles import Disc, Polygon
from pathep.plot import _axes
from pathep.plot._walls import held

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SNAPSHOTS = 6  # of a region that moves


def draw_region(ax: Axes, region: Disc | Polygon | Corridor, swapped: bool = False) -> None:
    """With `swapped`, the region's first axis is the picture's second."""
    order = slice(None, None, -1 if swapped else 1)
    if isinstance(region, Corridor):
        for edge in _edges(region):
            ax.plot(*edge.T[order], color=_axes.WALL_EDGE, lw=1, zorder=1)
        return
    outlines = _outlines(region)
    for index, outline in enumerate(outlines):  # later is darker
        alpha = (index + 1) / len(outlines)
        ax.fill(*outline.T[order], fc=_axes.WALL, ec=_axes.WALL_EDGE, alpha=alpha, zorder=0)


def _outlines(region: Disc | Polygon) -> Array:
    """(snapshots, points, 2)."""
    if isinstance(region, Polygon):
        outlines = region.vertices.reshape(-1, *region.vertices.shape[-2:])
    else:
        centers, radii = region.center.reshape(-1, 1, 2), region.radius.reshape(-1, 1, 1)
        steps, angles = np.arange(max(len(centers), len(radii))), np.linspace(0, 2 * np.pi, 97)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        outlines = held(centers, 2, steps) + held(radii, 2, steps) * circle
    return outlines.take(np.unique(np.linspace(0, len(outlines) - 1, _SNAPSHOTS).astype(int)), 0)


def _edges(track: Corridor) -> list[Array]:
    points = track.centerline @ [1, 1j]
    chords = np.diff(points, append=points[0])
    if not track.closed:
        chords[-1] = chords[-2]
    before = np.roll(chords, 1) if track.closed else np.r_[chords[0], chords[:-1]]
    leftward = 1j * np.exp(1j * (np.angle(before) + np.angle(chords / before) / 2))
    edges = [points + leftward * track.left, points - leftward * track.right]
    order = np.arange(len(points) + track.closed) % len(points)
    return [np.column_stack([edge.real, edge.imag])[order] for edge in edges]
