"""Runs a controller in closed loop over many noisy episodes."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from pathep import _checks
from pathep._checks import Array
from pathep._native import core
from pathep._progress import Progress
from pathep.controller import Controller
from pathep.episodes import Episodes
from pathep.problem import Problem

MAX_EPISODES = 10**8


class AnyController(Protocol):
    """What `simulate` needs of a controller that is not pathep's."""

    def control(self, x: Array, t: int, /) -> ArrayLike: ...

    def reset(self) -> object: ...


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
) -> Episodes:
    """Runs the controller on the noisy plant, and judges each episode on the true limits.

    pathep's controllers run as copies, natively and in parallel, so the one given is left as it
    was. Any other is reset before each episode and called on this thread.

    Args:
        controller: One of pathep's or, with `plant`, any object with `control(x, t)` and `reset()`.
        x0: The first state, (n,), or a set (k, n) from which each episode draws one.
        episodes: How many to run.
        seed: Gives every controller the same noise, on any number of threads.
        threads: All the cores by default.
        plant: The problem that is simulated; by default the controller's own. Its actuators clip
            each control to their limits.
        steps: The length of an episode; by default the plant's. Needed if that has no end.
        paths: Whether to keep every state and control.
    """
    plant = _plant_for(controller, plant)
    steps = _episode_length(controller, plant, steps)
    episodes = _checks.integer("episodes", episodes, 1, MAX_EPISODES)
    starts = start_states(x0, plant.states)
    seed, threads = _checks.seed(seed), _checks.threads(threads)
    records: dict[str, Any] = {}
    if paths:
        size = 8 * episodes * (steps + 1) * (plant.states + plant.controls)
        _checks.within_memory(f"the paths of {episodes:,} episodes", size)
        records["states"] = np.empty((episodes, steps + 1, plant.states))
        records["controls"] = np.empty((episodes, steps, plant.controls))
    records["cost"] = np.empty(episodes)
    records["failure_step"] = np.empty(episodes, np.int64)
    records["failure_constraint"] = np.empty(episodes, np.int32)
    records["unsolved_steps"] = np.empty(episodes, np.int32)

    if isinstance(controller, Controller) and _runs_natively(controller):
        native = controller._native
    else:
        native, threads = _wrap(controller, plant, steps), 1
    with Progress("episodes", episodes) as progress:
        core.simulate(
            native,
            plant._model,
            starts,
            seed,
            core.Purpose.PLANT,
            0,
            steps,
            threads,
            records,
            progress,
        )
    return Episodes(seed, steps, **records)


def start_states(x0: ArrayLike, size: int) -> Array:
    """`x0` as a set of states, (k, n)."""
    states = _checks.real_array("x0", x0)
    if states.ndim == 2 and states.shape[1] == size and len(states):
        return states
    return _checks.point("x0", states, size)[None]


def _runs_natively(controller: Controller) -> bool:
    """False if a subclass, or the object itself, has its own `control` or `reset`."""
    return all(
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
        core.Model(plant.states, size, steps, 0), control, controller.reset
    )
