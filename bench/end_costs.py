"""The ball throw, and the speed of end costs: `python -m bench.end_costs [part ...]`."""

from typing import Any

import numpy as np

import pathep as pe
from bench._parts import run_parts
from bench._timing import duration, print_table, step_seconds, visited_states
from pathep.tasks._ball import BOARD_DISTANCE, GRAVITY

BALL = pe.tasks.get("ball")


def compiled_ball() -> Any:
    import numba

    pointer = numba.types.CPointer(numba.float64)

    @numba.cfunc(numba.void(pointer, pointer))
    def squared_miss(x, out):  # type: ignore[no-untyped-def]
        sine, cosine = np.sin(x[0]), np.cos(x[0])
        out[0] = np.inf
        if x[1] * cosine > 1e-60:
            flight = (BOARD_DISTANCE - sine) / (x[1] * cosine)
            out[0] = (cosine - 1 - flight * (x[1] * sine + GRAVITY / 2 * flight)) ** 2

    return squared_miss


def choice() -> None:
    rows = []
    for velocity in (-5, -2.5, -1.25, 0, 1.25, 2.5, 5):
        task = pe.tasks.get("ball", velocity=velocity)
        plan, exact = (kind(task.problem, margin=0).plan(task.x0) for kind in (pe.EP, pe.Grid))
        throw = "overarm" if plan.mean[-1, 1] > 0 else "underarm"
        figures = -plan.log_evidence, -exact.log_evidence, plan.control[0], exact.control[0]
        rows.append([velocity, throw, plan.weight, *(f"{x:.2f}" for x in figures)])
    header = ["velocity", "throw", "weight", "−log ψ", "Grid's", "control", "Grid's"]
    print_table("ball at margin 0", header, rows)


def throws() -> None:
    rows = []
    for margin, allowed in ((0, "both"), (3, "overarm"), (3, "underarm")):
        task = pe.tasks.get("ball", throws=allowed)
        run = pe.simulate(
            pe.EP(task.problem, margin=margin), task.x0, episodes=2000, seed=1, paths=True
        )
        misses = task.problem.end_cost.fn(run.states[run.success, -1])
        effort = np.square(run.controls[run.success]).sum(axis=(1, 2))
        figures = effort.mean(), misses.mean(), run.cost[run.success].mean(), np.sqrt(misses.max())
        rows.append([margin, allowed, f"{run.success.mean():.2%}", *figures])
    header = ["margin", "throws", "success", "Σu²", "end cost", "total cost", "largest miss"]
    print_table("2,000 throws from rest", header, rows)


def time_steps(controller: Any, paths: list[np.ndarray]) -> list[float]:
    seconds = step_seconds(controller, paths)
    return [np.median(seconds), seconds.mean(), np.median(seconds[:: len(paths[0])])]


def paths_of(problem: pe.Problem, x0: np.ndarray) -> list[np.ndarray]:
    return visited_states(pe.simulate(pe.EP(problem), x0, episodes=10, seed=0, paths=True))


def speed() -> None:
    paths = paths_of(BALL.problem, BALL.x0)
    sampler = pe.MonteCarlo(BALL.problem, samples=100_000, seed=0, threads=1)
    times = {
        "EP, NumPy": time_steps(pe.EP(BALL.problem), paths),
        "EP, numba": time_steps(pe.EP(BALL.problem.replace(end_cost=compiled_ball())), paths),
        "MonteCarlo, NumPy": (peer := time_steps(sampler, paths[:3])),
    }
    rows = [
        [name, *map(duration, own), peer[0] / own[0], peer[1] / own[1]]
        for name, own in times.items()
    ]
    header = ["controller", "median", "mean", "first step", "gain in median", "gain in mean"]
    print_table("A step on ball, against 100,000 samples on one thread", header, rows)


def sizes() -> None:
    rows = []
    for size in (1, 2, 3, 4):
        centers = np.random.default_rng(size).normal(0, 1.5, (3, size))
        problem = pe.Problem(
            pe.Linear(np.eye(size), 0.02 * np.eye(size)),
            steps=50,
            noise_cov=50,
            control_cost=0.02,
            end_cost=lambda x, centers=centers: (
                40 * np.square(x[:, None] - centers).sum(axis=2).min(axis=1)
            ),
        )
        rows.append(
            [size, *map(duration, time_steps(pe.EP(problem), paths_of(problem, np.zeros(size))))]
        )
    print_table(
        "A step with three wells in NumPy", ["end states", "median", "mean", "first step"], rows
    )


def main() -> None:
    run_parts(__doc__, choice, throws, speed, sizes)


if __name__ == "__main__":
    main()
