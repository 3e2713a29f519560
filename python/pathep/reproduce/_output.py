"""The tables and the figures' common look."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pathep import _binomial
from pathep._checks import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLORS = {"EP": "#1f6fb2", "MC": "#2a9d4b", "DTA-OCT": "#e08a1e"}


def share(count: int, total: int) -> str:
    """With its exact 95% interval."""
    low, high = _binomial.interval(count, total)
    digits = int(total > 200)
    return f"{count / total:.{digits}%} ({100 * low:.{digits}f}–{100 * high:.{digits}f})"


def mean(values: Array, digits: int) -> str:
    """With two standard errors."""
    if len(values) < 2:
        return f"{values[0]:.{digits}f}" if len(values) else "–"
    error = 2 * values.std(ddof=1) / math.sqrt(len(values))
    return f"{values.mean():.{digits}f} ± {error:.{digits}f}"


def write_table(
    path: Path, title: str, note: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> Path:
    """As Markdown, with its columns lined up to be read in a terminal too."""
    cells = [list(header), *(list(map(str, row)) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    table = "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in cells)
    path.write_text(f"# {title}\n\n{textwrap.fill(note, 100)}\n\n{table}", encoding="utf-8")
    return path


def save(figure: Figure, path: Path) -> Path:
    figure.savefig(path, dpi=110)
    return path
