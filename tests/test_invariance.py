"""In closed loop, nothing that is only a matter of statement changes the risk or the cost."""

import numpy as np
import pytest
from bench.problems import random_definite, random_plant

import pathep as pe

SEEDS = range(12)
EPISODES = 20


class Case:
    """A seeded plant whose cost presses it on a limit, with its start and its horizon."""

    def __init__(self, seed):
        rng = np.random.default_rng([seed, 13])
        n = int(rng.integers(1, 5))
        m = int(rng.integers(1, min(n, 2) + 1))
        plant = random_plant(rng, n, m, rng.uniform(0.85, 1.0))
        # A row that the controls move at once, and a target that they could reach but for it.
        self.row = plant.B @ rng.standard_normal(m)
        self.row /= np.linalg.norm(self.row)
        self.upper, self.range = rng.uniform(0.3, 0.6), rng.uniform(1, 3)
        deviation = (0, 0.02, 0.1)[seed % 3]
        self.problem = pe.Problem(
            plant,
            steps=30,
            noise_cov=deviation**2,
            disturbance_cov=0.003**2 if seed % 2 else None,
            control_cost=10 ** rng.uniform(-2, 0) * random_definite(rng, m),
            state_cost=pe.Quadratic(random_definite(rng, n), 2 * self.row),
            control_limits=(-self.range, self.range),
            constraints=[pe.Bounds(-np.inf, self.upper, self.row)],
        )
        self.x0, self.horizon = np.zeros(n), 12 if seed % 4 < 2 else None

    def fly(self, problem=None, x0=None):
        controller = pe.EP(problem or self.problem, margin=4, horizon=self.horizon)
        return pe.simulate(controller, self.x0 if x0 is None else x0, episodes=EPISODES, seed=1)


def assert_alike(run, expected):
    assert expected.risk < 0.2
    assert run.risk == pytest.approx(expected.risk, abs=0.01)
    assert run.mean_cost == pytest.approx(expected.mean_cost, rel=0.01)
    assert run.unsolved_steps.sum() <= expected.unsolved_steps.sum()


def with_function_plant(problem):
    A, B, offset = problem.dynamics.A, problem.dynamics.B, problem.dynamics.offset
    plant = pe.Nonlinear(lambda x, u: x @ A.T + u @ B.T + offset, problem.states, problem.controls)
    return problem.replace(dynamics=plant)


@pytest.mark.parametrize("far", [1e3, 1e6, 1e12, 1e30])
@pytest.mark.parametrize("seed", SEEDS)
def test_limits_that_are_never_near(seed, far):
    case = Case(seed)
    everywhere = pe.Bounds(-far, far)
    other_side = case.problem.replace(
        constraints=[pe.Bounds(-far, case.upper, case.row), everywhere]
    )
    assert_alike(case.fly(other_side.replace(control_rate_limits=(-far, far))), case.fly())
    unlimited = case.problem.replace(control_limits=None)
    assert_alike(case.fly(unlimited.replace(control_limits=(-far, far))), case.fly(unlimited))
    unbounded = case.problem.replace(constraints=())
    assert_alike(case.fly(unbounded.replace(constraints=everywhere)), case.fly(unbounded))


def in_frame(case, origin=0.0, of_x=1.0, of_u=1.0):
    """The case's problem in the variables of_x × x + origin and of_u × u."""
    problem, plant = case.problem, case.problem.dynamics
    of_x, of_u = of_x * np.ones(problem.states), of_u * np.ones(problem.controls)
    origin, A = origin * np.ones(problem.states), of_x[:, None] * plant.A / of_x
    row, cost = case.row / of_x, problem.state_cost
    return problem.replace(
        dynamics=pe.Linear(A, of_x[:, None] * plant.B / of_u, origin - A @ origin),
        noise_cov=problem.noise_cov * np.outer(of_u, of_u),
        disturbance_cov=None
        if problem.disturbance_cov is None
        else problem.disturbance_cov * np.outer(of_x, of_x),
        control_cost=problem.control_cost.weight / np.outer(of_u, of_u),
        state_cost=pe.Quadratic(cost.weight / np.outer(of_x, of_x), of_x * cost.target + origin),
        control_limits=(-case.range * of_u, case.range * of_u),
        constraints=[pe.Bounds(-np.inf, case.upper + row @ origin, row)],
    )


@pytest.mark.parametrize("as_function", [False, True])
@pytest.mark.parametrize("distance", [1e3, 1e7])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_origin(seed, distance, as_function):
    case = Case(seed)
    origin = distance * np.random.default_rng(seed).uniform(-1, 1, len(case.x0))
    problem = in_frame(case, origin)
    assert_alike(
        case.fly(with_function_plant(problem) if as_function else problem, origin), case.fly()
    )


@pytest.mark.parametrize("as_function", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_units(seed, as_function):
    case, rng = Case(seed), np.random.default_rng(seed)
    of_x, of_u = (10 ** rng.choice([-6.0, -3, 3, 6], k) for k in case.problem.dynamics.B.shape)
    problem = in_frame(case, 0, of_x, of_u)
    assert_alike(case.fly(with_function_plant(problem) if as_function else problem), case.fly())


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_unit_of_cost(seed, unit):
    case = Case(seed)
    cost = case.problem.state_cost
    run = case.fly(
        case.problem.replace(
            control_cost=unit * case.problem.control_cost.weight,
            state_cost=pe.Quadratic(unit * cost.weight, cost.target),
        )
    )
    run.cost[:] /= unit
    assert_alike(run, case.fly())


@pytest.mark.parametrize("seed", SEEDS)
def test_each_form_of_a_limit(seed):
    case = Case(seed)
    problem, expected = case.problem, case.fly()
    (n, m), wall = problem.dynamics.B.shape, problem.constraints[0]
    none, limit = np.zeros((m, n)), case.range
    for actuator in (
        [pe.Bounds(-limit, limit, none, np.eye(m))],
        [pe.Bounds(-np.inf, 3 * limit, none, sign * 3 * np.eye(m)) for sign in (1, -1)],
        [pe.Constraint(lambda x, u: u, -limit, limit)],
    ):
        assert_alike(
            case.fly(problem.replace(control_limits=None, constraints=[wall, *actuator])), expected
        )
    for walls in (
        [pe.Bounds(-1e4 * case.upper, np.inf, -1e4 * case.row)],
        [wall, wall],
        [pe.Constraint(lambda x, u: x @ case.row, -np.inf, case.upper)],
    ):
        assert_alike(case.fly(problem.replace(constraints=walls)), expected)


@pytest.mark.parametrize("endless", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_plant_and_a_cost_given_as_functions(seed, endless):
    case = Case(seed)
    problem, cost = case.problem, case.problem.state_cost
    if endless:
        problem, case.horizon = problem.replace(steps=None), 5

    def running(x):
        return 0.5 * np.sum((x - cost.target) @ cost.weight * (x - cost.target), axis=1)

    expected, *runs = (
        pe.simulate(pe.EP(p, margin=4, horizon=case.horizon), case.x0, steps=30, episodes=5, seed=1)
        for p in (problem, with_function_plant(problem), problem.replace(state_cost=running))
    )
    for run in runs:
        assert_alike(run, expected)


def rover(unit, origin):
    """It must steer round a disc and a bump of cost, with lengths and angles in `unit`."""

    def place(x):
        return (x[:, :2] - origin) / unit - (1.5, 0.1)

    def step(x, u):
        heading = x[:, 2] / unit
        return x + 0.1 * np.c_[u[:, 0] * np.cos(heading), u[:, 0] * np.sin(heading), u[:, 1]]

    return pe.Problem(
        pe.Nonlinear(step, 3, 2),
        steps=30,
        noise_cov=(0.05 * unit) ** 2,
        control_cost=0.1 / unit**2,
        state_cost=lambda x: 0.3 * np.exp(-4 * ((place(x) - (0.8, -0.4)) ** 2).sum(axis=1)),
        end_cost=pe.Quadratic(np.array([20, 20, 0]) / unit**2, (origin + 3 * unit, origin, 0)),
        constraints=[pe.Constraint(lambda x, u: np.hypot(*place(x).T), 0.4, np.inf)],
    )


@pytest.mark.parametrize(("unit", "origin"), [(1e-6, 0), (1e-3, 0), (1e6, 0), (1, 1e4), (1, 1e7)])
def test_differences_follow_the_functions_and_not_the_frame(unit, origin):
    run, expected = (
        pe.simulate(pe.EP(rover(*frame), margin=4), [frame[1], frame[1], 0], episodes=5, seed=0)
        for frame in ((unit, origin), (1, 0))
    )
    assert_alike(run, expected)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("lane", {"control_limits": (-1e20, 100)}),
        ("lane", {"control_limits": (-1e6, 1e6)}),
        ("discs", {"constraints": pe.Bounds(-1e9, 1e9)}),
        ("brake", {"constraints": pe.Bounds(-1e6, 1e6)}),
    ],
)
def test_far_limits_on_the_tasks(name, changes):
    task = pe.tasks.get(name)
    if "constraints" in changes:
        changes = {"constraints": [*task.problem.constraints, changes["constraints"]]}
    runs = (
        pe.simulate(pe.EP(problem), task.x0, episodes=EPISODES, seed=0)
        for problem in (task.problem.replace(**changes), task.problem)
    )
    assert_alike(*runs)
