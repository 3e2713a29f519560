import numpy as np
import pytest
from examples import lap

import pathep as pe

TRACK = lap.made_up_track()


def test_locate_agrees_with_a_dense_search():
    corridor = pe.Corridor(TRACK[:, :2], 6, 6, closed=True)
    closed = np.vstack([TRACK[:, :2], TRACK[:1, :2]])
    knots = np.r_[0, np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()]
    dense_along = np.linspace(0, knots[-1], 40_000)
    dense = np.column_stack([np.interp(dense_along, knots, axis) for axis in closed.T])
    rng = np.random.default_rng(0)
    points = dense[rng.integers(len(dense), size=100)] + rng.normal(0, 6, (100, 2))
    distances = np.linalg.norm(points[:, None] - dense, axis=2)
    along, offset = corridor.locate(points)
    np.testing.assert_allclose(np.abs(offset), distances.min(axis=1), atol=0.01)
    np.testing.assert_allclose(along, dense_along[distances.argmin(axis=1)], atol=0.02)
    inside = np.hypot(*points.T) < 95 + 25 * np.cos(3 * np.arctan2(*points.T[::-1]))
    clear = np.abs(offset) > 0.2
    np.testing.assert_array_equal((offset > 0)[clear], inside[clear])  # it runs anticlockwise


def test_a_straight_open_corridor_is_bounds_also_past_its_ends():
    lane = pe.tasks.get("lane")
    limits = (
        pe.Corridor([[1, 0], [1, 0], [2, 0]], left=0.2, right=0.5),
        pe.Bounds(-0.5, 0.2, [0, 1, 0, 0]),
    )
    controllers = [pe.EP(lane.problem.replace(constraints=[limit]), margin=0) for limit in limits]
    plans = [controller.plan(lane.x0) for controller in controllers]
    np.testing.assert_allclose(plans[0].controls, plans[1].controls, atol=1e-6)
    runs = [
        pe.simulate(controllers[1], lane.x0, plant=c.problem, episodes=200, seed=0)
        for c in controllers
    ]
    assert 0 < runs[0].failures < 200
    np.testing.assert_array_equal(runs[0].failure_step, runs[1].failure_step)


def test_noisy_laps_keep_every_limit_and_the_cost_counts_their_progress():
    problem, x0 = lap.lap_problem(TRACK)
    corridor = problem.constraints[0]
    run = pe.simulate(lap.controller(problem), x0, episodes=2, seed=0, steps=900, paths=True)
    assert run.success.all()
    # At the tightest corner's speed all the way round, a lap would take over 36 s.
    assert lap.lap_times(corridor, run).max() < 36
    speed, steering = run.states[:, 1:, 3], run.controls[..., 0]
    assert 8 < np.abs(speed**2 * np.tan(steering) / lap.WHEELBASE).max() <= 10
    progress = np.unwrap(corridor.locate(run.states[..., :2])[0], period=corridor.length)
    effort = 0.5 * (run.controls**2 @ lap.CONTROL_COST).sum(axis=1)
    np.testing.assert_allclose(run.cost, effort - (progress[:, -1] - progress[:, 0]), rtol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "# x_m,y_m,w_tr_right_m,w_tr_left_m\n0,1.5,2,3\n4,5,6,7\n",
        "\ufeffA circuit\r\nx;y;right;left\r\n0;1,5;2;3\r\n;;;\r\n\r\n4;5;6;7",
        '"0"\t"1.5"\t"2"\t"3"\n 4 5  6 7\n',
    ],
)
def test_track_files_as_people_save_them(tmp_path, text):
    (tmp_path / "track.csv").write_text(text, encoding="utf-8")
    assert lap.read_track(tmp_path / "track.csv").tolist() == [[0, 1.5, 2, 3], [4, 5, 6, 7]]


def test_a_bad_line_of_a_track_file_is_named(tmp_path):
    (tmp_path / "track.csv").write_text("0,1,2,3\n4,5,6\n")
    with pytest.raises(ValueError, match="line 2"):
        lap.read_track(tmp_path / "track.csv")


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"centerline": [[0, 0, 0], [1, 1, 1]]}, "centerline"),
        ({"centerline": [[1, 1], [1, 1]]}, "centerline"),
        ({"centerline": np.zeros((0, 2))}, "centerline"),
        ({"closed": True}, "centerline"),
        ({"left": [1, 2, 3]}, "left"),
        ({"left": -2}, "left"),
        ({"right": np.nan}, "right"),
        ({"axes": (0, 0)}, "axes"),
        ({"axes": (0, 9)}, "axes"),
    ],
)
def test_bad_corridors_are_named(changes, name):
    arguments = {"centerline": [[0, 0], [1, 0]], "left": 1, "right": 1} | changes
    with pytest.raises(ValueError, match=name):
        pe.tasks.get("lane").problem.replace(constraints=[pe.Corridor(**arguments)])
