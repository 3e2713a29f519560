"""Plan a planar arm's path round obstacles by each method, and optionally draw it."""

import argparse
import time
from pathlib import Path

from pathep import arm, plot
from pathep.arm._scenes import SCENES
from pathep.plot._axes import new_figure
from pathep.results import Status


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scene", nargs="?", choices=SCENES, default="disc", help="default: %(default)s"
    )
    parser.add_argument("--method", choices=arm.METHODS, help="default: all, and draw ep's path")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="save the poses and the angles")
    parser.add_argument("--animate", type=Path, metavar="FILE.gif", help="save the motion")


def run(options: argparse.Namespace) -> int:
    scene = SCENES[options.scene]
    results = []
    print(f"{'method':<12}{'status':<15}{'length':>7}{'jitter':>8}{'time':>11}")
    for method in [options.method] if options.method else arm.METHODS:
        started = time.perf_counter()
        result = arm.plan(*scene, method=method, seed=options.seed)
        milliseconds = 1e3 * (time.perf_counter() - started)
        results.append(result)
        print(
            f"{method:<12}{result.status.name:<15}{result.length:>7.2f}{result.jitter:>8.2f}"
            f"{milliseconds:>8.2f} ms"
        )
    drawn = scene.arm, results[0].path, scene.obstacles
    if options.plot:
        figure = new_figure(9, 3.8)
        left, right = figure.subplots(1, 2)
        plot.arm_poses(*drawn, target=scene.target, ax=left)
        plot.arm_angles(scene.arm, results[0].path, ax=right)
        figure.savefig(options.plot)
    if options.animate:
        ax = new_figure(5, 4).subplots()
        plot.arm_animation(*drawn, target=scene.target, ax=ax).save(options.animate, "pillow")
    return 0 if results[0].status is Status.OK else 1
