"""OMPL's RRTConnect with simplification on an arm scene, with the cost of its Python check."""

import math
import time
from functools import cache
from typing import NamedTuple

import numpy as np
from ompl import base, geometric, util

import pathep as pe
from bench._arm_scenes import Scene, clearances, elbows, joints

RESOLUTION = 0.001
SECONDS_ALLOWED = 2.0
MOST_GOALS = 20

util.setLogLevel(util.LOG_NONE)


class Solution(NamedTuple):
    path: np.ndarray | None
    seconds: float
    checking: float
    """Of those seconds: in the Python validity check, and in calling it from C++."""


def goal_poses(scene: Scene, random: np.random.Generator) -> np.ndarray:
    """Free poses on the target: both elbows, or the nearest to the start of many by Newton."""
    arm = scene.arm
    if len(arm.lengths) == 2:
        poses = elbows(scene)
    else:
        spread = np.linspace(0, np.pi, 400)[:, None]
        poses = scene.start + spread * random.uniform(-1, 1, (400, len(arm.lengths)))
        for _ in range(40):
            poses = np.clip(poses, *arm.limits)
            points = joints(arm, poses)
            levers = 1j * (points[:, -1:] - points[:, :-1])
            miss = scene.target - arm.tip(poses)
            step = np.linalg.pinv(np.stack([levers.real, levers.imag], axis=1)) @ miss[..., None]
            poses = poses + step[..., 0] / np.maximum(1, 2 * np.linalg.norm(step, axis=1))
        poses = np.clip(poses, *arm.limits)
    arrives = np.linalg.norm(arm.tip(poses) - scene.target, axis=1) < 1e-3
    poses = poses[arrives & (clearances(arm, poses, scene.obstacles) > 0)]
    return poses[np.argsort(np.linalg.norm(poses - scene.start, axis=1))[:MOST_GOALS]]


def validity_check(scene: Scene):
    """For discs, in scalar Python, which at this size is several times faster than NumPy."""
    assert all(isinstance(obstacle, pe.Disc) for obstacle in scene.obstacles)
    discs = [(*d.center.tolist(), float(d.radius) ** 2) for d in scene.obstacles]
    links, cos, sin = list(enumerate(scene.arm.lengths.tolist())), math.cos, math.sin

    def is_valid(state) -> bool:
        angle = x = y = 0.0
        for joint, length in links:
            angle += state[joint]
            c, s = cos(angle), sin(angle)
            for cx, cy, squared_radius in discs:
                dx, dy = cx - x, cy - y
                along = dx * c + dy * s
                along = 0.0 if along < 0.0 else length if along > length else along
                dx -= along * c
                dy -= along * s
                if dx * dx + dy * dy <= squared_radius:
                    return False
            x += length * c
            y += length * s
        return True

    return is_valid


class _Timed:
    """A validity check that counts its calls and the time inside them."""

    def __init__(self, check):
        clock, totals = time.perf_counter, [0, 0.0]

        def timed(state):
            started = clock()
            valid = check(state)
            totals[1] += clock() - started
            totals[0] += 1
            return valid

        self.check, self.totals = timed, totals


def _setup(lower, upper):
    space, bounds = base.RealVectorStateSpace(len(lower)), base.RealVectorBounds(len(lower))
    for joint, (low, high) in enumerate(zip(lower, upper, strict=True)):
        bounds.setLow(joint, low)
        bounds.setHigh(joint, high)
    space.setBounds(bounds)
    setup = geometric.SimpleSetup(space)
    setup.getSpaceInformation().setStateValidityCheckingResolution(RESOLUTION)
    return setup


def _state(information, pose):
    state = information.allocState()
    for joint, angle in enumerate(pose):
        state[joint] = angle
    return state


@cache
def _overheads() -> tuple[float, float]:
    """Per call: what a timed check costs outside its timer, and what the timing itself adds."""

    def seconds_per_state(check):
        setup = _setup([0, 0], [1, 1])
        information = setup.getSpaceInformation()
        setup.setStateValidityChecker(check or base.AllValidStateValidityChecker(information))
        information.setup()
        ends = _state(information, [0, 0]), _state(information, [1, 1])
        times = []
        for _ in range(100):
            started = time.perf_counter()
            information.checkMotion(*ends)
            times.append(time.perf_counter() - started)
        return float(np.median(times)) * RESOLUTION

    timed = _Timed(lambda state: True)
    with_timer, plain = seconds_per_state(timed.check), seconds_per_state(lambda state: True)
    calls, inside = timed.totals
    return with_timer - inside / calls - seconds_per_state(None), with_timer - plain


def solve(scene: Scene, goals: np.ndarray) -> Solution:
    """Times only the search and the simplification: not the set-up, nor finding the goals."""
    if len(goals) == 0:
        return Solution(None, 0.0, 0.0)
    setup = _setup(*scene.arm.limits)
    information = setup.getSpaceInformation()
    timed = _Timed(validity_check(scene))
    setup.setStateValidityChecker(timed.check)
    setup.setStartState(_state(information, scene.start))
    goal = base.GoalStates(information)
    for pose in goals:
        goal.addState(_state(information, pose))
    setup.setGoal(goal)
    setup.setPlanner(geometric.RRTConnect(information))
    setup.setup()

    started = time.perf_counter()
    setup.solve(SECONDS_ALLOWED)
    solved = setup.haveExactSolutionPath()
    if solved:
        setup.simplifySolution()
    seconds = time.perf_counter() - started

    path = None
    if solved:
        states = setup.getSolutionPath().getStates()
        path = np.array([[state[j] for j in range(len(scene.start))] for state in states])
    (calls, inside), (outside, timing) = timed.totals, _overheads()
    return Solution(path, seconds - calls * timing, inside + calls * (outside - timing))
