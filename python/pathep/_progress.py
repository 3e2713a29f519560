"""A progress line for slow calls, shown only on a terminal."""

import sys
import time

_PATIENCE = 1.0  # seconds before anything is shown
_WIDTH = 30


class Progress:
    """Use as a context manager, and call it with the amount done so far."""

    def __init__(self, label: str, total: int) -> None:
        self._label = label
        self._total = total
        self._started = time.monotonic()
        self._shown = False

    def __call__(self, done: int) -> None:
        elapsed = time.monotonic() - self._started
        if elapsed < _PATIENCE or sys.stderr is None or not sys.stderr.isatty():
            return
        bar = "#" * (_WIDTH * done // self._total)
        left = f", {elapsed * (self._total - done) / done:.0f} s left" if done else ""
        sys.stderr.write(f"\r[{bar:<{_WIDTH}}] {done:,}/{self._total:,} {self._label}{left}\x1b[K")
        sys.stderr.flush()
        self._shown = True

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            sys.stderr.write("\r\x1b[K")
            sys.stderr.flush()
