"""Calibrated EP against tightened MPC that is tuned to the same risk.

Each family of MPC settings is tuned on one seed. The cheapest is then scored on another, on the
same noise as EP, at two shifts whose risks lie either side of EP's. It takes minutes for a task.
"""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from examples import quadcopter

import pathep as pe
from bench._box import frontier
from bench._timing import print_table
from bench._tuning import Family, Point, bracket, interpolate, measurer, score
from pathep.plot._axes import new_figure

RISK = 0.01
_TUNING_SEED, _SCORING_SEED = 1, 2


class Contest(NamedTuple):
    tuning_episodes: int
    scoring_episodes: int
    families: list[Family]
    horizon: int | None = None
    certifying_episodes: int | None = None


CONTESTS = {
    "slalom": Contest(100, 300, [Family(100, 0.45), Family(300, 0.37), Family(3000, 0.28)]),
    "lane": Contest(200, 600, [Family(400, 0.12), Family(1200, 0.08), Family(3000, 0.06)]),
    "masses": Contest(200, 600, [Family(w, s) for w, s in ((5, 0.42), (15, 0.29), (50, 0.2))]),
    "drift": Contest(
        200,
        1000,
        [Family(400, 0.06), Family(400, 0.04, growth=8), Family(4000, 0.035, growth=8)],
    ),
    "brake": Contest(
        1000,
        2000,
        [
            Family(3000, 0.065, reserve=0.1),
            Family(3000, 0.042, reserve=0.2),
            Family(3000, 0.025, reserve=0.3),
        ],
        certifying_episodes=6000,
    ),
    "quadcopter": Contest(
        10,
        20,
        [
            Family(weight, shift, options={"horizon": quadcopter.HORIZON})
            for weight, shift in ((1e3, 0.02), (1e5, 0.006))
        ],
        quadcopter.HORIZON,
        3000,
    ),
}


def best_family(name: str, task: pe.Task, contest: Contest) -> tuple[Family, Point]:
    tuned = []
    for family in contest.families:
        measure = measurer(family, task, contest.tuning_episodes, _TUNING_SEED)
        if pair := bracket(measure, family.first_shift, RISK):
            tuned.append((family, interpolate(pair, RISK)))
    rows = [[str(family), point.shift, f"{point.cost:.4g}"] for family, point in tuned]
    print_table(f"{name}: MPC tuned to a risk of {RISK}", ["family", "shift", "cost"], rows)
    return min(tuned, key=lambda entry: entry[1].cost)


def compare(name: str, ax: Any) -> list[object]:
    contest = CONTESTS[name]
    task = quadcopter.task() if name == "quadcopter" else pe.tasks.get(name)
    controller = pe.calibrate(
        task.problem,
        task.x0,
        risk=RISK,
        seed=0,
        horizon=contest.horizon,
        episodes=contest.certifying_episodes,
    )
    ep = score(controller, task, contest.scoring_episodes, _SCORING_SEED)
    family, tuned = best_family(name, task, contest)
    measure = measurer(family, task, contest.scoring_episodes, _SCORING_SEED)
    pair = bracket(measure, tuned.shift, ep.risk)
    assert pair is not None, "MPC reached the risk in tuning, and not in scoring"
    equal, requested = interpolate(pair, ep.risk), interpolate(pair, RISK)
    if ax is not None:
        points = [*pair, *(measure(tuned.shift * times) for times in (0.6, 0.8, 1.35))]
        draw(ax, name, task, controller, sorted(points))
    return [
        name,
        controller.margin,
        ep.risk,
        f"{ep.mean_cost:.4g}",
        f"{equal.cost:.4g}",
        f"{ep.mean_cost / equal.cost - 1:+.1%}",
        f"{ep.mean_cost / requested.cost - 1:+.1%}",
        f"{family}, shift {equal.shift:.3g}",
    ]


def draw(ax: Any, name: str, task: pe.Task, controller: pe.EP, mpc: list[Point]) -> None:
    curve = pe.risk_curve(
        task.problem,
        task.x0,
        margins=np.arange(0.5, 3.1, 0.5),
        episodes=CONTESTS[name].scoring_episodes,
        seed=_SCORING_SEED,
        horizon=controller.horizon,
    )
    _, risks, costs = np.transpose([point for point in mpc if point.risk > 5e-4])
    ax.plot(risks, costs, "s-", ms=4, color="#e08a1e", label="tuned MPC, by shift")
    if name == "slalom":
        risks, costs = frontier(name)
        ax.plot(risks[risks > 1e-3], costs[risks > 1e-3], "k:", label="the best possible")
    pe.plot.risk_curve(curve, ax=ax).set_title(name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=CONTESTS, default=list(CONTESTS))
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw both curves for each task")
    options = parser.parse_args()
    names = options.tasks
    figure = options.plot and new_figure(4.3 * len(names), 3.6)
    panels = figure.subplots(1, len(names), squeeze=False)[0] if figure else [None] * len(names)
    print_table(
        f"EP calibrated to a risk of {RISK}, against MPC at EP's own risk and at the request",
        ["task", "margin", "risk", "EP", "MPC", "EP's excess", "at the request", "MPC's settings"],
        [compare(name, ax) for name, ax in zip(names, panels, strict=True)],
    )
    if figure:
        figure.savefig(options.plot, dpi=110)


if __name__ == "__main__":
    main()
