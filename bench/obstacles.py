"""Risk, cost and speed among obstacles: `python -m bench.obstacles [part ...]`."""

import time
from functools import partial
from typing import Any

import numpy as np

import pathep as pe
from bench._parts import run_parts
from bench._timing import duration, print_table, seconds_per_call, step_seconds, visited_states

TASK = pe.tasks.get("discs")
A, B = TASK.problem.dynamics.A, TASK.problem.dynamics.B
STEPS, DT, GOAL, END_WEIGHT = 60, 0.05, np.array([4.0, 0, 0, 0]), 20
CENTERS = np.array([disc.center for disc in TASK.problem.constraints])
RADIUS = 0.4


def own_controllers() -> dict[str, pe.EP]:
    import numba

    pointer = numba.types.CPointer(numba.float64)

    @numba.cfunc(numba.void(pointer, pointer, pointer))
    def compiled(x, u, out):  # type: ignore[no-untyped-def]
        for i in range(2):
            out[i] = x[i] + DT * x[i + 2]
            out[i + 2] = x[i + 2] + DT * u[i]

    plants = {
        "EP, Linear": TASK.problem.dynamics,
        "EP, numba": pe.Nonlinear(compiled, 4, 2),
        "EP, NumPy": pe.Nonlinear(lambda x, u: x @ A.T + u @ B.T, 4, 2),
    }
    return {name: pe.EP(TASK.problem.replace(dynamics=plant)) for name, plant in plants.items()}


def fatrop(shift: float = 0.05, weight: float = 1e3, **options: Any) -> Any:
    """It is told the best way round, which it cannot find by itself."""
    import casadi

    from bench.peers.fatrop import FatropMPC

    plan = pe.EP(TASK.problem).plan(TASK.x0)

    def limits(x: Any, u: Any, p: Any) -> Any:
        distances = [casadi.norm_2(x[:2] - center) for center in CENTERS]
        return casadi.vertcat(*distances) - RADIUS - shift

    return FatropMPC(
        lambda x, u: casadi.sparsify(casadi.DM(A)) @ x + casadi.sparsify(casadi.DM(B)) @ u,
        lambda x, u, p: DT / 2 * casadi.sumsqr(u),
        lambda x, p: END_WEIGHT / 2 * casadi.sumsqr(x - GOAL),
        limits,
        states=4,
        controls=2,
        horizon=STEPS,
        steps=STEPS,
        weight=weight,
        mu_init=1e-4,
        guess=lambda x, horizon: (plan.mean[-horizon - 1 :], plan.controls[-horizon:]),
        **options,
    )


def mppi(
    samples: int,
    variance: float = 0.1,
    temperature: float = 0.02,
    shift: float = 0.05,
    penalty: float = 50,
) -> Any:
    import torch

    from bench.peers.mppi import Mppi

    transition, push, goal, centers = (
        torch.tensor(x, dtype=torch.float32) for x in (A.T, B.T, GOAL, CENTERS)
    )

    def path_cost(x: Any, u: Any) -> Any:
        across, up = x[..., 0].contiguous(), x[..., 1].contiguous()
        gaps = [(across - a).square_() + (up - b).square_() for a, b in centers]
        depth = ((RADIUS + shift) ** 2 - torch.stack(gaps).amin(0)).clamp_(min=0)
        effort = (
            (DT - temperature / variance) / 2 * u.square().sum((1, 2))
        )  # the library adds the rest
        return effort + penalty * depth.sum(1) + END_WEIGHT / 2 * (x[:, -1] - goal).square().sum(1)

    return Mppi(
        lambda x, u: torch.addmm(x @ transition, u, push),
        path_cost,
        states=4,
        exploration=[variance] * 2,
        temperature=temperature,
        horizon=STEPS,
        steps=STEPS,
        samples=samples,
    )


def run(controller: Any, episodes: int, seed: int = 1) -> pe.Episodes:
    return pe.simulate(
        controller, TASK.x0, plant=TASK.problem, episodes=episodes, seed=seed, paths=True
    )


def score(episodes: pe.Episodes) -> list[str]:
    return [f"{episodes.success.mean():.2%}", f"{episodes.cost[episodes.success].mean():.2f}"]


def risk() -> None:
    rows = [["discs", 4000, *score(run(pe.EP(TASK.problem), 4000))]]
    fields = [pe.tasks.get("discs", field=seed) for seed in range(50)]
    rates = [
        pe.simulate(pe.EP(task.problem), task.x0, episodes=40, seed=seed).success.mean()
        for seed, task in enumerate(fields)
    ]
    rows.append(["50 random fields", 2000, f"{np.mean(rates):.2%}", ""])
    print_table("EP with its defaults", ["task", "episodes", "success", "cost"], rows)


# Each was tuned on other seeds. With it is the number of episodes that it is scored on.
PEERS = {
    "fatrop": (fatrop, 300),
    "MPPI, 1,000": (partial(mppi, 1000), 60),
    "MPPI, 10,000": (partial(mppi, 10_000), 15),
}


def peers() -> None:
    rows = []
    for name, (build, episodes) in PEERS.items():
        own = run(pe.EP(TASK.problem), episodes)
        rows.append([name, episodes, *score(run(build(), episodes)), *score(own)])
    print_table(
        "The peers on discs, and EP on the same noise",
        ["peer", "episodes", "success", "cost", "EP's success", "EP's cost"],
        rows,
    )


def speed() -> None:
    def seconds(controller: Any, episodes: int) -> np.ndarray:
        paths = visited_states(run(controller, episodes))  # this also builds a peer's solvers
        return step_seconds(controller, paths)

    def gains(own: np.ndarray) -> list[str]:
        return [
            f"{np.median(x) / np.median(own):.0f} ({x.mean() / own.mean():.0f})"
            for x in theirs.values()
        ]

    theirs = {
        name: seconds(build(), episodes // 30 + 1) for name, (build, episodes) in PEERS.items()
    }
    ours = {name: seconds(controller, 20) for name, controller in own_controllers().items()}
    rows = [
        [
            name,
            *(duration(f(x)) for f in (np.median, np.mean, np.max)),
            *(gains(x) if name in ours else [""] * len(theirs)),
        ]
        for name, x in (ours | theirs).items()
    ]
    header = ["controller", "median", "mean", "longest", *PEERS]
    print_table("A step on discs, and each peer's median (mean) over ours", header, rows)


def scaling() -> None:
    rows = []
    for count in (10, 100, 1000):
        centers = np.random.default_rng(0).uniform((0.6, -2), (3.4, 2), (count, 2))
        discs = [pe.Disc(center, 0.5 / np.sqrt(count)) for center in centers]
        controller = pe.EP(TASK.problem.replace(constraints=discs, noise_cov=0.05))
        started = time.perf_counter()
        controller.control(TASK.x0, 0)
        first = time.perf_counter() - started
        episodes = pe.simulate(controller, TASK.x0, episodes=5, seed=0, paths=True)
        rows.append(
            [
                count,
                duration(first),
                duration(np.median(step_seconds(controller, visited_states(episodes)))),
            ]
        )
    print_table("Discs that cover 7% of the field", ["discs", "first step", "median step"], rows)


def compiling() -> None:
    """It would take minutes for all 60 horizons, so this is for the middle one."""
    state = pe.EP(TASK.problem).plan(TASK.x0).mean[STEPS // 2]

    def step(controller: Any) -> None:
        controller.reset()
        controller.control(state, STEPS // 2)

    rows = []
    for jit in (False, True):
        step(controller := fatrop(jit=jit))
        rows.append([jit, duration(seconds_per_call(partial(step, controller)))])
    print_table("fatrop with 30 steps left", ["compiled", "step"], rows)


def calibration() -> None:
    rows = []
    for field in (None, 0):
        task = pe.tasks.get("discs", field=field)
        controller = pe.calibrate(task.problem, task.x0, risk=0.05, seed=0)
        fresh = pe.simulate(controller, task.x0, episodes=500, seed=1)
        rows.append([field, controller.margin, controller.certificate.risk_bound, *score(fresh)])
    print_table("Calibrated to a risk of 5%", ["field", "margin", "bound", "success", "cost"], rows)


def main() -> None:
    run_parts(__doc__, risk, calibration, peers, speed, compiling, scaling)


if __name__ == "__main__":
    main()
