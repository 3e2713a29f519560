"""End costs that are given as functions."""

from collections.abc import Sequence

from pathep import _checks, _functions
from pathep._frozen import Frozen
from pathep._functions import Signature, UserFunction
from pathep._native import core


class EndCost(Frozen):
    """An end cost that depends on only some of the states.

    Args:
        fn: Maps an array (N, k) of the named states to (N,), with +inf for a failure. It may also
            be a `casadi.Function` of one point, or a C function such as a numba `cfunc` of
            (x, out), both pointers to float64, that returns nothing or an int that is 0 on failure.
        states: The indices of the k states, in the order that `fn` takes them; all by default.
    """

    fn: UserFunction
    states: tuple[int, ...] | None

    def __init__(self, fn: UserFunction, states: int | Sequence[int] | None = None) -> None:
        named = None if states is None else _checks.indices("states", states, _checks.MAX_SIZE)
        if named == ():
            raise ValueError("states must name at least one state, got none")
        self._set(fn=fn, states=named)

    def _signature(self) -> Signature:
        return Signature("end_cost", len(self.states or ()), 1, may_be_infinite=True)

    def _fitted(self, size: int) -> "EndCost":
        named = _checks.indices("end_cost states", self.states or range(size), size)
        fitted = self._with(states=named)
        _functions.check(self.fn, fitted._signature())
        return fitted

    def _attach(self, model: core.Problem) -> None:
        function = _functions.to_native(self.fn, self._signature())
        core.set_end_function(model, function, list(self.states or ()))
