"""Loads the build of the C++ core that suits this CPU."""

import importlib
import importlib.util
import os
from typing import TYPE_CHECKING

from pathep import _probe

__all__ = ["VECTOR_LEVEL", "core", "usable_levels"]


def usable_levels() -> list[str]:
    """The vector levels that are both built and supported here, widest first."""
    return [name for name in _probe.levels() if importlib.util.find_spec(f"pathep._core_{name}")]


def _choose_level() -> str:
    levels = usable_levels()
    if not levels:
        raise ImportError("this build of pathep has no core that this CPU can run")
    level = os.environ.get("PATHEP_VECTOR_LEVEL") or levels[0]
    if level not in levels:
        raise ImportError(f"PATHEP_VECTOR_LEVEL is {level!r}; expected one of {levels}")
    return level


VECTOR_LEVEL = _choose_level()

if TYPE_CHECKING:
    from pathep import _core as core
else:
    core = importlib.import_module(f"pathep._core_{VECTOR_LEVEL}")
