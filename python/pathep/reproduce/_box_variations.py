"""Figure 2 of Mensink, Verbeek and Kappen: the fixed walls, from other starts, noises and steps."""

from pathlib import Path

import numpy as np

from pathep import tasks
from pathep.ep import EP
from pathep.fixed_walls import FixedWalls
from pathep.plot._axes import new_figure
from pathep.reproduce._box import EPISODES, SAMPLES
from pathep.reproduce._jobs import Job, Run, Settings
from pathep.reproduce._output import COLORS, save

Setting = tuple[float, float, float]  # the start, the noise intensity and dt

_PANELS: dict[str, list[Setting]] = {
    "start": [(x0, 1, 0.01) for x0 in (0, -0.5, -0.9, -0.99)],
    "noise ν": [(0, noise, 0.01) for noise in (0.5, 1, 2, 4)],
    "dt": [(0, 1, dt) for dt in (0.1, 0.05, 0.02, 0.01)],
}
_MARKERS = {"DTA-OCT": "+", "MC": "x", "EP": "."}


def jobs(settings: Settings) -> dict[tuple[Setting, str], Job]:
    found = {}
    for x0, noise, dt in (setting for panel in _PANELS.values() for setting in panel):
        task = tasks.get("fixed", x0=x0, noise_intensity=noise, steps=round(1 / dt))
        problem = task.problem
        controllers = FixedWalls(problem), settings.sampler(task, SAMPLES), EP(problem, margin=0)
        for name, controller in zip(_MARKERS, controllers, strict=True):
            # Every episode is drawn, so more would not make the picture clearer.
            job = settings.simulation(controller, task, EPISODES, more=False)
            found[(x0, noise, dt), name] = job
    return found


def write(runs: dict[tuple[Setting, str], Run], folder: Path) -> list[Path]:
    figure = new_figure(13, 3.8)
    for varied, (label, panel) in enumerate(_PANELS.items()):
        ax = figure.add_subplot(1, len(_PANELS), varied + 1)
        for place, setting in enumerate(panel):
            for offset, (name, marker) in zip((-0.22, 0, 0.22), _MARKERS.items(), strict=True):
                episodes, x = runs[setting, name].episodes, place + offset
                costs, color = episodes.cost[episodes.success], COLORS[name]
                ax.plot(np.full(len(costs), x), costs, marker, color=color, label=name)
                under = ax.get_xaxis_transform()
                ax.text(x, -0.06, str(len(costs)), color=color, ha="center", transform=under)
        ax.set_xticks(range(len(panel)), [f"{setting[varied]:g}" for setting in panel])
        ax.tick_params(axis="x", length=0, pad=20)
        ax.set(xlabel=label, ylabel="cost", yscale="log")
    figure.axes[0].legend(figure.axes[0].lines[: len(_MARKERS)], _MARKERS, loc="lower right")
    figure.suptitle(f"The cost of each success; below, the successes in {len(episodes)} episodes")
    return [save(figure, folder / "figure2.png")]
