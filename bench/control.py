"""The time of one `control` call from Python: EP against the fastest tightened MPC.

Both are given the same states, those of episodes that EP flew, in alternating rounds. Each step's
time is its median over the rounds, so that the worst step is the solver's and not the scheduler's.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from examples import quadcopter

import pathep as pe
from bench._timing import duration, print_table, step_seconds, visited_states
from bench.peers import mpc
from bench.problems import corridor, saturating

ROUNDS = 3
SEED = 0  # of the generated problems


@dataclass
class Case:
    name: str
    task: pe.Task
    shift: float | np.ndarray  # the MPC's tightening
    weight: float | np.ndarray
    horizon: int | None = None
    reserve: float = 0.0
    episodes: int = 10
    steps: int | None = None  # of each episode that are timed; by default all


def suite() -> Iterator[Case]:
    yield Case("fixed", pe.tasks.get("fixed"), 0.75, 1)
    yield Case("slalom", pe.tasks.get("slalom"), 0.35, 300)
    yield Case("lane", pe.tasks.get("lane"), 0.11, 600)
    yield Case("masses", pe.tasks.get("masses"), 0.3, 100, episodes=20)
    yield Case("brake", pe.tasks.get("brake"), 0.02, 1e3, reserve=0.3)
    yield Case("drift", pe.tasks.get("drift"), 0.06, 1e3)
    yield Case("quadcopter", quadcopter.task(), 0.02, 1e4, quadcopter.HORIZON, episodes=1)


def _generated(states: int, steps: int, rows: int | None = None) -> Case:
    task = corridor(states, steps=steps, rows=rows, seed=SEED)
    bounds = task.problem.constraints[0]
    half_width = (bounds.upper - bounds.lower)[0] / 2
    name = f"{states} states, {len(half_width)} rows, {steps:,} steps"
    episodes = max(1, min(300 // steps, 24 // states))
    timed = 17 if steps > 300 else None  # the peer needs a solver for each step
    return Case(name, task, 0.3 * half_width, 10 / half_width**2, episodes=episodes, steps=timed)


def sizes() -> Iterator[Case]:
    for states in (1, 2, 3, 4, 5, 7, 8, 9, 12, 13, 17, 24, 33, 48):
        yield _generated(states, 30)


def shapes() -> Iterator[Case]:
    for states in (2, 6):
        for steps in (10, 100, 300, 1000, 10_000):
            yield _generated(states, steps)
    for states, rows in ((3, 12), (6, 6), (6, 24), (12, 1), (12, 12)):
        yield _generated(states, 30, rows)


def features() -> Iterator[Case]:
    """The corridor's own path takes controls of up to 2, and steps in them of up to 0.4."""
    variants = {
        "control limits": {"control_limits": (-2, 2)},
        "rate limits": {"control_limits": (-3, 3), "control_rate_limits": (-1.5, 1.5)},
        "disturbance": {"disturbance_cov": 1e-5},
    }
    for states in (3, 7, 15):
        plain = _generated(states, 30)
        for name, parts in variants.items():
            task = pe.Task(plain.task.problem.replace(**parts), plain.task.x0)
            yield replace(plain, name=f"{states} states, {name}", task=task)
        yield replace(_generated(states, 150), name=f"{states} states, receding", horizon=30)
        task = saturating(states, SEED, noise_share=0.002)
        yield Case(f"{states} states, saturated", task, 0.01, 1e4)


def compare(case: Case) -> list[object]:
    problem = case.task.problem
    ep = pe.EP(problem, horizon=case.horizon)
    paths = visited_states(
        pe.simulate(ep, case.task.x0, episodes=case.episodes, seed=1, steps=case.steps, paths=True)
    )
    trial = [path[:160] for path in paths[:2]]
    ranking = mpc.ranked(
        problem, trial, case.shift, case.weight, reserve=case.reserve, horizon=case.horizon
    )
    finalists = [setup for seconds, setup in ranking if seconds < 1.5 * ranking[0][0]]
    for setup in finalists:
        step_seconds(setup, [max(paths, key=len)])  # builds the rest of its solvers
    peer = min(finalists, key=lambda setup: np.median(step_seconds(setup, paths)))
    rounds = [(step_seconds(ep, paths), step_seconds(peer, paths)) for _ in range(ROUNDS)]
    ours, theirs = np.median(rounds, axis=0)
    row: list[object] = [case.name]
    for times in (ours, theirs):
        figures = np.median(times), times.mean(), np.percentile(times, 99), times.max()
        row.append(" / ".join(map(duration, figures)))
    ratios = np.median(theirs) / np.median(ours), theirs.mean() / ours.mean(), theirs[0] / ours[0]
    return [*row, *ratios, peer.name]


GROUPS = {"suite": suite, "sizes": sizes, "shapes": shapes, "features": features}


def main(groups: list[str] | None = None) -> None:
    spread = "median / mean / 99% / worst"
    header = ["Problem", f"EP: {spread}", f"MPC: {spread}", "Median", "Mean", "Cold", "Peer"]
    with warnings.catch_warnings():
        warnings.simplefilter(
            "ignore", pe.SolveWarning
        )  # a step that fails is timed like any other
        for group in groups or GROUPS:
            print_table(f"Time per step: {group}", header, map(compare, GROUPS[group]()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=GROUPS, help="default: every group")
    main(parser.parse_args().only)
