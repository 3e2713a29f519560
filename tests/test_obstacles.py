"""Discs and polygons as limits: what counts as a hit, and how EP gets round."""

import pickle

import numpy as np
import pytest
from scipy import optimize

import pathep as pe

DISCS = pe.tasks.get("discs")
START = DISCS.x0
SHARES = np.arange(1, 61)[:, None] / 60


def rectangle(left, right, bottom, top, **options):
    return pe.Polygon([(left, bottom), (right, bottom), (right, top), (left, top)], **options)


def among(*obstacles, **changes):
    return DISCS.problem.replace(constraints=obstacles, **changes)


def walker(*obstacles, steps=20, noise=0.01):
    """A point whose velocity is the control, so that its path may have corners."""
    return pe.Problem.from_continuous(
        pe.Linear(np.zeros((2, 2)), np.eye(2)),
        dt=2 / steps,
        steps=steps,
        noise_intensity=noise,
        control_cost=1,
        end_cost=pe.Quadratic(50, (4, 0)),
        constraints=obstacles,
    )


def heights_at(x, path):
    """Where the straight lines between a path's states cross the vertical at x."""
    (steps,) = np.nonzero((path[:-1, 0] - x) * (path[1:, 0] - x) < 0)
    before, after = path[steps], path[steps + 1]
    return before[:, 1] + (x - before[:, 0]) / (after - before)[:, 0] * (after - before)[:, 1]


def clearance(path, disc):
    """By sampling each step finely."""
    points = path[:-1, :2] + np.linspace(0, 1, 50)[:, None, None] * np.diff(path[:, :2], axis=0)
    return (np.linalg.norm(points - disc.center, axis=2) - disc.radius.ravel()).min()


class Straight:
    """Walks along the x axis, one unit a step."""

    def control(self, x, t):
        return np.array([2.0, 0.0])

    def reset(self):
        pass


@pytest.mark.parametrize(
    ("obstacle", "step"),
    [
        (rectangle(2.5, 2.5 + 1e-6, -1, 1), 2),
        (pe.Disc((1.5, 0), 1e-6), 1),
        (pe.Disc((1.5, 0.11), 0.1), -1),
        (pe.Disc((0, 2.5), 0.1, axes=(1, 0)), 2),
        (rectangle(-1, 1, 3.5, 3.6, axes=(1, 0)), 3),
        (pe.Disc((0, 0), 0.5), -1),  # x[0] is never constrained
        (pe.Disc((0, 0), 1.5), 0),
        (pe.Disc([(2.5, 0), (2.5, 0), (2.5, 1), (2.5, 0)], 0.2), -1),
        (pe.Disc((2.5, 1), [[2], [0.1], [0.1], [2]]), 0),
    ],
)
def test_the_simulator_judges_the_line_between_states(obstacle, step):
    plant = walker(pe.Disc((9, 9), 1), pe.Bounds(-9, 9), obstacle, steps=4, noise=0)
    episodes = pe.simulate(Straight(), [0, 0], plant=plant, episodes=1)
    assert episodes.failure_step[0] == step
    assert step < 0 or episodes.failure_constraint[0] == 2


@pytest.mark.parametrize(
    ("obstacle", "message"),
    [
        (pe.Disc((0, 0), 1, axes=(0, 4)), r"constraints\[0\] axes"),
        (
            pe.Disc(np.zeros((59, 2)), 1),
            r"constraints\[0\] center must have a row for each of the 60",
        ),
        (pe.Disc((0, 0), np.ones((3, 1))), r"constraints\[0\] radius"),
        (pe.Polygon([[(0, 0), (1, 0), (0, 1)]] * 2), r"constraints\[0\] vertices"),
    ],
)
def test_obstacles_must_fit_the_problem(obstacle, message):
    with pytest.raises(ValueError, match=message):
        among(obstacle)


def test_discs_has_four_ways_and_takes_the_gap():
    plan = pe.EP(DISCS.problem).plan(START)
    ways = [
        (
            heights_at(1.3, mode.mean)[0] > 0,
            np.digitize(heights_at(2.7, mode.mean)[0], (-0.6, 0.45)),
        )
        for mode in plan.modes
    ]
    assert ways == [(False, 1), (True, 1), (True, 2), (False, 0)]
    assert sum(mode.weight for mode in plan.modes) == pytest.approx(1)
    for mode in plan.modes:
        assert mode.status is pe.Status.OK
        assert min(clearance(mode.mean, disc) for disc in DISCS.problem.constraints) > 0.015


def test_discs_in_closed_loop():
    episodes = pe.simulate(pe.EP(DISCS.problem), START, episodes=200, seed=0, paths=True)
    assert episodes.success.sum() >= 199
    assert episodes.cost[episodes.success].mean() < 8.2
    assert episodes.unsolved_steps.sum() == 0


def test_simulate_gives_the_controls_of_direct_calls():
    controller = pe.EP(DISCS.problem)
    starts = [START, (0, 0.3, 0, 0)]
    episodes = pe.simulate(controller, starts, episodes=6, seed=0, threads=1, paths=True)
    for states, controls in zip(episodes.states, episodes.controls, strict=True):
        controller.reset()
        again = [controller.control(x, t) for t, x in enumerate(states[:-1])]
        np.testing.assert_array_equal(again, controls)


def test_a_gap_with_no_room_for_the_noise_is_not_taken():
    wall = rectangle(2, 2.05, -50, -0.002), rectangle(2, 2.05, 0.002, 50)
    assert pe.EP(among(*wall)).plan(START).mean[-1, 0] < 2
    assert pe.EP(among(*wall, noise_cov=1e-3)).plan(START).mean[-1, 0] > 3.5


def test_random_fields():
    for seed in range(12):
        task = pe.tasks.get("discs", field=seed)
        assert pe.simulate(pe.EP(task.problem), task.x0, episodes=3, seed=seed).success.all()


def test_with_no_noise_the_plan_is_the_shortest_path():
    problem = walker(pe.Disc((2, 0.2), 0.7), noise=0, steps=60)

    def cost(end):  # two tangents and an arc, at a steady speed
        ends = np.array([(0, 0), end]) - (2, 0.2)
        radii = np.linalg.norm(ends, axis=1)
        arc = np.arccos(ends[0] @ ends[1] / radii.prod()) - np.arccos(0.7 / radii).sum()
        return (np.sqrt(radii**2 - 0.49).sum() + 0.7 * arc) ** 2 / 4 + 25 * np.sum(
            (end - (4, 0)) ** 2
        )

    least = optimize.minimize(cost, [3.9, 0]).fun
    episodes = pe.simulate(pe.EP(problem), [0, 0], episodes=1)
    assert episodes.success.all()
    assert episodes.cost[0] == pytest.approx(least, rel=2e-3)


def test_the_weights_of_two_sides_match_sampling():
    disc = pe.Disc((2, 0.08), 0.5)
    problem = walker(disc, noise=0.3, steps=8)
    without = pe.EP(problem.replace(constraints=())).plan([0, 0])
    lags = np.minimum.outer(*[np.arange(1, 9)] * 2) * 0.3 / 4  # the prior's covariance on one axis
    covariance = lags - np.outer(lags[-1], lags[-1]) / (lags[-1, -1] + 0.3 / 50)
    noise = np.random.default_rng(0).multivariate_normal(np.zeros(8), covariance, (20_000, 2))
    paths = without.mean + np.pad(noise.transpose(0, 2, 1), ((0, 0), (1, 0), (0, 0)))
    points = paths[:, :-1] + np.linspace(0, 1, 9)[:, None, None, None] * np.diff(paths, axis=1)
    alive = paths[np.linalg.norm(points - disc.center, axis=3).min(axis=(0, 2)) > 0.5]
    below = np.mean([heights_at(2, path)[0] < 0 for path in alive])
    plan = pe.EP(problem, margin=0).plan([0, 0])
    assert heights_at(2, plan.mean)[0] < 0
    assert plan.weight == pytest.approx(below, abs=0.05)


@pytest.mark.parametrize("steps", [3, 20])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_no_step_jumps_through_a_thin_wall(steps, noise):
    controller = pe.EP(walker(rectangle(2, 2 + 1e-6, -1, 0.7), steps=steps, noise=noise))
    plan = controller.plan([0, 0])
    assert plan.status is pe.Status.OK
    assert heights_at(2, plan.mean)[0] > 0.7
    episodes = pe.simulate(controller, [0, 0], episodes=20, seed=0, paths=True)
    assert episodes.success.all()
    assert all(heights_at(2, path).min() > 0.7 for path in episodes.states)


SCENES = {
    "slit": [rectangle(2, 2.05, -5, 0.8), rectangle(2, 2.05, 1, 5)],
    "pocket": [rectangle(2, 2.1, -1, 1), rectangle(1, 2.1, 0.9, 1), rectangle(1, 2.1, -1, -0.9)],
    "pocket round the start": [
        rectangle(0.5, 0.6, -0.5, 0.5),
        rectangle(-0.5, 0.6, 0.4, 0.5),
        rectangle(-0.5, 0.6, -0.5, -0.4),
    ],
    "zigzag": [rectangle(1, 1.1, -5, 0.5), rectangle(2, 2.1, -0.5, 5)],
    "wall of discs": [pe.Disc((2, y), 0.15) for y in np.arange(-1.5, 1.2, 0.2)],
    "one side out of bounds": [pe.Disc((2, -0.1), 0.5), pe.Bounds(-2, 0.3, [0, 1, 0, 0])],
    "crossing": [pe.Disc(np.c_[2 + 0 * SHARES, 3 * SHARES - 1.5], 0.5)],
    "head on": [pe.Disc(np.c_[4 - 4 * SHARES, 0 * SHARES], 0.4)],
    "moving gate": [
        pe.Polygon(rectangle(2, 2.1, *span).vertices + np.c_[0 * SHARES, 2 * SHARES - 0.5][:, None])
        for span in ((-5, -0.2), (0.2, 5))
    ],
}


@pytest.mark.parametrize("scene", SCENES)
def test_it_gets_through(scene):
    episodes = pe.simulate(pe.EP(among(*SCENES[scene])), START, episodes=10, seed=0, paths=True)
    assert episodes.success.all()
    assert episodes.unsolved_steps.sum() == 0
    assert np.abs(episodes.states[:, -1, :2] - (4, 0)).max() < 0.8


@pytest.mark.parametrize("obstacle", [rectangle(3.5, 3.55, -50, 50), pe.Disc((4, 0), 0.5)])
def test_it_stops_short_of_a_goal_that_is_shut_off(obstacle):
    plan = pe.EP(among(obstacle)).plan(START)
    assert plan.status is pe.Status.OK
    assert plan.mean[-1, :2] == pytest.approx((3.45, 0), abs=0.05)


def test_it_dodges_while_it_holds_its_place():
    disc = pe.Disc(np.c_[4 - 8 * SHARES, 0.05 + 0 * SHARES], 0.4)
    plan = pe.EP(among(disc, end_cost=pe.Quadratic(20, 0))).plan(START)
    assert [np.sign(mode.mean[30, 1]) for mode in plan.modes] == [-1, 1]
    assert clearance(plan.mean, disc) > 0


def test_a_hit_that_cannot_be_avoided_is_infeasible():
    controller = pe.EP(DISCS.problem)
    with pytest.warns(pe.SolveWarning, match="INFEASIBLE"):
        assert np.isfinite(controller.control([2.25, 0.45, 5, 0], 30)).all()
    assert controller.diagnosis[:2] == (30, 1)
    assert controller.control(START, 0) == pytest.approx(pe.EP(DISCS.problem).control(START, 0))


def test_it_commits_to_one_side():
    controller = pe.EP(among(pe.Disc((2, 0), 0.4)))
    sides = {np.sign(controller.control([0, 0.01 * (-1) ** t, 0, 0], t)[1]) for t in range(10)}
    assert sides == {1}


def test_a_receding_horizon_gets_past_a_flat_face():
    cost = pe.Quadratic((0.1, 0.1, 0.02, 0.02), (4, 0, 0, 0))
    problem = among(rectangle(2, 2.2, -0.6, 0.6), steps=None, end_cost=None, state_cost=cost)
    episodes = pe.simulate(
        pe.EP(problem, horizon=25), START, episodes=5, steps=130, seed=0, paths=True
    )
    assert episodes.success.all()
    assert (episodes.states[:, -1, 0] > 3).all()


def test_update_moves_adds_and_removes_obstacles():
    controller = pe.EP(among())
    controller.control(START, 0)
    fields = [
        [pe.Disc((2, 0.3), 0.6)],
        [pe.Disc((2, -0.3), 0.6)],
        SCENES["slit"],
        SCENES["pocket round the start"][1:],
        [],
    ]
    for t, field in enumerate(fields, start=1):
        controller.update(constraints=field)
        wanted = pe.EP(among(*field)).plan(START, t).control
        assert controller.control(START, t) == pytest.approx(wanted, abs=0.4)


def test_an_obstacle_that_is_known_only_through_updates():
    generator = np.random.default_rng(0)
    controller, x = pe.EP(among()), START
    for t in range(60):
        forecast = np.c_[np.full(20, 2), (np.arange(t, t + 20) - 30) / 30]
        controller.update(constraints=pe.Disc(forecast, 0.4), start=t)
        control = controller.control(x, t) + generator.normal(0, 5**0.5, 2)
        x = DISCS.problem.dynamics.A @ x + DISCS.problem.dynamics.B @ control
        assert np.linalg.norm(x[:2] - forecast[0]) > 0.4
    assert x[0] > 3.5


def test_a_nonlinear_plant_and_an_end_cost_with_two_basins():
    car = pe.Nonlinear(
        lambda x, u: np.c_[x[:, 3] * np.cos(x[:, 2]), x[:, 3] * np.sin(x[:, 2]), u], 4, 2
    )
    problem = pe.Problem.from_continuous(
        car,
        dt=0.1,
        steps=30,
        noise_intensity=0.02,
        control_cost=1,
        end_cost=pe.EndCost(
            lambda z: 20 * ((z[:, 0] - 4) ** 2 + (np.abs(z[:, 1]) - 1) ** 2), (0, 1)
        ),
        constraints=[rectangle(2, 2.001, 0.1, 3)],
    )
    episodes = pe.simulate(pe.EP(problem), [0, 0, 0.05, 1], episodes=3, seed=0, paths=True)
    assert episodes.success.all()
    assert np.abs(episodes.states[:, -1, :2] - (4, -1)).max() < 0.3


def test_a_pickle_keeps_the_modes():
    controller = pe.EP(DISCS.problem)
    path = controller.plan(START).modes[2].mean  # along which the leader must change
    for t in range(3):
        controller.control(path[t], t)
    restored = pickle.loads(pickle.dumps(controller))
    for t in range(3, 60):
        np.testing.assert_array_equal(restored.control(path[t], t), controller.control(path[t], t))


def test_calibration_works_among_obstacles():
    controller = pe.calibrate(walker(pe.Disc((2, 0), 0.5), steps=10), [0, 0], risk=0.05, seed=0)
    assert controller.certificate.risk_bound <= 0.05
    assert pe.simulate(controller, [0, 0], episodes=1000, seed=1).risk < 0.06


def test_it_goes_round_a_wall_to_get_near_a_goal_that_is_fenced_in():
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    fence = [pe.Disc((4 + 0.3 * np.cos(a), 0.3 * np.sin(a)), 0.12) for a in angles]
    plan = pe.EP(among(rectangle(1, 1.1, -0.6, 0.6), *fence)).plan(START)
    assert plan.mean[-1, 0] > 3.4


def test_control_limits_that_are_never_reached_leave_the_gap_open():
    """The noise on each control has a deviation of 2.2, and feedback must be able to cancel it."""
    task = pe.tasks.get("discs")
    problems = task.problem, task.problem.replace(control_limits=(-15, 15))
    free, limited = (pe.simulate(pe.EP(p), task.x0, episodes=10, seed=0) for p in problems)
    assert limited.success.all()
    assert limited.mean_cost < 1.05 * free.mean_cost
