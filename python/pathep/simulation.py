"""Runs a controller in closed loop over many noisy episodes."""

from concurrent.futures import Executor
from dataclasses import replace

from numpy.typing import ArrayLike

from pathep import _checks
from pathep._campaign import AnyController, Campaign
from pathep._progress import Progress
from pathep.episodes import Episodes
from pathep.problem import Problem

MAX_EPISODES = 10**8


def simulate(
    controller: AnyController,
    x0: ArrayLike,
    *,
    episodes: int = 1000,
    seed: int | None = None,
    threads: int | None = None,
    plant: Problem | None = None,
    steps: int | None = None,
    paths: bool = False,
    executor: Executor | None = None,
) -> Episodes:
    """Runs the controller on the noisy plant, and judges each episode on the true limits.

    pathep's controllers run as copies, natively and in parallel, so the one given is left as it
    was. Any other is reset before each episode and called on this thread.

    Args:
        controller: One of pathep's or, with `plant`, any object with `control(x, t)` and `reset()`.
        x0: The first state, (n,), or a set (k, n) from which each episode draws one.
        episodes: How many to run.
        seed: Gives every controller the same noise, on any threads or executor.
        threads: All the cores by default; with an executor, the threads of each task, by default 1.
        plant: The problem that is simulated; by default the controller's own. Its actuators clip
            each control to their limits.
        steps: The length of an episode; by default the plant's. Needed if that has no end.
        paths: Whether to keep every state and control.
        executor: Runs the episodes in pieces, on copies of the controller: a process pool, say, or
            a Dask cluster's `client.get_executor()`.
    """
    campaign = Campaign.checked(
        controller, x0, seed=seed, threads=threads, plant=plant, steps=steps, executor=executor
    )
    episodes = _checks.integer("episodes", episodes, 1, MAX_EPISODES)
    with Progress(f"of {episodes:,} episodes", episodes) as progress:
        records = replace(campaign, paths=bool(paths)).run(0, episodes, progress)
    return Episodes(campaign.seed, campaign.steps, **records)
