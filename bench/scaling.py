"""Time and memory against the number of steps. Each row is measured in a fresh process."""

import multiprocessing
import subprocess
import sys
import time
from functools import partial

import numpy as np

import pathep as pe
from bench._timing import duration, print_table, resident_bytes, seconds_per_call, step_seconds
from bench.peers.mpc import TightenedMPC
from bench.problems import corridor


def long_masses(steps: int) -> pe.Task:
    task = pe.tasks.get("masses")
    return pe.Task(task.problem.replace(steps=steps), task.x0)


TASKS = {
    "corridor, 1 state": partial(corridor, 1),
    "masses, 12 states": long_masses,
    "slalom": partial(pe.tasks.get, "slalom"),  # still one second long, in ever finer steps
}


def measure(name: str, steps: int) -> list[object]:
    task = TASKS[name](steps=steps)
    x0, before = task.x0, resident_bytes()
    controller = pe.EP(task.problem)
    controller.control(x0, 0)
    memory = (resident_bytes() - before) / steps if steps >= 10_000 else ""  # else under the grain
    build = seconds_per_call(lambda: pe.EP(task.problem.replace()), 0.05)
    started = time.perf_counter()
    plan = controller.plan(x0)
    converge = time.perf_counter() - started
    if converge < 0.1:
        converge = seconds_per_call(partial(controller.plan, x0), 0.05)
    path = pe.simulate(controller, x0, episodes=1, seed=0, steps=min(steps, 33), paths=True).states
    rounds = range(3 if steps <= 1000 else 1)
    times = np.median([step_seconds(controller, path[:, :-1]) for _ in rounds], axis=0)
    peer = TightenedMPC(task.problem, 0.1, 100)
    peer_solve = seconds_per_call(partial(peer.control, x0, 0), 0.05) if steps <= 1000 else None
    figures = build, converge, times[0], times[1:].mean()
    return [
        name,
        f"{steps:,}",
        *(duration(seconds / steps) for seconds in figures),
        "" if peer_solve is None else duration(peer_solve / steps),
        memory,
        plan.status.name,
    ]


def import_seconds(module: str) -> float:
    times = []
    for _ in range(3):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", f"import {module}"], check=True)
        times.append(time.perf_counter() - started)
    return min(times)


def main() -> None:
    cases = [(name, 10**power) for name in TASKS for power in range(1, 6)]
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        rows = pool.starmap(measure, cases, chunksize=1)
    header = ["Problem", "Steps", "Build", "`plan`", "Cold `control`", "Warm `control`, mean"]
    print_table("Per step of the horizon", [*header, "PIQP solve", "Bytes", "Status"], rows)
    imports = [[name, duration(import_seconds(name))] for name in ("numpy", "pathep")]
    print_table("Starting Python and importing", ["Module", "Time"], imports)


if __name__ == "__main__":
    main()
