"""Paths for a planar arm among discs and polygons, proved free of collisions."""

from pathep.arm._arm import Arm
from pathep.arm._collisions import distance, is_free
from pathep.arm._planning import METHODS, Result, plan

__all__ = ["METHODS", "Arm", "Result", "distance", "is_free", "plan"]
