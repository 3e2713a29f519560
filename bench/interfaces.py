"""Every call of an EP controller, and each way to give a plant, on generated problems.

The peer is DAQP, as in `bench.control`, on up to 100 steps. It is given its bounds beforehand, so
its step also stands beside `update`.
"""

import pickle
import warnings
from collections.abc import Iterator
from functools import partial

import casadi
import numba
import numpy as np

import pathep as pe
from bench._parts import run_parts
from bench._timing import duration, print_table, seconds_per_call, step_seconds, visited_states
from bench.peers.daqp_mpc import quickest
from bench.problems import corridor

SIZES = (1, 10), (3, 100), (7, 30), (7, 1000), (13, 100), (25, 30), (48, 30)
BUDGET = 0.05  # seconds for each figure


def _episode(controller: pe.EP, task: pe.Task) -> list[np.ndarray]:
    steps = min(task.problem.steps, 30)
    return visited_states(
        pe.simulate(controller, task.x0, episodes=1, seed=1, steps=steps, paths=True)
    )


def _calls(states: int, steps: int) -> list[object]:
    task = corridor(states, steps=steps, seed=1)
    problem, x0 = task.problem, task.x0
    controller, time = pe.EP(problem), partial(seconds_per_call, budget=BUDGET)
    paths = _episode(controller, task)
    peer = quickest(controller, paths[0]) if steps <= 100 else None
    ours, theirs = (
        np.median([step_seconds(each, paths) for _ in range(3)], axis=0)
        for each in (controller, peer or controller)
    )

    def update_and_control() -> None:
        controller.update(constraints=problem.constraints)
        controller.control(x0, 0)

    episodes = max(1, 1000 // (states * steps))
    run = partial(pe.simulate, controller, x0, episodes=episodes, seed=0, threads=1)
    times = [
        time(problem.replace),
        time(partial(pe.EP, problem)),
        time(partial(controller.plan, x0)),
        time(lambda: pickle.loads(pickle.dumps(controller))),
        time(run) / episodes / steps,
    ]
    beside = [
        (ours[0], theirs[0]),
        (ours[1:].mean(), theirs[1:].mean()),
        (time(update_and_control), theirs[1:].mean()),
    ]
    with_ratios = [
        duration(own) + (f" ({other / own:.2g}×)" if peer else "") for own, other in beside
    ]
    return [f"{states} / {steps:,}", *map(duration, times), *with_ratios]


def calls() -> None:
    header = ["States / steps", "`Problem`", "`EP`", "`plan`", "Pickle", "`simulate`, a step"]
    header += ["Cold `control`", "Warm `control`", "`update` and `control`"]
    print_table("Each call (and the peer's time over ours)", header, (_calls(*s) for s in SIZES))


def _routes(plant: pe.Linear) -> Iterator[pe.Nonlinear]:
    """x' = A x + B u − 0.02 tanh x, as NumPy, NumPy with a Jacobian, CasADi and numba."""
    A, B, n, m = plant.A.copy(), plant.B.copy(), plant.states, plant.controls

    def step(x: np.ndarray, u: np.ndarray) -> np.ndarray:
        return x @ A.T + u @ B.T - 0.02 * np.tanh(x)

    def jacobian(x: np.ndarray, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return A - 0.02 * np.eye(n) / np.cosh(x[:, None]) ** 2, B

    @numba.cfunc(numba.void(*3 * [numba.types.CPointer(numba.float64)]))
    def compiled(x: np.ndarray, u: np.ndarray, out: np.ndarray) -> None:
        for i in range(n):
            total = -0.02 * np.tanh(x[i])
            for j in range(n):
                total += A[i, j] * x[j]
            for j in range(m):
                total += B[i, j] * u[j]
            out[i] = total

    x, u = casadi.SX.sym("x", n), casadi.SX.sym("u", m)
    yield pe.Nonlinear(step, n, m)
    yield pe.Nonlinear(step, n, m, jacobian=jacobian)
    yield pe.Nonlinear(casadi.Function("f", [x, u], [A @ x + B @ u - 0.02 * casadi.tanh(x)]), n, m)
    yield pe.Nonlinear(compiled, n, m)


def _plants(states: int) -> list[object]:
    task = corridor(states, steps=30, seed=1)
    row: list[object] = [states]
    for dynamics in (task.problem.dynamics, *_routes(task.problem.dynamics)):
        controller = pe.EP(task.problem.replace(dynamics=dynamics))
        paths = _episode(controller, task)
        times = np.median([step_seconds(controller, paths) for _ in range(3)], axis=0)
        row.append(f"{duration(np.median(times))} / {duration(times[0])}")
    return row


def plants() -> None:
    header = ["States", "Linear", "NumPy", "NumPy with a Jacobian", "CasADi", "numba"]
    print_table("`control` over 30 steps, median / cold", header, map(_plants, (1, 3, 7, 13, 25)))


def main() -> None:
    warnings.simplefilter("ignore", pe.SolveWarning)  # a step that fails is timed like any other
    run_parts(__doc__, calls, plants)


if __name__ == "__main__":
    main()
