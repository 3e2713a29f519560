"""EP with an end cost given as a function, and the modes that its basins make."""

import copy
import ctypes
import pickle

import numpy as np
import pytest
from scipy import integrate

import pathep as pe

# The starting velocity, then −log ψ and the first control of each throw, from a grid.
THROWS = [
    (-5, 65.5, 7.86, 171.4, 18.47),
    (-2.5, 55.8, -0.06, 127.9, 12.80),
    (-1.25, 58.7, -3.42, 112.1, 9.87),
    (0, 66.0, -6.38, 100.3, 6.88),
    (1.25, 77.0, -8.94, 92.6, 3.84),
    (2.5, 91.4, -11.36, 89.1, 0.74),
    (5, 129.8, -16.16, 95.4, -5.81),
]


def free(end_cost, size=1, noise=1.0, **more):
    """Brownian motion for a second: the end state's prior is N(x, noise), and u = its shift."""
    return pe.Problem.from_continuous(
        pe.Linear(np.zeros((size, size)), np.eye(size)),
        dt=0.05,
        steps=20,
        noise_intensity=noise,
        control_cost=1,
        end_cost=end_cost,
        **more,
    )


def between_one_and_two(x):
    return np.where((x[:, 0] >= 1) & (x[:, 0] <= 2), 0, np.inf)


def two_wells(x):
    return 10 * (x[:, 0] ** 2 - 1) ** 2


def wells(centers, weight):
    return lambda x: weight / 2 * ((x[:, None] - centers) ** 2).sum(axis=2).min(axis=1)


@pytest.mark.parametrize(("velocity", "over", "over_u", "under", "under_u"), THROWS)
def test_ball_takes_the_cheaper_throw(velocity, over, over_u, under, under_u):
    task = pe.tasks.get("ball", velocity=velocity)
    controller = pe.EP(task.problem, margin=0)
    plan = controller.plan(task.x0)
    energy, control = min((over, over_u), (under, under_u))
    assert plan.status is pe.Status.OK
    assert -plan.log_evidence == pytest.approx(energy, abs=0.3)
    assert plan.control[0] == pytest.approx(control, abs=0.1)
    assert controller.control(task.x0, 0)[0] == pytest.approx(control, abs=0.1)
    assert len(plan.modes) == (2 if abs(over - under) < 40 else 1)


@pytest.mark.parametrize(("throws", "column"), [("overarm", 1), ("underarm", 3)])
def test_ball_with_one_throw_allowed(throws, column):
    for row in THROWS:
        task = pe.tasks.get("ball", velocity=row[0], throws=throws)
        plan = pe.EP(task.problem, margin=0).plan(task.x0)
        assert -plan.log_evidence == pytest.approx(row[column], abs=0.3)
        assert plan.control[0] == pytest.approx(row[column + 1], abs=0.1)


@pytest.mark.parametrize("throws", ["overarm", "underarm"])
def test_ball_is_thrown_safely(throws):
    task = pe.tasks.get("ball", throws=throws)
    episodes = pe.simulate(pe.EP(task.problem), task.x0, episodes=150, seed=0, paths=True)
    assert episodes.success.sum() >= 149
    assert episodes.unsolved_steps.sum() == 0
    assert task.problem.end_cost.fn(episodes.states[episodes.success, -1]).max() <= 75**2


@pytest.mark.parametrize(
    "cost",
    [
        lambda x: 3 + 0 * x[:, 0],
        lambda x: 30 * x[:, 0],
        lambda x: 20 * np.abs(x[:, 0] - 2),
        lambda x: np.where(x[:, 0] > 1, 0, 50),
        lambda x: np.floor(2 * np.abs(x[:, 0] - 3)),
        lambda x: np.where(np.abs(x[:, 0] - 2.3) < 1e-3, 0, np.inf),
        between_one_and_two,
        two_wells,
    ],
    ids=["flat", "linear", "kink", "cliff", "stairs", "needle", "interval", "two wells"],
)
def test_one_site_is_exact(cost):
    ends = np.linspace(-40, 10, 1_000_001)
    energies = (ends - 0.1) ** 2 / 2 + cost(ends[:, None])
    density = np.exp(energies.min() - energies)
    mass = integrate.trapezoid(density, ends)
    plan = pe.EP(free(cost), margin=0).plan([0.1])
    assert plan.status is pe.Status.OK
    exact = np.log(mass / np.sqrt(2 * np.pi)) - energies.min()
    assert plan.log_evidence == pytest.approx(exact, abs=0.03)
    mean = sum(mode.weight * mode.mean[-1, 0] for mode in plan.modes)
    assert mean == pytest.approx(integrate.trapezoid(ends * density, ends) / mass, abs=3e-3)


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_every_well_is_found_and_weighed(size):
    generator = np.random.default_rng(size)
    for _ in range(3):
        centers = generator.uniform(-3.5, 3.5, (3, size))
        centers[:, 0] = np.array([-2.5, 0, 2.5]) + generator.uniform(-0.4, 0.4, 3)
        plan = pe.EP(free(wells(centers, 200), size)).plan(np.zeros(size))
        masses = np.exp(-(centers**2).sum(axis=1) * 100 / 201) / 201 ** (size / 2)
        order = np.argsort(-masses)
        weights = [mode.weight for mode in plan.modes]
        np.testing.assert_allclose(weights, masses[order] / masses.sum(), rtol=1e-3)
        controls = [mode.control for mode in plan.modes]
        np.testing.assert_allclose(controls, centers[order] * 200 / 201, atol=1e-4)
        assert plan.log_evidence == pytest.approx(np.log(masses.sum()), abs=1e-3)
        np.testing.assert_array_equal(plan.mean, plan.modes[0].mean)


def test_a_problem_without_forks_has_one_mode(box):
    plan = pe.EP(box).plan([0.3])
    (mode,) = plan.modes
    assert mode.weight == plan.weight == 1
    assert mode.log_evidence == plan.log_evidence
    np.testing.assert_array_equal(mode.controls, plan.controls)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"noise_cov": 0},
        {"delay": 2},
        {"control_limits": None, "constraints": ()},
        {"control_rate_limits": (-0.5, 0.5)},
        {
            "dynamics": pe.Nonlinear(
                lambda x, u: x + 0.05 * np.c_[x[:, 1], np.tanh(u / 5) * 5], 2, 1
            )
        },
    ],
    ids=lambda changes: ",".join(changes) or "plain",
)
def test_a_quadratic_function_acts_like_a_quadratic(changes):
    problem = pe.tasks.get("brake").problem.replace(**changes)
    called = problem.replace(end_cost=lambda x: 10 * ((x - (3.3, 0)) ** 2).sum(axis=1))
    plan, wanted = (pe.EP(p).plan([0, 0]) for p in (called, problem))
    np.testing.assert_allclose(plan.controls, wanted.controls, atol=2e-3)
    assert plan.log_evidence == pytest.approx(wanted.log_evidence, rel=1e-4)
    run, ideal = (pe.simulate(pe.EP(p), [0, 0], episodes=2, seed=0) for p in (called, problem))
    np.testing.assert_allclose(run.cost, ideal.cost, rtol=0.01)


@pytest.mark.parametrize("noise", [1, 1e-4, 0])
def test_a_stiff_cost_on_four_states(noise):
    target = np.array([3, 1, 0, 0])
    problem = pe.tasks.get("lane").problem.replace(noise_cov=20 * noise, constraints=())
    plan = pe.EP(problem.replace(end_cost=wells(target[None], 1e6))).plan(np.zeros(4))
    wanted = pe.EP(problem.replace(end_cost=pe.Quadratic(1e6, target))).plan(np.zeros(4))
    assert plan.status is pe.Status.OK
    np.testing.assert_allclose(plan.controls, wanted.controls, atol=1e-5)


def test_with_no_end_it_costs_the_last_state_of_each_horizon():
    problem = pe.Problem(pe.Linear(1, 0.1), steps=None, noise_cov=0.1, control_cost=0.1)
    called = pe.EP(problem.replace(end_cost=wells(np.array([[2.0]]), 8)), horizon=10)
    wanted = pe.EP(problem.replace(end_cost=pe.Quadratic(8, 2)), horizon=10)
    for t in range(25):
        assert called.control([t / 10], t) == pytest.approx(wanted.control([t / 10], t), abs=2e-3)


def test_named_states_and_the_limit_of_four():
    problem = pe.tasks.get("masses").problem
    with pytest.raises(ValueError, match=r"end_cost may depend on at most 4 states.*got 12"):
        pe.EP(problem.replace(end_cost=lambda x: x[:, 0] ** 2))
    named = pe.EndCost(lambda z: 5 * (z[:, 0] - 0.3) ** 2 + z[:, 1] ** 2, states=(7, 2))
    weight, target = np.zeros((2, 12))
    weight[[7, 2]], target[7] = (10, 2), 0.3
    plan, wanted = (
        pe.EP(problem.replace(end_cost=cost)).plan(np.zeros(12))
        for cost in (named, pe.Quadratic(weight, target))
    )
    np.testing.assert_allclose(plan.controls, wanted.controls, atol=1e-4)


def test_a_c_function_gives_the_same_controls():
    pointer = ctypes.POINTER(ctypes.c_double)

    @ctypes.CFUNCTYPE(None, pointer, pointer)
    def compiled(x, out):
        out[0] = 10 * (x[0] ** 2 - 1) ** 2

    assert pe.EP(free(compiled)).control([0.2], 0) == pytest.approx(
        pe.EP(free(two_wells)).control([0.2], 0)
    )


def test_an_infinite_cost_gets_the_margin_of_a_bound():
    lower, upper = np.full((20, 1), -np.inf), np.full((20, 1), np.inf)
    lower[-1], upper[-1] = 1, 2
    bounded = free(None, noise=0.1, constraints=pe.Bounds(lower, upper))
    controller = pe.EP(free(between_one_and_two, noise=0.1))
    assert controller.plan([0]).control == pytest.approx(pe.EP(bounded).plan([0]).control, abs=2e-3)
    assert pe.simulate(controller, [0], episodes=200, seed=0).success.sum() >= 199


@pytest.mark.parametrize(
    "problem",
    [
        free(lambda x: np.full(len(x), np.inf)),
        free(between_one_and_two, noise=0.01, control_limits=(-0.5, 0.5)),
    ],
    ids=["infinite everywhere", "out of reach"],
)
def test_no_finite_cost_is_reported(problem):
    controller = pe.EP(problem)
    plan = controller.plan([0])
    assert plan.status is pe.Status.NOT_CONVERGED
    assert plan.log_evidence == -np.inf
    assert plan.diagnosis.step == 19
    for t in range(3):
        with pytest.warns(pe.SolveWarning):
            assert np.isfinite(controller.control([0], t)).all()


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (lambda x: 1 // 0, ZeroDivisionError, "by zero"),
        (lambda x: np.full(len(x), np.nan), ValueError, "end_cost"),
        (lambda x: np.full(len(x), -np.inf), ValueError, "end_cost"),
        (lambda x: np.zeros(3), ValueError, "end_cost must return shape"),
    ],
)
def test_a_faulty_function_leaves_the_controller_working(fault, error, message):
    current = [two_wells]
    controller = pe.EP(free(lambda x: current[0](x)))
    wanted = controller.control([0.1], 1)
    for _ in range(2):  # once warm, and once in the search
        current[0] = fault
        with pytest.raises(error, match=message):
            controller.control([0.1], 1)
    current[0] = two_wells
    assert controller.control([0.1], 1) == pytest.approx(wanted)


def test_it_does_not_dither_but_gives_way_to_a_clearly_better_mode():
    controller = pe.EP(free(two_wells))
    for t in range(8):
        assert controller.control([0.1 * (-1) ** t], t)[0] > 0.5
    assert controller.control([-0.8], 8)[0] < 0


def test_a_dropped_mode_is_found_again_after_a_jump():
    controller = pe.EP(free(two_wells, noise=0.01))
    assert controller.control([0.5], 0)[0] > 0
    assert controller.control([-0.5], 1)[0] < 0


def test_the_search_heeds_control_limits():
    def cost(x):
        return np.minimum(100 * (x[:, 0] - 2) ** 2, 20 + 100 * (x[:, 0] + 0.5) ** 2)

    assert pe.EP(free(cost, noise=0.01)).plan([0]).control[0] > 1.9
    limited = pe.EP(free(cost, noise=0.01, control_limits=(-1, 1))).plan([0])
    assert limited.control[0] == pytest.approx(-0.5, abs=0.01)


def test_both_swings_of_a_pendulum():
    pendulum = pe.Nonlinear(lambda x, u: np.c_[x[:, 1], u[:, 0] - 5 * np.sin(x[:, 0])], 2, 1)
    problem = pe.Problem.from_continuous(
        pendulum,
        dt=0.05,
        steps=40,
        noise_intensity=0.05,
        control_cost=1,
        end_cost=lambda x: 200 * (1 + np.cos(x[:, 0])) + 5 * x[:, 1] ** 2,
    )
    modes = pe.EP(problem).plan([0, 0]).modes
    assert sorted(mode.mean[-1, 0] for mode in modes) == pytest.approx([-np.pi, np.pi], abs=0.1)
    assert modes[0].weight == pytest.approx(0.5, abs=1e-3)


def test_update_changes_the_end_cost():
    controller = pe.EP(free(pe.Quadratic(5, 1)))
    controller.control([0], 0)
    costs = [
        wells(np.array([[-2.0], [3.0]]), 50),
        wells(np.array([[-3.0], [1.0]]), 50),
        None,
        two_wells,
    ]
    for t, cost in enumerate(costs, start=1):
        controller.update(end_cost=cost)
        wanted = pe.EP(free(cost)).plan([0.3], t).control
        assert controller.control([0.3], t) == pytest.approx(wanted, abs=0.02)


def test_copies_keep_their_modes():
    task = pe.tasks.get("ball", velocity=2.5)
    controller = pe.EP(task.problem)
    path = controller.plan(task.x0).modes[1].mean  # along which the leader must change
    for t in range(2):
        controller.control(path[t], t)
    copies = [pickle.loads(pickle.dumps(controller)), copy.deepcopy(controller)]
    for t in range(2, 20):
        control = controller.control(path[t], t)
        assert all(other.control(path[t], t) == control for other in copies)


def test_a_margin_that_the_controls_cannot_reach_gives_way():
    problem = free(between_one_and_two, noise=0.01, control_limits=(-1.3, 1.3))
    episodes = pe.simulate(pe.EP(problem), [0], episodes=60, seed=0)
    assert episodes.success.sum() >= 59
    assert episodes.unsolved_steps.mean() < 0.3


def test_wells_that_are_far_closer_than_the_noise_are_told_apart():
    plan = pe.EP(free(wells(np.array([[1, 0], [1.1, 0]]), 2e4), 2)).plan([0, 0])
    assert [mode.control[0] for mode in plan.modes] == pytest.approx([1, 1.1], abs=1e-3)


def test_a_small_target_ninety_deviations_away_is_found():
    def target(x):
        return np.where(np.abs(x - (2, -1)).max(axis=1) < 0.05, 0, np.inf)

    control = pe.EP(free(target, 2, noise=6e-4)).control([0, 0], 0)
    assert control == pytest.approx((2, -1), abs=0.05)
