from dataclasses import dataclass

from pathep._checks import Array
from pathep.problem import Problem


@dataclass(frozen=True, eq=False)
class Task:
    """A problem and the state that it starts from."""

    problem: Problem
    x0: Array
