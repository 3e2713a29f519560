"""The arm's kinematics, distances and proof of freedom, against a checker that shares no code."""

import numpy as np
import pytest
from bench import _arm_scenes as scenes

import pathep as pe
from pathep.arm import Arm, distance, is_free, plan


def test_points_follow_the_relative_angles():
    points = Arm([1, 2]).points([np.pi / 2, -np.pi / 2])
    np.testing.assert_allclose(points, [[0, 0], [0, 1], [2, 1]], atol=1e-15)


@pytest.mark.parametrize("links", [2, 5, 10])
def test_distance_agrees_with_the_checker_over_many_turns(links):
    random = np.random.default_rng(links)
    arm, _, _, obstacles = scenes.random_scene(random, links, obstacles=(9, 9), polygons=0.5)
    poses = random.uniform(-1, 1, (2000, links)) + 2 * np.pi * random.integers(-9, 9, (2000, links))
    expected = scenes.clearances(arm, poses, obstacles)
    assert 0.02 < (expected <= 0).mean() < 0.98
    found = distance(arm, poses, obstacles)
    np.testing.assert_allclose(np.maximum(found, 0), np.maximum(expected, 0), atol=1e-12)


def test_a_collision_between_waypoints_is_caught():
    arm, path, obstacles = Arm([0.5, 0.5]), [[0, 0], [0.3, 0]], [pe.Disc([0.890, 0.134], 0.02)]
    assert (distance(arm, path, obstacles) > 0.1).all()
    assert not is_free(arm, path, obstacles)
    for method in pe.arm.METHODS:
        result = plan(arm, path[0], arm.tip(path[1]), obstacles, method=method, seed=0)
        if method in ("ep", "hybrid"):
            assert result.status is pe.Status.OK
        if result.status is pe.Status.OK:
            assert scenes.least_clearance(arm, result.path, obstacles) > 0


@pytest.mark.parametrize("gap", [1e-3, 1e-7, -1e-7, -1e-3])
@pytest.mark.parametrize("kind", ["disc", "corner", "edge"])
def test_a_graze_is_told_from_a_near_miss(kind, gap):
    x = 2 + gap
    obstacle = {
        "disc": pe.Disc([x + 0.01, 0], 0.01),
        "corner": pe.Polygon([[x, 0], [3, -0.01], [3, 0.01]]),
        "edge": pe.Polygon([[x, -5], [3, 0], [x, 5]]),
    }[kind]
    assert is_free(Arm([1, 1]), [[-1, 0], [1.234, 0]], [obstacle]) == (gap > 0)


@pytest.mark.parametrize("links", [2, 3, 6, 10])
def test_a_speck_anywhere_in_the_swept_area_is_found(links):
    random, arm = np.random.default_rng(links), Arm(np.linspace(1, 0.2, links))
    for _ in range(300):
        path = random.uniform(-3, 3, (2, links))
        points = arm.points(path[0] + random.random() * (path[1] - path[0]))
        link = random.integers(links)
        speck = points[link] + random.choice([1, random.random()]) * np.diff(points, axis=0)[link]
        assert not is_free(arm, path, [pe.Disc(speck, 1e-8)])
        corners = speck + np.array([[-1, -1], [1, -1], [0, 1]]) * 1e-6
        assert not is_free(arm, path, [pe.Polygon(corners)])


@pytest.mark.parametrize("links", [2, 7])
def test_the_proof_agrees_with_dense_checking(links):
    random, verdicts = np.random.default_rng(links), set()
    for _ in range(60):
        arm, start, _, obstacles = scenes.random_scene(random, links, polygons=0.5)
        path = np.array([start, start + random.normal(size=links)])
        least = scenes.least_clearance(arm, path, obstacles)
        if not 0 < least < 0.01:
            assert is_free(arm, path, obstacles) == (least > 0)
            verdicts.add(least > 0)
    assert verdicts == {False, True}


def test_an_arm_wholly_inside_a_polygon_collides():
    assert not is_free(Arm([1, 1]), [[0, 0]], [pe.Polygon([[-9, -9], [9, -9], [0, 9]])])
