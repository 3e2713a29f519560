"""A small linear problem with no noise as one dense QP in its controls, for PIQP."""

import numpy as np
import piqp

import pathep as pe


class DenseQP:
    """Every term is a residual `matrix @ controls + offset`. A and B must be constant in time."""

    def __init__(self, problem: pe.Problem, x0: np.ndarray, previous: np.ndarray | None = None):
        plant, steps, m = problem.dynamics, problem.steps, problem.controls
        # Each of these maps (controls, 1) to its value at every step.
        controls = np.eye(steps * m, steps * m + 1).reshape(steps, m, -1)
        one = np.eye(steps * m + 1)[-1]
        states = [np.outer(x0, one)]
        for u in controls:
            states.append(plant.A @ states[-1] + plant.B @ u + np.outer(plant.offset, one))
        states = np.array(states[1:])
        first = [] if previous is None else [np.outer(previous, one)]
        moves = np.diff([*first, *controls], axis=0)

        self._one, self._shape = one, (steps, m)
        self._squares, self._linear = [], 0 * one
        self._add_cost(problem.control_cost, controls)
        self._add_cost(problem.state_cost, states)
        self._add_cost(problem.end_cost, states[-1:])
        if problem.control_rate_cost is not None:
            self._add_cost(pe.Quadratic(problem.control_rate_cost), moves)

        self._sides = []  # each is (residuals that must not be positive, their prices)
        for limits, values in (
            (problem.control_limits, controls),
            (problem.control_rate_limits, moves),
        ):
            if limits is not None:
                self._add_limit(values, *limits, np.inf)
        for bounds in problem.constraints:
            values = bounds.matrix @ states
            if bounds.control_matrix is not None:
                values = values + bounds.control_matrix @ controls
            self._add_limit(
                values, bounds.lower, bounds.upper, np.inf if bounds.soft is None else bounds.soft
            )

    def _add_cost(self, cost: pe.Quadratic | None, values: np.ndarray) -> None:
        if cost is None:
            return
        eigenvalues, vectors = np.linalg.eigh(cost.weight)
        root = (vectors * np.sqrt(eigenvalues.clip(0))).T
        self._squares.extend(root @ (values - cost.target[..., None] * self._one))
        self._linear = self._linear + (cost.linear[..., None] * values).sum(axis=(0, 1))

    def _add_limit(self, values: np.ndarray, lower: np.ndarray, upper: np.ndarray, price) -> None:
        for sign, bound in (-1, lower), (1, upper):
            bounds, prices = (np.broadcast_to(a, values.shape[:2]) for a in (bound, price))
            kept = np.isfinite(bounds)
            self._sides.append(
                (sign * (values[kept] - np.outer(bounds[kept], self._one)), prices[kept])
            )

    def _all_sides(self) -> tuple[np.ndarray, np.ndarray]:
        empty = np.zeros((0, len(self._one))), np.zeros(0)
        rows, prices = zip(empty, *self._sides, strict=True)
        return np.vstack(rows), np.concatenate(prices)

    def cost(self, controls: np.ndarray) -> float:
        """With the prices of the soft limits; the hard ones are not looked at."""
        point, (rows, prices) = np.r_[np.ravel(controls), 1], self._all_sides()
        soft = np.isfinite(prices)
        squares = np.square(np.vstack(self._squares) @ point).sum() / 2
        return squares + self._linear @ point + prices[soft] @ (rows[soft] @ point).clip(0)

    def solve(self, unit_cost: float = 1, tolerance: float = 1e-10) -> np.ndarray | None:
        """The controls, (steps, m); None if PIQP could not solve it. The unit only scales it."""
        squares, (rows, prices) = np.vstack(self._squares) / np.sqrt(unit_cost), self._all_sides()
        soft = np.isfinite(prices)
        size, terms = len(self._one) - 1, len(squares)
        # Each residual is a variable, so that weights far apart are never added.
        norms = np.linalg.norm(squares, axis=1).clip(1)[:, None]
        solver = piqp.DenseSolver()
        solver.settings.eps_abs = solver.settings.eps_rel = tolerance
        solver.setup(
            P=np.diag(np.r_[np.zeros(size + soft.sum()), np.ones(terms)]).T,
            c=np.r_[self._linear[:-1], prices[soft], np.zeros(terms)] / unit_cost,
            A=np.asfortranarray(
                np.c_[squares[:, :-1], np.zeros((terms, soft.sum())), -np.eye(terms)] / norms
            ),
            b=-squares[:, -1] / norms[:, 0],
            G=np.asfortranarray(
                np.c_[rows[:, :-1], -np.eye(len(rows))[:, soft], np.zeros((len(rows), terms))]
            ),
            h_u=-rows[:, -1],
            x_l=np.r_[np.full(size, -np.inf), np.zeros(soft.sum()), np.full(terms, -np.inf)],
        )
        solved = solver.solve() == piqp.PIQP_SOLVED
        return solver.result.x[:size].reshape(self._shape).copy() if solved else None
