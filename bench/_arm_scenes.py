"""Scenes for the arm, and a collision checker and a grid search that share no code with it."""

import json
import math
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

import pathep as pe
from pathep.arm import Arm

SUITE = Path(__file__).parents[1] / "tests" / "data" / "arm_scenes.json"


class Scene(NamedTuple):
    arm: Arm
    start: np.ndarray
    target: np.ndarray
    obstacles: list


def suite() -> list[tuple[Scene, float | None]]:
    """Two-link scenes, each with its shortest length at clearance 0.02, or None for no path."""
    return [
        (
            Scene(
                Arm([1, 1]),
                np.array(row["start"]),
                np.array(row["target"]),
                [pe.Disc(disc[:2], disc[2]) for disc in row["discs"]],
            ),
            row["shortest"],
        )
        for row in json.loads(SUITE.read_text())
    ]


def joints(arm: Arm, poses: np.ndarray) -> np.ndarray:
    """As complex numbers, (..., links + 1)."""
    ends = np.cumsum(arm.lengths * np.exp(1j * np.cumsum(poses, axis=-1)), axis=-1)
    return np.insert(ends, 0, 0, axis=-1)


def _to_segment(point, first, last):
    share = np.clip(((point - first) / (last - first)).real, 0, 1)
    return np.abs(first + share * (last - first) - point)


def _side(first, last, point):
    return ((last - first).conj() * (point - first)).imag


def clearances(arm: Arm, poses: np.ndarray, obstacles: list) -> np.ndarray:
    """The distance at each of (N, links) poses; 0 or less in a collision."""
    points = joints(arm, poses)
    a, b = points[:, :-1], points[:, 1:]
    least = np.full(a.shape, np.inf)
    for obstacle in obstacles:
        if isinstance(obstacle, pe.Disc):
            least = np.minimum(
                least, _to_segment(obstacle.center @ [1, 1j], a, b) - obstacle.radius
            )
            continue
        corners, inside = obstacle.vertices @ [1, 1j], True
        for c, d in zip(corners, np.roll(corners, -1), strict=True):
            gap = np.min([_to_segment(a, c, d), _to_segment(b, c, d), _to_segment(c, a, b)], axis=0)
            crosses = (_side(a, b, c) * _side(a, b, d) < 0) & (_side(c, d, a) * _side(c, d, b) < 0)
            least = np.minimum(least, np.where(crosses, 0, gap))
            inside &= _side(c, d, a) >= 0
        least[inside] = 0
    return least.min(axis=1)


def least_clearance(arm: Arm, path: np.ndarray, obstacles: list, spacing: float = 2e-3) -> float:
    """Over poses at most `spacing` radians apart along a path."""
    poses = [path[:1]] + [
        np.linspace(a, b, int(np.linalg.norm(b - a) / spacing) + 2) for a, b in pairwise(path)
    ]
    return float(clearances(arm, np.concatenate(poses), obstacles).min())


def random_scene(
    random: np.random.Generator,
    links: int,
    *,
    obstacles: tuple[int, int] = (1, 4),
    polygons: float = 0.0,
    limits: tuple | None = (-np.pi, np.pi),
) -> Scene:
    """An arm of reach 2 whose target has a clear pose, but not one in a straight line.

    `polygons` is their share of the obstacles. There may be no path.
    """
    arm = Arm(np.full(links, 2 / links), limits)

    def obstacle():
        center = random.uniform(0.8, 2) * np.exp(2j * np.pi * random.random())
        radius = random.uniform(0.1, 0.35)
        if random.random() >= polygons:
            return pe.Disc([center.real, center.imag], radius)
        turns = np.sort(random.random(random.integers(3, 7)))
        corners = center + 1.4 * radius * np.exp(2j * np.pi * turns)
        return pe.Polygon(np.c_[corners.real, corners.imag])

    while True:
        shapes = [obstacle() for _ in range(random.integers(obstacles[0], obstacles[1] + 1))]
        # Uniform angles would curl a long arm up round its base, far from every obstacle.
        spread = np.r_[2.8, np.full(links - 1, 2.8 / (links - 1) ** 0.7)]
        poses = np.clip(random.uniform(-spread, spread, (8, 2, links)), *arm.limits)
        for start, goal in poses:
            along = clearances(arm, np.linspace(start, goal, 40), shapes)
            if min(along[0], along[-1]) > 0.04 and along.min() < 0:
                tip = joints(arm, goal)[-1]
                return Scene(arm, start, np.array([tip.real, tip.imag]), shapes)


def easy_scene(random: np.random.Generator) -> Scene:
    """Two links swing by up to 2 rad, and one small disc stands in the way of the tip alone."""
    arm = Arm([1, 1])
    start = random.uniform([-1, 0.3], 1.2)
    goal = [start[0] + random.choice([-1, 1]) * random.uniform(1.2, 2), random.uniform(0.3, 1.2)]
    passing, radius = arm.tip((start + goal) / 2), random.uniform(0.1, 0.3)
    center = passing * (1 + random.uniform(0, 0.8) * radius / np.linalg.norm(passing))
    return Scene(arm, start, arm.tip(goal), [pe.Disc(center, radius)])


def elbows(scene: Scene) -> np.ndarray:
    """The two poses within ±π that put the tip of two unit links on the target."""
    target = scene.target @ [1, 1j]
    bends = np.array([2, -2]) * np.arccos(abs(target) / 2)
    return np.c_[np.angle(target * np.exp(-0.5j * bends)), bends]


def grid_shortest(scene: Scene, cells: int = 241, clearance: float = 0.02) -> float | None:
    """The shortest length for two unit links, by Dijkstra's method with 32 neighbours."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import dijkstra

    axis = np.linspace(-np.pi, np.pi, cells)
    poses = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1).reshape(-1, 2)
    free = clearances(scene.arm, poses, scene.obstacles) >= clearance
    index = np.where(free, np.arange(len(poses)), -1).reshape(cells, cells)
    padded = np.pad(index, 3, constant_values=-1)
    edges = []
    for i, j in [
        (i, j) for i in range(4) for j in range(-3, 4) if math.gcd(i, j) == 1 and (i or j > 0)
    ]:
        other = padded[3 + i : 3 + i + cells, 3 + j : 3 + j + cells]
        both = (index >= 0) & (other >= 0)
        edges.append((index[both], other[both], np.full(both.sum(), np.hypot(i, j))))
    first, last, steps = map(np.concatenate, zip(*edges, strict=True))
    graph = coo_array((steps * (axis[1] - axis[0]), (first, last)), shape=(len(poses),) * 2)

    def cell(pose):
        return np.argmin(((poses - pose) ** 2).sum(axis=1))

    lengths = dijkstra(graph, directed=False, indices=cell(scene.start))
    shortest = min(lengths[cell(goal)] for goal in elbows(scene))
    return float(shortest) if np.isfinite(shortest) else None
