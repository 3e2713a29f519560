"""Tightened MPC with soft bounds for a linear `Problem`, through PIQP or OSQP.

    mpc = TightenedMPC(problem, shift=0.35, weight=300)
    pathep.simulate(mpc, x0, plant=problem)

`fastest` tries every formulation and back end on given states, and keeps the quickest.
"""

from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import pathep as pe
from bench._timing import step_seconds
from bench.peers import _qp
from bench.peers._qp_solvers import Osqp, Piqp

SOLVERS = {
    "PIQP sparse": partial(Piqp, kkt_solver="sparse_ldlt"),
    "PIQP sparse, reduced": partial(Piqp, kkt_solver="sparse_ldlt_cond"),
    "PIQP multistage": partial(Piqp, kkt_solver="sparse_multistage"),
    "PIQP dense": partial(Piqp, kkt_solver="dense_cholesky"),
    "OSQP": partial(Osqp, check_every=5),
}
SETUPS = [
    *((solver, form) for solver in SOLVERS if solver != "PIQP dense" for form in ("box", "slack")),
    ("PIQP dense", "condensed"),
    ("OSQP", "condensed"),
]
_LARGEST_CONDENSED = 400  # variables; a dense factorisation is far behind by then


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
        solver: A key of `SOLVERS`.
        form: "box", "slack" or "condensed"; see `_qp`.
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
        solver: str = "PIQP sparse",
        form: str = "box",
        tolerance: float = 1e-4,
    ) -> None:
        if form == "condensed" and np.isinf(weight).any():
            raise ValueError("weight must be finite in the condensed form")
        self.name = f"{solver}, {form} form"
        self.unsolved = 0  # the calls at which the solver did not converge
        self._problem, self._form = problem, form
        self._tightening = _qp.Tightening(np.asarray(shift), np.asarray(weight), reserve)
        self._horizon = horizon or problem.steps
        self._end = problem.steps or np.inf
        self._make_solver = partial(SOLVERS[solver], tolerance=tolerance)
        self._controls, self._delay = problem.controls, problem.delay
        self._windows: dict[int, tuple[_qp.QP, Any]] = {}
        self._latest: tuple[_qp.QP, Any] | None = None
        self.reset()

    def reset(self) -> None:
        self._last_solver, self._last_step = None, -2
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
        last = self._last_solver if t == self._last_step + 1 else None
        solution, solved = solver.solve(qp, qp.by_state @ x, rates, last)
        self._last_solver, self._last_step = solver if solved else None, t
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

    def _prepare(self, t: int) -> tuple[_qp.QP, Any]:
        steps = np.arange(t, min(t + self._horizon, self._end), dtype=int)
        qp = _qp.build(self._problem, steps, self._tightening, self._form)
        if self._latest is None or not _same_matrices(qp, self._latest[0]):
            self._latest = qp, self._make_solver(qp)
        else:
            qp.P, qp.E, qp.G = self._latest[0].P, self._latest[0].E, self._latest[0].G
        self._windows[t] = qp, self._latest[1]
        return self._windows[t]


def _same_matrices(a: _qp.QP, b: _qp.QP) -> bool:
    return a.stages == b.stages and not ((a.P != b.P).nnz or (a.E != b.E).nnz or (a.G != b.G).nnz)


def ranked(
    problem: pe.Problem, paths: Sequence[np.ndarray], *arguments: Any, **options: Any
) -> list[tuple[float, TightenedMPC]]:
    """Each setup with its median time per step along the paths of states, the quickest first."""
    rows = sum(bounds.lower.shape[-1] for bounds in problem.constraints)
    variables = (problem.controls + rows) * (options.get("horizon") or problem.steps)
    timed = []
    for solver, form in SETUPS:
        if form != "condensed" or variables <= _LARGEST_CONDENSED:
            mpc = TightenedMPC(problem, *arguments, solver=solver, form=form, **options)
            step_seconds(mpc, [max(paths, key=len)])  # builds the solvers
            timed.append((float(np.median(step_seconds(mpc, paths))), mpc))
    return sorted(timed, key=lambda entry: entry[0])


def fastest(
    problem: pe.Problem, paths: Sequence[np.ndarray], *arguments: Any, **options: Any
) -> TightenedMPC:
    """The quickest setup along the paths of states. The other arguments are `TightenedMPC`'s."""
    return ranked(problem, paths, *arguments, **options)[0][1]
