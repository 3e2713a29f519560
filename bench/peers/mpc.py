"""Tightened MPC with soft bounds for a linear `Problem`, through PIQP, which is also an oracle.

mpc = TightenedMPC(problem, shift=0.35, weight=300)
pathep.simulate(mpc, x0, plant=problem)
"""

from collections import deque

import numpy as np
import piqp
from numpy.typing import ArrayLike

import pathep as pe
from bench.peers import _qp


class _Piqp:
    """It is set up once, and then gets only new vectors."""

    def __init__(self, qp: _qp.QP, tolerance: float) -> None:
        self._solver = piqp.SparseSolver()
        settings = self._solver.settings
        settings.eps_abs = settings.eps_rel = tolerance
        settings.eps_duality_gap_abs = settings.eps_duality_gap_rel = tolerance
        self._solver.setup(qp.P, qp.q, qp.E, qp.e, qp.G, qp.g_lower, qp.g_upper, qp.lower, qp.upper)
        self._loaded = qp

    def solve(self, qp: _qp.QP, x: np.ndarray, rates: tuple | None) -> tuple[np.ndarray, bool]:
        """The solution and whether it converged, given the state and u[0]'s rate bounds."""
        vectors = {"b": qp.e.copy()}
        vectors["b"][: len(x)] += qp.by_state @ x
        if qp is not self._loaded:
            self._loaded = qp
            vectors |= {"c": qp.q, "h_l": qp.g_lower, "h_u": qp.g_upper}
            vectors |= {"x_l": qp.lower, "x_u": qp.upper}
        if rates is not None:
            vectors["h_l"], vectors["h_u"] = qp.g_lower.copy(), qp.g_upper.copy()
            vectors["h_l"][: len(rates[0])], vectors["h_u"][: len(rates[1])] = rates
        self._solver.update(**vectors)
        solved = self._solver.solve() == piqp.PIQP_SOLVED
        return self._solver.result.x, solved


class TightenedMPC:
    """Moves each bound inward by `shift`, and charges ½ `weight` × violation² a step.

    Control limits and rate limits are hard. With a delay, it plans from the state that the controls
    on their way lead to. The solver of each step is built at its first use, and kept.

    Args:
        problem: With `Linear` dynamics, `Bounds` and `Quadratic` costs.
        shift: A number, (rows,), or (steps ahead, rows or 1) with its last row held. The rows are
            those of all the constraints, in order. No bound moves past the middle of its interval.
        weight: A number or (rows,). `numpy.inf` makes all the bounds hard.
        reserve: The share of each control limit that the plan leaves to feedback from ten steps
            ahead; nearer steps leave proportionally less.
        horizon: The steps to look ahead; by default all that remain.
        tolerance: The solver's absolute and relative tolerance.
    """

    def __init__(
        self,
        problem: pe.Problem,
        shift: ArrayLike = 0.0,
        weight: ArrayLike = 1e3,
        *,
        reserve: float = 0.0,
        horizon: int | None = None,
        tolerance: float = 1e-4,
    ) -> None:
        self.unsolved = 0  # the calls at which the solver did not converge
        self._problem, self._tolerance = problem, tolerance
        self._tightening = _qp.Tightening(np.asarray(shift), np.asarray(weight), reserve)
        self._horizon = horizon or problem.steps
        self._end = problem.steps or np.inf
        self._controls, self._delay = problem.controls, problem.delay
        self._windows: dict[int, tuple[_qp.QP, _Piqp]] = {}
        self._latest: tuple[_qp.QP, _Piqp] | None = None
        self.reset()

    def reset(self) -> None:
        self._sent = deque([np.zeros(self._controls)] * self._delay, maxlen=self._delay + 1)

    def control(self, x: np.ndarray, t: int) -> np.ndarray:
        if self._delay:
            x, t = self._predicted(x, t), t + self._delay
            if t >= self._end:
                self._sent.append(self._sent[-1])
                return self._sent[-1]
        qp, solver = self._windows.get(t) or self._prepare(t)
        m, rates = self._controls, None
        if self._problem.control_rate_limits is not None:
            rates = np.full(m, -_qp.FAR), np.full(m, _qp.FAR)
            if self._sent:
                rates = self._sent[-1] + qp.g_lower[:m], self._sent[-1] + qp.g_upper[:m]
        solution, solved = solver.solve(qp, x, rates)
        self.unsolved += not solved
        self._sent.append(solution[:m].copy())
        return self._sent[-1]

    def _predicted(self, x: np.ndarray, t: int) -> np.ndarray:
        plant, steps = self._problem.dynamics, np.arange(t, t + self._delay)
        stages = (
            _qp.at(plant.A, steps, 2),
            _qp.at(plant.B, steps, 2),
            _qp.at(plant.offset, steps, 1),
        )
        for A, B, offset, u in zip(*stages, list(self._sent)[-self._delay :], strict=True):
            x = A @ x + B @ u + offset
        return x

    def _prepare(self, t: int) -> tuple[_qp.QP, _Piqp]:
        steps = np.arange(t, min(t + self._horizon, self._end), dtype=int)
        qp = _qp.build(self._problem, steps, self._tightening)
        if self._latest is None or not _same_matrices(qp, self._latest[0]):
            self._latest = qp, _Piqp(qp, self._tolerance)
        else:
            qp.P, qp.E, qp.G = self._latest[0].P, self._latest[0].E, self._latest[0].G
        self._windows[t] = qp, self._latest[1]
        return self._windows[t]


def _same_matrices(a: _qp.QP, b: _qp.QP) -> bool:
    return a.stages == b.stages and not ((a.P != b.P).nnz or (a.E != b.E).nnz or (a.G != b.G).nnz)
