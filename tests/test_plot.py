"""The pictures hold the data that they claim to."""

import subprocess
import sys

import numpy as np
import pytest

import pathep as pe
from pathep.plot._axes import new_figure

pytest.importorskip("matplotlib").use("agg")


@pytest.fixture
def ax():
    axes = new_figure(3, 2).add_subplot()
    yield axes
    axes.figure.draw_without_rendering()


def simulated(problem, x0, episodes=40, margin=0, **options):
    controller = pe.EP(problem, margin=margin, horizon=options.get("steps"))
    return pe.simulate(controller, x0, episodes=episodes, seed=0, paths=True, **options)


@pytest.fixture(scope="module")
def slalom():
    task = pe.tasks.get("slalom")
    return task.problem, simulated(task.problem, task.x0)


def test_importing_pathep_leaves_matplotlib_alone():
    code = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "import pathep.plot, pathep.commands\n"
        "sys.exit(pathep.commands.main(['run', 'fixed', '--plot', 'never.png']))"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 2
    assert "pip install 'pathep[plot]'" in result.stderr


def test_each_cross_is_where_its_path_ends_outside_the_walls(slalom, ax):
    problem, run = slalom
    assert pe.plot.episodes(run, problem, ax=ax) is ax
    paths, crosses = ax.collections[0].get_segments(), ax.collections[1].get_offsets()
    (times, lower), (_, upper) = (line.get_data() for line in ax.lines)
    assert (len(paths), len(crosses)) == (40, run.failures)
    np.testing.assert_allclose(lower[1:], 0.75 * np.sin(2 * np.pi * times[1:]) - 0.5, atol=1e-12)
    for t, x in crosses:
        assert not np.interp(t, times, lower) <= x <= np.interp(t, times, upper)
    ends = [path[-1] for path, success in zip(paths, run.success, strict=True) if not success]
    np.testing.assert_array_equal(ends, crosses)
    assert -1.6 < ax.get_ylim()[0] < -1.25


def test_walls_are_the_rows_on_that_state_alone(ax):
    problem = pe.Problem(
        pe.Linear(np.eye(2), np.eye(2)),
        steps=None,
        noise_cov=0.01,
        control_cost=1,
        constraints=[
            pe.Bounds(-4, np.inf, matrix=[0, -2]),  # x[1] ≤ 2
            pe.Bounds(-1, 1, matrix=[[1, 1], [1, 0]]),
            pe.Bounds(-1, 1, matrix=[0, 1], control_matrix=[1, 0]),
        ],
    )
    pe.plot.episodes(simulated(problem, [0, 0], 2, steps=5), problem, state=1, ax=ax)
    lower, upper = (line.get_ydata() for line in ax.lines)
    assert np.isnan(lower).all()
    assert (upper == 2).all()


def test_the_band_is_the_spread_of_the_episodes(ax):
    walk = pe.Problem(pe.Linear(1, 1), steps=4, noise_cov=1, control_cost=1)
    plan = pe.EP(walk).plan([0])
    pe.plot.plan(plan, walk, simulated(walk, [0], 5000), coverage=0.6827, ax=ax)
    for band, tolerance in zip(ax.collections[:2], (1e-3, 0.08), strict=True):  # by cov; simulated
        steps, edge = band.get_paths()[0].vertices.T
        np.testing.assert_allclose(np.abs(edge), np.sqrt(steps), rtol=tolerance)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), plan.mean[:, 0])


def test_the_ellipses_hold_95_percent_by_the_plans_covariance(ax):
    walk = pe.Problem(pe.Linear(np.eye(2), np.eye(2)), steps=4, noise_cov=(1, 9), control_cost=1)
    pe.plot.paths(simulated(walk, [0, 0]), walk, plan=pe.EP(walk).plan([0, 0]), ax=ax)
    x, y = ax.lines[-1].get_data()
    np.testing.assert_allclose(x**2 / 4 + y**2 / 36, 5.9915, rtol=1e-4)


def test_end_states_lie_over_the_end_cost(ax):
    task = pe.tasks.get("lane")
    run = simulated(task.problem, task.x0)
    for _ in range(2):
        pe.plot.end_states(run, task.problem, states=(2, 0), ax=ax)
    (image,) = ax.images
    left, right, bottom, top = image.get_extent()
    row, column = (np.array(np.unravel_index(image.get_array().argmin(), (400, 400))) + 0.5) / 400
    assert (left, right) == (-4, 4)
    darkest = left + column * (right - left), bottom + row * (top - bottom)
    assert darkest == pytest.approx((0, 3), abs=0.02)
    np.testing.assert_array_equal(
        ax.collections[0].get_offsets(), run.states[run.success, -1, 2::-2]
    )


def test_an_infinite_end_cost_is_left_blank(ax):
    problem = pe.tasks.get("ball", throws="overarm").problem
    run = pe.simulate(pe.EP(problem.replace(end_cost=None)), [0, 0], plant=problem, paths=True)
    shades = pe.plot.end_states(run, problem, ax=ax).images[0].get_array()
    assert shades.mask[:200].all()
    assert not shades.mask[200:, 100:250].any()


def test_a_track_has_its_widths_on_the_right_sides(ax):
    task = pe.tasks.get("lane")
    track = pe.Corridor([(0, 0), (2, 0), (4, 0)], left=2, right=1)
    problem = task.problem.replace(constraints=track)
    pe.plot.paths(simulated(task.problem, task.x0, 3), problem, states=(1, 0), ax=ax)
    left, right = (line.get_xydata() for line in ax.lines)
    np.testing.assert_allclose(left, [(2, 0), (2, 2), (2, 4)], atol=1e-12)
    np.testing.assert_allclose(right, [(-1, 0), (-1, 2), (-1, 4)], atol=1e-12)


def test_the_risk_curve_leaves_out_what_it_cannot_place(slalom):
    curve = pe.risk_curve(slalom[0], [0], margins=[1, 0, 6], episodes=100, seed=0)
    ax = pe.plot.risk_curve(curve)
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), np.c_[curve.risk, curve.cost][1::-1])
    assert ax.get_xscale() == "log"


def test_bad_input_is_named(slalom, ax):
    problem, run = slalom
    bare = pe.simulate(pe.EP(problem), [0], episodes=1)
    for match, call in {
        "paths=True": lambda: pe.plot.episodes(bare, problem),
        "episodes": lambda: pe.plot.episodes(problem, run),
        "problem": lambda: pe.plot.episodes(run, pe.tasks.get("lane").problem),
        "state": lambda: pe.plot.episodes(run, problem, state=1),
        "ax": lambda: pe.plot.episodes(run, problem, ax=ax.figure),
        "plan": lambda: pe.plot.plan(run, problem),
        "states": lambda: pe.plot.end_states(run, problem),
        "curve": lambda: pe.plot.risk_curve(run),
    }.items():
        with pytest.raises((ValueError, TypeError), match=match):
            call()


def test_obstacles_are_drawn_where_they_are_and_where_they_go(ax):
    task = pe.tasks.get("lane")
    centers = np.linspace((1, 2), (3, 2), 60)
    triangle = pe.Polygon([(0, 5), (1, 5), (0, 6)], axes=(1, 0))
    problem = task.problem.replace(constraints=[pe.Disc(centers, 0.5), triangle])
    pe.plot.paths(simulated(task.problem, task.x0, 3), problem, ax=ax)
    first, *_, last, drawn = (patch.get_xy() for patch in ax.patches)
    np.testing.assert_allclose(np.linalg.norm(first - centers[0], axis=1), 0.5)
    np.testing.assert_allclose(np.linalg.norm(last - centers[-1], axis=1), 0.5)
    assert set(map(tuple, drawn)) == {(5, 0), (5, 1), (6, 0)}


def test_controls_are_held_for_their_step_between_their_limits(ax):
    task = pe.tasks.get("brake")
    run = simulated(task.problem, task.x0)
    assert pe.plot.controls(run, task.problem, ax=ax) is ax
    assert [set(line.get_ydata()) for line in ax.lines] == [{-1}, {4}]
    assert len(ax.collections[1].get_offsets()) == run.failures > 0
    paths = ax.collections[0].get_segments()
    for path, controls, end in zip(paths, run.controls, run.last_state, strict=True):
        np.testing.assert_array_equal(path[:, 1], controls[:end, 0].repeat(2))
        np.testing.assert_allclose(path[1::2, 0], np.arange(1, end + 1))


def test_controls_need_no_limits(slalom, ax):
    problem, run = slalom
    assert not pe.plot.controls(run, problem, ax=ax).lines
    with pytest.raises(ValueError, match="control must"):
        pe.plot.controls(run, problem, control=1, ax=ax)


def test_paths_show_the_walls_that_stand_still(ax):
    task = pe.tasks.get("lane")  # y's walls move, and the speed's do not
    pe.plot.paths(simulated(task.problem, task.x0, 3), task.problem, states=(1, 2), ax=ax)
    assert [set(line.get_ydata()) for line in ax.lines] == [{-4}, {4}]
