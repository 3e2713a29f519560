"""Runs numbered episodes, here or on an executor. Where one runs does not change its noise."""

import copy
import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pathep import _checks
from pathep._checks import Array
from pathep._native import core
from pathep.controller import Controller
from pathep.ep import EP
from pathep.problem import Problem

Records = dict[str, NDArray[Any]]
"""Arrays with one row per episode, named after the fields of the core's EpisodeRecords."""

_PIECES = 128  # that a long run is cut into; a short one has fewer, as each costs a message
_STEPS_PER_PIECE = 2**20  # at most: seconds of work, which is all that a lost worker costs
_PIECES_IN_FLIGHT = 512


class AnyController(Protocol):
    """What `simulate` needs of a controller that is not pathep's."""

    def control(self, x: Array, t: int, /) -> ArrayLike: ...

    def reset(self) -> object: ...


@dataclass(frozen=True)
class Campaign:
    """A controller on a plant, and where to run it."""

    controller: AnyController
    plant: Problem
    starts: Array
    steps: int
    seed: int
    threads: int
    executor: Executor | None
    purpose: str = "PLANT"
    """The name of a core.Purpose. Campaigns of different purposes have independent noise."""
    paths: bool = False
    hazard: bool = False

    @classmethod
    def checked(
        cls,
        controller: AnyController,
        x0: ArrayLike,
        *,
        seed: int | None = None,
        threads: int | None = None,
        plant: Problem | None = None,
        steps: int | None = None,
        executor: Executor | None = None,
    ) -> "Campaign":
        """From the arguments of `simulate`."""
        plant = _plant_for(controller, plant)
        if executor is not None and not isinstance(executor, Executor):
            raise TypeError(
                "executor must be a concurrent.futures.Executor, such as a Dask client's "
                f"get_executor(); got {type(executor).__name__}"
            )
        return cls(
            controller,
            plant,
            start_states(x0, plant.states),
            _episode_length(controller, plant, steps),
            _checks.seed(seed),
            1 if executor is not None and threads is None else _checks.threads(threads),
            executor,
        )

    def run(self, first: int, count: int, progress: Callable[[int], None]) -> Records:
        """Episodes `first` to `first + count − 1`. `progress` is told how many have ended."""
        records = self._allocate(count)
        if self.executor is not None:
            self._distribute(self.executor, first, records, progress)
            return records
        if _runs_natively(self.controller):
            native, threads = self.controller._native, self.threads
            repeatable = isinstance(self.controller, EP)
        else:
            native, threads, repeatable = _wrap(self.controller, self.plant, self.steps), 1, False
        core.simulate(
            native,
            self.plant._model,
            self.starts,
            self.seed,
            getattr(core.Purpose, self.purpose),
            first,
            self.steps,
            threads,
            repeatable,
            records,
            progress,
        )
        return records

    def _allocate(self, count: int) -> Records:
        records: Records = {}
        if self.paths:
            n, m = self.plant.states, self.plant.controls
            size = 8 * count * (self.steps + 1) * (n + m)
            _checks.within_memory(f"the paths of {count:,} episodes", size)
            records["states"] = np.empty((count, self.steps + 1, n))
            records["controls"] = np.empty((count, self.steps, m))
        if self.hazard:
            records["hazard"] = np.empty(count)
        records["cost"] = np.empty(count)
        records["failure_step"] = np.empty(count, np.int64)
        for name in ("failure_constraint", "failure_row", "unsolved_steps", "relaxed_steps"):
            records[name] = np.empty(count, np.int32)
        return records

    def _distribute(
        self, executor: Executor, first: int, records: Records, progress: Callable[[int], None]
    ) -> None:
        count = len(records["cost"])
        size = max(count // _PIECES + 1, math.isqrt(count) * self.threads)
        size = min(size, self.threads * (_STEPS_PER_PIECE // self.steps + 1))
        run_piece = partial(_run_piece, replace(self, executor=None))
        waiting: deque[tuple[int, Future[Records]]] = deque()

        def collect_oldest() -> None:
            start, future = waiting[0]
            for name, values in future.result().items():
                records[name][start : start + size] = values
            waiting.popleft()
            progress(min(start + size, count))

        try:
            for start in range(0, count, size):
                future = executor.submit(run_piece, first + start, min(size, count - start))
                waiting.append((start, future))
                if len(waiting) == _PIECES_IN_FLIGHT:
                    collect_oldest()
            while waiting:
                collect_oldest()
        finally:
            for _, future in waiting:
                future.cancel()


def _run_piece(campaign: Campaign, first: int, count: int) -> Records:
    if not _runs_natively(campaign.controller):  # workers that are threads would share it
        campaign = replace(campaign, controller=copy.deepcopy(campaign.controller))
    return campaign.run(first, count, lambda _: None)


def start_states(x0: ArrayLike, size: int) -> Array:
    """`x0` as a set of states, (k, n)."""
    states = _checks.real_array("x0", x0)
    if states.ndim == 2 and states.shape[1] == size and len(states):
        return states
    return _checks.point("x0", states, size)[None]


def _runs_natively(controller: AnyController) -> TypeGuard[Controller]:
    """False also if a subclass of ours, or the object itself, has its own `control` or `reset`."""
    return isinstance(controller, Controller) and all(
        getattr(getattr(controller, name), "__func__", None) is getattr(Controller, name)
        for name in ("control", "reset")
    )


def _plant_for(controller: AnyController, plant: Problem | None) -> Problem:
    if not all(callable(getattr(controller, name, None)) for name in ("control", "reset")):
        raise TypeError(
            f"controller must have control(x, t) and reset(), got {type(controller).__name__}"
        )
    own = controller.problem if isinstance(controller, Controller) else None
    plant = own if plant is None else plant
    if not isinstance(plant, Problem):
        raise TypeError(f"plant must be the Problem to simulate, got {type(plant).__name__}")
    if own is not None and (own.states, own.controls) != (plant.states, plant.controls):
        raise ValueError(
            f"plant must have the controller's {own.states} states and {own.controls} controls, "
            f"got {plant.states} and {plant.controls}"
        )
    return plant


def _episode_length(controller: AnyController, plant: Problem, steps: int | None) -> int:
    if steps is None and plant.steps is None:
        raise ValueError("steps must be given for a plant with no end, got None")
    length = _checks.integer(
        "steps", plant.steps if steps is None else steps, 1, plant.steps or _checks.MAX_STEPS
    )
    if isinstance(controller, Controller) and length > (controller.problem.steps or length):
        raise ValueError(
            f"plant must run for at most the controller's {controller.problem.steps} steps, "
            f"got {length}"
        )
    return length


def _wrap(controller: AnyController, plant: Problem, steps: int) -> core.Controller:
    size = plant.controls

    def control(x: Array, t: int) -> Array:
        name = f"the control that controller returned at step {t}"
        return _checks.point(name, controller.control(x, t), size)

    return core.foreign_controller(
        core.Problem(plant.states, size, steps, 0), control, controller.reset
    )
