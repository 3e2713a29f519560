"""The units of work, and how much of it to do."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from pathep.controller import Controller
from pathep.episodes import Episodes
from pathep.monte_carlo import MonteCarlo
from pathep.simulation import simulate
from pathep.tasks import Task

# Rough, and used only to pace the progress bar.
_SECONDS_PER_STEP = 3e-6
_SECONDS_PER_SAMPLE_STEP = 2e-9
_SLOWER_WITH_END_COST = 5


class Effort(NamedTuple):
    """Multiples of the paper's numbers."""

    episodes: float
    sampler_episodes: float
    samples: float


EFFORTS = {
    "quick": Effort(episodes=0.2, sampler_episodes=0.2, samples=0.01),
    "default": Effort(episodes=20, sampler_episodes=1, samples=1),
    "tight": Effort(episodes=400, sampler_episodes=40, samples=1),
}


class Job(NamedTuple):
    run: Callable[[], Any]
    seconds: float
    """A guess at its time on one core."""


class Run(NamedTuple):
    """What a job of `Settings.simulation` gives."""

    controller: Controller
    episodes: Episodes
    seconds_per_episode: float
    """Of processor time."""

    def name(self, kind: str) -> str:
        """With the number of samples, if it has any."""
        controller = self.controller
        return f"{kind} {controller.samples:,}" if isinstance(controller, MonteCarlo) else kind


@dataclass(frozen=True)
class Settings:
    effort: Effort = EFFORTS["default"]
    seed: int = 0
    threads: int | None = None

    def sampler(self, task: Task, samples: int) -> MonteCarlo:
        """The paper's sampler."""
        samples = math.ceil(samples * self.effort.samples)
        return MonteCarlo(
            task.problem, samples=samples, margin=0, seed=self.seed, threads=self.threads
        )

    def simulation(
        self, controller: Controller, task: Task, episodes: int, *, more: bool = True
    ) -> Job:
        """`episodes` is the paper's number. Unless `more` is false, the effort may raise it."""
        steps, times, per_step = task.problem.steps or 0, self.effort.episodes, _SECONDS_PER_STEP
        if isinstance(controller, MonteCarlo):
            times = self.effort.sampler_episodes
            per_step = controller.samples * steps / 2 * _SECONDS_PER_SAMPLE_STEP
        if task.problem.end_cost is not None:
            per_step *= _SLOWER_WITH_END_COST
        count = math.ceil(episodes * (times if more else min(times, 1)))

        def run() -> Run:
            started = time.process_time()
            simulated = simulate(
                controller,
                task.x0,
                episodes=count,
                seed=self.seed,
                threads=self.threads,
                paths=True,
            )
            return Run(controller, simulated, (time.process_time() - started) / count)

        return Job(run, count * steps * per_step)
