"""Nonlinear MPC through CasADi and fatrop, as a controller for `pathep.simulate`."""

from collections.abc import Callable
from typing import Any

import casadi
import numpy as np
from numpy.typing import ArrayLike


class FatropMPC:
    """Multiple shooting with soft limits, warm-started from the shifted last solution.

    The functions take CasADi symbols; p is the row of `parameters` for that step. The solver of
    each horizon is built at its first use, and kept.

    Args:
        dynamics: (x, u) to the next state.
        stage_cost: (x, u, p) to a cost.
        end_cost: (x, p) to a cost.
        limits: (x, u, p) to a vector that should not be negative. At the last state u is 0.
        states: n.
        controls: m.
        horizon: The steps to look ahead.
        steps: The length of the task, if the horizon is to shrink toward its end.
        weight: A stage is charged ½ `weight` × its largest violation².
        guess: (x, horizon) to the states (horizon + 1, n) and the controls (horizon, m) that an
            episode's first solve starts from.
        control_limits: Hard ones, as (lower, upper).
        parameters: The guessed states (horizon + 1, n) to an array (horizon + 1, k).
        jit: Whether to compile the functions, which takes seconds for each horizon.
        options: For fatrop.
    """

    def __init__(
        self,
        dynamics: Callable[..., Any],
        stage_cost: Callable[..., Any],
        end_cost: Callable[..., Any],
        limits: Callable[..., Any],
        *,
        states: int,
        controls: int,
        horizon: int,
        steps: int | None = None,
        weight: float,
        guess: Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]],
        control_limits: tuple[ArrayLike, ArrayLike] | None = None,
        parameters: Callable[[np.ndarray], np.ndarray] = lambda states: states[:, :0],
        jit: bool = False,
        **options: Any,
    ) -> None:
        self._functions = dynamics, stage_cost, end_cost, limits
        self._n, self._m, self._horizon, self._steps = states, controls, horizon, steps
        self._weight, self._guess, self._control_limits = weight, guess, control_limits
        self._parameters, self._jit = parameters, jit
        self._options = {"print_level": 0, "tol": 1e-3, "mu_init": 1e-3, "max_iter": 100} | options
        self._solvers: dict[int, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {}
        self.reset()

    def reset(self) -> None:
        self._stages: np.ndarray | None = None  # a row per stage: x, u and the violation

    def control(self, x: np.ndarray, t: int) -> np.ndarray:
        n, m = self._n, self._m
        horizon = self._horizon if self._steps is None else min(self._horizon, self._steps - t)
        if self._stages is None:
            stages = np.zeros((horizon + 1, n + m + 1))
            stages[:, :n], stages[:-1, n:-1] = self._guess(x, horizon)
        elif len(self._stages) > horizon + 1:
            stages = self._stages[-horizon - 1 :]
        else:
            stages = np.vstack([self._stages[1:], 2 * self._stages[-1] - self._stages[-2]])
            stages[-2:, n:] = self._stages[-2:, n:]
        stages[0, :n] = x
        parameters = self._parameters(stages[:, :n])
        if horizon not in self._solvers:
            self._solvers[horizon] = self._build(horizon, parameters.shape[1])
        self._stages = self._solvers[horizon](stages, np.concatenate([x, parameters.ravel()]))
        return self._stages[0, n:-1].copy()

    def _build(self, horizon: int, size: int) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        dynamics, stage_cost, end_cost, limits = self._functions
        n, m = self._n, self._m
        stages, start = casadi.SX.sym("stages", n + m + 1, horizon + 1), casadi.SX.sym("start", n)
        parameters = casadi.SX.sym("p", size, horizon + 1)
        cost, rows = 0, []  # fatrop wants each stage's gap first, and then its limits
        for k in range(horizon + 1):
            x, u, violation, p = stages[:n, k], stages[n:-1, k], stages[-1, k], parameters[:, k]
            cost += self._weight / 2 * violation**2
            if k < horizon:
                cost += stage_cost(x, u, p)
                rows.append((stages[:n, k + 1] - dynamics(x, u), 0, 0))
                if self._control_limits is not None:
                    rows.append((u, *self._control_limits))
            else:
                cost += end_cost(x, p) + casadi.sumsqr(u)
            if k == 0:
                rows.append((x - start, 0, 0))
            rows.append((limits(x, u * (k < horizon), p) + violation, 0, np.inf))
        lower, upper = (
            np.concatenate(
                [np.broadcast_to(row[side], row[0].numel()) for row in rows], dtype=float
            )
            for side in (1, 2)
        )
        program = {
            "x": casadi.vec(stages),
            "p": casadi.vertcat(start, casadi.vec(parameters)),
            "f": cost,
            "g": casadi.vertcat(*(row[0] for row in rows)),
        }
        settings = {
            "structure_detection": "auto",
            "equality": (lower == upper).tolist(),
            "fatrop": self._options,
            "print_time": False,
            "calc_lam_p": False,
            "jit": self._jit,
            "jit_options": {"flags": ["-O1"]},
        }
        buffer, solve = casadi.nlpsol("mpc", "fatrop", program, settings).buffer()
        free = np.full(stages.numel(), np.inf)
        inputs = [0 * np.sign(free), np.zeros(program["p"].numel()), -free, free, lower, upper]
        solution = np.zeros(stages.numel())
        for index, array in enumerate(inputs):
            buffer.set_arg(index, memoryview(array))
        buffer.set_res(0, memoryview(solution))

        def call(guess: np.ndarray, values: np.ndarray, _keep: object = buffer) -> np.ndarray:
            inputs[0][:], inputs[1][:] = guess.ravel(), values
            solve()
            return solution.reshape(guess.shape).copy()

        return call
