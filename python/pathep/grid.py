"""The path integral by quadrature."""

import numpy as np

from pathep import _checks
from pathep._native import core
from pathep._risk import MarginController
from pathep.constraints import Bounds
from pathep.dynamics import Linear
from pathep.problem import Problem

_DEFAULT_NODES = {1: 4096, 2: 128}  # by the number of states


class Grid(MarginController):
    """The exact path-integral control, by quadrature: the truth that the others approximate.

    The first call makes tables over the states that the closed loop can reach from there. Later
    calls only read them, unless the state has left that range. Rate limits clip the control, and
    the plan does not anticipate them.

    Args:
        problem: A `Linear` plant of one or two states, with an end, and no limits but `Bounds` and
            those on the controls.
        risk: As for `EP`.
        margin: As for `EP`.
        nodes: The resolution along each state; by default 4,096 for one state and 128 for two.
            Double it to see how accurate an answer is.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        risk: float | None = None,
        margin: float | None = None,
        nodes: int | None = None,
    ) -> None:

        self._nodes = None if nodes is None else _checks.integer("nodes", nodes, 16, 10**6)
        super().__init__(problem, risk, margin)

    @property
    def nodes(self) -> int:
        return self._nodes or _DEFAULT_NODES[self._problem.states]

    def _check(self, problem: Problem) -> None:
        def refuse(wanted: str, got: object) -> ValueError:
            return ValueError(f"problem must have {wanted} for Grid, got {got}; use MonteCarlo")

        if problem.states > 2:
            raise refuse("one or two states", problem.states)
        if problem.steps is None:
            raise ValueError("problem must have an end for Grid, got steps=None; use EP")
        if not isinstance(problem.dynamics, Linear):
            raise refuse("Linear dynamics", type(problem.dynamics).__name__)
        for limit in problem.constraints:
            if not isinstance(limit, Bounds):
                raise refuse("no constraints but Bounds", type(limit).__name__)
            if limit.soft is not None and limit._involves_control:
                raise refuse("no soft limit on the controls", limit)
        if problem.control_rate_cost is not None:
            raise ValueError("problem must have no control_rate_cost for Grid; use EP")
        if not _limits_bind_one_noise(problem):
            raise refuse(
                "a single control, or two that move the states independently with a diagonal cost "
                "and a limit each,",
                f"limits on {problem.controls} others",
            )
        tables = 2 * problem.steps if problem.states == 2 else problem.steps / 4
        _checks.within_memory(
            f"a grid of {self.nodes:,} nodes over {problem.steps:,} steps",
            8 * tables * self.nodes**problem.states,
        )

    def _build(self, model: core.Problem) -> core.Controller:
        return core.grid(model, self._margin, self.nodes)

    def __repr__(self) -> str:
        return f"Grid(margin={self._margin:g})"


def _limits_bind_one_noise(problem: Problem) -> bool:
    """Whether each limit that involves the controls is an end of one of the nested integrals."""
    if problem.controls == 1:
        return True
    for limit in problem.constraints:
        if isinstance(limit, Bounds) and np.any(limit.control_matrix):
            return False
    if problem.control_limits is None:
        return True
    assert isinstance(problem.dynamics, Linear)
    inputs, weight = problem.dynamics.B, problem.control_cost.weight
    if inputs.shape[-2:] != (2, 2) or weight[..., 0, 1].any():
        return False
    response = inputs / np.sqrt(np.diagonal(weight, axis1=-2, axis2=-1))[..., None, :]
    sizes = np.linalg.norm(response, axis=-1).prod(axis=-1)
    return bool((np.abs(np.linalg.det(response)) > 1e-4 * sizes).all())
