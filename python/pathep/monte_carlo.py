"""The sampling controllers."""

from pathep import _checks
from pathep._native import core
from pathep._risk import MarginController
from pathep.constraints import Bounds
from pathep.problem import Problem

MAX_SAMPLES = 10**9


class MonteCarlo(MarginController):
    """Path-integral control by sampling paths, and replacing those that hit a limit by survivors.

    Its plans have `control_error`, `log_evidence_error` and `effective_samples`. If every sample
    dies, even with no margins, the status is NO_SURVIVORS and the control is EP's. If next to
    no samples have any weight, it is NOT_CONVERGED: use `guided=True`.

    Args:
        problem: What to control. It must have an end.
        samples: The paths drawn in each call.
        guided: Whether to draw them from EP's approximation, and not from the uncontrolled plant as
            Mensink, Verbeek and Kappen do. The expected evidence is the same and the error smaller,
            by far where the costs pull the plant a long way.
        risk: As for `EP`.
        margin: As for `EP`.
        seed: With one seed, step and state give the same samples on any number of threads.
        threads: All the cores by default.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        samples: int = 50_000,
        guided: bool = False,
        risk: float | None = None,
        margin: float | None = None,
        seed: int | None = None,
        threads: int | None = None,
    ) -> None:
        if guided not in (True, False):
            raise TypeError(f"guided must be True or False, got {guided!r}")
        self._samples = _checks.integer("samples", samples, 1, MAX_SAMPLES)
        self._guided = bool(guided)

        self._seed = _checks.seed(seed)
        self._seed_is_given = seed is not None
        self._threads = _checks.threads(threads)
        super().__init__(problem, risk, margin)

    @property
    def samples(self) -> int:
        return self._samples

    @property
    def guided(self) -> bool:
        return self._guided

    def _check_plan(self, steps: int) -> None:
        covariances = 8 * self._problem.states**2 * core.count_islands(self._samples)
        _checks.within_memory(
            f"the paths of {self._samples:,} samples over {steps:,} steps",
            (self._record_bytes(self._problem) + covariances) * steps,
        )

    def _record_bytes(self, problem: Problem) -> float:
        """Of one island at one step."""
        size = problem.states + problem.controls + 1
        return 8 * size * self._samples / core.count_islands(self._samples)

    def _check(self, problem: Problem) -> None:
        if problem.steps is None:
            raise ValueError(
                "problem must have an end for MonteCarlo, got steps=None; use EP with a horizon"
            )
        if problem.control_rate_cost is not None:
            raise ValueError("problem must have no control_rate_cost for MonteCarlo; use EP")
        size = problem.states + 2 * problem.controls + 3
        rows = 2 * problem.controls + sum(limit._rows for limit in problem.constraints)
        measured = sum(
            limit._rows for limit in problem.constraints if not isinstance(limit, Bounds)
        )
        distances = 8 * measured * self._samples / core.count_islands(self._samples)
        _checks.within_memory(
            f"{self._samples:,} samples over {problem.steps:,} steps",
            problem.steps * (size * (80 * size + 32 * rows) + 500 * rows)
            + self._threads * (3 * self._record_bytes(problem) + distances),
        )

    def _build(self, model: core.Problem) -> core.Controller:
        return core.monte_carlo(
            model,
            self._samples,
            self._guided,
            self._margin,
            self._seed,
            self._seed_is_given,
            self._threads,
        )

    def __repr__(self) -> str:
        guided = ", guided=True" if self._guided else ""
        return f"MonteCarlo(samples={self._samples}{guided}, margin={self._margin:g})"
