"""Drive a noisy lap of a circuit as fast as its limits allow, and plot it.

    python examples/lap.py [TRACK.csv] [--laps 10] [--plot lap.png]

Each row of the file is a point of the centre line and the widths to its right and left, in metres:
x, y, right, left. Needs numba and matplotlib.
"""

import argparse
import math
import re
import sys
from pathlib import Path

import numba
import numpy as np

import pathep as pe

DT = 0.05
HORIZON = 80

WHEELBASE = 2.7
EDGE_CLEARANCE = 1.0
TOP_SPEED = 50.0
LATERAL_LIMIT = 10.0
CONTROL_LIMITS = ((-0.5, -8.0), (0.5, 4.0))  # steering in rad, acceleration in m/s²
NOISE = np.array([0.005, 0.5])
CONTROL_COST = (8.0, 0.002)  # per step, against a reward of 1 a metre
END_SPEED_COST = 0.3  # each plan ends at about 13 m/s, in case a hairpin lies just beyond it

_POINTER = numba.types.CPointer(numba.types.float64)
_compiled = numba.cfunc(numba.types.void(_POINTER, _POINTER, _POINTER))


@_compiled
def bicycle(x, u, out):
    """One step of (x, y, heading, speed): along the arc's chord, at the step's mean speed."""
    distance = (x[3] + 0.5 * DT * u[1]) * DT
    turn = distance * math.tan(u[0]) / WHEELBASE
    out[0] = x[0] + distance * math.cos(x[2] + 0.5 * turn)
    out[1] = x[1] + distance * math.sin(x[2] + 0.5 * turn)
    out[2] = x[2] + turn
    out[3] = x[3] + DT * u[1]


@_compiled
def lateral_acceleration(x, u, out):
    out[0] = x[3] ** 2 * math.tan(u[0]) / WHEELBASE


def read_track(path: Path) -> np.ndarray:
    """The rows' first four numbers. Lines with no number before the first row are a header."""
    rows = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        separator = next((mark for mark in ";\t," if mark in line), None)
        fields = [field.strip(' "').replace(",", ".") for field in line.split(separator)]
        fields = [field for field in fields if field]
        expected = f"line {number} must be x, y, right, left; got {line!r}"
        if not rows and not any(re.fullmatch(r"\W?[\d.]+", field) for field in fields):
            header = re.findall(r"\bx|\by|right|left", line.lower())
            if len(header) == 4 and header != ["x", "y", "right", "left"]:
                raise ValueError(expected)
        elif fields:
            try:
                x, y, right, left = map(float, fields[:4])
            except ValueError:
                raise ValueError(expected) from None
            rows.append((x, y, right, left))
    return np.array(rows).reshape(-1, 4)


def made_up_track(points: int = 200) -> np.ndarray:
    """A closed circuit of about 700 m with three lobes."""
    angle = np.linspace(0, 2 * np.pi, points, endpoint=False)
    radius = 95 + 25 * np.cos(3 * angle)
    widths = np.full((points, 2), 6.0)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), widths])


def lap_problem(track: np.ndarray, step=bicycle, lateral=lateral_acceleration):
    """The problem, and the state at rest on the start line."""
    corridor = pe.Corridor(
        track[:, :2],
        left=track[:, 3] - EDGE_CLEARANCE,
        right=track[:, 2] - EDGE_CLEARANCE,
        closed=True,
        progress_reward=1.0,
    )
    problem = pe.Problem(
        pe.Nonlinear(step, states=4, controls=2, angles=[2]),
        steps=None,
        noise_cov=NOISE**2,
        control_cost=CONTROL_COST,
        end_cost=pe.Quadratic((0, 0, 0, END_SPEED_COST)),
        control_limits=CONTROL_LIMITS,
        constraints=[
            corridor,
            pe.Bounds(-np.inf, TOP_SPEED, matrix=[0, 0, 0, 1]),
            pe.Constraint(lateral, -LATERAL_LIMIT, LATERAL_LIMIT),
        ],
    )
    start, ahead = corridor.centerline[:2]
    return problem, np.array([*start, math.atan2(*(ahead - start)[::-1]), 0.0])


def lap_times(corridor: pe.Corridor, episodes: pe.Episodes) -> np.ndarray:
    """Each episode's time to the finish line; inf if it broke a limit first, or never got there."""
    along, _ = corridor.locate(episodes.states[..., :2])
    finished = np.unwrap(along, period=corridor.length) - along[:, :1] >= corridor.length
    steps = finished.argmax(axis=1)
    clean = episodes.success | (episodes.failure_step >= steps)
    return np.where(finished.any(axis=1) & clean, steps * DT, np.inf)


def controller(problem: pe.Problem) -> pe.EP:
    return pe.EP(problem, horizon=HORIZON)


def drive(problem: pe.Problem, x0: np.ndarray, laps: int, seed: int = 0) -> pe.Episodes:
    ep = controller(problem)
    length = problem.constraints[0].length
    # A trial at a crawl's pace says how long to simulate.
    trial = pe.simulate(ep, x0, episodes=1, seed=seed, steps=int(length / 8 / DT), paths=True)
    seconds = min(lap_times(problem.constraints[0], trial)[0] * 1.03, length / 8)
    return pe.simulate(ep, x0, episodes=laps, seed=seed, steps=int(seconds / DT), paths=True)


def plot(track: np.ndarray, states: np.ndarray, title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    centre = track[:, :2]
    tangent = np.roll(centre, -1, axis=0) - np.roll(centre, 1, axis=0)
    left = tangent[:, ::-1] * (-1, 1) / np.linalg.norm(tangent, axis=1, keepdims=True)
    figure = Figure(figsize=(9, 7), layout="constrained")
    ax = figure.subplots()
    for edge in (centre + left * track[:, 3:], centre - left * track[:, 2:3]):
        ax.fill(*edge.T, fill=False, color="0.4", linewidth=0.5)
    dots = ax.scatter(*states[:, :2].T, c=states[:, 3], s=2, cmap="turbo")
    figure.colorbar(dots, label="speed (m/s)")
    ax.set(aspect="equal", xlabel="x (m)", ylabel="y (m)")
    ax.set_title(title, parse_math=False)
    figure.savefig(path, dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("track", type=Path, nargs="?", help="by default, a made-up circuit")
    parser.add_argument("--laps", type=int, default=4)
    parser.add_argument("--plot", type=Path, help="by default lap.png, if a track is given")
    options = parser.parse_args()
    try:
        track = read_track(options.track) if options.track else made_up_track()
        problem, x0 = lap_problem(track)
    except (OSError, ValueError) as error:
        sys.exit(f"{options.track}: {error}")
    episodes = drive(problem, x0, options.laps)
    times = lap_times(problem.constraints[0], episodes)
    clean = times[np.isfinite(times)]
    summary = f"{len(clean)} of {len(times)} laps within all limits"
    if len(clean):
        summary += f", mean time {clean.mean():.2f} s"
    print(summary)
    shown = int(times.argmin())
    last = round(times[shown] / DT) if len(clean) else None
    if options.plot or options.track:
        plot(track, episodes.states[shown, :last], summary, options.plot or Path("lap.png"))


if __name__ == "__main__":
    main()
