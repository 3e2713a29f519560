"""Matplotlib pictures of results. Each function draws on `ax`, or on new axes, and returns them.

Matplotlib is the extra `plot`, and is imported only when something is drawn.
"""

from pathep.plot._over_time import episodes, plan

__all__ = ["episodes", "plan"]
