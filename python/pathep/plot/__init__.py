"""Matplotlib pictures of results. Each function draws on `ax`, or on new axes, and returns them.

Matplotlib is the extra `plot`, and is imported only when something is drawn.
"""

from pathep.plot._arm import arm_angles, arm_animation, arm_poses
from pathep.plot._over_time import controls, episodes, plan
from pathep.plot._plane import end_states, paths
from pathep.plot._risk import risk_curve

__all__ = [
    "arm_angles",
    "arm_animation",
    "arm_poses",
    "controls",
    "end_states",
    "episodes",
    "paths",
    "plan",
    "risk_curve",
]
