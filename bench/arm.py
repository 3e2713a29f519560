"""The arm planner: its four methods side by side, its path lengths, and its speed against OMPL.

Run `python -m bench.arm`, or name some of the parts: methods, lengths, ompl.
"""

import time
from collections.abc import Sequence

import numpy as np

from bench import _arm_scenes as scenes
from bench._parts import run_parts
from bench._timing import duration, no_garbage_collection, print_table
from pathep import Status, arm

METHODS = {
    "importance": {"method": "importance"},
    "rejection": {"method": "rejection"},
    "rejection, averaged": {"method": "rejection", "average": True},
    "hybrid": {"method": "hybrid"},
    "ep": {},
}


def plan_all(cases: Sequence[scenes.Scene], **options) -> tuple[list[arm.Result], np.ndarray]:
    """One cold call for each scene, and its time."""
    results, times = [], []
    with no_garbage_collection():
        for seed, scene in enumerate(cases):
            started = time.perf_counter()
            results.append(arm.plan(*scene, seed=seed, **options))
            times.append(time.perf_counter() - started)
    return results, np.array(times)


def is_ok(results: Sequence[arm.Result]) -> np.ndarray:
    return np.array([result.status is Status.OK for result in results])


def collide(cases: Sequence[scenes.Scene], paths: Sequence[np.ndarray]) -> np.ndarray:
    """By the dense checker."""
    pairs = zip(cases, paths, strict=True)
    return np.array([scenes.least_clearance(s.arm, path, s.obstacles) <= 0 for s, path in pairs])


def method_table(title: str, cases: Sequence[scenes.Scene], shortest: Sequence[float]) -> None:
    rows = []
    for name, options in METHODS.items():
        results, times = plan_all(cases, **options)
        ok, hit = is_ok(results), collide(cases, [result.path for result in results])
        at_waypoint = sum(
            scenes.clearances(scene.arm, result.path, scene.obstacles).min() <= 0
            for scene, result in zip(cases, results, strict=True)
        )
        ratios = np.array([result.length for result in results]) / shortest
        jitters = np.array([result.jitter for result in results])
        counts = [ok.sum(), hit.sum(), at_waypoint, (ok & hit).sum()]
        medians = [f"{np.median(ratios[ok]):.3f}", np.median(jitters[ok])]
        rows.append([name, *counts, *medians, duration(np.median(times))])
    counted = ["Solved", "Collide", "At a waypoint", "Collide but OK"]
    print_table(title, ["Method", *counted, "Length", "Jitter", "Time"], rows)


def methods() -> None:
    """Length is over the shortest. It and jitter are medians over the solved scenes."""
    solvable = [(scene, shortest) for scene, shortest in scenes.suite() if shortest]
    method_table("The 100 stored scenes that have a path", *zip(*solvable, strict=True))
    random = np.random.default_rng(1)
    easy = [scenes.easy_scene(random) for _ in range(100)]
    method_table("100 easy scenes", easy, [scenes.grid_shortest(scene) for scene in easy])


def lengths() -> None:
    random = np.random.default_rng(2)
    fresh = [scenes.random_scene(random, 2) for _ in range(400)]
    sets = {"stored": scenes.suite(), "fresh": [(s, scenes.grid_shortest(s)) for s in fresh]}
    rows = []
    for name, pairs in sets.items():
        cases = [scene for scene, _ in pairs]
        shortest = np.array([length or np.nan for _, length in pairs])
        has_path = np.isfinite(shortest)
        for method in ("ep", "hybrid"):
            results, times = plan_all(cases, method=method)
            ok, hit = is_ok(results), collide(cases, [result.path for result in results])
            ratios = (np.array([result.length for result in results]) / shortest)[ok & has_path]
            spread = [f"{ratio:.3f}" for ratio in np.percentile(ratios, [50, 90, 100])]
            solved = f"{(ok & has_path).sum()} of {has_path.sum()}"
            slowest = duration(times[~has_path].max())
            rows.append([name, method, solved, (ok & hit).sum(), *spread, slowest])
    header = ["Scenes", "Method", "Solved", "Collide but OK", "Median", "90%", "Worst", "No path"]
    print_table(
        "Two links: length over the shortest, and the longest time to give up", header, rows
    )


def ompl() -> None:
    from bench import _ompl

    random = np.random.default_rng(3)
    sets = {
        "2 links, stored": [scene for scene, shortest in scenes.suite() if shortest],
        "6 links, 3–8 discs": [
            scenes.random_scene(random, 6, obstacles=(3, 8)) for _ in range(100)
        ],
        "6 links, 10–16 discs": [
            scenes.random_scene(random, 6, obstacles=(10, 16)) for _ in range(40)
        ],
    }
    columns = []
    for cases in sets.values():
        peers = [_ompl.solve(scene, _ompl.goal_poses(scene, random)) for scene in cases]
        results, times = plan_all(cases, threads=1)
        ok, theirs = is_ok(results), np.array([peer.path is not None for peer in peers])
        both = np.flatnonzero(ok & theirs)
        shared, paths = [cases[i] for i in both], [peers[i].path for i in both]
        ours = np.median(times[both])
        total, checking = np.array([(peers[i].seconds, peers[i].checking) for i in both]).T
        rest = np.median(total - checking)
        ratios = [results[i].length / arm.Result(Status.OK, peers[i].path).length for i in both]
        columns.append(
            {
                "OMPL solves": f"{theirs.sum()} of {len(cases)}",
                "ep solves, of those": len(both),
                "ep solves, of the others": (ok & ~theirs).sum(),
                "OMPL's paths that collide": collide(shared, paths).sum(),
                "ep's paths that collide": collide(shared, [results[i].path for i in both]).sum(),
                "ep's length over OMPL's": np.median(ratios),
                "ep's time": duration(ours),
                "OMPL's time": duration(np.median(total)),
                "Of it, the Python check": f"{np.median(checking / total):.0%}",
                "The rest": duration(rest),
                "OMPL over ep": np.median(total) / ours,
                "The rest over ep": rest / ours,
            }
        )
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table("Against RRTConnect with simplification: medians, one thread", ["", *sets], rows)


def main() -> None:
    run_parts(__doc__, methods, lengths, ompl)


if __name__ == "__main__":
    main()
