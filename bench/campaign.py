"""Random hard problems through the public interface, judged by oracles.

Each seed is one problem: a plan, and then a few noisy steps of `control`. The run fails on any
fault, or if fewer than 99.9% of the feasible plans converge. `--first S --count 1` repeats seed S.
"""

import argparse
import signal
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import pathep as pe
from bench._dense_qp import DenseQP
from bench._hostile import FAMILIES, INFEASIBLE_FAMILIES, Trial, trial
from bench._timing import print_table
from bench.peers.mpc import TightenedMPC

LOOP_STEPS = 4
SECONDS_EACH = 60  # a problem that takes longer has hung, and its process is ended
UNCONVERGED_PLANS = "feasible, and plan did not converge", "feasible, and plan says INFEASIBLE"


def exact_control(problem: pe.Problem, x0: np.ndarray) -> np.ndarray | None:
    """The first control of MPC with hard bounds, or None if PIQP could not solve it."""
    mpc = TightenedMPC(problem, weight=np.inf, tolerance=1e-10)
    control = mpc.control(x0, 0)
    return None if mpc.unsolved else control


def worst_violation(problem: pe.Problem, states: np.ndarray, controls: np.ndarray) -> float:
    """Of the `Bounds` that must hold, by x[1..K] and the controls that led to them."""
    worst = -np.inf
    for bounds in problem.constraints:
        if bounds.soft is not None or bounds.priority < 0:
            continue
        rows = states @ bounds.matrix.T
        if bounds.control_matrix is not None:
            rows += controls @ bounds.control_matrix.T
        lower, upper = (s[: len(rows)] if s.ndim == 2 else s for s in (bounds.lower, bounds.upper))
        worst = max(worst, np.max(lower - rows), np.max(rows - upper))
    return worst


def within_limits(problem: pe.Problem, controls: np.ndarray) -> bool:
    """Exactly for the control limits; the differences of the controls get their rounding."""
    rounding = 4 * np.spacing(np.abs(controls).max(axis=0))
    return all(
        limits is None or np.all((limits[0] - room <= values) & (values <= limits[1] + room))
        for limits, values, room in (
            (problem.control_limits, controls, 0),
            (problem.control_rate_limits, np.diff(controls, axis=0), rounding),
        )
    )


def _has_least_cost(case: Trial, controls: np.ndarray) -> bool:
    """The milder twin shows up the light terms. Where the heavy ones are barely within reach it
    has another answer, and the problem itself decides."""
    for problem in filter(None, (case.twin, case.problem)):
        oracle = DenseQP(problem, case.x0)
        cost = oracle.cost(controls)
        tries = (
            oracle.solve(max(abs(cost), 1) * scale, tolerance)
            for tolerance in (1e-10, 1e-7)
            for scale in (1, 1e-3, 1e3, 1e-6)
        )
        best = next((found for found in tries if found is not None), None)
        if best is not None and cost <= 1.01 * oracle.cost(best) + 1e-4:
            return True
    return False


def _judge_status(case: Trial, status: pe.Status, call: str) -> Iterator[str]:
    if case.feasible and status is pe.Status.INFEASIBLE:
        yield f"feasible, and {call} says INFEASIBLE"
    if status is pe.Status.NOT_CONVERGED:
        yield f"{'feasible' if case.feasible else 'infeasible'}, and {call} did not converge"
    if not case.feasible and status is pe.Status.OK:
        yield f"infeasible, and {call} says OK"


def _judge_plan(case: Trial, scaled: pe.Problem, plan: pe.Plan) -> Iterator[str]:
    problem, plant = case.problem, case.problem.dynamics
    arrays = plan.controls, plan.mean, plan.posterior_cov, plan.gains
    if plan.gains is None:
        yield "the plan has no gains"
    elif np.isnan(plan.log_evidence) or not all(np.isfinite(array).all() for array in arrays):
        yield "the plan is not finite"
    if not within_limits(scaled, plan.controls):
        yield "a planned control is outside its limits"
    yield from _judge_status(case, plan.status, "plan")
    if plan.status is pe.Status.INFEASIBLE and plan.diagnosis is None:
        yield "INFEASIBLE with no diagnosis"
    if plan.status is not (
        pe.Status.INFEASIBLE if case.family == "conflicting limits" else pe.Status.OK
    ):
        return
    mean = plan.mean / case.state_unit
    acting = np.vstack([np.zeros((problem.delay, problem.controls)), plan.controls])
    acting = acting[: len(plan.controls)] / case.control_unit
    tolerance = 1e-4 * max(1, np.abs(mean).max(), np.abs(acting).max())
    if (
        np.abs(mean[:-1] @ plant.A.T + acting @ plant.B.T + plant.offset - mean[1:]).max()
        > tolerance
    ):
        yield "OK, and the controls do not lead to the mean"
    if worst_violation(problem, mean[1:], acting) > tolerance:
        yield "the mean breaks a limit that it could keep"
    if case.family == "tiny noise" and not problem.delay and "horizon" not in case.options:
        exact = exact_control(problem, case.x0)
        size = max(2, np.abs(acting).max())
        if exact is not None and np.abs(acting[0] - exact).max() > 1e-3 * size:
            yield "OK, and the control is not the QP's"
    if case.family == "far limits":
        twin = pe.EP(case.twin, **case.options).plan(case.x0)
        if np.abs(twin.control - plan.control).max() > 0.01 * max(1, np.abs(twin.control).max()):
            yield "OK, and a far limit changes the control"
    has_qp = case.family in ("weights apart", "soft limits") and case.deviation == 0
    if has_qp and not _has_least_cost(case, acting):
        yield "OK, and the cost is not the QP's"


def _judge_loop(case: Trial, controller: pe.EP, plan: pe.Plan, seed: int) -> Iterator[str]:
    problem, rng = controller.problem, np.random.default_rng(seed)
    plant, x, controls = problem.dynamics, case.x0 * case.state_unit, []
    for t in range(min(LOOP_STEPS, problem.steps)):
        controls.append(controller.control(x, t))
        if t == 0:
            yield from _judge_status(case, controller.status, "control")
            gap = (controls[0] - plan.control) / case.control_unit
            if case.family == "weights apart":  # what only R sees may be below the others' rounding
                gap = np.linalg.pinv(plant.B) @ plant.B @ gap
            gap = np.abs(gap).max()
            size = max(2, np.abs(plan.control / case.control_unit).max())
            if (
                controller.status is plan.status is pe.Status.OK
                and gap > case.deviation + 1e-3 * size
            ):
                yield "OK, and control is far from the plan"
        noise = case.deviation * case.control_unit * rng.standard_normal(problem.controls)
        x = plant.A @ x + plant.B @ (controls[-1] + noise) + plant.offset
    if not np.isfinite(controls).all() or not within_limits(problem, np.array(controls)):
        yield "a control is not finite, or outside its limits"


def findings(seed: int, family: str | None = None) -> list[str]:
    """All that was wrong with the answers to one problem."""
    case = trial(seed, family)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pe.SolveWarning)
        try:
            controller = pe.EP(case.scaled_problem(), **case.options)
            plan = controller.plan(case.x0 * case.state_unit)
            found = list(_judge_plan(case, controller.problem, plan))
            return found + list(_judge_loop(case, controller, plan, seed))
        except Exception as error:
            return [f"{type(error).__name__}: {str(error)[:60]}"]


def _guarded(seed: int) -> list[str]:
    signal.alarm(SECONDS_EACH)
    found = findings(seed)
    signal.alarm(0)
    return found


def main(first: int = 0, count: int = 2000, workers: int | None = None) -> int:
    seeds, by_finding = range(first, first + count), defaultdict(list)
    with ProcessPoolExecutor(workers) as pool:
        results = pool.map(_guarded, seeds, chunksize=50)
        for seed in seeds:
            try:
                for finding in next(results):
                    by_finding[finding].append(seed)
            except BaseException as error:
                raise RuntimeError(f"the run broke off at or shortly after seed {seed}") from error
    rows = []
    for finding, hit in sorted(by_finding.items()):
        families = Counter(FAMILIES[seed % len(FAMILIES)] for seed in hit).most_common()
        rows.append([finding, len(hit), ", ".join(f"{k} {f}" for f, k in families), hit[:6]])
    print_table(f"Findings in {count:,} problems", ["Finding", "Count", "Families", "Seeds"], rows)
    feasible = sum(FAMILIES[seed % len(FAMILIES)] not in INFEASIBLE_FAMILIES for seed in seeds)
    missed = sum(len(by_finding.get(finding, ())) for finding in UNCONVERGED_PLANS)
    converged = 1 - missed / max(feasible, 1)
    print(f"\n{converged:.3%} of the {feasible:,} feasible plans converged")
    # A solve that says it did not converge has told the truth; all else is a fault.
    faults = [finding for finding in by_finding if not finding.endswith("did not converge")]
    return int(converged < 0.999 or bool(faults))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=2000, help="default: %(default)s")
    parser.add_argument("--workers", type=int, help="default: all cores")
    sys.exit(main(**vars(parser.parse_args())))
