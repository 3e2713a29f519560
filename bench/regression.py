"""Scores and mean step times of `EP`, against those of another build of pathep.

    pip install --no-deps --target build/old OLD_CHECKOUT
    python -m bench.regression build/old

Both fly the same seeded episodes on one thread, turn by turn, so that the machine's drift falls on
both. A step's time is the least of three rounds. The run fails if any case is worse.
"""

import argparse
import functools
import math
import multiprocessing
import sys
import time
from collections.abc import Iterator
from unittest import mock

import numpy as np
from examples import lap, pendulum, quadcopter

import pathep as pe
from bench._timing import duration, print_table
from bench.problems import corridor

SLOWER = 1.1
STANDARD_ERRORS = 3

Case = tuple[str, pe.EP, np.ndarray, int, int | None]  # ..., episodes, steps


def cases() -> Iterator[Case]:
    for name in ("fixed", "ramp", "slalom", "funnel", "lane", "masses", "brake", "drift"):
        task = pe.tasks.get(name)
        yield name, pe.EP(task.problem), task.x0, 2000, None
        yield f"{name} h10", pe.EP(task.problem, horizon=10), task.x0, 1000, None
    task = pe.tasks.get("lane")
    late = task.problem.replace(delay=2, estimate_cov=0.01**2)
    yield "lane, late", pe.EP(late), task.x0, 1000, None
    task = pe.tasks.get("brake")
    rates = task.problem.replace(control_rate_limits=(-0.3, 0.3))
    yield "brake, rates", pe.EP(rates), task.x0, 300, None
    task = quadcopter.task()
    yield "quadcopter", pe.EP(task.problem, horizon=quadcopter.HORIZON), task.x0, 20, None
    for states, episodes in ((3, 200), (7, 100), (24, 10)):
        task = corridor(states, steps=100)
        limited = task.problem.replace(control_limits=(-2, 2))
        for label, problem in (("", task.problem), (" limits", limited)):
            yield (
                f"corridor{states}{label} h30",
                pe.EP(problem, horizon=30),
                task.x0,
                episodes,
                None,
            )
    task = pe.tasks.get("discs")
    yield "discs", pe.EP(task.problem), task.x0, 300, None
    for field in (1, 2, 3):
        task = pe.tasks.get("discs", field=field)
        yield f"discs, field {field}", pe.EP(task.problem), task.x0, 100, None
    task = pe.tasks.get("ball")
    yield "ball", pe.EP(task.problem), task.x0, 200, None
    problem, x0 = lap.lap_problem(lap.made_up_track())
    yield "lap", lap.controller(problem), x0, 3, 600
    for angle in (1.5, 3.0):
        yield f"pendulum from {angle}", pendulum.controller(), np.array([angle, 0]), 1, 200


@functools.cache
def _by_name() -> dict[str, list]:
    return {name: case for name, *case in cases()}


def measure(name: str) -> dict[str, float]:
    controller, x0, episodes, steps = _by_name()[name]
    starts = x0 + 1e-9 * np.arange(100)[:, None]  # all differ, so that cold solves are timed too
    started = time.perf_counter()
    run = pe.simulate(controller, starts, episodes=episodes, steps=steps, seed=7, threads=1)
    seconds = time.perf_counter() - started
    costs = run.cost[run.success]
    return {
        "episodes": episodes,
        "failures": run.failures,
        "cost": float(costs.mean()) if len(costs) else math.inf,
        "cost_error": float(costs.std() / np.sqrt(len(costs))) if len(costs) else 0.0,
        "unsolved": int(run.unsolved_steps.sum()),
        "step": seconds / int(run.last_state.sum()),
    }


def regressions(old: dict, new: dict) -> Iterator[str]:
    if new["failures"] > old["failures"] + STANDARD_ERRORS * math.sqrt(old["failures"] + 1):
        yield "risk"
    if new["cost"] > old["cost"] + max(old["cost_error"], 0.002 * abs(old["cost"])):
        yield "cost"
    if new["step"] > SLOWER * old["step"]:
        yield "time"


def compare(other: str, only: str) -> int:
    context, rows = multiprocessing.get_context("spawn"), []
    with mock.patch.object(sys, "path", [other, *sys.path]):
        theirs = context.Pool(1)
    with theirs:
        for name in (name for name in _by_name() if only in name):
            rounds = [(theirs.apply(measure, [name]), measure(name)) for _ in range(3)]
            old, new = (min(own, key=lambda run: run["step"]) for own in zip(*rounds, strict=True))
            rows.append(
                [
                    name,
                    f"{old['failures']} → {new['failures']} of {new['episodes']}",
                    f"{old['cost']:.5g} → {new['cost']:.5g}",
                    f"{old['unsolved']} → {new['unsolved']}",
                    duration(new["step"]),
                    new["step"] / old["step"],
                    ", ".join(regressions(old, new)),
                ]
            )
    header = ["Case", "Failures", "Mean cost", "Steps not OK", "Mean step", "Ratio", "Worse in"]
    print_table("Against the other build", header, rows)
    return int(any(row[-1] for row in rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", help="the folder that holds the other pathep package")
    parser.add_argument("--only", default="", help="the cases whose names hold this text")
    sys.exit(compare(**vars(parser.parse_args())))
