"""The time of one `control` call: EP against DAQP, from Python and with no Python on either side.

Both are given the same states, those of episodes that EP flew, and the same back-offs. Each step's
time is its least over some rounds, so that the worst step is the solver's and not the scheduler's.
The first step is left out, and so are both sides' tables: that is done before the loop starts.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from examples import quadcopter

import pathep as pe
from bench import _witnessed
from bench._timing import duration, print_table, step_seconds, visited_states
from bench.peers._condensed import windows
from bench.peers.daqp_mpc import WARM_STARTS, DaqpMPC
from bench.peers.daqp_native import NativeDaqpMPC
from bench.problems import corridor
from pathep._native import core

ROUNDS = 3
FIRST_WITNESSED = 3000


@dataclass(frozen=True)
class Case:
    name: str
    task: pe.Task
    horizon: int | None = None
    steps: int | None = None  # of an episode; by default all

    def __str__(self) -> str:
        return f"{self.name} h{self.horizon}" if self.horizon else self.name


def tasks() -> Iterator[Case]:
    for name in ("fixed", "slalom", "lane", "masses", "brake", "drift"):
        task = pe.tasks.get(name)
        for horizon in (None, 10, 30):
            if not horizon or horizon < task.problem.steps:
                yield Case(name, task, horizon)
    for horizon in (quadcopter.HORIZON, 10, 100):
        yield Case("quadcopter", quadcopter.task(), horizon, 150)


def corridors() -> Iterator[Case]:
    for states in (3, 7, 12, 24):
        for limits in (None, (-2, 2)):
            for horizon in (None, 10, 30, 100):
                task = corridor(states, steps=150 if horizon else 30)
                task = pe.Task(task.problem.replace(control_limits=limits), task.x0)
                yield Case(f"corridor{states}{' limits' if limits else ''}", task, horizon)


def witnessed(first: int = FIRST_WITNESSED) -> Iterator[Case]:
    """With no delay, which would add the same prediction to both."""
    for seed in range(first, first + 52):
        case = _witnessed.linear(seed)
        yield Case(f"seed {seed}", pe.Task(case.problem.replace(delay=0), case.x0), case.horizon)


Timer = Callable[[np.ndarray], np.ndarray]  # the seconds of each step along a path of states


def _warm_seconds(timer: Timer, paths: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([timer(path)[1:] for path in paths])


def _against_fastest(ours: Timer, peers: list[Timer], paths: list[np.ndarray]) -> np.ndarray:
    """Our times, and those of the warm start that is quickest on the first path."""
    peer = min(peers, key=lambda each: _warm_seconds(each, paths[:1]).mean())
    rounds = [[_warm_seconds(each, paths) for each in (ours, peer)] for _ in range(ROUNDS)]
    return np.min(rounds, axis=0)


def compare(case: Case) -> list[object]:
    problem, x0 = case.task.problem, case.task.x0
    ep, steps = pe.EP(problem, horizon=case.horizon), case.steps or problem.steps
    episodes = max(1, 3000 // (steps * problem.states))
    flown = pe.simulate(ep, x0, episodes=episodes, seed=1, steps=steps, paths=True)
    paths = visited_states(flown)
    ep.prepare(x0)
    for t, x in enumerate(paths[0][: (steps - case.horizon) // 2 if case.horizon else 1]):
        ep.control(x, t)
    setup = windows(ep, steps)

    def from_python(controller: object, path: np.ndarray) -> np.ndarray:
        return step_seconds(controller, [path])

    def natively(path: np.ndarray) -> np.ndarray:
        ep.reset()
        return core.time_steps(ep._native, path)

    peers = [DaqpMPC(setup, start) for start in WARM_STARTS]
    python = _against_fastest(
        partial(from_python, ep), [partial(from_python, peer) for peer in peers], paths
    )
    in_c = [NativeDaqpMPC(setup, start) for start in WARM_STARTS]
    native = _against_fastest(natively, [lambda p, c=c: c.run(p)[1] for c in in_c], paths)
    theirs = pe.simulate(peers[0], x0, plant=problem, episodes=episodes, seed=1, steps=steps)
    both = flown.success & theirs.success
    return [
        str(case),
        duration(python[0].mean()),
        python[1].mean() / python[0].mean(),
        duration(native[0].mean()),
        native[1].mean() / native[0].mean(),
        native[1].max() / native[0].max(),
        theirs.cost[both].mean() / flown.cost[both].mean() if both.any() else np.nan,
        f"{flown.failures} / {theirs.failures} / {episodes}",
    ]


def report(title: str, cases: Iterator[Case]) -> None:
    header = ["Case", "From Python", "DAQP ÷ ours", "Native", "DAQP ÷ ours", "At the worst step"]
    rows = list(map(compare, cases))
    print_table(title, [*header, "Cost, DAQP ÷ ours", "Failures: ours / DAQP / of"], rows)
    ratios = np.array([[row[k] for k in (2, 4, 5, 6)] for row in rows])
    print_table(
        f"DAQP ÷ ours on these {len(rows)} cases",
        ["", "From Python", "Native", "Native, worst step", "Cost"],
        [
            ["Geometric mean", *np.exp(np.nanmean(np.log(ratios), axis=0))],
            ["Least", *np.nanmin(ratios, axis=0)],
            ["Below 1", *(ratios < 1).sum(axis=0)],
        ],
    )


GROUPS = {"tasks": tasks, "corridors": corridors, "witnessed": witnessed}


def main(groups: list[str] | None = None) -> None:
    warnings.simplefilter("ignore")  # a step that fails is timed like any other
    for group in groups or GROUPS:
        report(f"The mean step: {group}", GROUPS[group]())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=GROUPS, help="default: every group")
    main(parser.parse_args().only)
