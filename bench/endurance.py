"""A million steps of a receding horizon: the error, the time and the memory along the way."""

import argparse
import sys
import time
import warnings

import numpy as np

import pathep as pe
from bench._timing import duration, print_table, resident_bytes

PARTS = 5
CHECK_EVERY = 500  # steps between comparisons with a solve from scratch
UPDATE_EVERY = 2000  # steps between jumps of the target


def main(steps: int = 10**6) -> int:
    """The plant is that of `drift`, with an actuator limit and a target that changes sides."""
    problem = pe.tasks.get("drift").problem.replace(
        steps=None, end_cost=None, control_limits=(-3, 3)
    )
    controller, plant = pe.EP(problem, horizon=30), problem.dynamics
    rng, x, rows = np.random.default_rng(0), np.zeros(2), []
    warnings.simplefilter("ignore", pe.SolveWarning)  # they are counted
    for part in range(PARTS):
        span = range(part * steps // PARTS, (part + 1) * steps // PARTS)
        gaps, outside, unsolved, seconds = [], 0, 0, 0.0
        for t in span:
            if t % UPDATE_EVERY == 0:
                side = (-1) ** (t // UPDATE_EVERY)
                controller.update(state_cost=pe.Quadratic((1, 0), (0.5 * side, 0)))
            started = time.perf_counter()
            u = controller.control(x, t)  # it refuses a state that is not finite
            seconds += time.perf_counter() - started
            unsolved += controller.status is not pe.Status.OK
            if t % CHECK_EVERY == CHECK_EVERY - 1:
                gaps.append((u - controller.plan(x, t).control) / 0.3)
            x = plant.A @ x + plant.B @ (u + rng.normal(0, 0.3))
            x[0] += rng.normal(0, 0.01)
            outside += abs(x[0]) > 0.3
        gap = float(np.sqrt(np.mean(np.square(gaps))))
        memory = resident_bytes() / 2**20
        rows.append(
            [f"{span.stop:,}", gap, outside, unsolved, duration(seconds / len(span)), memory]
        )
    header = ["Steps", "Rms gap to `plan`, deviations", "Outside", "Not OK", "Mean step", "MiB"]
    print_table("A receding horizon of 30 steps", header, rows)
    return int(not max(row[1] for row in rows) < 0.02 or rows[-1][-1] > rows[0][-1] + 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10**6, help="default: %(default)s")
    sys.exit(main(parser.parse_args().steps))
