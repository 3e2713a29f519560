"""The options and the measurements that the subcommands share."""

import argparse
import statistics
import time
import warnings
from pathlib import Path

from pathep import tasks
from pathep._checks import Array
from pathep.controller import Controller
from pathep.results import SolveWarning
from pathep.simulation import simulate


def add_task_options(parser: argparse.ArgumentParser, episodes: int) -> None:
    parser.add_argument("task", choices=tasks.names())
    parser.add_argument("--episodes", type=int, default=episodes, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--threads", type=int, help="default: all cores")


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the episodes to this file")
    parser.add_argument("--json", action="store_true", help="print one JSON object and no text")


def seconds_per_step(controller: Controller, x0: Array, seed: int, episodes: int = 10) -> float:
    """The median time of `control`, called from Python on the states of simulated episodes."""
    run = simulate(controller, x0, episodes=episodes, seed=seed, paths=True)
    assert run.states is not None
    times = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SolveWarning)  # the simulation counts these
        for states, failed_at in zip(run.states, run.failure_step, strict=True):
            controller.reset()
            for t, x in enumerate(states[: failed_at + 1 or -1]):
                started = time.perf_counter()
                controller.control(x, t)
                times.append(time.perf_counter() - started)
    return statistics.median(times)
