"""`EP(problem)` keeps its risk with no tuning, also on a short horizon, and says when it cannot."""

import pickle
import warnings

import numpy as np
import pytest
from bench import _two_state, _witnessed, closed_loop
from bench.problems import corridor
from numpy.testing import assert_allclose
from scipy.stats import norm

import pathep as pe

# The step before a failure can be infeasible.
pytestmark = pytest.mark.filterwarnings("ignore::pathep.SolveWarning")


def fly(problem, x0, episodes=400, steps=None, **options):
    return pe.simulate(pe.EP(problem, **options), x0, episodes=episodes, steps=steps, seed=0)


@pytest.mark.parametrize("seed", range(2000, 2012))
def test_the_witness_keeps_its_plants_limits(seed):
    case = _witnessed.linear(seed)
    problem, plant = case.problem, case.problem.dynamics

    class Witness:
        def reset(self):
            self.sent = [np.zeros(problem.controls)] * problem.delay

        def control(self, x, t):
            for u in self.sent:
                x = plant.A @ x + plant.B @ u
            u = case.gain @ x
            self.sent = [*self.sent, u][1:]
            return u

    assert pe.simulate(Witness(), case.x0, plant=problem, episodes=10, seed=0).failures == 0


@pytest.mark.parametrize(
    ("family", "count", "episodes"), [("linear", 60, 30), ("nonlinear", 8, 15)]
)
def test_witnessed_plants_keep_the_risk(family, count, episodes):
    if family == "nonlinear":
        pytest.importorskip("casadi")
    scores = [closed_loop.score(family, 0.01, episodes, 2000 + seed) for seed in range(count)]
    assert sum(score.failures for score in scores) < 0.01 * count * episodes
    assert not [score.seed for score in scores if score.is_over(0.01)]


@pytest.mark.parametrize("horizon", [None, 10])
@pytest.mark.parametrize("name", ["fixed", "ramp", "slalom", "lane", "masses", "brake", "drift"])
def test_the_tasks_keep_the_risk(name, horizon):
    task = pe.tasks.get(name)
    assert fly(task.problem, task.x0, horizon=horizon).risk <= 0.01


@pytest.mark.parametrize("horizon", [None, 10])
@pytest.mark.parametrize("name", _two_state.NAMES)
def test_a_limited_actuator_keeps_the_risk_at_a_fair_cost(name, horizon):
    task = _two_state.task(name)
    run = fly(task.problem, task.x0, horizon=horizon)
    assert run.risk <= 0.01
    assert horizon or run.mean_cost < 1.15 * _two_state.least_cost(name, 1.6e-4)


@pytest.mark.parametrize("newtons", [0.1, 0.01])
def test_a_cart_pole_rides_its_speed_limit(newtons):
    """LQR round a hand-tightened path costs 5,378."""
    A = [[0, 0, 1, 0], [0, 0, 0, 1], [0, 9.81, 0, 0], [0, 9.81 / 0.15, 0, 0]]
    problem = pe.Problem.from_continuous(
        pe.Linear(A, [0, 0, 2, 1 / 0.15]),
        dt=0.02,
        steps=200,
        noise_intensity=newtons**2 * 0.02,
        control_cost=0.1,
        state_cost=pe.Quadratic([100, 1, 1, 1]),
        control_limits=(-12, 10),
        constraints=[pe.Bounds([-3, -2, -2.1, -2.5], [10, 9, 8, 7])],
    )
    run = fly(problem, [8, 0, 0, 0], episodes=20)
    assert run.failures == 0
    assert run.mean_cost < 5150


@pytest.mark.parametrize("as_bounds", [False, True])
@pytest.mark.parametrize("scale", [0.5, 0.1, 0.01])
def test_less_noise_gives_no_more_failures(scale, as_bounds):
    task = pe.tasks.get("brake")
    problem = task.problem.replace(noise_cov=task.problem.noise_cov * scale**2)
    if as_bounds:
        actuator = pe.Bounds(-1, 4, [0, 0], [1])
        problem = problem.replace(control_limits=None, constraints=[*problem.constraints, actuator])
    assert fly(problem, task.x0, episodes=200).risk <= 0.01


@pytest.mark.parametrize(
    ("x0", "horizon"), [((0.97, 0.2), 50), ((1.001, 0), 50), ((1.001, 0), 100), ((1.001, 0), 10)]
)
def test_a_pole_at_the_rails_end_recovers_with_less_violation_than_lqr(x0, horizon):
    A = [[0, 1, 0, 0], [0, 0, -0.98, 0], [0, 0, 0, 1], [0, 0, 21.6, 0]]
    problem = pe.Problem.from_continuous(
        pe.Linear(A, [0, 1, 0, -2]),
        dt=0.02,
        steps=None,
        noise_intensity=2e-4,
        control_cost=0.1,
        state_cost=pe.Quadratic((1, 0.1, 10, 0.1)),
        control_limits=(-10, 10),
        constraints=[pe.Bounds(-1, 1, [1, 0, 0, 0])],
    )

    def path(problem):
        controller, plant = pe.EP(problem, horizon=horizon), problem.dynamics
        states = [np.array([*x0, 0, 0])]
        for t, noise in enumerate(np.random.default_rng(0).normal(0, 0.1, 300)):
            states.append(
                plant.A @ states[-1] + plant.B @ (controller.control(states[-1], t) + noise)
            )
        return np.array(states)

    held, free = path(problem), path(problem.replace(constraints=[]))
    assert np.abs(held[-1, [0, 2]]).max() < 0.1
    assert held[:, 0].max() < free[:, 0].max()
    assert (held[40:, 0] < 1).all()


def test_a_limit_that_comes_into_view_late_gets_its_feedback():
    """The first plans press on nothing: the target crosses the wall at step 150."""
    task = _two_state.task("slow")
    target = np.c_[np.where(np.arange(300) < 150, 0, 0.6), np.zeros(300)]
    problem = task.problem.replace(steps=300, state_cost=pe.Quadratic((1, 0), target))
    assert fly(problem, task.x0, episodes=200, horizon=20).risk <= 0.01


def test_a_target_that_is_updated_at_every_step_keeps_the_risk():
    task = _two_state.task("pole")

    class Updating:
        controller = pe.EP(task.problem, horizon=20)
        reset = controller.reset

        def control(self, x, t):
            self.controller.update(state_cost=pe.Quadratic((10, 0), (0.35 + 0.001 * t, 0)))
            return self.controller.control(x, t)

    assert pe.simulate(Updating(), task.x0, plant=task.problem, episodes=150, seed=0).risk <= 0.01


@pytest.mark.parametrize("make", [pe.EP, pe.MonteCarlo, pe.Grid])
def test_the_margin_follows_the_risk_and_the_length(make, box):
    default, strict = make(box), make(box, risk=0.001)
    assert (default.risk, default.margin) == (0.01, make(box, risk=0.01).margin)
    assert box.steps * norm.sf(strict.margin) < 0.001 < 10 * box.steps * norm.sf(strict.margin)
    assert (make(box, margin=2).risk, make(box, margin=2).margin) == (None, 2)
    with pytest.raises(ValueError, match="not both"):
        make(box, risk=0.01, margin=3)


def test_an_endless_problem_counts_a_thousand_steps(box):
    endless, long = (box.replace(steps=s, constraints=pe.Bounds(-1, 1)) for s in (None, 1000))
    assert pe.EP(endless, horizon=10).margin == pe.EP(long).margin


@pytest.mark.parametrize("make", [pe.EP, pe.MonteCarlo, pe.Grid])
def test_a_gap_that_is_too_narrow_is_reported(make):
    with pytest.warns(pe.RiskWarning, match=r"constraints\[0\] row 0.*step 49.*least 0.03"):
        make(pe.tasks.get("funnel").problem)
    with warnings.catch_warnings():
        warnings.simplefilter("error", pe.RiskWarning)
        make(pe.tasks.get("funnel").problem, risk=0.05)
        make(pe.tasks.get("funnel").problem, margin=5)
        make(pe.tasks.get("slalom").problem, risk=0.001)


def test_in_that_gap_it_does_as_well_as_any_controller():
    task = pe.tasks.get("funnel")
    walls = task.problem.constraints[0]
    least = 1 - np.prod(1 - 2 * norm.sf((walls.upper - walls.lower) / 2 / 0.1))
    run = fly(task.problem, task.x0, episodes=10_000)
    assert run.risk == pytest.approx(least, abs=0.005)
    assert run.relaxed_steps[run.success].min() > 0


def test_calibration_tunes_the_controls_share_and_can_be_rebuilt():
    task = _two_state.task("pole")
    tuned = pe.calibrate(task.problem, task.x0, risk=0.02, episodes=4000, seed=0)
    assert tuned.control_margin < tuned.margin
    runs = [
        pe.simulate(controller, task.x0, episodes=4000, seed=1)
        for controller in (tuned, pe.EP(task.problem, **tuned.options))
    ]
    assert runs[0].cost.tolist() == runs[1].cost.tolist()
    assert runs[0].mean_cost < 1.03 * _two_state.least_cost("pole", runs[0].risk)


def test_a_controller_that_looks_further_can_be_pickled():
    task = _two_state.task("pole")
    controller, x = pe.EP(task.problem.replace(steps=None), horizon=3), [0.28, 0.25]
    controller.control(x, 0)
    assert controller.info.margin_step > 3 or controller.status is pe.Status.INFEASIBLE
    copy = pickle.loads(pickle.dumps(controller))
    assert_allclose(copy.control(x, 1), controller.control(x, 1), rtol=0)
    plan = controller.plan(x, 2)
    assert (len(plan.controls), len(plan.mean), len(plan.cov)) == (3, 4, 4)


@pytest.mark.parametrize("guided", [False, True])
def test_the_sampler_keeps_margins_with_an_end_cost_that_ep_cannot_take(guided):
    task = pe.tasks.get("masses")
    as_function = task.problem.replace(end_cost=lambda x: 0.05 * (x**2).sum(axis=1))
    plan, expected = (
        pe.MonteCarlo(problem, samples=20_000, guided=guided, seed=0).plan(np.zeros(12))
        for problem in (as_function, task.problem.replace(end_cost=pe.Quadratic(0.1)))
    )
    errors = np.hypot(plan.log_evidence_error, expected.log_evidence_error)
    assert plan.log_evidence == pytest.approx(expected.log_evidence, abs=5 * errors)


@pytest.mark.parametrize("horizon", [3, 10])
def test_a_plant_that_may_not_stop_does_not_brake_for_a_wall_past_its_end(horizon):
    problem = pe.Problem(
        pe.Linear([[1, 0.1], [0, 1]], [0, 0.1]),
        steps=50,
        noise_cov=0.01,
        control_cost=0.1,
        state_cost=pe.Quadratic((0, 10), (0, 1)),
        control_limits=(-2, 2),
        constraints=[pe.Bounds((-np.inf, 0.2), (10, 2))],
    )
    short, whole = (fly(problem, [0, 1], episodes=20, horizon=h) for h in (horizon, None))
    assert short.mean_cost == pytest.approx(whole.mean_cost, rel=0.1)


@pytest.mark.parametrize("horizon", [1, 3])
def test_a_plant_that_cannot_rest_is_planned_further_ahead(horizon):
    battery = pe.Problem(
        pe.Linear(1, -0.1),
        steps=50,
        noise_cov=0.01**2,
        control_cost=pe.Quadratic(1, 1),
        control_limits=(0.2, 1),
        constraints=[pe.Bounds(0, np.inf)],
    )
    assert fly(battery, [3], episodes=100, horizon=horizon).risk <= 0.01


def cart(constraints, axes=1, control_limits=(-2, 2)):
    """Its target lies at 2 on the first axis, and it needs about ten steps to brake."""
    A, B = np.kron([[1, 0.1], [0, 1]], np.eye(axes)), np.kron([[0.005], [0.1]], np.eye(axes))
    return pe.Problem(
        pe.Linear(A, B),
        steps=50,
        noise_cov=0.04,
        control_cost=0.1,
        state_cost=pe.Quadratic(np.repeat([10, 0.1], axes), 2 * np.eye(2 * axes)[0]),
        control_limits=control_limits,
        constraints=constraints,
    )


def from_step(step, before, after):
    return np.where(np.arange(50) < step, before, after)[:, None]


PAST_THE_HORIZON = {
    "function": lambda: cart([pe.Constraint(lambda x, u: x[:, 0], -np.inf, 1)]),
    "disc": lambda: cart([pe.Disc([1.5, 0.05], 0.4)], axes=2),
    "falling bound": lambda: cart([pe.Bounds(-np.inf, from_step(30, 3, 0.5), [1, 0])]),
    "fading actuator": lambda: cart(
        [pe.Bounds(-np.inf, 1, [1, 0])],
        control_limits=(from_step(20, -2, -0.5), from_step(20, 2, 0.5)),
    ),
}


@pytest.mark.parametrize("horizon", [1, 3, 8])
@pytest.mark.parametrize("name", PAST_THE_HORIZON)
def test_a_short_horizon_keeps_limits_that_are_curved_or_change(name, horizon):
    problem = PAST_THE_HORIZON[name]()
    assert fly(problem, np.zeros(problem.states), episodes=20, horizon=horizon).failures == 0


def test_a_limit_within_reach_leaves_the_horizon_as_it_is():
    controller = pe.EP(cart([pe.Bounds(-np.inf, from_step(30, 3, 2.5), [1, 0])]), horizon=3)
    controller.control([2, 0], 10)
    assert controller.info.margin_step < 13


def test_an_update_keeps_the_longer_horizon():
    problem = PAST_THE_HORIZON["falling bound"]()
    controller = pe.EP(problem, horizon=3)
    controller.control([1.8, 0], 14)
    controller.update(state_cost=problem.state_cost)
    controller.control([0, 0], 15)
    assert controller.info.margin_step >= 30


@pytest.mark.parametrize(("states", "horizon"), [(3, 10), (7, 10), (12, 30)])
def test_a_plan_need_not_come_to_rest_between_moving_walls(states, horizon):
    task = corridor(states, steps=150)
    controller = pe.EP(task.problem.replace(control_limits=(-2, 2)), horizon=horizon)
    assert pe.simulate(controller, task.x0, episodes=4, seed=1).failures == 0
