"""Run the EP controller on a task, and print its success, cost and time per step."""

import argparse
import sys
from dataclasses import asdict

from pathep import plot, tasks
from pathep.calibration import calibrate, risk_curve
from pathep.causes import describe
from pathep.certificate import RiskUnreachable
from pathep.commands import _report
from pathep.commands._shared import add_output_options, add_task_options, seconds_per_step
from pathep.ep import EP
from pathep.episodes import Episodes
from pathep.simulation import simulate

_PLOTTED_EPISODES = 1000


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_options(parser, episodes=2000)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--margin", type=float, help="by default, that of a risk of 0.01")
    choice.add_argument(
        "--risk",
        type=float,
        help="find the cheapest margin that fails in at most this share of episodes, and certify "
        "it; the exit status is 1 if there is none",
    )
    parser.add_argument("--confidence", type=float, default=0.95, help="default: %(default)s")
    add_output_options(parser)


def run(options: argparse.Namespace) -> int:
    task = tasks.get(options.task)
    picture = options.plot and _report.Picture(options.plot)
    shared = {"seed": options.seed, "threads": options.threads}
    if options.risk is None:
        controller = EP(task.problem, margin=options.margin)
    else:
        try:
            controller = calibrate(
                task.problem, task.x0, risk=options.risk, confidence=options.confidence, **shared
            )
        except RiskUnreachable as error:
            _refuse(options, error)
            return 1
    episodes = simulate(controller, task.x0, episodes=options.episodes, **shared)
    _print(options, controller, episodes, seconds_per_step(controller, task.x0, options.seed))
    if picture:
        _draw(picture, options, task, controller, episodes)
    return 0


def _refuse(options: argparse.Namespace, error: RiskUnreachable) -> None:
    print(f"pathep run: {error}", file=sys.stderr)
    if options.json:
        causes = [cause._asdict() for cause in error.causes]
        best = {"best_risk": error.best_risk, "margin": error.margin, "causes": causes}
        _report.print_json({"task": options.task, "seed": options.seed, "unreachable": best})


def _print(options: argparse.Namespace, controller: EP, episodes: Episodes, seconds: float) -> None:
    certificate = controller.certificate
    if options.json:
        margins = {"margin": controller.margin, "control_margin": controller.control_margin}
        setting = {"task": options.task, "seed": options.seed} | margins
        certified = {"certificate": certificate and asdict(certificate)}
        _report.print_json(setting | _report.summary(episodes, seconds) | certified)
        return
    print(f"{options.task}, {controller}")
    if certificate is not None:
        print(f"certificate: {certificate}")
    print(episodes)
    if episodes.failures:
        print(f"failures: {describe(episodes.causes)}")
    print(f"time per step: {seconds * 1e6:.1f} µs (median, called from Python)")


def _draw(
    picture: _report.Picture,
    options: argparse.Namespace,
    task: tasks.Task,
    controller: EP,
    episodes: Episodes,
) -> None:
    problem, certificate = task.problem, controller.certificate
    count = min(len(episodes), _PLOTTED_EPISODES)
    replayed = simulate(
        controller, task.x0, episodes=count, seed=options.seed, threads=options.threads, paths=True
    )
    panels = picture.panels(2 if certificate is None else 3)
    _report.draw_outcome(panels[0], task, replayed)
    state = _report.limited_state(task)
    plot.plan(controller.plan(task.x0), problem, replayed, state=state, ax=panels[1])
    if certificate is not None:
        curve = risk_curve(
            problem, task.x0, episodes=len(episodes), seed=options.seed, threads=options.threads
        )
        plot.risk_curve(curve, certificate, ax=panels[2])
    picture.save(f"{options.task}, {controller}: {1 - episodes.risk:.2%} success")
