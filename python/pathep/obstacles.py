"""Regions of a plane to stay out of."""

import reprlib
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from pathep import _checks
from pathep._checks import Array, Sizes
from pathep._native import core
from pathep.constraints import Limit

MAX_VERTICES = 1024
_STRAIGHT = 1e-7  # a dent of this share of a polygon's size is rounding


class Obstacle(Limit):
    """A region that the straight line from x[t] to x[t+1] must not enter, in the states `axes`.

    One that moves stands, for the whole of that step, where its row t puts it.
    """

    axes: tuple[int, int]

    @abstractmethod
    def _table(self, *, mirrored: bool) -> Array:
        """The core's form: a row per step, or just one. `mirrored` swaps the two coordinates."""

    def _check_fit(self, name: str, sizes: Sizes, **series: Array) -> None:
        """`series` are the arguments that have a time axis."""
        _checks.indices(f"{name} axes", self.axes, sizes.states)
        lengths = {len(array) for array in series.values()}
        for label, array in series.items():
            if len(array) != (sizes.steps or max(lengths)):
                raise ValueError(
                    f"{name} {label} must have a row for each of the {sizes.steps or max(lengths)} "
                    f"steps, got shape {array.shape}"
                )

    def _attach(self, model: core.Problem, index: int) -> None:
        """Does nothing: the core takes all the obstacles at once, from `attach_obstacles`."""


def attach_obstacles(model: core.Problem, limits: Sequence[Limit]) -> None:
    """Adds those that are obstacles, after all the other limits have been."""
    listed = [
        (index, sorted(x.axes), x._start, x._table(mirrored=x.axes[0] > x.axes[1]))
        for index, x in enumerate(limits)
        if isinstance(x, Obstacle)
    ]
    if listed:
        core.set_obstacles(model, listed)


class Disc(Obstacle):
    """A disc to stay out of.

    Args:
        center: (2,), or (T, 2) if it moves.
        radius: A number above 0, or (T, 1) if it changes.
        axes: The two states that span its plane.
    """

    center: Array
    radius: Array

    def __init__(self, center: ArrayLike, radius: ArrayLike, axes: ArrayLike = (0, 1)) -> None:
        center = _checks.real_array("center", center)
        radius = _checks.real_array("radius", radius)
        if center.ndim not in (1, 2) or center.shape[-1] != 2 or center.size == 0:
            raise ValueError(f"center must have shape (2,), or (T, 2) to move; got {center.shape}")
        if radius.shape == (1,):
            radius = radius.reshape(())
        if radius.ndim and (radius.shape[1:] != (1,) or radius.size == 0):
            raise ValueError(
                f"radius must be a number, or have shape (T, 1) to vary in time; got "
                f"{radius.shape}. A 1-D array is never a time series: add an axis, as in "
                "values[:, None]"
            )
        if (radius <= 0).any():
            raise ValueError(f"radius must be above 0, got {radius.min()}")
        self._set(center=center, radius=radius, axes=_checked_axes(axes))

    @property
    def moves(self) -> bool:
        """Whether it has a time axis."""
        return self.center.ndim > 1 or self.radius.ndim > 0

    def _fitted(self, name: str, sizes: Sizes) -> "Disc":
        parts = {"center": self.center, "radius": self.radius}
        self._check_fit(name, sizes, **{key: x for key, x in parts.items() if x.ndim == 2})
        return self

    def _table(self, *, mirrored: bool) -> Array:
        center, radius = np.atleast_2d(self.center, self.radius)
        table = np.empty((max(len(center), len(radius)), 3))
        table[:, :2] = center[:, ::-1] if mirrored else center
        table[:, 2:] = radius
        return table

    def _shape(self) -> core.Shape:
        """The core's form of a disc that does not move."""
        x, y = self.center.tolist()
        return core.Shape.disc(x, y, float(self.radius))


class Polygon(Obstacle):
    """A convex polygon to stay out of. Build any other from several that overlap.

    Args:
        vertices: (K, 2), in order either way round, or (T, K, 2) if it moves; K is from 3 to
            1,024. They are stored anticlockwise.
        axes: The two states that span its plane.
    """

    vertices: Array

    def __init__(self, vertices: ArrayLike, axes: ArrayLike = (0, 1)) -> None:
        array = _checks.real_array("vertices", vertices)
        if (
            array.ndim not in (2, 3)
            or array.size == 0
            or array.shape[-1] != 2
            or not 3 <= array.shape[-2] <= MAX_VERTICES
        ):
            raise ValueError(
                "vertices must have shape (K, 2), or (T, K, 2) to move, with K from 3 to "
                f"{MAX_VERTICES:,}; got {array.shape}"
            )
        self._set(vertices=_anticlockwise(array), axes=_checked_axes(axes))

    @property
    def moves(self) -> bool:
        """Whether it has a time axis."""
        return self.vertices.ndim > 2

    def _fitted(self, name: str, sizes: Sizes) -> "Polygon":
        self._check_fit(name, sizes, **({"vertices": self.vertices} if self.moves else {}))
        return self

    def _table(self, *, mirrored: bool) -> Array:
        table = self.vertices.reshape(-1, 2 * self.vertices.shape[-2])
        return table[:, ::-1] if mirrored else table  # reversed, they are anticlockwise again

    def _shape(self) -> core.Shape:
        """The core's form of a polygon that does not move."""
        return core.Shape.polygon(self.vertices)


def _checked_axes(axes: ArrayLike) -> tuple[int, int]:
    array = _checks.real_array("axes", axes)
    if array.shape != (2,) or array[0] == array[1]:
        raise ValueError(f"axes must be two different states, got {reprlib.repr(axes)}")
    first, second = (_checks.integer("axes", axis, 0, _checks.MAX_SIZE - 1) for axis in array)
    return first, second


def _anticlockwise(vertices: Array) -> Array:
    """Refuses what is not a convex polygon with an area."""
    points = vertices[..., 0] + 1j * vertices[..., 1]
    points = points - points[..., :1]
    size = np.abs(points).max(axis=-1, keepdims=True)
    points /= np.where(size > 0, size, 1)
    edges = np.roll(points, -1, axis=-1) - points
    area = (points.conj() * edges).imag.sum(axis=-1, keepdims=True) / 2
    bad = np.abs(area) < 1e-12
    for i in range(points.shape[-1]):  # every vertex lies on the inner side of every edge
        edge, origin = edges[..., i, None], points[..., i, None]
        inward = np.sign(area) * (edge.conj() * (points - origin)).imag
        bad |= (inward < -_STRAIGHT * np.abs(edge) - 1e-15).any(axis=-1, keepdims=True)
    if bad.any():
        shown = vertices if vertices.ndim == 2 else vertices[np.argmax(bad)]
        raise ValueError(
            "vertices must go in order round a convex polygon that has an area, got "
            f"{reprlib.repr(shown.tolist())}{_checks.position(bad[..., 0])}. Build any other "
            "shape from several convex ones"
        )
    return np.ascontiguousarray(np.where(area[..., None] < 0, vertices[..., ::-1, :], vertices))
