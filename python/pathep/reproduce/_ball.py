"""Table 2 and Figure 4 of Mensink, Verbeek and Kappen: the ball, thrown from rest."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pathep import plot, tasks
from pathep._checks import Array
from pathep._native import core
from pathep.ep import EP
from pathep.plot._axes import new_figure
from pathep.reproduce._jobs import Job, Run, Settings
from pathep.reproduce._output import COLORS, mean, save, share, write_table

_EPISODES = 50
_ACCEPTABLE_MISS = 75
# By samples, with 0 for EP: successes, acceptable throws, control, end, total and time.
_PAPER = {
    0: (50, 50, 1037, 14, 1050, 1.0),
    100_000: (33, 13, 540, 219, 759, 0.9),
    500_000: (39, 27, 614, 188, 803, 3.4),
    1_000_000: (43, 35, 690, 160, 850, 6.9),
}
_NOTE = (
    "Margin 0. Brackets hold exact 95% intervals, and ± is two standard errors. A success is "
    "acceptable if |y| ≤ 75. Control is Σ u², with no ½ and no dt, and End is y²; both are means "
    "over the acceptable throws. Time is processor time against EP's."
)


class Throws(NamedTuple):
    acceptable: NDArray[np.bool_]
    control: Array
    """Σ u² of each acceptable throw."""
    end: Array


def throws_of(run: Run) -> Throws:
    episodes = run.episodes
    assert episodes.states is not None
    assert episodes.controls is not None
    end = core.final_costs(run.controller.problem._model, episodes.states[:, -1])
    acceptable = episodes.success & (end <= _ACCEPTABLE_MISS**2)
    control = np.square(episodes.controls[acceptable]).sum(axis=(1, 2))
    return Throws(acceptable, control, end[acceptable])


def jobs(settings: Settings) -> dict[int, Job]:
    task = tasks.get("ball")
    return {
        samples: settings.simulation(
            settings.sampler(task, samples) if samples else EP(task.problem, margin=0),
            task,
            _EPISODES,
        )
        for samples in _PAPER
    }


def write(runs: dict[int, Run], folder: Path) -> list[Path]:
    rows: list[list[object]] = []
    for samples, run in runs.items():
        count, throws = len(run.episodes), throws_of(run)
        rows.append(
            [
                run.name("MC" if samples else "EP"),
                f"{count:,}",
                share(count - run.episodes.failures, count),
                share(len(throws.end), count),
                *(mean(c, 0) for c in (throws.control, throws.end, throws.control + throws.end)),
                f"{run.seconds_per_episode / runs[0].seconds_per_episode:,.1f}",
            ]
        )
        successes, acceptable, *rest = _PAPER[samples]
        rates = share(successes, _EPISODES), share(acceptable, _EPISODES)
        rows.append(
            [f"Paper: MC {samples:,}" if samples else "Paper: EP", _EPISODES, *rates, *rest]
        )
    header = ["Controller", "Episodes", "Success", "Acceptable", "Control", "End", "Total", "Time"]
    return [
        write_table(folder / "table2.md", "Table 2: throwing the ball", _NOTE, header, rows),
        _draw(runs[0], runs[100_000], folder / "figure4.png"),
    ]


def _draw(ep: Run, sampler: Run, path: Path) -> Path:
    figure = new_figure(6.8, 5)
    ax, problem = figure.add_subplot(), ep.controller.problem
    for name, run in (("MC", sampler), ("EP", ep)):
        plot.end_states(
            run.episodes, problem, most=_EPISODES, color=COLORS[name], label=run.name(name), ax=ax
        )
    assert sampler.episodes.states is not None
    wild = np.flatnonzero((sampler.episodes.success & ~throws_of(sampler).acceptable)[:_EPISODES])
    angle, velocity = sampler.episodes.states[wild, -1].T
    ax.scatter(angle, velocity, s=22, color="black", label="MC, not acceptable", zorder=3)
    ax.set(xlabel="angle", ylabel="angular velocity", title="End states; darker is a better throw")
    ax.legend(loc="upper right")
    return save(figure, path)
