"""A progress line for slow calls, shown only on a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_PATIENCE = 1.0  # seconds before anything is shown
_WIDTH = 30

# The line that the calls made inside Progress.part report to, and the span of it that they fill.
_enclosing: ContextVar[tuple["Progress", float, float] | None] = ContextVar("part", default=None)


class Progress:
    """Use as a context manager, and call it with the amount done so far.

    With no total there is a count and no bar.
    """

    def __init__(self, label: str, total: float | None = None) -> None:
        self._label = label
        self._total = total
        self._enclosing = _enclosing.get()
        self._started = time.monotonic()
        self._shown = False
        self._parts_done = 0.0

    def __call__(self, done: float) -> None:
        if self._enclosing is not None:
            line, start, span = self._enclosing
            line(start + (span * done / self._total if self._total else 0))
            return
        elapsed = time.monotonic() - self._started
        if elapsed < _PATIENCE or sys.stderr is None or not sys.stderr.isatty():
            return
        text = f"{done:,.0f} {self._label}"
        if self._total:
            bar = "#" * int(_WIDTH * done / self._total)
            left = f", {elapsed * (self._total - done) / done:.0f} s left" if done else ""
            text = f"[{bar:<{_WIDTH}}] {done / self._total:.0%} {self._label}{left}"
        self._shown = True  # first, as Ctrl-C may come between any two lines
        sys.stderr.write(f"\r{text}\x1b[K")
        sys.stderr.flush()

    @contextmanager
    def part(self, label: str, amount: float) -> Iterator[None]:
        """The next `amount` of the total. A Progress made inside moves this one's bar."""
        self._label = label
        token = _enclosing.set((self, self._parts_done, amount))
        try:
            yield
        finally:
            _enclosing.reset(token)
        self._parts_done += amount
        self(self._parts_done)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            sys.stderr.write("\r\x1b[K")
            sys.stderr.flush()
