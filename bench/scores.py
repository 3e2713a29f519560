"""The success and the cost of `EP` with its defaults on the linear tasks."""

from collections.abc import Iterator

from examples import quadcopter

import pathep as pe
from bench._timing import print_table


def runs() -> Iterator[tuple[str, pe.Episodes]]:
    for name in ("fixed", "ramp", "slalom", "funnel", "lane", "masses", "brake", "drift"):
        task = pe.tasks.get(name)
        yield name, pe.simulate(pe.EP(task.problem), task.x0, episodes=10_000, seed=1)
    task = pe.tasks.get("lane")
    late = pe.EP(task.problem.replace(delay=2, estimate_cov=0.01**2))
    yield "lane, late and noisy estimate", pe.simulate(late, task.x0, episodes=10_000, seed=1)
    task = quadcopter.task()
    receding = pe.EP(task.problem, horizon=quadcopter.HORIZON)
    yield "quadcopter", pe.simulate(receding, task.x0, episodes=500, seed=1)


def main() -> None:
    rows = []
    for name, run in runs():
        low, high = run.risk_interval
        success = f"{1 - run.risk:.2%}", f"{1 - high:.2%} to {1 - low:.2%}"
        rows.append([name, f"{len(run):,}", *success, f"{run.mean_cost:.4g}"])
    header = ["Task", "Episodes", "Success", "95% interval", "Mean cost of the successes"]
    print_table("EP with its defaults", header, rows)


if __name__ == "__main__":
    main()
