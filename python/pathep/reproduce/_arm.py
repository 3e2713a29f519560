"""Figures 2 to 5 of Prevenhieber: an arm passes an obstacle, by each method."""

from functools import partial
from pathlib import Path

from pathep import arm, plot
from pathep.arm._scenes import SCENES
from pathep.plot._axes import new_figure
from pathep.reproduce._jobs import Job, Settings
from pathep.reproduce._output import save

_SCENE = SCENES["disc"]  # the paper gives none
_TITLES = {
    "importance": "Figures 2 and 3: importance sampling",
    "rejection": "Figures 4 and 5: rejection sampling",
    "hybrid": "Their combination",
    "ep": "Expectation Propagation",
}


def jobs(settings: Settings) -> dict[str, Job]:
    plan = partial(arm.plan, *_SCENE, seed=settings.seed, threads=settings.threads)
    return {method: Job(partial(plan, method=method), 0.01) for method in _TITLES}


def write(results: dict[str, arm.Result], folder: Path) -> list[Path]:
    written = []
    for method, result in results.items():
        figure = new_figure(9, 3.8)
        left, right = figure.subplots(1, 2)
        plot.arm_poses(_SCENE.arm, result.path, _SCENE.obstacles, target=_SCENE.target, ax=left)
        plot.arm_angles(_SCENE.arm, result.path, ax=right)
        figure.suptitle(
            f"{_TITLES[method]} ({result.status.name}, length {result.length:.2f}, "
            f"jitter {result.jitter:.1f})"
        )
        written.append(save(figure, folder / f"arm-{method}.png"))
    return written
