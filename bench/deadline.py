"""Does a call keep its `deadline`, and the loop its risk?

The deadline is three median steps of the controller without one, or 100 µs if that is more. Times
are the thread's own, after `prepare`. The worst call is that of the median episode and that of
all, as a shared machine also stalls a thread without pausing its clock.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from examples import lap, quadcopter

import pathep as pe
from bench._timing import duration, no_garbage_collection, print_table, visited_states
from bench.problems import crowd

LEAST_DEADLINE = 1e-4
TIMED_EPISODES = 9
LAP_STEPS = 600


class Case(NamedTuple):
    name: str
    task: pe.Task
    episodes: int
    horizon: int | None = None
    steps: int | None = None
    news: Callable[[int], dict[str, Any]] | None = None  # an update before each step


def cases() -> Iterator[Case]:
    for name in pe.tasks.names():
        yield Case(name, pe.tasks.get(name), 1000)
    yield Case("quadcopter", quadcopter.task(), 100, quadcopter.HORIZON)
    problem, x0 = lap.lap_problem(lap.made_up_track())
    yield Case("lap", pe.Task(problem, x0), 20, lap.HORIZON, LAP_STEPS)
    task, forecast = crowd()
    yield Case("crowd", task, 100, 50, 120)
    yield Case("crowd, updated", task, 0, 50, 120, lambda t: {"constraints": forecast(t)})


def call_seconds(controller: pe.EP, case: Case, path: np.ndarray) -> np.ndarray:
    controller = pe.EP(case.task.problem, **controller.options)
    controller.prepare(path[0])
    seconds = np.empty(len(path))
    with no_garbage_collection():
        for t, x in enumerate(path):
            if case.news:
                controller.update(**case.news(t), start=t)
            start = time.thread_time()
            controller.control(x, t)
            seconds[t] = time.thread_time() - start
    return seconds


def row(case: Case) -> list[object]:
    def fly(controller: pe.EP) -> tuple[pe.Episodes, list[np.ndarray]]:
        episodes = max(case.episodes, TIMED_EPISODES)
        options = {"episodes": episodes, "seed": 1, "steps": case.steps, "threads": 1}
        flown = pe.simulate(controller, case.task.x0, paths=True, **options)
        paths = visited_states(flown)[:TIMED_EPISODES]
        return flown, [call_seconds(controller, case, path) for path in paths]

    free, free_seconds = fly(pe.EP(case.task.problem, horizon=case.horizon))
    deadline = max(3 * np.median(np.concatenate(free_seconds)), LEAST_DEADLINE)
    held, seconds = fly(pe.EP(case.task.problem, horizon=case.horizon, deadline=deadline))
    worst = np.array([each.max() for each in seconds]) / deadline
    return [
        case.name,
        duration(deadline),
        np.median([each.max() for each in free_seconds]) / deadline,
        f"{np.median(worst):.2f} / {worst.max():.2f}",
        f"{np.mean(np.concatenate(seconds) > 1.2 * deadline):.2%}",
        f"{free.failures} / {held.failures} / {case.episodes}" if case.episodes else "",
    ]


def main() -> None:
    warnings.simplefilter("ignore")  # calls are cut short on purpose
    header = ["Case", "Deadline", "Worst call without", "With", "Calls over 1.2"]
    print_table(
        "Calls as a multiple of the deadline",
        [*header, "Failures: without / with / of"],
        map(row, cases()),
    )


if __name__ == "__main__":
    main()
