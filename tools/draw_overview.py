"""Draws docs/images/overview.png, the picture in the README."""

from pathlib import Path

import pathep as pe
from pathep.plot._axes import new_figure

EPISODES = 100
RISK = 0.01


def main() -> None:
    task = pe.tasks.get("slalom")
    careless = pe.EP(task.problem, margin=0)
    certified = pe.calibrate(task.problem, task.x0, risk=RISK, seed=0)
    certificate = certified.certificate
    figure = new_figure(12.5, 3.6)
    left, middle, right = figure.subplots(1, 3)
    for ax, controller, title in (
        (left, careless, "With no margin"),
        (middle, certified, f"calibrate(problem, x0, risk={RISK})"),
    ):
        run = pe.simulate(controller, task.x0, episodes=EPISODES, seed=1, paths=True)
        pe.plot.episodes(run, task.problem, ax=ax)
        ax.set_title(f"{title}\n{run.failures} of {EPISODES} noisy episodes hit a wall")
    middle.set_ylim(left.get_ylim())
    curve = pe.risk_curve(task.problem, task.x0, margins=[0, 1, 1.5, 2, 2.5, 3], seed=0)
    pe.plot.risk_curve(curve, certificate, ax=right)
    right.set_title(f"The price of safety\ncertified on {certificate.episodes:,} fresh episodes")
    right.margins(0.08)
    path = Path(__file__).parents[1] / "docs" / "images" / "overview.png"
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main()
