"""A track to stay on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pathep import _checks
from pathep._checks import Array, Sizes
from pathep._native import core
from pathep.constraints import Limit


class Corridor(Limit):
    """Keeps two of the states between the edges of a track.

    The centre line joins its points with straight segments, and a state is judged against the
    nearest of them. An open track goes on straight past both ends.

    Args:
        centerline: (k, 2), in the direction of travel. A repeated point is dropped.
        left: The width to the left of the centre line: a number, or (k,).
        right: The width to its right.
        closed: Whether the last point leads back to the first.
        axes: The two states that are the position.
        progress_reward: Taken off the cost for each unit of distance along the centre line.
    """

    centerline: Array
    left: Array
    right: Array
    closed: bool
    axes: tuple[int, ...]
    progress_reward: float

    def __init__(
        self,
        centerline: ArrayLike,
        left: ArrayLike,
        right: ArrayLike,
        *,
        closed: bool = False,
        axes: Sequence[int] = (0, 1),
        progress_reward: float = 0.0,
    ) -> None:
        points = _checks.real_array("centerline", centerline)
        if points.ndim != 2 or points.shape[1] != 2:
            raise ValueError(f"centerline must have shape (k, 2), got {points.shape}")
        left, right = _widths("left", left, len(points)), _widths("right", right, len(points))
        _checks.ordered("−right", -right, "left", left)
        gaps = np.linalg.norm(points - np.roll(points, -1, axis=0), axis=1)
        kept = gaps > 1e-9 * gaps.max(initial=0)
        kept[-1:] |= not closed
        if kept.sum() < (3 if closed else 2):
            raise ValueError(
                f"centerline must have {3 if closed else 2} distinct points, got {kept.sum()}"
            )
        self._set(
            centerline=points[kept],
            left=left[kept],
            right=right[kept],
            closed=bool(closed),
            axes=_checks.indices("axes", axes, _checks.MAX_SIZE),
            progress_reward=_checks.number("progress_reward", progress_reward),
        )
        if len(self.axes) != 2:
            raise ValueError(f"axes must name two states, got {self.axes}")

    @property
    def length(self) -> float:
        """The length of the centre line."""
        points = self.centerline
        chords = np.diff(np.vstack([points, points[:1]]) if self.closed else points, axis=0)
        return float(np.linalg.norm(chords, axis=1).sum())

    def locate(self, points: ArrayLike) -> tuple[Array, Array]:
        """For positions (..., 2): the distance along the centre line, and the offset leftward."""
        array = _checks.real_array("points", points)
        if array.shape[-1:] != (2,):
            raise ValueError(f"points must have shape (..., 2), got {array.shape}")
        places = self._track().locate(array.reshape(-1, 2)).reshape(array.shape)
        return places[..., 0], places[..., 1]

    def _track(self) -> core.Track:
        return core.Track(np.column_stack([self.centerline, self.left, self.right]), self.closed)

    def _fitted(self, name: str, sizes: Sizes) -> "Corridor":
        _checks.indices(f"{name} axes", self.axes, sizes.states)
        return self

    def _attach(self, model: core.Problem, index: int) -> None:
        self._track().add_to(model, index, list(self.axes), self.progress_reward)


def _widths(name: str, value: ArrayLike, points: int) -> Array:
    widths = _checks.real_array(name, value)
    return np.full(points, widths) if widths.ndim == 0 else _checks.point(name, widths, points)
