"""Linear MPC as the least-distance problem that DAQP solves fastest.

With u[k] = K[k] s[k] + feedforward[k] + G[k] v[k], and K the Riccati gains, the cost is ½ |v|² and
the limited rows are M v + S s + constant. The state s is (x, u, u's move), so that every limit is a
row of it; only x, and u where moves matter, are needed on line.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

import pathep as pe
from bench.peers._qp import at
from pathep._native import core

FAR = 1e30  # DAQP's infinity
SOFTNESS = 1e-4  # of a soft row, over that which the cost alone gives it
SAME_END_COST = 0.01  # steps whose costs past the horizon differ by less share one problem
SETTLING_STEPS = 300  # of that cost, for a problem with no end


class Lifted:
    """A problem on s, with constant matrices, and the back-offs that `controller` last used."""

    def __init__(self, controller: pe.EP) -> None:
        self.problem = problem = controller.problem
        n, m, plant = problem.states, problem.controls, problem.dynamics
        self.has_moves = problem.control_rate_limits is not None or np.any(
            problem.control_rate_cost
        )
        self.known = n + m * bool(self.has_moves)
        self.A = scipy.linalg.block_diag(plant.A, -np.eye(2 * m, k=-m))
        self.B = np.vstack([plant.B, np.eye(m), np.eye(m)])
        self.Q = self._weight(problem.state_cost)
        if problem.control_rate_cost is not None:
            self.Q[-m:, -m:] = problem.control_rate_cost
        self.R = problem.control_cost.weight
        curvature = self.R + self.B.T @ self.Q @ self.B
        if np.linalg.eigvalsh(curvature).min() <= 0:  # a price alone
            lower, upper = (at(side, np.zeros(1, int), 1)[0] for side in problem.control_limits)
            prices = np.abs(np.atleast_2d(problem.control_cost.linear)).max()
            self.R = self.R + np.diag(1e-3 * prices / (upper - lower))

        self._limits, rows, soft = [], [], []
        for limits, first in (problem.control_limits, n), (problem.control_rate_limits, n + m):
            if limits is not None:
                self._limits.append(limits)
                rows.append(np.eye(m, n + 2 * m, k=first))
                soft += [first > n] * m
        for bounds in problem.constraints:
            on_control = np.zeros((len(bounds.matrix), 2 * m))
            if bounds.control_matrix is not None:
                on_control[:, :m] = bounds.control_matrix
            self._limits.append((bounds.lower, bounds.upper))
            rows.append(np.hstack([bounds.matrix, on_control]))
            soft += [True] * len(on_control)
        self.C, self.soft = np.vstack(rows), np.array(soft)

        directions, table = core.back_offs(controller._native)
        along = self.C @ directions.T
        lengths = np.linalg.norm(directions, axis=1)
        ours = np.abs(along / lengths).argmax(axis=1)
        scales = np.abs(along[range(len(ours)), ours]) / lengths[ours] ** 2
        self._back_offs = table[:, ours] * scales

    def _weight(self, cost: pe.Quadratic | None) -> np.ndarray:
        n, weight = self.problem.states, np.zeros_like(self.A)
        if cost is not None:
            weight[:n, :n] = cost.weight
        return weight

    def _padded(self, vector: np.ndarray) -> np.ndarray:
        return np.r_[vector, np.zeros(2 * self.problem.controls)]

    def end_cost(self) -> tuple[np.ndarray, np.ndarray]:
        cost = self.problem.end_cost
        return self._weight(cost), self._padded(_slope(cost, 0, self.problem.states))

    def gains(self, later: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """K, G and the matrix of the cost a step earlier, from that of the steps after the next."""
        P = self.Q + later
        G = np.linalg.inv(np.linalg.cholesky(self.R + self.B.T @ P @ self.B)).T
        K = -G @ G.T @ self.B.T @ P @ self.A
        earlier = self.A.T @ P @ (self.A + self.B @ K)
        return K, G, (earlier + earlier.T) / 2

    def slopes(
        self, step: int, later: np.ndarray, slope: np.ndarray, K: np.ndarray, G: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The feedforward, and the slope of that cost a step earlier."""
        problem = self.problem
        slope = slope + self._padded(_slope(problem.state_cost, step, problem.states))
        slope += (self.Q + later) @ self.offset(step)
        on_control = _slope(problem.control_cost, step, problem.controls) + self.B.T @ slope
        return -G @ (G.T @ on_control), self.A.T @ slope + K.T @ on_control

    def offset(self, step: int) -> np.ndarray:
        return self._padded(at(self.problem.dynamics.offset, step, 1))

    def bounds(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = (
            np.hstack([at(pair[side], steps, 1) for pair in self._limits]) for side in (0, 1)
        )
        back_offs = np.minimum(at(self._back_offs, steps - steps[0], 1), 0.49 * (upper - lower))
        return (lower + back_offs).ravel(), (upper - back_offs).ravel()


def _slope(cost: pe.Quadratic | None, step: int, size: int) -> np.ndarray:
    if cost is None:
        return np.zeros(size)
    return at(cost.linear, step, 1) - cost.weight @ at(cost.target, step, 1)


class Condensed:
    """The matrices of a window with so many stages, and with the cost ½ sᵀ `end` s after them."""

    def __init__(self, plant: Lifted, end: np.ndarray, stages: int) -> None:
        self.plant, self.end, self.stages = plant, end, []
        for _ in range(stages):
            K, G, earlier = plant.gains(end)
            self.stages.insert(0, (end, K, G))
            end = earlier
        (size, m), known = plant.B.shape, plant.known
        state, rows = np.eye(size, known + stages * m), []
        state[known:] = 0
        for k, (_, K, G) in enumerate(self.stages):
            control = K @ state
            control[:, known + k * m : known + (k + 1) * m] += G
            state = plant.A @ state + plant.B @ control
            rows.append(plant.C @ state)
        rows = np.vstack(rows)
        self.M, self.gain = np.ascontiguousarray(rows[:, known:]), self.stages[0][2].copy()
        # What the state adds to the upper bounds, the lower ones and the first control.
        S = rows[:, :known]
        self.by_state = np.asfortranarray(np.vstack([-S, -S, self.stages[0][1][:, :known]]))
        variances = (self.M**2).sum(axis=1)
        largest = np.tile(variances.reshape(stages, -1).max(axis=0), stages)
        self.movable = variances > 1e-8 * largest
        self.softness = SOFTNESS * variances * np.tile(plant.soft, stages) * self.movable

    def serves(self, end: np.ndarray, stages: int) -> bool:
        """With no cost on the state, a shorter window is the start of a longer one."""
        is_free = not (self.plant.Q.any() or self.end.any())
        fits = stages == len(self.stages) or (is_free and stages > 0.7 * len(self.stages))
        scales = np.sqrt(np.abs(np.diag(end)))
        return fits and (np.abs(end - self.end) <= SAME_END_COST * np.outer(scales, scales)).all()

    def constants(self, steps: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """The upper and lower bounds of M v, and the first control at v = 0, all for s = 0."""
        plant, feedforwards = self.plant, []
        for step, (later, K, G) in reversed(list(zip(steps, self.stages, strict=False))):
            feedforward, slope = plant.slopes(step, later, slope, K, G)
            feedforwards.insert(0, feedforward)
        state, rows = np.zeros(len(plant.A)), []
        for step, (_, K, _), feedforward in zip(steps, self.stages, feedforwards, strict=False):
            state = plant.A @ state + plant.B @ (K @ state + feedforward) + plant.offset(step)
            rows.append(plant.C @ state)
        free = np.concatenate(rows)
        sides = np.full((2, len(self.M)), [[-FAR], [FAR]])
        sides[:, : len(free)] = np.clip(plant.bounds(steps) - free, -FAR, FAR)
        sides[:, ~self.movable] = [[-FAR], [FAR]]
        return np.r_[sides[1], sides[0], feedforwards[0]]


@dataclass(frozen=True)
class Window:
    matrices: Condensed
    constants: np.ndarray


def windows(controller: pe.EP, steps: int) -> list[Window]:
    """The problem of each of the first steps, for a plant and weights that are constant in time."""
    plant, problem = Lifted(controller), controller.problem
    horizon = controller.horizon or problem.steps
    last = problem.steps or steps + horizon + SETTLING_STEPS
    to_go = {last: plant.end_cost()}
    for step in reversed(range(min(horizon, last), last)):
        K, G, earlier = plant.gains(to_go[step + 1][0])
        to_go[step] = earlier, plant.slopes(step, *to_go[step + 1], K, G)[1]
    found: list[Window] = []
    for first in range(steps):
        end = min(first + horizon, last)
        has_own_end = problem.steps is None and problem.end_cost is not None
        weight, slope = to_go[last if has_own_end else end]
        if found and found[-1].matrices.serves(weight, end - first):
            matrices = found[-1].matrices
            slope = matrices.end @ np.linalg.pinv(weight, hermitian=True) @ slope + (
                slope - weight @ np.linalg.pinv(weight, hermitian=True) @ slope
            )  # the same minimum
        else:
            matrices = Condensed(plant, weight, end - first)
        found.append(Window(matrices, matrices.constants(np.arange(first, end), slope)))
    return found
