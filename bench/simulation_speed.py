"""The speed of `simulate` and `calibrate`, and the memory that a long tally takes."""

import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import pathep as pe
from bench._timing import duration, print_table, visited_states
from bench.peers._bounds import stacked_bounds
from bench.peers.daqp_mpc import DaqpMPC, quickest

TASKS = "fixed", "slalom", "lane", "masses"


def least_seconds(*calls: Callable[[], object], repeats: int = 3) -> list[float]:
    """The calls take turns, so that a change in the machine's speed falls on all alike."""
    times = np.empty((repeats, len(calls)))
    for repeat, index in np.ndindex(times.shape):
        started = time.perf_counter()
        calls[index]()
        times[repeat, index] = time.perf_counter() - started
    return times.min(axis=0).tolist()


def python_loop(mpc: DaqpMPC, task: pe.Task, episodes: int) -> None:
    """As lean as a user could make it: the noise is drawn at once, and no cost is added up."""
    problem, generator = task.problem, np.random.default_rng(0)
    A, B = problem.dynamics.A, problem.dynamics.B
    matrix, lower, upper = stacked_bounds(problem)
    mean = np.zeros(problem.controls)
    for noises in generator.multivariate_normal(mean, problem.noise_cov, (episodes, problem.steps)):
        mpc.reset()
        x = task.x0
        for t, noise in enumerate(noises):
            x = A @ x + B @ (mpc.control(x, t) + noise)
            rows = matrix @ x
            if ((rows < lower[t]) | (rows > upper[t])).any():
                break


def against_mpc(name: str) -> list[object]:
    task, few, many = pe.tasks.get(name), 100, 1000
    run = partial(pe.simulate, pe.EP(task.problem), task.x0, seed=0)
    mpc = quickest(pe.EP(task.problem), visited_states(run(episodes=1, paths=True))[0])
    peer, one, two = least_seconds(
        partial(python_loop, mpc, task, few),
        partial(run, episodes=many, threads=1),
        partial(run, episodes=many, threads=2),
    )
    peer, ours = peer / few, one / many
    return [name, duration(ours), duration(peer), peer / ours, one / two, mpc.name]


def certification() -> list[list[object]]:
    task = pe.tasks.get("slalom")
    calibrate = partial(pe.calibrate, task.problem, task.x0, risk=0.01, seed=0)
    run = partial(pe.simulate, pe.EP(task.problem), task.x0, episodes=10_000, seed=0)
    with ProcessPoolExecutor(2) as pool:
        episodes, *times = least_seconds(
            partial(run, threads=1),
            partial(calibrate, threads=1),
            partial(calibrate, threads=2),
            partial(calibrate, executor=pool),
            repeats=1,
        )
    names = "one thread", "two threads", "two processes"
    return [[n, duration(t), 10_000 * t / episodes] for n, t in zip(names, times, strict=True)]


def memory(episodes: int) -> list[object]:
    problem = pe.Problem(
        pe.Linear(1, 1), steps=1, noise_cov=0.1, control_cost=1, constraints=pe.Bounds(-1, 1)
    )
    tracemalloc.start()
    pe.calibrate(problem, [0], risk=0.01, episodes=episodes, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [f"{episodes:,}", f"{peak / 1e6:.1f} MB"]


def main() -> None:
    print_table(
        "An episode on one core",
        ["task", "simulate", "Python loop, MPC", "ratio", "gain from 2 threads", "MPC's solver"],
        [against_mpc(name) for name in TASKS],
    )
    print_table(
        "Certifying a risk of 0.01 on slalom",
        ["run on", "time", "in one thread's episodes"],
        certification(),
    )
    print_table("Calibration's arrays", ["episodes", "peak"], map(memory, (200_000, 2_000_000)))


if __name__ == "__main__":
    main()
