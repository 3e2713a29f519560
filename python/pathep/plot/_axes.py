"""The colours that the pictures share, and the one place where axes are made."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PATH = "#1f6fb2"
PLAN = "#111111"
FAILURE = "#d1301f"
WALL = "#c9ccd1"
WALL_EDGE = "#6b7078"


def axes_or_new(ax: Axes | None) -> Axes:
    try:
        from matplotlib.axes import Axes
    except ImportError as error:
        raise ImportError("plots need Matplotlib: pip install 'pathep[plot]'") from error
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be a Matplotlib Axes, got {type(ax).__name__}")
    return ax
