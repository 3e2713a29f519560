"""Risk, lap time and speed on a circuit: `python -m bench.lap [TRACK.csv ...] [--laps N]`.

Without a file it drives a made-up circuit.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from examples import lap

import pathep as pe
from bench._timing import duration, print_table, step_seconds

TIMED_STEPS = 900


def next_state(library: Any, x: Any, u: Any) -> list[Any]:
    """The example's bicycle, for NumPy, CasADi or PyTorch; x and u are indexed by component."""
    distance = (x[3] + 0.5 * lap.DT * u[1]) * lap.DT
    turn = distance * library.tan(u[0]) / lap.WHEELBASE
    heading = x[2] + 0.5 * turn
    return [
        x[0] + distance * library.cos(heading),
        x[1] + distance * library.sin(heading),
        x[2] + turn,
        x[3] + lap.DT * u[1],
    ]


def lateral(library: Any, speed: Any, steering: Any) -> Any:
    return speed**2 * library.tan(steering) / lap.WHEELBASE


def own_controllers(track: np.ndarray) -> dict[str, pe.EP]:
    import casadi

    x, u = casadi.SX.sym("x", 4), casadi.SX.sym("u", 2)
    routes = {
        "EP, numba": (lap.bicycle, lap.lateral_acceleration),
        "EP, CasADi": (
            casadi.Function("step", [x, u], [casadi.vertcat(*next_state(casadi, x, u))]),
            casadi.Function("lateral", [x, u], [lateral(casadi, x[3], u[0])]),
        ),
        "EP, NumPy": (
            lambda x, u: np.array(next_state(np, x.T, u.T)).T,
            lambda x, u: lateral(np, x[:, 3], u[:, 0]),
        ),
    }
    return {
        name: lap.controller(lap.lap_problem(track, *route)[0]) for name, route in routes.items()
    }


def track_frames(corridor: pe.Corridor, points: np.ndarray) -> np.ndarray:
    """For each point: the normal there, the edges' positions along it, and the direction ahead."""
    closed = np.vstack([corridor.centerline, corridor.centerline[:1]])
    chords = np.diff(closed, axis=0)
    lengths = np.linalg.norm(chords, axis=1)
    knots = np.r_[0, lengths.cumsum()]
    along, offset = corridor.locate(points)
    ahead = (chords / lengths[:, None])[np.searchsorted(knots[1:-1], along)]
    normal = ahead[:, ::-1] * (-1, 1)
    centre = (normal * points).sum(axis=1) - offset
    left, right = (np.interp(along, knots, np.r_[w, w[0]]) for w in (corridor.left, corridor.right))
    return np.column_stack([normal, centre - right, centre + left, ahead])


def fatrop(corridor: pe.Corridor, shift: float = 1.0, caution: float = lap.END_SPEED_COST) -> Any:
    """The same horizon and costs. `shift` scales how far inside the limits it plans."""
    import casadi

    from bench.peers.fatrop import FatropMPC

    def limits(x: Any, u: Any, p: Any) -> Any:
        across = casadi.dot(p[:2], x[:2])
        turning = lateral(casadi, x[3] + lap.DT * u[1], u[0])
        return casadi.vertcat(
            across - p[2] - 0.15 * shift,
            p[3] - across - 0.15 * shift,
            lap.TOP_SPEED - x[3] - 0.15 * shift,
            lap.LATERAL_LIMIT - turning - 0.25 * shift,
            lap.LATERAL_LIMIT + turning - 0.25 * shift,
        )

    return FatropMPC(
        lambda x, u: casadi.vertcat(*next_state(casadi, x, u)),
        lambda x, u, p: casadi.dot(casadi.DM(lap.CONTROL_COST), u**2) / 2,
        lambda x, p: caution / 2 * x[3] ** 2 - casadi.dot(p[4:], x[:2]),
        limits,
        states=4,
        controls=2,
        horizon=lap.HORIZON,
        weight=1e3,
        guess=lambda x, horizon: (np.tile(x, (horizon + 1, 1)), np.zeros((horizon, 2))),
        control_limits=lap.CONTROL_LIMITS,
        parameters=lambda states: track_frames(corridor, states[:, :2]),
    )


def mppi(corridor: pe.Corridor, samples: int = 1000) -> Any:
    """It reads its clearance and its progress from a raster of the track."""
    import torch

    from bench.peers.mppi import Mppi

    cell = 1.0
    low, high = corridor.centerline.min(axis=0) - 30, corridor.centerline.max(axis=0) + 30
    axes = [np.arange(a, b, cell) for a, b in zip(low, high, strict=True)]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
    frames = track_frames(corridor, points)
    across = (frames[:, :2] * points).sum(axis=1)
    outside = np.maximum(np.maximum(frames[:, 2] - across, across - frames[:, 3]) + cell, 0)
    outside, along, origin = (
        torch.tensor(a, dtype=torch.float32) for a in (outside, corridor.locate(points)[0], low)
    )
    length = corridor.length

    def path_cost(x: Any, u: Any) -> Any:
        at = ((x[..., :2] - origin) / cell + 0.5).long()
        index = at[..., 0].clamp_(0, len(axes[0]) - 1) * len(axes[1]) + at[..., 1].clamp_(
            0, len(axes[1]) - 1
        )
        progress = (along[index[:, -1]] - along[index[:, 0]] + length / 2) % length
        turning = (lateral(torch, x[..., 3], u[..., 0]).abs_() - 0.8 * lap.LATERAL_LIMIT).clamp_(
            min=0
        )
        speeding = (x[..., 3] - lap.TOP_SPEED + 1).clamp_(min=0)
        return (10 * outside[index] + turning + speeding).sum(1) - progress

    return Mppi(
        lambda x, u: torch.stack(next_state(torch, x.T, u.T), dim=1),
        path_cost,
        states=4,
        exploration=[0.015**2, 2.0**2],
        temperature=1.0,
        horizon=lap.HORIZON,
        samples=samples,
        u_min=torch.tensor(lap.CONTROL_LIMITS[0]),
        u_max=torch.tensor(lap.CONTROL_LIMITS[1]),
    )


def lap_times(track: np.ndarray, laps: int) -> list[object]:
    problem, x0 = lap.lap_problem(track)
    corridor = problem.constraints[0]
    episodes = lap.drive(problem, x0, laps)
    times = lap.lap_times(corridor, episodes)
    clean = times[np.isfinite(times)]
    # With no noise the peer needs no caution and little shift. Grazing a limit is not held
    # against it.
    calm = problem.replace(noise_cov=0, constraints=[])
    steps = episodes.controls.shape[1]
    peer = pe.simulate(
        fatrop(corridor, 0.1, 0), x0, plant=calm, episodes=1, steps=steps, paths=True
    )
    peer_time = lap.lap_times(corridor, peer)[0]
    unsolved = episodes.unsolved_steps.sum() / (steps * laps)
    return [
        laps - len(clean),
        f"{clean.mean():.2f} s",
        f"{peer_time:.2f} s",
        clean.mean() / peer_time,
        f"{unsolved:.2%}",
    ]


def peers_with_noise(track: np.ndarray, title: str, laps: int) -> None:
    problem, x0 = lap.lap_problem(track)
    corridor = problem.constraints[0]
    steps = lap.drive(problem, x0, 1).controls.shape[1]
    rows = []
    for name, peer in (("fatrop", fatrop(corridor)), ("pytorch_mppi", mppi(corridor))):
        run = pe.simulate(peer, x0, plant=problem, episodes=laps, seed=0, steps=steps, paths=True)
        times = lap.lap_times(corridor, run)
        clean = times[np.isfinite(times)]
        rows.append([name, laps - len(clean), f"{clean.mean():.2f} s" if len(clean) else ""])
    print_table(
        f"The peers over {laps} noisy laps of {title}", ["peer", "failed", "mean lap"], rows
    )


def step_times(track: np.ndarray, title: str) -> None:
    problem, x0 = lap.lap_problem(track)
    corridor = problem.constraints[0]
    own = own_controllers(track)
    path = pe.simulate(
        own["EP, numba"], x0, episodes=1, seed=0, steps=TIMED_STEPS, paths=True
    ).states[0]
    times = {name: step_seconds(controller, [path]) for name, controller in own.items()}
    # A peer's warm start suits only the states that it leads to itself.
    peers = {"fatrop": (fatrop(corridor), TIMED_STEPS), "pytorch_mppi": (mppi(corridor), 100)}
    free = problem.replace(constraints=[])
    for name, (peer, steps) in peers.items():
        run = pe.simulate(peer, x0, plant=free, episodes=1, seed=0, steps=steps, paths=True)
        times[name] = step_seconds(peer, [run.states[0]])
    rows = [
        [
            name,
            duration(np.median(seconds)),
            duration(seconds.mean()),
            duration(np.percentile(seconds, 99)),
        ]
        + [np.median(times[peer]) / np.median(seconds) if name in own else "" for peer in peers]
        for name, seconds in times.items()
    ]
    header = ["controller", "median", "mean", "99th percentile", *peers]
    print_table(f"A step on {title}, and each peer's median over ours", header, rows)


def main(tracks: list[Path] = (), laps: int = 4, peer_laps: int = 0, speed: bool = True) -> None:
    named = {path.stem: lap.read_track(path) for path in tracks} or {
        "a made-up circuit": lap.made_up_track()
    }
    if laps:
        header = ["track", "failed", "mean lap", "fatrop, no noise", "ratio", "steps not OK"]
        rows = [[name, *lap_times(track, laps)] for name, track in named.items()]
        print_table(f"{laps} noisy laps from rest", header, rows)
    for name, track in named.items():
        if peer_laps:
            peers_with_noise(track, name, peer_laps)
        if speed:
            step_times(track, name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tracks", nargs="*", type=Path)
    parser.add_argument("--laps", type=int, default=4, help="0 skips them; default: %(default)s")
    parser.add_argument("--peer-laps", type=int, default=0, help="noisy laps for each peer")
    parser.add_argument("--speed", action=argparse.BooleanOptionalAction, default=True)
    main(**vars(parser.parse_args()))
