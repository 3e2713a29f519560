"""Run every controller that applies to a task on the same noise, and print one table."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

from pathep import tasks
from pathep.commands import _report
from pathep.commands._shared import add_output_options, add_task_options, seconds_per_step
from pathep.controller import Controller
from pathep.ep import EP
from pathep.episodes import Episodes
from pathep.fixed_walls import FixedWalls
from pathep.grid import Grid
from pathep.monte_carlo import MonteCarlo
from pathep.problem import Problem
from pathep.simulation import simulate

_COLUMNS = "{:<28}{:>9}{:>18}{:>12}{:>14}{:>14}"


@dataclass(frozen=True)
class Score:
    """How one controller did."""

    name: str
    episodes: Episodes
    seconds_per_step: float

    def __str__(self) -> str:
        episodes = self.episodes
        low, high = episodes.risk_interval
        return _COLUMNS.format(
            self.name,
            f"{1 - episodes.risk:.1%}",
            f"{1 - high:.1%} to {1 - low:.1%}",
            "" if episodes.mean_cost is None else f"{episodes.mean_cost:.4g}",
            f"{self.seconds_per_step * 1e6:,.1f} µs",
            f"{episodes.unsolved_steps.sum():,}",
        )


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_options(parser, episodes=200)
    parser.add_argument("--margin", type=float, help="by default, that of a risk of 0.01")
    parser.add_argument(
        "--samples", type=int, default=5000, help="of the plain sampler; default: %(default)s"
    )
    parser.add_argument("--guided-samples", type=int, default=500, help="default: %(default)s")
    add_output_options(parser)


def controllers(
    problem: Problem, options: argparse.Namespace
) -> tuple[dict[str, Controller], dict[str, str]]:
    """The controllers that take the problem, and why the others do not, by name."""

    def sampler(samples: int, guided: bool) -> MonteCarlo:
        return MonteCarlo(
            problem,
            samples=samples,
            guided=guided,
            margin=options.margin,
            seed=options.seed,
            threads=options.threads,
        )

    taking: dict[str, Controller] = {
        "EP": EP(problem, margin=options.margin),
        f"MonteCarlo, {options.samples:,}": sampler(options.samples, False),
        f"MonteCarlo, guided, {options.guided_samples:,}": sampler(options.guided_samples, True),
    }
    nodes = 64 if problem.states == 2 else None  # enough in closed loop, and four times as fast
    choosy: dict[str, Callable[[], Controller]] = {
        "Grid": lambda: Grid(problem, margin=options.margin, nodes=nodes),
        "FixedWalls": lambda: FixedWalls(problem),
    }
    refusing = {}
    for name, build in choosy.items():
        try:
            taking[name] = build()
        except ValueError as error:
            refusing[name] = str(error)
    return taking, refusing


def run(options: argparse.Namespace) -> int:
    task = tasks.get(options.task)
    picture = options.plot and _report.Picture(options.plot)
    taking, refusing = controllers(task.problem, options)
    margin = EP(task.problem, margin=options.margin).margin
    title = f"{options.task}, margin {margin:.3g}, {options.episodes:,} episodes"

    def say(line: object) -> None:
        if not options.json:
            print(line, flush=True)

    say(title)
    headings = "controller", "success", "95% interval", "mean cost", "time a step", "steps not OK"
    say(_COLUMNS.format(*headings))
    scores = []
    for name, controller in taking.items():
        episodes = simulate(
            controller,
            task.x0,
            episodes=options.episodes,
            seed=options.seed,
            threads=options.threads,
            paths=bool(picture),
        )
        seconds = seconds_per_step(controller, task.x0, options.seed, episodes=2)
        scores.append(Score(name, episodes, seconds))
        say(scores[-1])
    for name, reason in refusing.items():
        say(f"{name} does not apply: {reason}")
    if options.json:
        rows = [
            {"name": score.name} | _report.summary(score.episodes, score.seconds_per_step)
            for score in scores
        ]
        setting = {"task": options.task, "seed": options.seed, "margin": margin}
        _report.print_json(setting | {"controllers": rows, "not_applicable": refusing})
    if picture:
        for ax, score in zip(picture.panels(len(scores)), scores, strict=True):
            _report.draw_outcome(ax, task, score.episodes)
            ax.set_title(f"{score.name}: {1 - score.episodes.risk:.1%} success")
        picture.save(title)
    return 0
