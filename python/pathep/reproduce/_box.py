"""Table 1 and Figure 1 of Mensink, Verbeek and Kappen: the particle between four kinds of wall."""

from pathlib import Path

from pathep import plot, tasks
from pathep.controller import Controller
from pathep.ep import EP
from pathep.fixed_walls import FixedWalls
from pathep.plot._axes import new_figure
from pathep.reproduce._jobs import Job, Run, Settings
from pathep.reproduce._output import COLORS, mean, save, share, write_table

EPISODES = 25
SAMPLES = 50_000
# Successes and mean cost, for walls 1 to 4.
_PAPER = {
    "fixed": {"EP": (24, 1.04), "MC": (23, 0.70)},
    "ramp": {"EP": (24, 1.83), "MC": (23, 1.47)},
    "slalom": {"EP": (22, 5.02), "MC": (13, 4.35)},
    "funnel": {"EP": (15, 2.50), "MC": (7, 1.98)},
}
_NOTE = (
    "Margin 0. Brackets hold exact 95% intervals, and ± is two standard errors. The cost is the "
    "mean of ½Σu²dt over the successful episodes. The paper ran 25 episodes, and 50,000 "
    "samples. Only wall 1 is the paper's own: it gives no formula for the others, so ours differ."
)


def jobs(settings: Settings) -> dict[tuple[str, str], Job]:
    found = {}
    for wall in _PAPER:
        task = tasks.get(wall)
        controllers: dict[str, Controller] = {
            "EP": EP(task.problem, margin=0),
            "MC": settings.sampler(task, SAMPLES),
        }
        if wall == "fixed":
            controllers["DTA-OCT"] = FixedWalls(task.problem)
        for name, controller in controllers.items():
            found[wall, name] = settings.simulation(controller, task, EPISODES)
    return found


def write(runs: dict[tuple[str, str], Run], folder: Path) -> list[Path]:
    figure = new_figure(13, 3.3)
    panels = dict(zip(_PAPER, figure.subplots(1, len(_PAPER)), strict=True))
    rows = []
    for (wall, name), run in runs.items():
        episodes, title = run.episodes, f"{list(_PAPER).index(wall) + 1}, {wall}"
        paper = _PAPER[wall].get(name)
        rows.append(
            [
                title,
                run.name(name),
                f"{len(episodes):,}",
                share(len(episodes) - episodes.failures, len(episodes)),
                share(paper[0], EPISODES) if paper else "",
                mean(episodes.cost[episodes.success], 2),
                f"{paper[1]:.2f}" if paper else "",
            ]
        )
        ax = panels[wall]
        plot.episodes(
            episodes, run.controller.problem, most=3, color=COLORS[name], label=name, ax=ax
        )
        if name == "EP":  # on the same noise the others nearly hide it
            ax.collections[0].set_linewidth(2.2)
        ax.set_title(f"Wall {title}")
    panels["fixed"].legend(ncols=3, loc="upper center", fontsize="small")
    header = ["Wall", "Controller", "Episodes", "Success", "Paper", "Cost", "Paper"]
    return [
        write_table(folder / "table1.md", "Table 1: the particle in a box", _NOTE, header, rows),
        save(figure, folder / "figure1.png"),
    ]
