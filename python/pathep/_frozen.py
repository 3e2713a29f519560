"""The base of the objects that describe a problem."""

from typing import Any, TypeVar

import numpy as np

Self = TypeVar("Self", bound="Frozen")


class Frozen:
    """Its attributes cannot be set, and its arrays are read-only, also after pickling."""

    def _set(self, **fields: Any) -> None:
        for value in fields.values():
            for part in value if isinstance(value, tuple) else (value,):
                if isinstance(part, np.ndarray):
                    part.setflags(write=False)
        self.__dict__.update(fields)

    def _with(self: Self, **fields: Any) -> Self:
        changed = object.__new__(type(self))
        changed.__dict__.update(self.__getstate__())
        changed._set(**fields)
        return changed

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable; make a new one to change {name}")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)

    def __repr__(self) -> str:
        def brief(value: object) -> str:
            if not isinstance(value, np.ndarray):
                return repr(value)
            return repr(value.tolist()) if value.size <= 9 else f"<array {value.shape}>"

        shown = (
            f"{name}={brief(value)}"
            for name, value in vars(self).items()
            if value is not None and not name.startswith("_")
        )
        return f"{type(self).__name__}({', '.join(shown)})"
