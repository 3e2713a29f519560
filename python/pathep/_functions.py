"""Users' functions: batched NumPy ones, C function pointers and CasADi functions."""

import ctypes
import functools
import importlib
import inspect
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pathep._checks import Array, with_time_axis
from pathep._native import core

UserFunction = Any
"""A batched callable, a `casadi.Function`, a numba `cfunc` or a ctypes function pointer."""

_CASADI_API = ("push_file", "n_loaded", "work_id", "checkout_id", "release_id", "eval_id")


@dataclass(frozen=True)
class Signature:
    """What a function takes and gives. It takes x, then u and p if it has them."""

    name: str
    states: int
    outputs: int
    controls: int = 0
    parameters: Array | None = None
    may_be_infinite: bool = False
    angles: Sequence[int] = ()
    start: int = 0  # the step that row 0 of the parameters belongs to

    @property
    def arguments(self) -> dict[str, int]:
        parameters = 0 if self.parameters is None else self.parameters.shape[-1]
        sizes = {"x": self.states, "u": self.controls, "p": parameters}
        return {name: size for name, size in sizes.items() if size}

    def native(self) -> core.Signature:
        return core.Signature(
            self.name,
            self.outputs,
            self.controls > 0,
            with_time_axis(self.parameters, 1),
            self.start,
            self.may_be_infinite,
            list(self.angles),
        )


def is_casadi(function: UserFunction) -> bool:
    return any(kind.__module__.startswith("casadi") for kind in type(function).__mro__) and hasattr(
        function, "n_in"
    )


def c_pointer(function: UserFunction) -> Any:
    """The ctypes pointer of a compiled callback, or None."""
    pointer = getattr(function, "ctypes", function)
    return pointer if hasattr(pointer, "argtypes") else None


def check(function: UserFunction, signature: Signature) -> None:
    """Raises unless the function can be called as the signature says. It is not called."""
    name, arguments = signature.name, signature.arguments
    listed = ", ".join(arguments)
    if is_casadi(function):
        given = [function.numel_in(i) for i in range(function.n_in())]
        results = [function.numel_out(i) for i in range(function.n_out())]
        if given != list(arguments.values()) or results != [signature.outputs]:
            raise ValueError(
                f"{name} must take ({listed}) of sizes {list(arguments.values())} and give one "
                f"result of size {signature.outputs}; got sizes {given} and {results}"
            )
    elif (pointer := c_pointer(function)) is not None:
        types = list(pointer.argtypes or ())
        wanted = [ctypes.POINTER(ctypes.c_double)] * (len(arguments) + 1)
        if types != wanted or pointer.restype not in (None, ctypes.c_int32, ctypes.c_int64):
            raise TypeError(
                f"{name} must be a C function of ({listed}, out), all pointers to float64, that "
                f"returns nothing or an int that is 0 on failure; got {pointer.restype} of {types}"
            )
    elif not callable(function):
        alternative = "a Quadratic or " if name.endswith("_cost") else ""
        raise TypeError(
            f"{name} must be {alternative}a function of ({listed}), got {type(function).__name__}"
        )
    elif inspect.isfunction(function):
        try:
            inspect.signature(function, follow_wrapped=False).bind(*arguments)
        except TypeError as error:
            raise TypeError(f"{name} must be a function of ({listed}): {error}") from error


def to_native(
    function: UserFunction,
    signature: Signature,
    jacobian: UserFunction | None = None,
    *,
    differentiate: bool = False,
) -> core.Function:
    """The core's form. With `differentiate`, a CasADi function brings its own derivatives."""
    if is_casadi(function):
        native = _from_casadi(function, signature, derivatives=False)
        if differentiate and jacobian is None:
            both = _of_derivatives(signature, signature.name, orders=2)
            native = native.with_derivatives(_from_casadi(function, both, derivatives=True))
    elif (pointer := c_pointer(function)) is not None:
        address = ctypes.cast(pointer, ctypes.c_void_p).value or 0
        native = core.Function.from_address(
            signature.native(), address, pointer.restype is not None, function
        )
    else:
        native = core.Function(signature.native(), function)
    if jacobian is None:
        return native
    if not is_casadi(jacobian) and c_pointer(jacobian) is None:
        jacobian = functools.partial(_joined_jacobians, jacobian, signature)
    return native.with_derivatives(to_native(jacobian, jacobian_signature(signature)))


def jacobian_signature(signature: Signature) -> Signature:
    return _of_derivatives(signature, "jacobian", orders=1)


def _of_derivatives(signature: Signature, name: str, orders: int) -> Signature:
    size = orders * signature.outputs * (signature.states + signature.controls)
    return replace(signature, name=name, outputs=size, angles=())


def _joined_jacobians(
    jacobian: Callable[..., Any], signature: Signature, *arguments: Array
) -> Array:
    count = len(arguments[0])
    shapes = [(count, signature.outputs, size) for size in (signature.states, signature.controls)]
    returned = jacobian(*arguments)
    parts = [np.asarray(part) for part in returned] if isinstance(returned, tuple | list) else []
    if len(parts) != 2 or any(
        x.shape not in (s, s[1:]) for x, s in zip(parts, shapes, strict=True)
    ):
        got = [part.shape for part in parts] or type(returned).__name__
        raise ValueError(f"jacobian must return a pair of arrays of shapes {shapes}, got {got}")
    whole = [np.broadcast_to(part, shape) for part, shape in zip(parts, shapes, strict=True)]
    return np.concatenate(whole, axis=2).reshape(count, -1)


def _from_casadi(
    function: UserFunction, signature: Signature, *, derivatives: bool
) -> core.Function:
    identity = _load_casadi(function.serialize(), 2 if signature.controls else 1, derivatives)
    return core.Function.from_casadi(signature.native(), _casadi_api(), identity)


@functools.cache
def _casadi_api() -> list[int]:
    casadi = importlib.import_module("casadi")
    library = ctypes.CDLL(casadi._casadi.__file__)  # its symbols include those of libcasadi
    entries = (getattr(library, f"casadi_c_{name}") for name in _CASADI_API)
    return [ctypes.cast(entry, ctypes.c_void_p).value or 0 for entry in entries]


@functools.cache  # CasADi's C interface can unload only the newest function, so load each once
def _load_casadi(serialised: str, variables: int, derivatives: bool) -> int:
    """Loads the function with dense vectors in and out, or its slopes and curvatures row by row."""
    casadi = importlib.import_module("casadi")
    function = casadi.Function.deserialize(serialised)
    symbol = casadi.SX if function.is_a("SXFunction") else casadi.MX
    inputs = [symbol.sym(f"in{i}", function.numel_in(i)) for i in range(function.n_in())]
    result = casadi.vec(function(*(x.reshape(function.size_in(i)) for i, x in enumerate(inputs))))
    if derivatives:
        point = casadi.vertcat(*inputs[:variables])
        slopes = casadi.jacobian(result, point)
        bends = [casadi.jacobian(slopes[:, j], point)[:, j] for j in range(point.numel())]
        result = casadi.vertcat(casadi.vec(slopes.T), casadi.vec(casadi.horzcat(*bends).T))
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "function.casadi"))
        casadi.Function("f", inputs, [casadi.densify(result)], {"cse": True}).save(path)
        return core.load_casadi(_casadi_api(), path)
