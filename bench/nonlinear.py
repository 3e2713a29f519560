"""`EP.plan` against IPOPT on seeded nonlinear problems, each from the same start.

Both get the cheapest control as their guess, and the path that it leads to. The last column is for
no guess, against IPOPT from standing still. A plan is judged on its controls alone, by a roll-out.
The run fails if an OK plan breaks a limit, or if under 97% are within 1% of IPOPT's cost.
"""

import argparse
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import pathep as pe
from bench._nonlinear_problems import PLANTS, cost_of, ipopt_controls, nonlinear_task, rollout
from bench._timing import print_table

GOOD, BROKEN = "within 1% of IPOPT, or below", "OK with a limit broken"


def _violation(task: pe.Task, controls: np.ndarray) -> float:
    states, worst = rollout(task, controls), 0.0
    for limit in task.problem.constraints:
        values = np.array(limit.g.map(len(controls))(states.T, controls.T))
        worst = max(worst, np.max(limit.lower - values), np.max(values - limit.upper))
    return worst


def verdict(seed: int, with_guess: bool = True) -> str:
    task = nonlinear_task(seed)
    problem = task.problem
    guess = np.tile(problem.control_cost.target, (problem.steps, 1))
    states = rollout(task, guess) if with_guess else np.tile(task.x0, (problem.steps, 1))
    theirs = ipopt_controls(task, states, guess)
    plan = pe.EP(problem, margin=0).plan(task.x0, guess=guess if with_guess else None)
    keeps_limits = _violation(task, plan.controls) <= 1e-6
    if plan.status is pe.Status.OK and not keeps_limits:
        return BROKEN
    if theirs is None:
        return GOOD if plan.status is pe.Status.OK else "neither solves it"
    if plan.status is not pe.Status.OK:
        return plan.status.name
    ours, best = (float(cost_of(problem, rollout(task, u).T, u.T)) for u in (plan.controls, theirs))
    return GOOD if ours <= 1.01 * best else "a worse optimum"


def main(first: int = 0, count: int = 200) -> int:
    seeds, found = range(first, first + count), defaultdict(lambda: ([], []))
    with ProcessPoolExecutor() as pool:
        for column, with_guess in enumerate((True, False)):
            for seed, own in zip(
                seeds, pool.map(verdict, seeds, [with_guess] * count), strict=True
            ):
                found[own][column].append(seed)
    rows = [
        [
            name,
            len(hit),
            ""
            if name == GOOD
            else [f"{s} {PLANTS[s % len(PLANTS)].__name__[1:]}" for s in hit[:8]],
            len(cold),
        ]
        for name, (hit, cold) in found.items()
    ]
    print_table(f"{count} problems", ["Verdict", "Count", "Seeds", "With no guess"], rows)
    solvable = count - len(found["neither solves it"][0])
    return int(any(found[BROKEN]) or len(found[GOOD][0]) < 0.97 * solvable)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200, help="default: %(default)s")
    sys.exit(main(**vars(parser.parse_args())))
