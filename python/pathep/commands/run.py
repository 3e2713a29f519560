"""Run the EP controller on a task, and print its success, cost and time per step."""

import argparse

from pathep import tasks
from pathep.commands._shared import add_task_options, seconds_per_step
from pathep.ep import EP
from pathep.simulation import simulate


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_options(parser, episodes=2000)
    parser.add_argument("--margin", type=float, default=3.0, help="default: %(default)s")


def run(options: argparse.Namespace) -> int:
    task = tasks.get(options.task)
    controller = EP(task.problem, margin=options.margin)
    episodes = simulate(
        controller, task.x0, episodes=options.episodes, seed=options.seed, threads=options.threads
    )
    seconds = seconds_per_step(controller, task.x0, options.seed)
    print(f"{options.task}, {controller}")
    print(episodes)
    print(f"time per step: {seconds * 1e6:.1f} µs (median, called from Python)")
    return 0
