"""Signed distances against the support-function definition, and the checks on shapes."""

import pickle

import numpy as np
import pytest

import pathep as pe

SQUARE = [[0, 0], [1, 0], [1, 1], [0, 1]]
DIRECTIONS = np.exp(1j * np.linspace(0, 2 * np.pi, 20_000)).view(float).reshape(-1, 2)


def widest_gap(ends, corners, radius):
    """The signed distance between convex sets is their widest gap over all directions."""
    return ((ends @ DIRECTIONS.T).min(axis=0) - (corners @ DIRECTIONS.T).max(axis=0)).max() - radius


@pytest.mark.parametrize("kind", ["disc", "polygon"])
@pytest.mark.parametrize("length", [0, 1])
def test_separation_is_the_widest_gap(kind, length):
    random = np.random.default_rng(0)
    signs = set()
    for _ in range(150):
        if kind == "disc":
            corners, radius = random.normal(size=(1, 2)) / 2, random.uniform(0.1, 1)
            obstacle = pe.Disc(corners[0], radius)
        else:
            angles = np.sort(random.uniform(0, 2 * np.pi, random.integers(3, 8)))
            corners, radius = np.c_[1.5 * np.cos(angles), np.sin(angles)], 0
            obstacle = pe.Polygon(corners[:: random.choice([1, -1])])
        ends = random.normal(size=2) + length * random.normal(size=(2, 2))
        distance, normal, on_query, on_shape = obstacle._shape().separation(*ends.flat)
        assert distance == pytest.approx(widest_gap(ends, corners, radius), abs=1e-3)
        assert np.hypot(*normal) == pytest.approx(1)
        assert np.dot(on_query, normal) == pytest.approx((ends @ normal).min(), abs=1e-9)
        assert np.dot(on_shape, normal) == pytest.approx((corners @ normal).max() + radius)
        signs.add(distance > 0)
    assert signs == {False, True}


@pytest.mark.parametrize("ends", [(0, 0, 0, 0), (-2, 0, 2, 0), (0, 0, 2, 0)])
def test_a_query_through_the_centre_has_a_normal(ends):
    distance, normal, *_ = pe.Disc([0, 0], 1)._shape().separation(*ends)
    assert distance == -1
    assert np.hypot(*normal) == 1


def test_a_closed_ring_and_a_straight_corner_are_accepted():
    ring = pe.Polygon([[0, 0], [0.5, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    assert ring._shape().separation(0.5, 0.4, 0.5, 0.4)[:2] == (-0.4, (0, -1))


def test_each_step_of_a_moving_polygon_is_stored_anticlockwise():
    polygon = pickle.loads(pickle.dumps(pe.Polygon([SQUARE, SQUARE[::-1]])))
    assert polygon.moves
    assert polygon.vertices.tolist() == [SQUARE, SQUARE]


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: pe.Disc([0, 0, 0], 1), "center"),
        (lambda: pe.Disc([0, np.nan], 1), "center"),
        (lambda: pe.Disc([0, 0], -1), "radius"),
        (lambda: pe.Disc([0, 0], [1, 2, 3]), "radius"),
        (lambda: pe.Disc([0, 0], 1, axes=(1, 1)), "axes"),
        (lambda: pe.Disc([0, 0], 1, axes=(0, 1.5)), "axes"),
        (lambda: pe.Polygon(SQUARE[:2]), "vertices"),
        (lambda: pe.Polygon([[0, 0], [1, 1], [2, 2]]), "vertices"),
        (lambda: pe.Polygon([[0, 0], [1, 1], [1, 0], [0, 1]]), "vertices"),
        (lambda: pe.Polygon([[0, 0], [2, 0], [1, 0.5], [1, 2]]), "vertices"),
    ],
)
def test_bad_shapes_are_refused_by_name(make, name):
    with pytest.raises(ValueError, match=name):
        make()
