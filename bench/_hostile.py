"""Seeded problems that are meant to be hard, each with what is known of its answer."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import optimize, sparse

import pathep as pe
from bench.peers import _qp
from bench.problems import random_definite, random_plant

FAMILIES = (
    "ordinary",
    "unstable",
    "uncontrollable",
    "badly scaled",
    "nearly infeasible",
    "infeasible",
    "huge noise",
    "tiny noise",
    "far limits",
    "weights apart",
    "soft limits",
    "conflicting limits",
    "long rate limits",
)
INFEASIBLE_FAMILIES = "infeasible", "conflicting limits"


@dataclass
class Trial:
    """A problem whose numbers are near 1. The controller gets it in other units."""

    family: str
    problem: pe.Problem
    x0: np.ndarray
    deviation: float  # the largest of the noise on a control
    feasible: bool
    options: dict[str, Any] = field(default_factory=dict)  # for EP
    state_unit: Any = 1.0
    control_unit: Any = 1.0
    twin: pe.Problem | None = None  # a milder problem that must have the same answer

    def scaled_problem(self) -> pe.Problem:
        problem, plant = self.problem, self.problem.dynamics
        x, u = (
            self.state_unit * np.ones(problem.states),
            self.control_unit * np.ones(problem.controls),
        )

        def cost(given: pe.Quadratic | None, unit: np.ndarray) -> pe.Quadratic | None:
            return given and pe.Quadratic(given.weight / np.outer(unit, unit), given.target * unit)

        def times(value: Any, factor: np.ndarray) -> Any:
            return None if value is None else np.multiply(value, factor)

        return problem.replace(
            dynamics=pe.Linear(
                x[:, None] * plant.A / x, x[:, None] * plant.B / u, x * plant.offset
            ),
            noise_cov=problem.noise_cov * np.outer(u, u),
            control_cost=cost(problem.control_cost, u),
            state_cost=cost(problem.state_cost, x),
            end_cost=cost(problem.end_cost, x),
            constraints=[
                pe.Bounds(
                    b.lower,
                    b.upper,
                    b.matrix / x,
                    times(b.control_matrix, 1 / u),
                    soft=b.soft,
                    priority=b.priority,
                )
                for b in problem.constraints
            ],
            control_limits=times(problem.control_limits, u),
            control_rate_limits=times(problem.control_rate_limits, u),
            disturbance_cov=times(problem.disturbance_cov, np.outer(x, x)),
            estimate_cov=times(problem.estimate_cov, np.outer(x, x)),
        )


def trial(seed: int, family: str | None = None) -> Trial:
    """Limits are laid round a path that the plant can follow, which proves them feasible."""
    rng, family = np.random.default_rng(seed), family or FAMILIES[seed % len(FAMILIES)]
    on_the_edge = family.endswith("infeasible")
    n, steps = int(rng.integers(1 + (family == "uncontrollable"), 9)), int(rng.integers(2, 41))
    m = int(rng.integers(1, min(n, 3) + 1))
    delay = int(rng.integers(1, 4)) if rng.random() < 0.1 and not on_the_edge else 0
    if family in _VARIATIONS:
        delay = 0
    if family == "long rate limits":
        n, m, steps = min(n, 4), min(m, 2), int(40 * 25 ** rng.random())
    plant, x0 = _plant(rng, family, n, m), 0.5 * rng.standard_normal(n)
    smoothing = 10 ** rng.uniform(-2, -0.5) if family == "long rate limits" else 1
    states, controls = _path(rng, plant, x0, steps, delay, smoothing)

    powers = {"huge noise": (0.5, 6), "tiny noise": (-12, -6)}.get(family, (-3, -0.5))
    deviation = 0.0 if family == "tiny noise" and rng.random() < 0.3 else 10 ** rng.uniform(*powers)
    R = 10 ** rng.uniform(-2, 0) * random_definite(rng, m)
    factor = rng.standard_normal((m, rng.integers(1, m + 1)))  # unmatched, and often singular
    shape = np.linalg.inv(R) if rng.random() < 0.5 else factor @ factor.T

    def sometimes(chance: float, value: Any) -> Any:
        return value if rng.random() < chance else None

    def around(values: np.ndarray, scale: float = 1) -> tuple[np.ndarray, np.ndarray]:
        room = scale * rng.uniform(0.02, 0.5, (2, m))
        return values.min(axis=0, initial=0) - room[0], values.max(axis=0, initial=0) + room[1]

    def cost() -> pe.Quadratic:
        return pe.Quadratic(10 ** rng.uniform(-2, 1) * random_definite(rng, n), rng.normal(0, 2, n))

    problem = pe.Problem(
        plant,
        steps=steps,
        noise_cov=deviation**2 * shape / np.linalg.eigvalsh(shape)[-1],
        control_cost=R,
        constraints=[
            _bounds(rng, states, controls, on_the_edge) for _ in range(rng.integers(1, 3))
        ],
        state_cost=sometimes(0.6, cost()),
        end_cost=sometimes(0.5, cost()),
        control_limits=sometimes(1 if on_the_edge else 0.5, around(controls)),
        control_rate_limits=sometimes(
            1 if smoothing < 1 else 0.2, around(np.diff(controls, axis=0), smoothing)
        ),
        disturbance_cov=sometimes(0.2, (0.05 * deviation) ** 2 * rng.random(n)),
        estimate_cov=sometimes(0.1, (0.05 * deviation) ** 2 * rng.random(n)),
        delay=delay,
    )
    result = Trial(family, problem, x0, deviation, True, {"margin": rng.choice([0, 3])})
    if on_the_edge:
        gap = 10 ** rng.uniform(-6, -2) if family != "infeasible" else -(10 ** rng.uniform(-2, 0))
        result.problem, result.feasible = _with_slack(problem, x0, gap), gap > 0
    elif rng.random() < 0.15:
        result.options["horizon"] = int(rng.integers(1, steps + 1))
    if family == "badly scaled":
        result.state_unit, result.control_unit = (10 ** rng.uniform(-5, 5, k) for k in (n, m))
    if family in _VARIATIONS:
        _VARIATIONS[family](rng, result)
    return result


def _add_far_limits(rng: np.random.Generator, case: Trial) -> None:
    """As users write "none": on the open sides of what is there, and where there is nothing."""
    problem, far = case.problem, 10 ** rng.uniform(6, 30)
    limits = [
        pe.Bounds(np.maximum(b.lower, -far), np.minimum(b.upper, far), b.matrix, b.control_matrix)
        for b in problem.constraints
    ]
    changes = {"constraints": [*limits, pe.Bounds(-far, far)]}
    for name in "control_limits", "control_rate_limits":
        if getattr(problem, name) is None and rng.random() < 0.5:
            changes[name] = -far, far
    case.twin, case.problem = problem, problem.replace(**changes)


def _without_noise(case: Trial) -> pe.Problem:
    """So that a QP knows the answer."""
    case.deviation, case.options = 0.0, {"margin": 0}
    return case.problem.replace(noise_cov=0, disturbance_cov=None, estimate_cov=None)


def _spread_weights(rng: np.random.Generator, case: Trial) -> None:
    problem, n = _without_noise(case), case.problem.states
    name = rng.choice(["end_cost", "state_cost", "control_cost"])
    heavy = pe.Quadratic(rng.uniform(0.1, 1, n) * (rng.random(n) < 0.7), rng.normal(0, 1, n))

    def apart(ratio: float) -> pe.Problem:
        if name != "control_cost":
            return problem.replace(**{name: pe.Quadratic(ratio * heavy.weight, heavy.target)})
        state_cost = pe.Quadratic(heavy.weight + 0.1, heavy.target)
        return problem.replace(
            state_cost=state_cost, control_cost=problem.control_cost.weight / ratio
        )

    case.twin, case.problem = apart(1e6), apart(10 ** rng.uniform(6, 15))


def _add_soft_limits(rng: np.random.Generator, case: Trial) -> None:
    problem = _without_noise(case) if rng.random() < 0.5 else case.problem
    rows = int(rng.integers(1, 4))
    centre, width = rng.normal(0, 1, rows), rng.choice([0, 0.1, 1, np.inf], rows)
    on_control = rng.standard_normal((rows, problem.controls)) if rng.random() < 0.3 else None
    matrix, price = rng.standard_normal((rows, problem.states)), 10 ** rng.uniform(-2, 4, rows)
    soft = pe.Bounds(centre, centre + width, matrix, on_control, soft=price)
    case.problem = problem.replace(constraints=[*problem.constraints, soft])


def _add_a_conflict(rng: np.random.Generator, case: Trial) -> None:
    """A limit of lower priority that, at one step, lies just outside the first."""
    problem, gap = case.problem, 10 ** rng.uniform(-4, 0)
    first, step = problem.constraints[0], rng.integers(problem.steps)
    lower, upper = (
        np.broadcast_to(s, (problem.steps, s.shape[-1])) for s in (first.lower, first.upper)
    )
    sign = 1 if np.isfinite(upper[step, 0]) else -1
    beyond = np.full((problem.steps, 1), -np.inf)
    beyond[step] = gap + (upper[step, 0] if sign > 0 else -lower[step, 0])
    on_control = None if first.control_matrix is None else sign * first.control_matrix[0]
    conflict = pe.Bounds(beyond, np.inf, sign * first.matrix[0], on_control, priority=-1)
    case.problem, case.feasible = (
        problem.replace(constraints=[*problem.constraints, conflict]),
        False,
    )
    case.options.pop("horizon", None)


_VARIATIONS = {
    "far limits": _add_far_limits,
    "weights apart": _spread_weights,
    "soft limits": _add_soft_limits,
    "conflicting limits": _add_a_conflict,
}


def _plant(rng: np.random.Generator, family: str, n: int, m: int) -> pe.Linear:
    radius = rng.uniform(1.05, 1.5) if family == "unstable" else rng.uniform(0.8, 1.03)
    radius = min(radius, 1) if family == "long rate limits" else radius
    plant = random_plant(rng, n, m, radius)
    A, B = plant.A.copy(), plant.B.copy()
    if family == "uncontrollable":
        reached = rng.integers(1, n)
        A[reached:, :reached] = B[reached:] = 0
        if rng.random() < 0.5:  # turned, so that only rounding couples the two parts
            turn = np.linalg.qr(rng.standard_normal((n, n)))[0]
            A, B = turn @ A @ turn.T, turn @ B
    elif rng.random() < 0.3:
        B[: rng.integers(0, n)] = 0  # states with no input of their own
    return pe.Linear(A, B, 0.02 * rng.standard_normal(n))


def _path(
    rng: np.random.Generator,
    plant: pe.Linear,
    x: np.ndarray,
    steps: int,
    delay: int,
    smoothing: float,
) -> tuple[np.ndarray, np.ndarray]:
    """x[1..T] and the controls, under a mild feedback that is stirred at random and smoothed."""
    A, B, S = plant.A, plant.B, np.eye(plant.states)
    for _ in range(10):
        gain = np.linalg.solve(5 * np.eye(plant.controls) + B.T @ S @ B, B.T @ S @ A)
        S = np.eye(plant.states) + A.T @ S @ (A - B @ gain)
    states, controls = [], 0.5 * rng.standard_normal((steps, plant.controls))
    for t, u in enumerate(controls):
        u[:] = u - gain @ x if t >= delay else 0
        if smoothing < 1 and t >= delay:  # it acts slowly, so it must be weak
            u[:] = (1 - smoothing) * controls[t - 1] * (t > 0) + smoothing * (u + gain @ x)
        x = A @ x + B @ u + plant.offset
        states.append(x)
    return np.array(states), controls


def _bounds(
    rng: np.random.Generator, states: np.ndarray, controls: np.ndarray, one_sided: bool
) -> pe.Bounds:
    n, m = states.shape[1], controls.shape[1]
    rows = int(rng.integers(1, n + 1))
    matrix = np.eye(n)[rng.permutation(n)[:rows]]
    if rng.random() < 0.5:
        matrix = rng.standard_normal((rows, n)) / np.sqrt(n)
    on_control = 0.3 * rng.standard_normal((rows, m)) if rng.random() < 0.15 else None
    values = states @ matrix.T + (0 if on_control is None else controls @ on_control.T)
    lower, upper = (values, values) if rng.random() < 0.5 else (values.min(0), values.max(0))
    room = 10 ** rng.uniform(-1.5, 0.3, (2, rows))
    closed = rng.integers(0, 2, rows)
    room[1 - closed, range(rows)] += np.where(
        rng.random(rows) < (1 if one_sided else 0.25), np.inf, 0
    )
    return pe.Bounds(lower - room[0], upper + room[1], matrix, on_control)


def _with_slack(problem: pe.Problem, x0: np.ndarray, slack: float) -> pe.Problem:
    """Moves all the bounds until the best path clears them by just `slack`, found by an LP."""
    hard = _qp.Tightening(np.zeros(1), np.array(np.inf), 0)
    qp, n = _qp.build(problem, np.arange(problem.steps), hard), problem.states
    rates = 0 if problem.control_rate_limits is None else problem.controls
    qp.g_lower[:rates], qp.g_upper[:rates] = -np.inf, np.inf  # the first step's rate is free
    qp.e[:n] += qp.by_state @ x0
    moves = np.arange(qp.G.shape[0]) % (qp.G.shape[0] // qp.stages) >= rates
    rows = sparse.bmat([[qp.G, moves[:, None]], [-qp.G, moves[:, None]]], "csr", float)
    sides = np.r_[qp.g_upper, -qp.g_lower]
    best = optimize.linprog(
        np.r_[0 * qp.q, -1],
        rows[np.isfinite(sides)],
        sides[np.isfinite(sides)],
        sparse.hstack([qp.E, np.zeros((len(qp.e), 1))]),
        qp.e,
        np.c_[np.r_[qp.lower, -np.inf], np.r_[qp.upper, np.inf]],
        options={"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9},
    )
    inset = best.x[-1] - slack
    moved = [
        pe.Bounds(b.lower + inset, b.upper - inset, b.matrix, b.control_matrix)
        for b in problem.constraints
    ]
    return problem.replace(constraints=moved)
