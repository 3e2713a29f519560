import copy
import pickle

import casadi
import numba
import numpy as np
import pytest
from examples import pendulum
from scipy import integrate, optimize

import pathep as pe

POINTER = numba.types.CPointer(numba.float64)
LANE = pe.tasks.get("lane")
A, B = LANE.problem.dynamics.A.copy(), LANE.problem.dynamics.B.copy()


def lane_numpy(x, u):
    return x @ A.T + u @ B.T


@numba.cfunc(numba.int32(POINTER, POINTER, POINTER))
def lane_compiled(x, u, out):
    for i in range(2):
        out[i] = x[i] + 0.05 * x[i + 2]
        out[i + 2] = x[i + 2] + 0.05 * u[i]
    return 1


def lane_casadi(symbol=casadi.SX):
    x, u = symbol.sym("x", 4), symbol.sym("u", 2)
    return casadi.Function("lane", [x, u], [A @ x + B @ u])


ROUTES = {
    "numpy": lambda: pe.Nonlinear(lane_numpy, 4, 2),
    "jacobian": lambda: pe.Nonlinear(lane_numpy, 4, 2, jacobian=lambda x, u: (A, B)),
    "cfunc": lambda: pe.Nonlinear(lane_compiled, 4, 2),
    "casadi SX": lambda: pe.Nonlinear(lane_casadi(), 4, 2),
    "casadi MX": lambda: pe.Nonlinear(lane_casadi(casadi.MX), 4, 2),
}
LANE_VARIANTS = {
    "plain": {},
    "limited": {"control_limits": (-20, 20), "control_rate_limits": (-30, 30)},
    "delayed": {"delay": 2, "estimate_cov": 1e-4},
}


@pytest.mark.parametrize("variant", LANE_VARIANTS)
@pytest.mark.parametrize("route", ROUTES)
def test_a_linear_plant_gives_the_linear_answer(route, variant):
    linear = LANE.problem.replace(**LANE_VARIANTS[variant])
    own, reference = pe.EP(linear.replace(dynamics=ROUTES[route]())), pe.EP(linear)
    tolerance = 1e-6 * np.sqrt(linear.noise_cov[0, 0])
    plan, expected = own.plan(LANE.x0), reference.plan(LANE.x0)
    assert plan.status is pe.Status.OK
    np.testing.assert_allclose(plan.controls, expected.controls, rtol=0, atol=tolerance)
    np.testing.assert_allclose(plan.gains, expected.gains, atol=1e-5)
    assert plan.log_evidence == pytest.approx(expected.log_evidence, abs=1e-6)
    # Matrices that are given step by step keep the linear plant on the same back end.
    on_chain = pe.EP(linear.replace(dynamics=pe.Linear([A] * linear.steps, B)))
    runs = [pe.simulate(c, LANE.x0, episodes=2, seed=0, paths=True) for c in (own, on_chain)]
    np.testing.assert_allclose(runs[0].controls, runs[1].controls, rtol=0, atol=tolerance)


def test_a_linear_function_limit_gives_the_answer_of_bounds():
    lane = LANE.problem.constraints[0]
    as_function = pe.Constraint(lambda x, u: x[:, 1], lane.lower, lane.upper)
    plans = [
        pe.EP(LANE.problem.replace(constraints=[c])).plan(LANE.x0) for c in (as_function, lane)
    ]
    np.testing.assert_allclose(plans[0].controls, plans[1].controls, atol=1e-5)


def test_a_quadratic_function_cost_gives_the_answer_of_quadratic():
    weight = np.eye(4) + 0.3
    costs = pe.Quadratic(weight, 1), lambda x: 0.5 * np.sum((x - 1) @ weight * (x - 1), axis=1)
    problems = [
        pe.Problem.from_continuous(
            pe.Linear(np.eye(4, k=2), np.eye(4, 2, k=-2)),
            dt=0.1,
            steps=20,
            noise_intensity=0.1,
            control_cost=1,
            state_cost=cost,
            constraints=[pe.Bounds(-0.5, 0.5)],
        )
        for cost in costs
    ]
    plans = [pe.EP(problem).plan(np.zeros(4)) for problem in problems]
    np.testing.assert_allclose(plans[1].controls, plans[0].controls, atol=1e-5)
    assert plans[1].log_evidence == pytest.approx(plans[0].log_evidence, abs=1e-4)
    runs = [pe.simulate(pe.EP(problem), np.zeros(4), episodes=3, seed=0) for problem in problems]
    np.testing.assert_allclose(runs[1].cost, runs[0].cost, rtol=1e-2)


def unicycle(x, u):
    return x + 0.2 * np.column_stack(
        [u[:, 0] * np.cos(x[:, 2]), u[:, 0] * np.sin(x[:, 2]), u[:, 1]]
    )


@pytest.mark.parametrize("seed", range(6))
def test_with_no_noise_the_plan_is_a_local_optimum_of_the_nonlinear_program(seed):
    rng = np.random.default_rng(seed)
    goal, x0, steps = np.r_[rng.uniform(1, 2), rng.uniform(-1.5, 1.5), 0], np.zeros(3), 12
    problem = pe.Problem(
        pe.Nonlinear(unicycle, 3, 2),
        steps=steps,
        noise_cov=0,
        control_cost=0.1,
        end_cost=pe.Quadratic((10, 10, 1), goal),
        control_limits=(-1, 1),
        constraints=[pe.Constraint(lambda x, u: u[:, 0] * u[:, 1], -0.4, 0.4)],
    )
    plan = pe.EP(problem, margin=0).plan(x0)

    def cost(flat):
        x = x0[None]
        for u in flat.reshape(steps, 1, 2):
            x = unicycle(x, u)
        return (
            0.05 * flat @ flat
            + 0.5 * (10, 10, 1)[0] * np.sum((x[0, :2] - goal[:2]) ** 2)
            + 0.5 * x[0, 2] ** 2
        )

    limit = optimize.NonlinearConstraint(lambda flat: flat[::2] * flat[1::2], -0.4, 0.4)
    start = plan.controls.ravel()
    best = optimize.minimize(
        cost, start, method="SLSQP", bounds=[(-1, 1)] * len(start), constraints=limit, tol=1e-12
    )
    assert plan.status is pe.Status.OK
    assert np.abs(start[::2] * start[1::2]).max() <= 0.4 + 1e-6
    assert cost(start) == pytest.approx(best.fun, rel=1e-4)


@pytest.mark.parametrize(("method", "error"), [(None, 1e-5), ("euler", 0.1)])
def test_continuous_dynamics_are_integrated(method, error):
    def rate(x, u):
        return np.column_stack([x[:, 1], -np.sin(x[:, 0]) + u[:, 0] * np.cos(x[:, 0])])

    problem = pe.Problem.from_continuous(
        pe.Nonlinear(rate, 2, 1),
        dt=0.05,
        steps=20,
        noise_intensity=0,
        control_cost=1,
        end_cost=pe.Quadratic(5),
        method=method,
    )
    plan = pe.EP(problem).plan([1.0, 0.0])
    x = plan.mean[0]
    for u in plan.controls:
        flow = integrate.solve_ivp(
            lambda t, y, u=u: rate(y[None], u[None])[0], (0, 0.05), x, rtol=1e-11, atol=1e-12
        )
        x = flow.y[:, -1]
    assert plan.status is pe.Status.OK
    np.testing.assert_allclose(plan.mean[-1], x, atol=error)
    # The gains come from the Jacobians, which the mean does not check.
    nudged = pe.EP(problem).plan([1.0, 1e-3])
    assert nudged.control - plan.control == pytest.approx(plan.gains[0, :, 1] * 1e-3, rel=0.3)


def add(x, u):
    return x + u


def add_and_wrap(x, u):
    return (x + u + np.pi) % (2 * np.pi) - np.pi


@pytest.mark.parametrize(
    ("step", "angles", "constraints", "turn"),
    [
        (add, [0], [], 0.0832),
        (add_and_wrap, [0], [], 0.0832),
        (add, [], [pe.Bounds(-np.pi, np.pi)], -6.2),
        (add, [0], [pe.Bounds(-np.pi, np.pi)], -6.2),
    ],
)
def test_angles_across_the_seam(step, angles, constraints, turn):
    problem = pe.Problem(
        pe.Nonlinear(step, 1, 1, angles=angles),
        steps=10,
        noise_cov=1e-10,
        control_cost=1e-3,
        end_cost=pe.Quadratic(100, -3.1),
        constraints=constraints,
    )
    assert pe.EP(problem).plan([3.1]).controls.sum() == pytest.approx(turn, abs=1e-3)
    run = pe.simulate(pe.EP(problem), [3.1], episodes=1, seed=0, paths=True)
    assert run.controls.sum() == pytest.approx(turn, abs=1e-3)
    assert run.cost[0] == pytest.approx(0.5e-3 * turn**2 / 10, rel=0.05)


@numba.cfunc(numba.void(POINTER, POINTER, POINTER, POINTER))
def pushed_compiled(x, u, p, out):
    out[0] = x[0] + p[1] * u[0] + p[0]


def pushed_casadi():
    x, u, p = casadi.SX.sym("x"), casadi.SX.sym("u"), casadi.SX.sym("p", 2)
    return casadi.Function("pushed", [x, u, p], [x + p[1] * u + p[0]])


@pytest.mark.parametrize(
    "step", [lambda x, u, p: x + p[:, 1:] * u + p[:, :1], pushed_compiled, pushed_casadi()]
)
def test_parameters_belong_to_their_steps(step):
    p = np.random.default_rng(0).uniform(0.1, 0.5, (15, 2))
    linear = pe.Problem(
        pe.Linear(1, p[:, 1, None, None], p[:, :1]),
        steps=15,
        noise_cov=0.01,
        control_cost=1,
        constraints=[pe.Bounds(-1, 1)],
    )
    problems = linear, linear.replace(dynamics=pe.Nonlinear(step, 1, 1, parameters=p))
    runs = [pe.simulate(pe.EP(x), [0], episodes=3, seed=0, paths=True) for x in problems]
    np.testing.assert_allclose(runs[1].states, runs[0].states, atol=1e-6)


def raises(*arguments):
    raise KeyError("the user's own")


FAULTS = {
    "raises": (raises, KeyError, "the user's own"),
    "NaN": (lambda x, *_: x * np.nan, ValueError, None),
    "wrong shape": (lambda x, *_: np.zeros((len(x), 7)), ValueError, None),
    "nothing": (lambda *_: None, TypeError, None),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("part", ["step", "g", "state_cost"])
def test_a_function_that_misbehaves_is_named_and_the_controller_goes_on(part, fault):
    bad, kind, message = FAULTS[fault]
    broken = set()

    def switchable(name, good):
        return lambda *arguments: (bad if name in broken else good)(*arguments)

    problem = pe.Problem(
        pe.Nonlinear(switchable("step", lambda x, u: x + 0.1 * u), 1, 1),
        steps=10,
        noise_cov=0.01,
        control_cost=1,
        state_cost=switchable("state_cost", lambda x: np.cosh(x[:, 0] - 1)),
        constraints=[pe.Constraint(switchable("g", lambda x, u: x**3), -1, 0.1)],
    )
    controller = pe.EP(problem)
    controller.control([0.0], 0)
    broken.add(part)
    for call in (controller.control, controller.plan, lambda x, t: pe.simulate(controller, x)):
        with pytest.raises(kind, match=message or part):
            call([0.1], 1)
    broken.clear()
    assert controller.control([0.1], 1) == pytest.approx(pe.EP(problem).control([0.1], 1))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("result", [numba.int32, numba.void])
def test_a_cfunc_that_raises_is_an_error(result):
    def fails(x, u, out):
        if x[0] > -1e9:
            raise ValueError("broken")

    def fails_with_int(x, u, out):
        out[0] = 0.0
        if x[0] > -1e9:
            raise ValueError("broken")
        return 1

    step = numba.cfunc(result(POINTER, POINTER, POINTER))(
        fails if result is numba.void else fails_with_int
    )
    problem = pe.Problem(pe.Nonlinear(step, 1, 1), steps=2, noise_cov=1, control_cost=1)
    with pytest.raises(ValueError, match="step"):
        pe.EP(problem).control([0.0], 0)


@pytest.mark.parametrize(
    ("arguments", "options", "name"),
    [
        ((3, 1, 1), {}, "step"),
        ((lambda x: x, 1, 1), {}, "step"),
        ((lane_casadi(), 3, 2), {}, "step"),
        ((lane_compiled, 4, 2), {"parameters": [1.0]}, "step"),
        ((add, 0, 1), {}, "states"),
        ((add, 1, 1.5), {}, "controls"),
        ((add, 1, 1), {"angles": [1]}, "angles"),
        ((add, 1, 1), {"jacobian": 2}, "jacobian"),
        ((add, 1, 1), {"parameters": [np.nan]}, "parameters"),
    ],
)
def test_bad_dynamics_are_named(arguments, options, name):
    with pytest.raises((TypeError, ValueError), match=name):
        pe.Nonlinear(*arguments, **options)


@pytest.mark.parametrize("route", ["cfunc", "casadi SX", "casadi MX"])
def test_compiled_dynamics_give_the_same_bits_on_any_threads(route):
    controller = pe.EP(LANE.problem.replace(dynamics=ROUTES[route]()))
    runs = [pe.simulate(controller, LANE.x0, episodes=6, seed=0, threads=k) for k in (1, 3)]
    np.testing.assert_array_equal(runs[0].cost, runs[1].cost)


@pytest.mark.filterwarnings("ignore::pathep.SolveWarning")
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda c: pickle.loads(pickle.dumps(c))])
def test_a_copy_goes_on_with_the_same_controls(duplicate):
    controller, x = pendulum.controller(), np.array([[2.5, 0.0]])
    for t in range(10):
        x = pendulum.step(x, controller.control(x[0], t)[None])
    twin = duplicate(controller)
    for t in range(10, 30):
        u = controller.control(x[0], t)
        np.testing.assert_array_equal(twin.control(x[0], t), u)
        x = pendulum.step(x, u[None])


@pytest.mark.filterwarnings("ignore::pathep.SolveWarning")
def test_the_real_pendulum_is_swung_up_and_held():
    import gymnasium

    env, controller = gymnasium.make("Pendulum-v1"), pendulum.controller()
    assert np.mean([pendulum.episode_return(env, controller, seed) for seed in range(100)]) >= -155


def test_a_trial_path_outside_the_plants_domain_is_cut_back():
    """A tank drains by the root of its level, which a full Newton step takes below zero."""
    levels = []

    def tank(x, u):
        levels.append(x.min())
        return x + 0.1 * (u - np.sqrt(x))

    problem = pe.Problem(
        pe.Nonlinear(tank, 1, 1),
        steps=30,
        noise_cov=1e-6,
        control_cost=1,
        state_cost=pe.Quadratic(0.3, 0.5),
    )
    with np.errstate(invalid="ignore"):
        plan = pe.EP(problem).plan([4.0])
    assert min(levels) < 0
    assert plan.status is pe.Status.OK
    expected = plan.mean[:-1] + 0.1 * (plan.controls - np.sqrt(plan.mean[:-1]))
    np.testing.assert_allclose(plan.mean[1:], expected, atol=1e-6)
