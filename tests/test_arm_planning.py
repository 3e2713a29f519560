"""What `arm.plan` promises, for each method."""

import pickle

import numpy as np
import pytest
from bench import _arm_scenes as scenes

import pathep as pe
from pathep import Status
from pathep.arm import METHODS, Arm, plan
from pathep.arm._scenes import SCENES

TWO = Arm([1, 1])
DISC = SCENES["disc"]


def box(left, right, bottom, top):
    return pe.Polygon([[left, bottom], [right, bottom], [right, top], [left, top]])


def assert_valid(scene, result, tolerance=1e-3):
    """Returns the least clearance."""
    arm, start, target, obstacles = scene
    assert result.status is Status.OK
    np.testing.assert_array_equal(result.path[0], start)
    assert np.linalg.norm(arm.tip(result.path[-1]) - target) <= tolerance
    assert (arm.limits[0] <= result.path).all()
    assert (result.path <= arm.limits[1]).all()
    least = scenes.least_clearance(arm, result.path, obstacles, spacing=5e-3)
    assert least > 0
    return least


@pytest.mark.parametrize("method", ["ep", "hybrid"])
def test_the_stored_scenes(method):
    ratios, clearances = [], []
    for seed, (scene, shortest) in enumerate(scenes.suite()):
        result = plan(*scene, method=method, seed=seed)
        if shortest is None:
            assert result.status is Status.NOT_FOUND
        else:
            clearances.append(assert_valid(scene, result))
            ratios.append(result.length / shortest)
    assert np.median(ratios) <= 1.03
    assert np.percentile(ratios, 90) <= 1.15
    assert np.percentile(clearances, 10) > 0.9 * 0.02


def test_fresh_scenes_against_a_grid_search():
    random, ratios = np.random.default_rng(7), []
    for seed in range(25):
        scene = scenes.random_scene(random, 2, polygons=0.3)
        if shortest := scenes.grid_shortest(scene, cells=161):
            result = plan(*scene, seed=seed)
            assert_valid(scene, result)
            ratios.append(result.length / shortest)
    assert np.median(ratios) <= 1.03


@pytest.mark.parametrize("limits", [(-np.pi, np.pi), (-2, 2.5), None])
@pytest.mark.parametrize("links", [4, 6, 10])
def test_long_arms_among_discs_and_polygons(links, limits):
    random, solved = np.random.default_rng(links), 0
    for seed in range(10):
        scene = scenes.random_scene(random, links, obstacles=(3, 6), polygons=0.5, limits=limits)
        result = plan(*scene, seed=seed)
        if result.status is not Status.NOT_FOUND:
            assert_valid(scene, result)
            solved += 1
    assert solved >= 9


@pytest.mark.parametrize("links", [3, 6, 10])
@pytest.mark.parametrize(
    ("target", "obstacles"),
    [
        pytest.param([1.7, 0], [box(1.1, 3, 0.04, 1), box(1.1, 3, -1, -0.04)], id="slot"),
        pytest.param([1.4, 0.6], [box(0.9, 0.95, 0.1, 3), box(0.9, 0.95, -3, -0.1)], id="window"),
        pytest.param([-1.5, 1e-3], [box(-9, 9, -1, -1e-4), pe.Disc([-1, 1.4], 0.3)], id="floor"),
        pytest.param([0, -2.0005], [pe.Disc([1.7, 0], 0.3)], id="just past the reach"),
        pytest.param([0, 0], [pe.Disc([1.7, 0], 0.3)], id="the base"),
        pytest.param([0, -1.5], [pe.Disc([0.30001, 1.9], 0.3)], id="a start that nearly touches"),
        pytest.param([1.4002, 0], [pe.Disc([1.7, 0], 0.3)], id="a target just inside"),
    ],
)
def test_tight_places(links, target, obstacles):
    scene = Arm([2 / links] * links), [np.pi / 2] + [0] * (links - 1), target, obstacles
    assert_valid(scene, plan(*scene, seed=0))


def test_with_no_obstacle_the_path_is_the_line_to_the_nearer_elbow():
    result = plan(TWO, [0, -0.5], [1, 1], [], seed=0)
    np.testing.assert_allclose(result.path[-1], [np.pi / 2, -np.pi / 2], atol=1e-9)
    assert result.length == pytest.approx(np.hypot(np.pi / 2, np.pi / 2 - 0.5), rel=1e-6)


def test_a_redundant_arm_ends_at_the_nearest_pose_on_the_target():
    from scipy.optimize import minimize

    arm, start, target = Arm([0.5] * 5), np.full(5, 0.3), [0.2, 1.2]
    on_target = {"type": "eq", "fun": lambda pose: arm.tip(pose) - target}
    best = minimize(lambda pose: np.sum((pose - start) ** 2), start, constraints=on_target)
    assert plan(arm, start, target, [], seed=0).length == pytest.approx(best.fun**0.5, rel=5e-3)


def test_only_a_free_joint_crosses_the_seam():
    start, target = [3.1, 0], TWO.tip([-3.1, 0])
    assert plan(Arm([1, 1], None), start, target, []).length == pytest.approx(0.0832, abs=1e-4)
    assert plan(TWO, start, target, []).length == pytest.approx(6.2, abs=1e-4)


def test_a_free_joint_goes_the_long_way_round_when_it_must():
    scene = Arm([1, 1], None), [0, 0], [0, 2], [pe.Disc([0.5, 0.5], 0.2)]
    result = plan(*scene, seed=0)
    assert_valid(scene, result)
    assert result.path[-1, 0] == pytest.approx(-1.5 * np.pi)


def test_a_locked_joint_stays_put():
    arm = Arm([0.7] * 4, ([-3, 0.2, -3, -np.inf], [3, 0.2, 3, np.inf]))
    scene = arm, [0, 0.2, 0, 0], [-1, 2], [pe.Disc([1.3, 1.8], 0.3)]
    assert_valid(scene, plan(*scene, seed=0))


@pytest.mark.parametrize("clearance", [0.005, 0.05, 0.2])
def test_the_clearance_asked_for_is_kept(clearance):
    least = assert_valid(DISC, plan(*DISC, clearance=clearance, seed=0))
    assert 0.9 * clearance < least < clearance + 0.02


@pytest.mark.parametrize("method", METHODS)
def test_the_tolerance_asked_for_is_met(method):
    assert_valid(DISC, plan(*DISC, method=method, tolerance=1e-9, seed=0), tolerance=1e-9)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_units_do_not_matter(scale):
    (disc,) = DISC.obstacles
    scaled = pe.Disc(scale * disc.center, scale * disc.radius)
    target = scale * np.array(DISC.target)
    result = plan(Arm([scale] * 2), DISC.start, target, [scaled], tolerance=1e-3 * scale, seed=0)
    assert result.length == pytest.approx(plan(*DISC, seed=0).length, rel=1e-3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("arm", "target", "obstacles", "status"),
    [
        (TWO, [2.002, 0], [], Status.OUT_OF_REACH),
        (Arm([2, 0.5, 0.5]), [0.9, 0], [], Status.OUT_OF_REACH),
        (Arm([1, 1], (-1, 1)), [-1.5, 0], [], Status.OUT_OF_REACH),
        (Arm([1] * 4, (-0.3, 0.3)), [0, 3], [], Status.OUT_OF_REACH),
        (TWO, [0, 1], [pe.Disc([0.5, 0], 0.1)], Status.START_IN_COLLISION),
        (TWO, [0, 1], [box(1.2, 1.4, 0, 1)], Status.START_IN_COLLISION),
        (TWO, [0, 1.5], [pe.Disc([0, 1.5], 0.1)], Status.NOT_FOUND),
        (TWO, [2, 0], [pe.Disc([0, 1.5], 0.1)], Status.OK),
    ],
)
def test_the_status_says_why(method, arm, target, obstacles, status):
    result = plan(arm, np.zeros(len(arm.lengths)), target, obstacles, method=method, seed=0)
    assert result.status is status
    assert not result.path.any()


def test_a_long_arm_gives_up_behind_a_wall():
    result = plan(Arm([0.4] * 5), [1.5, 0, 0, 0, 0], [1.5, 0], [box(0.9, 0.91, -3, 3)], seed=0)
    assert result.status is Status.NOT_FOUND


@pytest.mark.parametrize("method", ["importance", "rejection"])
def test_the_status_of_a_sampler_is_the_truth_about_its_path(method):
    random, seen = np.random.default_rng(0), set()
    for seed in range(25):
        scene = scenes.easy_scene(random)
        result = plan(*scene, method=method, seed=seed)
        seen.add(result.status)
        if result.status is Status.OK:
            assert_valid(scene, result)
        if result.status is Status.PATH_COLLIDES:
            assert scenes.least_clearance(scene.arm, result.path, scene.obstacles) < 1e-4
        if method == "rejection":
            assert scenes.clearances(scene.arm, result.path, scene.obstacles).min() > 0
    assert seen >= {Status.OK, Status.PATH_COLLIDES}


def test_rejection_jitters_and_averaging_calms_it():
    def jitter(method, **options):
        return np.mean([plan(*DISC, method=method, seed=s, **options).jitter for s in range(4)])

    calmer = jitter("importance"), jitter("rejection", average=True), jitter("hybrid"), jitter("ep")
    assert jitter("rejection") > 2 * max(calmer)


def test_one_round_runs_from_the_last_state_to_the_first():
    """Only in that order does the target's pull reach the earlier states in the first round."""
    wide = {"W": 0.3**2, "C_trans": 0.05**2, "samples": 10_000, "steps": 4, "rounds": 1}
    path = plan(TWO, [0, 1], [-1, 1], [], method="importance", seed=0, **wide).path
    moved = np.linalg.norm(path - path[0], axis=1)
    np.testing.assert_allclose(moved[1:-1] / moved[2:], 0.5, atol=0.06)


def test_the_matrices_are_covariances():
    """Near the start the tip is linear in the angles, so the weighted mean has a closed form."""
    start, shift = np.array([0.3, 1.2]), np.array([0.2, -0.4])
    w, step, task = 1e-4 * np.array([[[4, 1], [1, 2]], [[3, -1], [-1, 5]], [[120, 40], [40, 180]]])
    jacobian = ((TWO.tip(start + 1e-7 * np.eye(2)) - TWO.tip(start)) / 1e-7).T
    pull = jacobian.T @ np.linalg.inv(task)
    precision = np.linalg.inv(w) + np.linalg.inv(step) + pull @ jacobian
    options = {"W": w, "C_trans": step, "steps": 1, "rounds": 1, "samples": 10_000, "seed": 0}
    target = TWO.tip(start) + shift
    path = plan(TWO, start, target, [], method="importance", C_task=task, **options).path
    np.testing.assert_allclose(path[1] - start, np.linalg.solve(precision, pull @ shift), atol=6e-4)


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_fixes_the_path_on_any_number_of_threads(method):
    def path(seed, threads):
        return plan(*SCENES["slot"], method=method, seed=seed, threads=threads).path

    np.testing.assert_array_equal(path(1, 1), path(1, 4))
    assert not np.array_equal(path(1, 1), path(2, 1))


def test_array_types_and_pickling_change_nothing():
    arm, obstacles = pickle.loads(pickle.dumps((TWO, DISC.obstacles)))
    start = np.array([0, 9, 1, 9], np.float32)[::2]
    result = pickle.loads(pickle.dumps(plan(arm, start, (-1, 1), iter(obstacles), seed=0)))
    expected = plan(TWO, [0.0, 1.0], np.array([-1.0, 1.0]), DISC.obstacles, seed=0)
    np.testing.assert_array_equal(result.path, expected.path)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("arm", [1, 1]),
        ("start", [0, 0, 0]),
        ("start", [4, 0]),
        ("start", [np.nan, 0]),
        ("target", [1, np.inf]),
        ("obstacles", pe.Disc([0, 1], 0.1)),
        ("obstacles", [(0, 1, 0.1)]),
        ("obstacles", [pe.Disc([[0, 1], [0, 2]], 0.1)]),
        ("obstacles", [pe.Disc([0, 1], 0.1, axes=(0, 2))]),
        ("obstacles", [pe.Disc([0, 1], 0.1)] * 1025),
        ("obstacles", [pe.Disc([1e200, 1], 2e200)]),
        ("method", "rrt"),
        ("clearance", -1),
        ("tolerance", 0),
        ("seed", -1),
        ("W", [[1, 2], [2, 1]]),
        ("C_trans", 0),
        ("C_task", [1, 1, 1]),
        ("steps", 0),
        ("samples", 10**9),
        ("average", True),
    ],
)
def test_bad_arguments_are_refused_by_name(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        plan(**{**DISC._asdict(), "method": "importance", name: value})


def test_ep_refuses_the_samplers_options():
    with pytest.raises(ValueError, match="W is an option of the samplers"):
        plan(*DISC, W=0.1)


@pytest.mark.parametrize(
    ("lengths", "limits", "name"),
    [
        ([1], None, "lengths"),
        ([1] * 11, None, "lengths"),
        ([1, 0], None, "lengths"),
        ([1, 1], (1, -1), "limits"),
        ([1, 1], 3.0, "limits"),
        ([1, 1, 1], [(-1, 1)] * 3, "limits"),
    ],
)
def test_bad_arms_are_refused_by_name(lengths, limits, name):
    with pytest.raises((ValueError, TypeError), match=name):
        Arm(lengths, limits)


def test_an_interrupt_stops_a_long_plan(python):
    python(
        """
import signal
import pathep as pe

signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.2)
try:
    pe.arm.plan(pe.arm.Arm([1, 1]), [0, 1], [-1, 1], [], method="hybrid", rounds=10**6, steps=999)
except KeyboardInterrupt:
    pass
else:
    raise SystemExit("it ran to the end")
"""
    )
