"""Table 3 of Mensink, Verbeek and Kappen: which way EP throws, by starting velocity."""

from pathlib import Path

from pathep import tasks
from pathep.ep import EP
from pathep.reproduce._ball import throws_of
from pathep.reproduce._jobs import Job, Run, Settings
from pathep.reproduce._output import mean, write_table

_EPISODES = 25
_THROWS = ("both", "underarm", "overarm")
# The path cost and the end cost for each of those.
_PAPER = {
    -5.0: ((977, 15), (3034, 19), (977, 15)),
    -2.5: ((817, 15), (2190, 19), (817, 15)),
    -1.25: ((876, 15), (1880, 18), (876, 15)),
    0.0: ((1012, 15), (1650, 18), (1012, 15)),
    1.25: ((1247, 16), (1501, 18), (1211, 17)),
    2.5: ((1439, 18), (1439, 18), (1473, 18)),
    5.0: ((1582, 18), (1582, 18), (2187, 22)),
}
_NOTE = (
    "EP at margin 0. Each cell is the path cost Σ u², then the end cost y²: means over the "
    "acceptable throws among {:,} episodes, with two standard errors. The paper ran 25. The last "
    "column is the share of the acceptable throws that are overarm when both are allowed."
)


def jobs(settings: Settings) -> dict[tuple[float, str], Job]:
    found = {}
    for velocity in _PAPER:
        for allowed in _THROWS:
            task = tasks.get("ball", velocity=velocity, throws=allowed)
            controller = EP(task.problem, margin=0)
            found[velocity, allowed] = settings.simulation(controller, task, _EPISODES)
    return found


def write(runs: dict[tuple[float, str], Run], folder: Path) -> list[Path]:
    rows = []
    for velocity, paper in _PAPER.items():
        row = [f"{velocity:g}"]
        for allowed, (path, end) in zip(_THROWS, paper, strict=True):
            throws = throws_of(runs[velocity, allowed])
            row += [f"{mean(throws.control, 0)}, {mean(throws.end, 0)}", f"{path}, {end}"]
        free = runs[velocity, "both"]
        assert free.episodes.states is not None
        overarm = free.episodes.states[throws_of(free).acceptable, -1, 1] > 0
        rows.append([*row, f"{overarm.mean():.0%}" if len(overarm) else "–"])
    columns = (name for allowed in _THROWS for name in (allowed.capitalize(), "Paper"))
    header = ["Velocity", *columns, "Chose overarm"]
    title, note = "Table 3: overarm or underarm", _NOTE.format(len(free.episodes))
    return [write_table(folder / "table3.md", title, note, header, rows)]
