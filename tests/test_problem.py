"""Stating a problem: shapes, continuous time, the tasks, and the errors that bad input gets."""

import pickle

import control
import numpy as np
import pytest
import scipy.linalg
import scipy.signal
from numpy.testing import assert_allclose, assert_array_equal

import pathep as pe

CART = pe.Linear([[1, 0.1], [0, 1]], [0, 0.1])


def cart(**changes):
    return pe.Problem(**{"dynamics": CART, "steps": 5, "noise_cov": 1, "control_cost": 1} | changes)


def continuous(dynamics, **changes):
    arguments = {"dt": 0.1, "steps": 5, "noise_intensity": 1, "control_cost": 1}
    return pe.Problem.from_continuous(dynamics, **arguments | changes)


def test_numbers_and_vectors_stand_for_diagonals_and_columns():
    problem = cart(dynamics=pe.Linear([2, 3], [4, 5]), state_cost=pe.Quadratic([6, 7]), noise_cov=8)
    assert problem.dynamics.A.tolist() == [[2, 0], [0, 3]]
    assert problem.dynamics.B.tolist() == [[4], [5]]
    assert problem.state_cost.weight.tolist() == [[6, 0], [0, 7]]
    assert problem.noise_cov.tolist() == [[8]]


def test_a_vector_is_never_a_time_series():
    with pytest.raises(ValueError, match="add an axis"):
        cart(constraints=pe.Bounds(-np.ones(5), np.ones(5), matrix=[1, 0]))
    per_state = cart(steps=2, constraints=pe.Bounds([-1, -20], [1, 20]))
    assert pe.simulate(pe.EP(per_state), [0, 3], episodes=10, seed=0).risk == 0


def test_a_problem_is_immutable_and_stays_so_through_pickle():
    original = pe.tasks.get("lane").problem
    expected = pe.EP(original).plan(np.zeros(4)).controls
    for problem in (original, pickle.loads(pickle.dumps(original))):
        with pytest.raises(AttributeError):
            problem.steps = 3
        for array in (problem.noise_cov, problem.dynamics.A, problem.constraints[0].lower):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 7
        assert_array_equal(pe.EP(problem).plan(np.zeros(4)).controls, expected)


@pytest.mark.parametrize("speed", [0, 1e-3, 1, 30])
def test_zero_order_hold_is_exact_and_the_default(speed):
    rng = np.random.default_rng(0)
    system = rng.standard_normal((5, 4, 7))  # (A, B, offset) at each step
    system[..., :4] *= speed
    plant = continuous(pe.Linear(system[..., :4], system[..., 4:6], system[..., 6])).dynamics
    expected = scipy.linalg.expm(0.1 * np.pad(system, [(0, 0), (0, 3), (0, 0)]))[:, :4]
    found = np.concatenate([plant.A, plant.B, plant.offset[..., None]], axis=2)
    assert_allclose(found, expected, atol=1e-12 * np.abs(expected).max())


def test_euler_and_runge_kutta_take_their_textbook_steps():
    rng = np.random.default_rng(0)
    A, B, (offset, x), u = *rng.normal(size=(2, 3, 3)), rng.normal(size=(2, 3)), rng.normal(size=3)
    slopes = [A @ x + B @ u + offset]
    for share in (0.5, 0.5, 1):
        slopes.append(A @ (x + 0.1 * share * slopes[-1]) + B @ u + offset)
    for method, weights in (("euler", [6, 0, 0, 0]), ("rk4", [1, 2, 2, 1])):
        plant = continuous(pe.Linear(A, B, offset), method=method).dynamics
        expected = x + 0.1 * np.dot(weights, slopes) / 6
        assert_allclose(plant.A @ x + plant.B @ u + plant.offset, expected, rtol=1e-13)


def test_quantities_per_second_become_quantities_per_step():
    problem = continuous(
        pe.Linear(0, 1),
        noise_intensity=2,
        disturbance_intensity=3,
        estimate_cov=4,
        control_cost=pe.Quadratic(5, target=6, linear=7),
        state_cost=pe.Quadratic(8),
        end_cost=pe.Quadratic(9),
        control_limits=(-10, 10),
        control_rate_limits=(-11, 11),
    )
    cost = problem.control_cost
    found = [
        *(problem.noise_cov, problem.disturbance_cov, problem.estimate_cov),
        *(cost.weight, cost.target, cost.linear, problem.state_cost.weight),
        *(problem.end_cost.weight, problem.control_limits[1], problem.control_rate_limits[1]),
    ]
    assert_allclose([x.item() for x in found], [20, 0.3, 4, 0.5, 6, 0.7, 0.8, 9, 10, 1.1])


@pytest.mark.parametrize("make", [control.ss, scipy.signal.StateSpace])
def test_state_space_systems_in_either_kind_of_time(make):
    system = make([[0, 1], [-2, -0.3]], [[0], [1]], [[1, 0]], [[0]])
    sampled = system.sample(0.1) if make is control.ss else system.to_discrete(0.1)
    flowing, stepping = pe.Linear.from_statespace(system), pe.Linear.from_statespace(sampled)
    for problem in (continuous(flowing), cart(dynamics=stepping)):
        assert_allclose(problem.dynamics.A, sampled.A, atol=1e-14)
        assert_allclose(problem.dynamics.B, sampled.B, atol=1e-14)
    with pytest.raises(ValueError, match="continuous"):
        cart(dynamics=flowing)
    with pytest.raises(ValueError, match="discrete"):
        continuous(stepping)


def test_the_masses_swing_at_the_frequencies_of_their_chain():
    problem = pe.tasks.get("masses").problem
    angles = np.sort(np.angle(np.linalg.eigvals(problem.dynamics.A)))[6:]
    assert_allclose(angles, 0.5 * 2 * np.sin(np.arange(1, 7) * np.pi / 14))
    assert_allclose([problem.noise_cov, problem.control_cost.weight], [0.09 * np.eye(3), np.eye(3)])


BAD_INPUT = [
    ("dynamics", lambda: cart(dynamics=np.eye(2))),
    ("A", lambda: pe.Linear(np.ones((2, 3)), [0, 1])),
    ("A", lambda: pe.Linear([[1, np.nan], [0, 1]], [0, 1])),
    ("A", lambda: pe.Linear([[1, 0], [1]], [0, 1])),
    ("A", lambda: pe.Linear(np.zeros((0, 0)), 1)),
    ("A", lambda: cart(dynamics=pe.Linear(np.ones((4, 2, 2)), [0, 1]))),
    ("B", lambda: pe.Linear(np.eye(2), [0, 1, 2])),
    ("B", lambda: pe.Linear(np.eye(2), [0, np.inf])),
    ("B", lambda: pe.Linear(1, 1j)),
    ("offset", lambda: pe.Linear(np.eye(2), [0, 1], [1, 2, 3])),
    ("system", lambda: pe.Linear.from_statespace(control.tf([1], [1, 1]))),
    *(("steps", lambda s=s: cart(steps=s)) for s in (0, -1, 2.5, "5", True, np.nan, 10**30)),
    ("noise_cov", lambda: cart(dynamics=pe.Linear(1, np.eye(2)), noise_cov=np.diag([1, -1]))),
    ("noise_cov", lambda: cart(dynamics=pe.Linear(1, np.eye(2)), noise_cov=[[1, 0.5], [0, 1]])),
    ("noise_cov", lambda: cart(dynamics=pe.Linear(1, np.eye(2)), noise_cov=[[1, 2], [2, 1]])),
    *(("noise_cov", lambda c=c: cart(noise_cov=c)) for c in (np.nan, None, -1e-30, np.eye(2))),
    *(("control_cost", lambda c=c: cart(control_cost=c)) for c in (0, -1, np.inf, [1, 1], "1")),
    ("state_cost", lambda: cart(state_cost=np.eye(2))),
    ("state_cost", lambda: cart(state_cost=pe.Quadratic([1, -1]))),
    ("state_cost", lambda: cart(state_cost=pe.Quadratic(1, [1, 2, 3]))),
    ("end_cost", lambda: cart(end_cost=pe.Quadratic(np.ones((5, 2, 2))))),
    ("target", lambda: pe.Quadratic(1, np.inf)),
    ("lower", lambda: pe.Bounds(1, -1)),
    ("lower", lambda: pe.Bounds(np.inf, np.inf)),
    ("upper", lambda: pe.Bounds(0, np.nan)),
    ("upper", lambda: pe.Bounds([0, 0], [1, 1, 1])),
    ("matrix", lambda: pe.Bounds(0, 1, matrix=[np.nan, 1])),
    ("matrix", lambda: cart(constraints=pe.Bounds(0, 1, matrix=[1, 0, 0]))),
    ("control_matrix", lambda: cart(constraints=pe.Bounds(0, 1, [1, 0], [1, 1]))),
    ("constraints", lambda: cart(constraints=[(-1, 1)])),
    ("constraints", lambda: cart(constraints=pe.Bounds(np.zeros((4, 2)), 1))),
    *(
        (name, lambda name=name, limits=limits: cart(**{name: limits}))
        for name in ("control_limits", "control_rate_limits")
        for limits in (1, (1, -1), (-1, np.nan), ([-1, -1], 1), (-1, 0, 1))
    ),
    ("control_rate_limits", lambda: cart(control_rate_limits=(0.1, 1))),
    ("disturbance_cov", lambda: cart(disturbance_cov=[1, -1])),
    ("estimate_cov", lambda: cart(estimate_cov=np.eye(3))),
    *(("delay", lambda d=d: cart(delay=d)) for d in (-1, 0.5, None, 10**9)),
    *(("dt", lambda dt=dt: continuous(CART, dt=dt)) for dt in (0, -1, np.nan, [0.1, 0.2], 1e9)),
    ("noise_intensity", lambda: continuous(CART, noise_intensity=-1)),
    ("method", lambda: continuous(CART, method="tustin")),
    ("problem", lambda: pe.EP(pe.tasks.get("fixed"))),
    *(("margin", lambda m=m: pe.EP(cart(), margin=m)) for m in (-1, np.nan, np.inf, "3")),
    *(("risk", lambda r=r: pe.EP(cart(), risk=r)) for r in (0, 1, np.nan, "0.1", 5e-324)),
    ("risk or margin", lambda: pe.EP(cart(), risk=0.1, margin=3)),
    ("control_margin", lambda: pe.EP(cart(), control_margin=2)),
    ("control_margin", lambda: pe.EP(cart(), margin=3, control_margin=-1)),
    ("horizon", lambda: pe.EP(cart(), horizon=0)),
    ("horizon", lambda: pe.EP(cart(steps=None))),
    ("horizon", lambda: pe.EP(cart(steps=10**9))),
    ("max_sweeps", lambda: pe.EP(cart(), max_sweeps=0)),
    ("name", lambda: pe.tasks.get("slaloms")),
    ("colour", lambda: pe.tasks.get("slalom", colour="red")),
]


@pytest.mark.parametrize(("name", "build"), BAD_INPUT, ids=[name for name, _ in BAD_INPUT])
def test_bad_input_is_named(name, build):
    with pytest.raises((ValueError, TypeError), match=rf"\b{name}\b"):
        build()


@pytest.mark.parametrize("call", ["control", "plan"])
@pytest.mark.parametrize(
    ("name", "x", "t"),
    [
        *(("x", x, 1) for x in ([0.0], [0.0] * 3, np.zeros(3), np.eye(2), 0.0, None, "ab", [])),
        *(("x", x, 1) for x in ([np.nan, 0.0], np.array([0, np.inf]), np.zeros(2, complex))),
        *(("t", [0.0, 0.0], t) for t in (-1, 5, 2**63, 2**80, 0.5, np.nan, None, "1", True)),
    ],
)
def test_a_bad_call_is_named_and_changes_nothing(call, name, x, t):
    problem = cart(constraints=pe.Bounds(-1, 1), control_rate_limits=(-1, 1))
    abused, spared = pe.EP(problem), pe.EP(problem)
    for controller in (abused, spared):
        controller.control([0.5, 0.5], 0)
    with pytest.raises((ValueError, TypeError), match=rf"^{name} must"):
        getattr(abused, call)(x, t)
    assert abused.control([0.55, 0.5], 1) == spared.control([0.55, 0.5], 1)


def test_control_needs_the_step(box):
    with pytest.raises(TypeError, match="'t'"):
        pe.EP(box).control([0.0])
