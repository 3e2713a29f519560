"""PIQP and OSQP behind one interface. Each is set up once, and then gets only new vectors."""

import numpy as np
import piqp
from scipy import sparse

from bench.peers._qp import QP


class Piqp:
    """An interior-point method, which takes no warm start."""

    def __init__(self, qp: QP, tolerance: float, kkt_solver: str) -> None:
        dense = kkt_solver == "dense_cholesky"
        self._solver = piqp.DenseSolver() if dense else piqp.SparseSolver()
        settings = self._solver.settings
        settings.kkt_solver = getattr(piqp.KKTSolver, kkt_solver)
        settings.eps_abs = settings.eps_rel = tolerance
        settings.eps_duality_gap_abs = settings.eps_duality_gap_rel = tolerance
        P, E, G = (M.toarray(order="F") if dense else M for M in (qp.P, qp.E, qp.G))
        self._solver.setup(P, qp.q, E, qp.e, G, qp.g_lower, qp.g_upper, qp.lower, qp.upper)
        self._loaded = qp

    def solve(self, qp: QP, moved: np.ndarray, rates: tuple | None, _: object) -> tuple:
        """The solution and whether it converged, given `qp.by_state @ x` and u[0]'s rate bounds."""
        vectors = {}
        if qp is not self._loaded:
            self._loaded = qp
            vectors = {"c": qp.q, "h_l": qp.g_lower, "h_u": qp.g_upper}
            vectors |= {"x_l": qp.lower, "x_u": qp.upper}
        if len(qp.e):
            vectors["b"] = qp.e.copy()
            vectors["b"][: len(moved)] += moved
        else:
            vectors["c"] = qp.q + moved
        if rates is not None:
            vectors["h_l"], vectors["h_u"] = qp.g_lower.copy(), qp.g_upper.copy()
            vectors["h_l"][: len(rates[0])], vectors["h_u"][: len(rates[1])] = rates
        self._solver.update(**vectors)
        solved = self._solver.solve() == piqp.PIQP_SOLVED
        return self._solver.result.x, solved


class Osqp:
    """ADMM, started from the last step's primal and dual solution, moved on by one stage."""

    def __init__(self, qp: QP, tolerance: float, check_every: int) -> None:
        import osqp

        stages, size = qp.stages, len(qp.q) // qp.stages
        boxed = (np.isfinite(qp.lower) | np.isfinite(qp.upper)).reshape(stages, size).any(axis=0)
        self._boxed = np.tile(boxed, stages)
        blocks = [qp.E, qp.G, sparse.identity(len(qp.q), format="csr")[self._boxed]]
        stage_of_row = np.concatenate(
            [np.arange(stages).repeat(b.shape[0] // stages) for b in blocks]
        )
        self._order = np.argsort(stage_of_row, kind="stable")
        self._sides: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        interface = osqp.OSQP()
        interface.setup(
            sparse.triu(qp.P, format="csc"),
            qp.q,
            sparse.csc_matrix(sparse.vstack(blocks, format="csr")[self._order]),
            *self._bounds(qp),
            eps_abs=tolerance,
            eps_rel=tolerance,
            check_termination=check_every,
            check_dualgap=False,
            verbose=False,
        )
        # The compiled object: the Python class around it adds tens of microseconds to a solve.
        self._solver = interface._solver
        self._stages, self._loaded = stages, qp
        self._zeros = np.zeros(len(qp.q)), np.zeros(len(self._order))

    def _bounds(self, qp: QP) -> tuple[np.ndarray, np.ndarray]:
        if id(qp) not in self._sides:
            self._sides[id(qp)] = tuple(
                np.clip(np.concatenate([qp.e, rows, box[self._boxed]])[self._order], -1e30, 1e30)
                for rows, box in ((qp.g_lower, qp.lower), (qp.g_upper, qp.upper))
            )
        return self._sides[id(qp)]

    def _shifted(self, last: np.ndarray, stages: int) -> np.ndarray:
        size = len(last) // stages
        return last[size:] if stages > self._stages else np.concatenate([last[size:], last[-size:]])

    def solve(self, qp: QP, moved: np.ndarray, rates: tuple | None, last: "Osqp | None") -> tuple:
        """As `Piqp.solve`; `last` solved the step before, if there was one."""
        lower, upper = self._bounds(qp)
        states = len(moved) if len(qp.e) else 0
        if states or rates is not None:
            lower, upper = lower.copy(), upper.copy()
        if states:
            lower[:states] += moved
            upper[:states] += moved
            q = None if qp is self._loaded else qp.q
        else:
            q = qp.q + moved
        if rates is not None:
            first = slice(states, states + len(rates[0]))
            lower[first], upper[first] = np.clip(rates, -1e30, 1e30)
        elif not states and qp is self._loaded:
            lower = upper = None
        self._loaded = qp
        solver = self._solver
        solver.update_data_vec(q, lower, upper)
        if last is None:
            solver.warm_start(*self._zeros)
        else:
            found, stages = last._solver.solution, last._stages
            solver.warm_start(self._shifted(found.x, stages), self._shifted(found.y, stages))
        solver.solve()
        return solver.solution.x, solver.info.status_val == 1
