"""The description of an arm."""

import reprlib
from math import inf, pi

import numpy as np
from numpy.typing import ArrayLike

from pathep import _checks
from pathep._checks import Array
from pathep._frozen import Frozen

MAX_LINKS = 10
MAX_ANGLE = 1e4  # keeps the rounding of angles far below the distance that counts as contact


class Arm(Frozen):
    """A planar arm whose base is at the origin. Its links are segments, and may cross each other.

    The first angle is measured from the x axis and each other from the link before, in radians.

    Args:
        lengths: Of the 2 to 10 links.
        limits: (lower, upper), each a number or one for each joint. ±inf leaves a side open, and
            None frees all the joints.
    """

    lengths: Array
    limits: tuple[Array, Array]
    _table: Array  # the core's form

    def __init__(self, lengths: ArrayLike, limits: ArrayLike | None = (-pi, pi)) -> None:
        lengths = _checks.real_array("lengths", lengths)
        if lengths.ndim != 1 or not 2 <= len(lengths) <= MAX_LINKS:
            raise ValueError(
                f"lengths must list 2 to {MAX_LINKS} links, got an array of shape {lengths.shape}"
            )
        if not (lengths.min() >= 1e-30 and lengths.max() <= 1e30):
            raise ValueError(
                f"lengths must be positive, from 1e-30 to 1e30; got {lengths.tolist()}"
            )
        lower, upper = _checked_limits((-inf, inf) if limits is None else limits, len(lengths))
        self._set(lengths=lengths, limits=(lower, upper), _table=np.array([lengths, lower, upper]))

    @property
    def reach(self) -> float:
        """The sum of the lengths."""
        return float(sum(self.lengths.tolist()))

    def points(self, poses: ArrayLike) -> Array:
        """The base, the joints and the tip: (..., links + 1, 2) for poses of (..., links)."""
        angles = np.cumsum(self._poses("poses", poses), axis=-1)
        links = self.lengths[:, None] * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
        return np.cumsum(np.insert(links, 0, 0, axis=-2), axis=-2)

    def tip(self, poses: ArrayLike) -> Array:
        """(..., 2) for poses of (..., links)."""
        return self.points(poses)[..., -1, :]

    def _poses(self, name: str, value: ArrayLike) -> Array:
        poses = _checks.real_array(name, value)
        if poses.shape[-1:] != self.lengths.shape:
            raise ValueError(
                f"{name} must have {len(self.lengths)} angles in its last axis, got {poses.shape}"
            )
        if np.abs(poses).max(initial=0) > MAX_ANGLE:
            raise ValueError(
                f"{name} must hold angles within ±{MAX_ANGLE:,.0f}, got {np.abs(poses).max()}"
            )
        return poses

    def _path(self, value: ArrayLike) -> Array:
        path = self._poses("path", value)
        if path.ndim != 2 or len(path) == 0:
            raise ValueError(
                f"path must have shape (waypoints, {len(self.lengths)}), got {path.shape}"
            )
        return path


def checked_arm(arm: object) -> Arm:
    if not isinstance(arm, Arm):
        raise TypeError(f"arm must be an Arm, got {reprlib.repr(arm)}")
    return arm


def _checked_limits(limits: ArrayLike, links: int) -> tuple[Array, Array]:
    expected = f"limits must be (lower, upper), each a number or of shape ({links},)"
    if not isinstance(limits, tuple | list | np.ndarray) or getattr(limits, "ndim", 1) == 0:
        raise TypeError(f"{expected}, or None; got {reprlib.repr(limits)}")
    sides = [_checks.real_array("limits", side, infinite=True) for side in limits]
    if len(sides) != 2 or any(side.shape not in ((), (links,)) for side in sides):
        raise ValueError(f"{expected}; got {reprlib.repr(limits)}")
    lower, upper = (np.full(links, side) for side in sides)
    _checks.ordered("limits[0]", lower, "limits[1]", upper)
    return lower, upper
