"""Quadratic costs."""

from numpy.typing import ArrayLike

from pathep import _checks
from pathep._checks import Array, Sizes, with_time_axis
from pathep._frozen import Frozen


class Quadratic(Frozen):
    """The cost ½ (z − target)ᵀ weight (z − target) + linear · z.

    Args:
        weight: Positive semidefinite, (k, k) or (T, k, k). A number or a 1-D array is its diagonal.
        target: A number, (k,) or (T, k).
        linear: A number, (k,) or (T, k).
    """

    weight: Array
    target: Array
    linear: Array
    _start: int = 0  # the step that row 0 belongs to

    def __init__(self, weight: ArrayLike, target: ArrayLike = 0, linear: ArrayLike = 0) -> None:
        self._set(
            weight=_checks.real_array("weight", weight),
            target=_checks.real_array("target", target),
            linear=_checks.real_array("linear", linear),
        )

    def _fitted(self, name: str, sizes: Sizes, size: int) -> "Quadratic":
        return self._with(
            weight=sizes.semidefinite(f"{name} weight", self.weight, size),
            target=sizes.vector(f"{name} target", self.target, size),
            linear=sizes.vector(f"{name} linear", self.linear, size),
        )

    def _scaled(self, factor: float) -> "Quadratic":
        if factor == 1:
            return self
        return Quadratic(self.weight * factor, self.target, self.linear * factor)

    def _arrays(self) -> tuple[Array | None, Array | None, Array | None, int]:
        return (
            with_time_axis(self.weight, 2),
            with_time_axis(self.target, 1),
            with_time_axis(self.linear, 1),
            self._start,
        )
