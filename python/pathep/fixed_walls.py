"""The closed-form controller for a particle between two fixed walls."""

import numpy as np

from pathep import _checks
from pathep._native import core
from pathep.constraints import Bounds
from pathep.controller import Controller
from pathep.dynamics import Linear
from pathep.problem import Problem


class FixedWalls(Controller):
    """The continuous-time optimal control between fixed walls, applied in discrete steps.

    It is DTA-OCT in Mensink, Verbeek and Kappen, and has no margin. At a wall that control is
    infinite, so no step goes past the middle. Control limits clip it.

    Args:
        problem: One state with x[t+1] = x[t] + b (u[t] + e[t]), constant noise, a constant cost on
            u² alone, and `Bounds` that do not move.
    """

    def _check_plan(self, steps: int) -> None:
        _checks.within_memory(f"a plan of {steps:,} steps", 48 * steps)

    def _check(self, problem: Problem) -> None:
        def require(holds: object, wanted: str) -> None:
            if not holds:
                raise ValueError(f"problem must have {wanted} for FixedWalls; use Grid or EP")

        def constant(array: _checks.Array, dimensions: int) -> bool:
            return array.ndim == dimensions or bool((array == array[0]).all())

        plant, cost = problem.dynamics, problem.control_cost
        require(problem.states == problem.controls == 1, "one state and one control")
        require(problem.steps is not None, "an end")
        require(
            isinstance(plant, Linear)
            and np.all(plant.A == 1)
            and constant(plant.B, 2)
            and plant.B.all()
            and not np.any(plant.offset),
            "the dynamics dx = b u dt + noise",
        )
        require(constant(problem.noise_cov, 2), "constant noise")
        require(
            constant(cost.weight, 2) and not (cost.target.any() or cost.linear.any()),
            "a constant control cost on u² alone",
        )
        require(problem.state_cost is None and problem.end_cost is None, "no state or end cost")
        require(problem.control_rate_cost is None, "no control_rate_cost")
        for walls in problem.constraints:
            require(
                isinstance(walls, Bounds)
                and walls.soft is None
                and walls.control_matrix is None
                and walls.matrix is not None
                and walls.matrix.all()
                and constant(walls.matrix, 2)
                and constant(walls.lower, 1)
                and constant(walls.upper, 1),
                "hard walls that do not move",
            )

    def _build(self, model: core.Problem) -> core.Controller:
        return core.fixed_walls(model)

    def __repr__(self) -> str:
        return "FixedWalls()"
