"""The colours that the pictures share, and the one place where axes are made."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from pathep import _checks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PATH = "#1f6fb2"
PLAN = "#111111"
FAILURE = "#d1301f"
WALL = "#c9ccd1"
WALL_EDGE = "#6b7078"


def _matplotlib(module: str) -> Any:
    try:
        return importlib.import_module(f"matplotlib.{module}")
    except ImportError as error:
        raise ImportError("plots need Matplotlib: pip install 'pathep[plot]'") from error


def new_figure(width: float = 6.4, height: float = 4.8) -> Figure:
    """A figure to be saved, which needs no display."""
    figure: Figure = _matplotlib("figure").Figure((width, height), layout="constrained")
    return figure


def axes_or_new(ax: Axes | None) -> Axes:
    axes: Axes = _matplotlib("pyplot").subplots(layout="constrained")[1] if ax is None else ax
    _checks.instance("ax", axes, _matplotlib("axes").Axes)
    return axes
