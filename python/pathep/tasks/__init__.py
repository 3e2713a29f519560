"""The benchmark tasks, by name. docs/tasks.md describes them."""

import inspect
from collections.abc import Callable
from typing import Any

from pathep.tasks import _ball, _discs, _linear
from pathep.tasks._task import Task

__all__ = ["Task", "get", "names"]

_BUILDERS: dict[str, Callable[..., Task]] = {
    **_linear.BUILDERS,
    "ball": _ball.ball,
    "discs": _discs.discs,
}


def names() -> list[str]:
    """The names that `get` takes."""
    return list(_BUILDERS)


def get(name: str, **options: Any) -> Task:
    """The task of that name, with its options as keywords."""
    if not isinstance(name, str) or name not in _BUILDERS:
        raise ValueError(f"name must be one of {', '.join(_BUILDERS)}; got {name!r}")
    known = list(inspect.signature(_BUILDERS[name]).parameters)
    for option in options:
        if option not in known:
            raise TypeError(f"{option} is not an option of {name}, which has {known or 'none'}")
    return _BUILDERS[name](**options)
