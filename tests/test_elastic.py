"""What gives way when limits conflict; soft limits; and weights that are far apart."""

import numpy as np
import pytest
from bench._dense_qp import DenseQP
from bench.problems import saturating
from numpy.testing import assert_allclose
from scipy import integrate

import pathep as pe

pytestmark = pytest.mark.filterwarnings("ignore::pathep.SolveWarning")


def as_function(problem):
    A, B, offset = problem.dynamics.A, problem.dynamics.B, problem.dynamics.offset
    plant = pe.Nonlinear(lambda x, u: x @ A.T + u @ B.T + offset, problem.states, problem.controls)
    return problem.replace(dynamics=plant)


FORMS = pytest.mark.parametrize("form", [lambda p: p, as_function], ids=["Linear", "Nonlinear"])


def jerk(weight, target):
    return pe.Problem(
        pe.Linear([[1, 1, 0.5], [0, 1, 1], [0, 0, 1]], [1 / 6, 0.5, 1]),
        steps=10,
        noise_cov=0,
        control_cost=1,
        end_cost=pe.Quadratic(weight, [target, 0, 0]),
        control_limits=(-1, 1),
        constraints=[pe.Bounds(-1, 1, matrix=np.eye(3)[1:])],
    )


@FORMS
@pytest.mark.parametrize("target", [20, 5], ids=["out of reach", "within reach"])
@pytest.mark.parametrize("weight", [1e7, 1e9, 1e15])
def test_no_weight_buys_a_hard_limit_or_drowns_the_others(weight, target, form):
    controller = pe.EP(form(jerk(weight, target)))
    plan = controller.plan(np.zeros(3))
    expected = DenseQP(jerk(1e5 if target == 20 else 1e3, target), np.zeros(3)).solve(
        unit_cost=1e7 if target == 20 else 1
    )
    assert plan.status is pe.Status.OK
    assert np.abs(plan.mean[:, 1:]).max() <= 1
    assert_allclose(plan.controls, expected, atol=2e-3)
    assert_allclose(controller.control(np.zeros(3), 0), expected[0], atol=2e-3)


def two_loops(comfort, weight=0.0, **options):
    """Loop 0 is pushed against a trip at 1. Loop 1 shares nothing with it, and can reach 0.5."""
    return pe.Problem(
        pe.Linear(0.9 * np.eye(2), 0.1 * np.eye(2)),
        steps=None,
        noise_cov=0,
        disturbance_cov=0.02**2,
        control_cost=0.01,
        state_cost=pe.Quadratic((1, weight), target=(2, 1)),
        control_limits=([-5, -0.5], [5, 0.5]),
        constraints=[pe.Bounds(-np.inf, 1, [1, 0]), pe.Bounds(comfort, np.inf, [0, 1], **options)],
    )


def first_loop(problem):
    controller, rng = pe.EP(problem, horizon=20, margin=5), np.random.default_rng(0)
    path = [np.array([0, 0.5])]
    for t in range(200):
        path.append(
            0.9 * path[-1] + 0.1 * controller.control(path[-1], t) + 0.02 * rng.normal(size=2)
        )
    return np.array(path)[:, 0], controller


@FORMS
def test_a_limit_out_of_reach_leaves_another_loop_its_margin(form):
    path, controller = first_loop(form(two_loops(0.6)))
    assert path.max() < 1
    assert_allclose(path, first_loop(two_loops(-10))[0], atol=1e-3)
    assert controller.status is pe.Status.INFEASIBLE
    assert controller.diagnosis.constraint == controller.info.margin_constraint == 1
    assert controller.info.margin_kept < 0


def test_a_heavy_weight_on_one_loop_leaves_another_alone():
    assert_allclose(*(first_loop(two_loops(-10, weight))[0] for weight in (1e13, 0)), atol=1e-3)


@FORMS
@pytest.mark.parametrize("winner", [0, 1])
def test_the_lower_priority_gives_way_and_by_no_more_than_it_must(winner, form):
    gate = np.full((20, 1), -np.inf)
    gate[9] = 2  # ten steps at a speed of at most 1 reach 0.9
    problem = pe.Problem(
        pe.Linear([[1, 0.1], [0, 1]], [0, 0.1]),
        steps=20,
        noise_cov=1e-4,
        control_cost=1,
        constraints=[
            pe.Bounds(-1, 1, [0, 1], priority=5 * (winner == 0)),
            pe.Bounds(gate, np.inf, [1, 0], priority=5 * (winner == 1)),
        ],
    )
    plan = pe.EP(form(problem), margin=0).plan([0, 0])
    assert plan.status is pe.Status.INFEASIBLE
    assert plan.diagnosis.constraint == 1 - winner
    over_speed = np.maximum(plan.mean[:, 1] - 1, 0).sum()
    assert (over_speed, plan.mean[10, 0]) == pytest.approx(
        [(0, 0.9), (11, 2)][winner], rel=0.01, abs=1e-6
    )


@pytest.mark.parametrize("noise_cov", [0, 1e-6, 0.01])
@pytest.mark.parametrize("gap", [1e-2, 1e-4, -1e-4, -1e-2])
def test_a_hair_decides_between_feasible_and_infeasible(gap, noise_cov):
    problem = pe.Problem(
        pe.Linear([[1, 0.1], [0, 1]], [0, 0.1]),
        steps=40,
        noise_cov=noise_cov,
        control_cost=1,
        control_limits=(-1, 1),
        constraints=pe.Bounds(-np.inf, 0.55 + gap, [1, 0]),  # full braking stops at 0.55
    )
    controller, wanted = pe.EP(problem), pe.Status.OK if gap > 0 else pe.Status.INFEASIBLE
    assert controller.plan([0, 1]).status is wanted
    assert controller.control([0, 1], 0) == pytest.approx(-1, abs=0.11 if gap > 1e-3 else 2e-3)
    assert controller.status is wanted


def cone(v, slope):
    return np.hypot(v[..., 0], v[..., 1]) - slope * v[..., 2]


ANGLES = np.arange(16) * np.pi / 8
FACETS = np.c_[np.cos(ANGLES), np.sin(ANGLES), np.full(16, -0.25 * np.cos(np.pi / 16))]


@pytest.mark.parametrize("max_sweeps", [None, 2])
@pytest.mark.parametrize(
    "thrust",
    [
        pe.Constraint(lambda x, u: cone(u, 0.25), -np.inf, 0),
        pe.Bounds(-np.inf, 0, np.zeros((16, 6)), FACETS),
    ],
    ids=["function", "facets"],
)
def test_thrust_stays_in_its_cone_when_the_landing_cannot_be_made(thrust, max_sweeps):
    eye, first = np.eye(3), np.array([4, 2, 20, -3, 2, -4.5])
    rocket = pe.Linear(
        np.eye(6) + 0.05 * np.eye(6, k=3),
        np.vstack([1.25e-4 * eye, 5e-3 * eye]),
        [0, 0, -0.0122625, 0, 0, -0.4905],
    )
    problem = pe.Problem(
        rocket,
        steps=None,
        noise_cov=0,
        control_cost=pe.Quadratic(2, (0, 0, 10)),
        control_limits=(-10, 105),
        state_cost=pe.Quadratic(101, first * (1 - np.arange(1, 100)[:, None] / 99)),
        constraints=[
            pe.Bounds((-5, -5, -0.5, -10, -10, -20), (5, 5, 100, 10, 10, 20)),
            pe.Constraint(lambda x, u: cone(x, 0.5), -np.inf, 0),
            thrust,
        ],
    )
    controller, x, statuses = (
        pe.EP(problem, margin=0, horizon=40, max_sweeps=max_sweeps),
        1.1 * first,
        set(),
    )
    for t in range(30):
        u = controller.control(x, t)
        assert cone(u, 0.25) <= 1e-12
        statuses.add(controller.status)
        x = rocket.A @ x + rocket.B @ u + rocket.offset
    assert max_sweeps or statuses == {pe.Status.OK, pe.Status.INFEASIBLE}


def test_a_valve_that_is_stated_as_a_state_keeps_its_range():
    problem = pe.Problem(
        pe.Linear([[0.95, 0.1], [0, 1]], [0.1, 1]),
        steps=None,
        noise_cov=0,
        disturbance_cov=(0.01**2, 0),
        control_cost=1.0,
        state_cost=pe.Quadratic((1, 0), target=(1, 0)),
        constraints=[pe.Bounds([0, 0], [1.2, 1])],
    )
    controller = pe.EP(problem, horizon=20)
    assert 0 <= 0.5 + controller.control([1.5, 0.5], 0)[0] < 1e-4
    assert controller.status is pe.Status.INFEASIBLE


@pytest.mark.parametrize("kind", [pe.Bounds, pe.Constraint])
@pytest.mark.parametrize("seed", range(6))
def test_a_soft_limit_with_no_noise_gives_the_qps_plan(seed, kind):
    task = saturating(3, seed)
    price, row = 10.0 ** (seed - 3), np.random.default_rng(seed).standard_normal(3)
    soft = pe.Bounds(-0.05, 0.05, row, soft=price)
    oracle = DenseQP(task.problem.replace(constraints=[*task.problem.constraints, soft]), task.x0)
    if kind is pe.Constraint:
        soft = pe.Constraint(lambda x, u: x @ row, -0.05, 0.05, soft=price)
    controller = pe.EP(
        task.problem.replace(constraints=[*task.problem.constraints, soft]), margin=0
    )
    plan = controller.plan(task.x0)
    assert plan.status is pe.Status.OK
    assert_allclose(plan.controls, oracle.solve(), atol=2e-3)
    run = pe.simulate(controller, task.x0, episodes=1, seed=0)
    assert run.mean_cost == pytest.approx(oracle.cost(oracle.solve()), rel=1e-3)


@pytest.mark.parametrize(
    "solver", [pe.EP, pe.Grid, lambda p: pe.MonteCarlo(p, samples=400_000, seed=0)]
)
@pytest.mark.parametrize(("x", "price"), [(0.0, 2), (1.5, 0.5), (3.0, 2), (0.5, 30)])
def test_a_soft_limit_on_one_noisy_step_against_quadrature(x, price, solver):
    problem = pe.Problem(
        pe.Linear(1, 1),
        steps=1,
        noise_cov=1,
        control_cost=1,
        constraints=pe.Bounds(-0.5, 1, soft=price),
    )

    def moment(power):
        def density(u):
            return u**power * np.exp(-u * u / 2 - price * max(x + u - 1, -0.5 - x - u, 0))

        return integrate.quad(density, -12, 12, points=[-0.5 - x, 1 - x])[0] / np.sqrt(2 * np.pi)

    plan, tolerance = solver(problem).plan([x]), 1e-7 if solver is pe.EP else 0.02
    assert plan.control[0] == pytest.approx(moment(1) / moment(0), abs=tolerance)
    assert plan.log_evidence == pytest.approx(np.log(moment(0)), abs=tolerance)


def test_a_soft_limit_is_never_a_failure_and_takes_no_margin_from_a_hard_one():
    path, controller = first_loop(two_loops(0.6, soft=1e6))
    assert_allclose(path, first_loop(two_loops(-10))[0], atol=1e-3)
    assert controller.status is pe.Status.OK
    run = pe.simulate(controller, [0, 0.5], steps=50, episodes=10, seed=0, paths=True)
    assert run.failures == 0
    assert run.mean_cost == pytest.approx(
        1e6 * np.maximum(0.6 - run.states[:, 1:, 1], 0).sum() / 10, rel=1e-3
    )


def test_a_price_is_per_second_in_continuous_time():
    limit = pe.Bounds(1, 2, soft=3)
    problem = pe.Problem.from_continuous(
        pe.Linear(0, 1), dt=0.1, steps=5, noise_intensity=0, control_cost=1, constraints=limit
    )
    controller = pe.EP(problem)
    controller.update(constraints=limit)
    for own in (problem, problem.replace(), controller.problem):
        assert own.constraints[0].soft == pytest.approx(0.3)


@pytest.mark.parametrize(
    "options",
    [
        {"soft": -1},
        {"soft": np.nan},
        {"soft": True},
        {"soft": [1, 2, 3]},
        {"priority": 0.5},
        {"priority": 10**9},
        {"priority": "high"},
    ],
)
def test_a_bad_price_or_priority_is_named(box, options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        box.replace(constraints=pe.Bounds(0, 1, **options))


@pytest.mark.parametrize("priority", [-1, 1])
def test_walls_of_different_priority_share_a_narrow_gap(priority):
    walls = [pe.Bounds(0, np.inf, priority=priority), pe.Bounds(-np.inf, 0.2)]
    problem = pe.Problem(
        pe.Linear(1, 1), steps=5, noise_cov=1e-2, control_cost=1, constraints=walls
    )
    plan = pe.EP(problem).plan([0.1])
    assert_allclose(plan.mean, 0.1, atol=1e-3)
    assert plan.info.margins_relaxed


def test_rounding_at_an_actuators_corner_proves_no_infeasibility():
    problem = pe.Problem(
        pe.Linear(1, [[-0.1, -2.3]]),
        steps=12,
        noise_cov=1e-4,
        control_cost=np.ones((2, 2)),
        control_limits=(-0.5, 0.5),
        control_rate_limits=(-0.2, 0.2),
        constraints=[pe.Bounds(0, 0, soft=1000)],
    )
    controller = pe.EP(problem)
    x = 1.3 + problem.dynamics.B @ controller.control([1.3], 0, previous=[0, 0])
    controller.control(x, 1)
    assert controller.status is pe.Status.OK
