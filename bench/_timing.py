"""The timers and the table printer that the benchmarks share."""

import gc
import re
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def seconds_per_call(call: Callable[[], object], budget: float = 0.3) -> float:
    """The median time of `call`, over about `budget` seconds and at least three calls."""

    def batch(count: int) -> float:
        started = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - started) / count

    with no_garbage_collection():
        count = max(int(budget / 15 / batch(1)), 1)  # that first call also warms the caches
        deadline = time.perf_counter() + budget
        times = []
        while len(times) < 3 or time.perf_counter() < deadline:
            times.append(batch(count))
    return statistics.median(times)


def visited_states(episodes: Any) -> list[np.ndarray]:
    """Per episode of `simulate(..., paths=True)`, the states at which a control was asked for."""
    return [
        states[: failed_at + 1 or -1]
        for states, failed_at in zip(episodes.states, episodes.failure_step, strict=True)
    ]


def step_seconds(controller: Any, paths: Iterable[np.ndarray]) -> np.ndarray:
    """The time of each `control` call along each path of states, with a reset before each path."""
    clock, control, times = time.perf_counter, controller.control, []
    with no_garbage_collection():
        for path in paths:
            controller.reset()
            for t, x in enumerate(list(path)):
                started = clock()
                control(x, t)
                times.append(clock() - started)
    return np.array(times)


def resident_bytes() -> int:
    return 1024 * int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def duration(seconds: float) -> str:
    """Three digits and a unit, as in "12.3 µs"."""
    for unit, size in (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table. Floats get three significant digits."""

    def text(cell: object) -> str:
        if not isinstance(cell, float):
            return str(cell)
        return f"{cell:,.0f}" if 999.5 <= abs(cell) < 1e9 else f"{cell:.3g}"

    lines = [list(header), *([text(cell) for cell in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        print(f"| {' | '.join(map(str.ljust, line, widths))} |", flush=True)
