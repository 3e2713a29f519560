"""Tightened linear MPC through DAQP, from Python, with all that can be worked out beforehand.

It returns the LQR control at once when that breaks no bound. A warm start keeps the working set
and its factors, shifts the set by a stage, or is cold.
"""

import daqp
import numpy as np

import pathep as pe
from bench._timing import step_seconds
from bench.peers._condensed import Condensed, Window, windows

WARM_STARTS = "keep", "shift", "cold"
TOLERANCE = 1e-4
ACTIVE, LOWER, SOFT = 1, 2, 8  # DAQP's flags
_AROUND_ZERO = np.array([-1e-300, 1e-300])


def senses(matrices: Condensed) -> np.ndarray:
    return np.where(matrices.softness > 0, SOFT, 0).astype(np.intc)


class _Solver:
    def __init__(self, window: Window) -> None:
        matrices = window.matrices
        rows, size = matrices.M.shape
        self.vector = window.constants.copy()  # DAQP reads its bounds from here
        self.upper, self.lower, self.control = np.split(self.vector, [rows, 2 * rows])
        self.idle, self.guess = senses(matrices), senses(matrices)
        self.model = daqp.Model()
        self.model.settings = {"primal_tol": TOLERANCE}
        self.model.setup(np.eye(size), None, matrices.M, self.upper, self.lower, self.idle)
        self.model.soft_weights(matrices.softness, matrices.softness)
        # A row's flags for a negative, zero and positive multiplier.
        by_sign = self.idle[:, None] + np.outer(matrices.movable, [ACTIVE + LOWER, 0, ACTIVE])
        self.flags, self.places = by_sign.astype(np.intc).ravel(), 3 * np.arange(rows)
        self.rows_a_stage = len(matrices.plant.C)


class DaqpMPC:
    def __init__(self, setup: list[Window], warm_start: str = "keep") -> None:
        self.name = f"DAQP, {warm_start}"
        self.unsolved = 0
        self._keeps, self._shifts = warm_start == "keep", warm_start == "shift"
        plant = setup[0].matrices.plant
        self._controls, self._has_moves = plant.problem.controls, plant.has_moves
        solvers: dict[Condensed, _Solver] = {}
        self._steps = []
        for window in setup:
            matrices = window.matrices
            if matrices not in solvers:
                solvers[matrices] = _Solver(window)
            own = solvers[matrices]
            parts = own.vector, own.upper, own.lower, own.control, own.model, own
            self._steps.append((window.constants, matrices.by_state.dot, matrices.gain.dot, *parts))
        self._known = np.zeros(plant.known)
        self._state, self._previous = np.split(self._known, [plant.problem.states])
        if self._has_moves:
            self.control = self._control_after_previous
        self.reset()

    def reset(self) -> None:
        self._last = self._info = None
        self._known[:] = 0

    def _control_after_previous(self, x: np.ndarray, t: int) -> np.ndarray:
        self._state[:] = x
        self._previous[:] = control = DaqpMPC.control(self, self._known, t)
        return control

    def control(self, x: np.ndarray, t: int) -> np.ndarray:
        constants, by_state, gain, vector, upper, lower, control, model, own = self._steps[t]
        by_state(x, vector)
        vector += constants
        if upper[upper.argmin()] >= 0 >= lower[lower.argmax()]:
            self._last = None
            return control.copy()
        if self._keeps and self._last is model:
            model.update(None, None, None, upper)
        elif self._last is None or not (self._keeps or self._shifts):
            model.update(None, None, None, upper, None, own.idle)
        else:
            multipliers = self._info["lam"][own.rows_a_stage :][: len(own.idle)]
            signs, count = _AROUND_ZERO.searchsorted(multipliers), len(multipliers)
            signs += own.places[:count]
            own.flags.take(signs, None, own.guess[:count], "clip")
            own.guess[count:] = own.idle[count:]
            model.update(None, None, None, upper, None, own.guess)
        solution, _, flag, self._info = model.solve()
        self._last = model
        if flag < 0:
            self.unsolved, self._last = self.unsolved + 1, None
        return control + gain(solution[: self._controls])


def quickest(controller: pe.EP, path: np.ndarray) -> DaqpMPC:
    """With the controller's back-offs, and the warm start that is quickest along the states."""
    controller.reset()
    controller.control(path[0], 0)
    setup = windows(controller, len(path))
    peers = [DaqpMPC(setup, start) for start in WARM_STARTS]
    return min(peers, key=lambda peer: step_seconds(peer, [path, path]).mean())
