"""The experiments of the source papers, run again and written beside the papers' own figures.

Each part is a module with two functions. `jobs(settings)` gives the work as a dict of `Job`, and
`write(results, folder)` gets their results under the same keys and returns the files that it wrote.
"""

from collections.abc import Iterable
from pathlib import Path

from pathep._progress import Progress
from pathep.plot._axes import new_figure
from pathep.reproduce import _arm, _ball, _box, _box_variations, _throws
from pathep.reproduce._jobs import EFFORTS, Settings

__all__ = ["EFFORTS", "PARTS", "Settings", "reproduce"]

PARTS = {
    "box": _box,
    "box-variations": _box_variations,
    "ball": _ball,
    "throws": _throws,
    "arm": _arm,
}


def reproduce(folder: Path, parts: Iterable[str], settings: Settings) -> list[Path]:
    """Runs those of `PARTS`, and returns the files written. Each part is written as it ends."""
    new_figure()  # so that a missing Matplotlib is found before the work
    work = {name: PARTS[name].jobs(settings) for name in parts}
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    with Progress("", sum(job.seconds for jobs in work.values() for job in jobs.values())) as bar:
        for name, jobs in work.items():
            results = {}
            for key, job in jobs.items():
                with bar.part(name, job.seconds):
                    results[key] = job.run()
            written += PARTS[name].write(results, folder)
    return written
