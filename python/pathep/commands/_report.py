"""What `--json` and `--plot` write."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pathep import plot
from pathep.end_cost import EndCost
from pathep.episodes import Episodes
from pathep.plot._axes import new_figure
from pathep.plot._walls import walls_of
from pathep.tasks import Task

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def summary(episodes: Episodes, seconds_per_step: float) -> dict[str, Any]:
    return {
        "episodes": len(episodes),
        "failures": episodes.failures,
        "success": 1 - episodes.risk,
        "risk": episodes.risk,
        "risk_interval": episodes.risk_interval,
        "mean_cost": episodes.mean_cost,
        "unsolved_steps": int(episodes.unsolved_steps.sum()),
        "seconds_per_step": seconds_per_step,
        "causes": [cause._asdict() for cause in episodes.causes],
    }


def print_json(report: dict[str, Any]) -> None:
    """JSON has no infinity, so that becomes null."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: plain(part) for name, part in value.items()}
        if isinstance(value, list | tuple | np.ndarray):
            return [plain(part) for part in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(plain(report), indent=2))


class Picture:
    """The file of `--plot`. Make it before the work, so that a bad name fails at once."""

    def __init__(self, path: Path) -> None:
        self._path, self._figure = path, new_figure()
        formats = self._figure.canvas.get_supported_filetypes()
        if path.suffix[1:].lower() not in formats:
            raise ValueError(f"--plot must end in one of .{', .'.join(formats)}; got {path}")
        if not path.parent.is_dir():
            raise ValueError(f"--plot must be in a folder that exists, got {path}")

    def panels(self, count: int) -> list[Axes]:
        columns = count if count <= 3 else math.ceil(math.sqrt(count))
        rows = math.ceil(count / columns)
        self._figure.set_size_inches(5.2 * columns, 3.8 * rows)
        return [self._figure.add_subplot(rows, columns, index + 1) for index in range(count)]

    def save(self, title: str) -> None:
        self._figure.suptitle(title)
        self._figure.savefig(self._path, dpi=130)


def limited_state(task: Task) -> int:
    """The first state that has walls of its own, or else the first."""
    problem = task.problem
    steps = np.arange(1, (problem.steps or 1) + 1)
    limited = (i for i in range(problem.states) if np.isfinite(walls_of(problem, i, steps)).any())
    return next(limited, 0)


def draw_outcome(ax: Axes, task: Task, episodes: Episodes) -> None:
    """The picture that suits the task: end states, paths among obstacles, or between walls."""
    problem = task.problem
    planes = [limit.axes for limit in problem.constraints if hasattr(limit, "axes")]
    if isinstance(problem.end_cost, EndCost) and len(problem.end_cost.states or ()) == 2:
        plot.end_states(episodes, problem, states=problem.end_cost.states or (), ax=ax)
    elif planes:
        plot.paths(episodes, problem, states=planes[0], ax=ax)
    else:
        plot.episodes(episodes, problem, state=limited_state(task), ax=ax)
