"""The scenes of the demonstration and of the reproduced figures."""

from typing import NamedTuple

from pathep.arm._arm import Arm
from pathep.obstacles import Disc, Polygon


class Scene(NamedTuple):
    """The first four arguments of `plan`."""

    arm: Arm
    start: list[float]
    target: list[float]
    obstacles: list[Disc | Polygon]


SCENES = {
    # Of the paper's kind: the elbow must bend for the tip to pass one obstacle.
    "disc": Scene(Arm([1, 1]), [-0.2, 1.0], [-1.0, 1.2], [Disc([0.4, 1.95], 0.4)]),
    # The arm must fold to pass a wall, and then reach into a slot.
    "slot": Scene(
        Arm([0.4] * 6),
        [2.6, 0.1, 0.1, 0.1, 0.1, 0.1],
        [1.9, 0.3],
        [
            Polygon([[-0.1, 1.0], [0.1, 1.0], [0.1, 2.5], [-0.1, 2.5]]),
            Polygon([[1.3, 0.45], [2.3, 0.45], [2.3, 0.8], [1.3, 0.8]]),
            Polygon([[1.3, -0.2], [2.3, -0.2], [2.3, 0.15], [1.3, 0.15]]),
            Disc([-0.2, -0.7], 0.35),
        ],
    ),
}
