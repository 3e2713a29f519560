"""What a controller reports."""

import enum
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pathep._checks import Array

NativeOutcome = tuple[int, int, int, int, float]


NativeInfo = tuple[int, float, float, bool, bool, float, int, int, int]


class Status(enum.Enum):
    """How a solve ended."""

    OK = 0
    NOT_CONVERGED = 1
    """The answer is finite and within the control limits, but it is not the solution."""
    INFEASIBLE = 2
    """No path meets the true limits; the control heads back with the least violation."""
    NO_SURVIVORS = 3
    """Every sample died, at the step that the diagnosis names; the control is EP's."""
    OUT_OF_REACH = 4
    """No pose within the arm's limits puts its tip on the target, even with no obstacles."""
    START_IN_COLLISION = 5
    """The arm touches an obstacle at the start."""
    PATH_COLLIDES = 6
    """The arm's path touches an obstacle, at a waypoint or between two."""
    NOT_FOUND = 7
    """No free path to the arm's target was found; there may be none."""


class SolveWarning(RuntimeWarning):
    """`control` returned a control whose status is not `Status.OK`."""


class RiskWarning(RuntimeWarning):
    """The limits are too narrow for any controller to keep the `risk` that was asked for."""


class _Place(NamedTuple):
    step: int
    """The step from x[step] to x[step + 1]: the row of a limit that varies in time."""
    constraint: int | None
    """The index in the problem's `constraints`, or None if none of them is the cause."""
    violation: float
    """How far outside, in the constraint's own units."""


class Diagnosis(_Place):
    """The first place where a plan breaks a limit. It unpacks as (step, constraint, violation)."""

    row: int = 0
    """The row of that constraint."""

    def __repr__(self) -> str:
        return (
            f"Diagnosis(step={self.step}, constraint={self.constraint}, row={self.row}, "
            f"violation={self.violation:.6g})"
        )


@dataclass(frozen=True)
class Info:
    """How a call of `control` or `plan` went. The samplers and `Grid` give only `temperature`."""

    sweeps: int
    """The passes over the horizon: EP's sweeps, and the fall-back's iterations."""
    residual: float
    """The most that EP's last sweep moved a row, in deviations; 0 if the fall-back answered."""
    temperature: float | None
    """λ, by which the costs are divided."""
    fell_back: bool
    """Whether EP stalled, so that the interior-point fall-back ran."""
    margins_relaxed: bool
    """Whether a margin gave way, in a conflict or in an interval that is too narrow for it."""
    margin_kept: float | None
    """The plan's least distance from a hard limit, in the deviations that `margin` counts; or inf.

    It is negative if the plan breaks one. Actuators' limits do not count, as no noise breaks them.
    """
    margin_step: int | None
    """The step at which it is least."""
    margin_constraint: int | None
    """That limit's index in the problem's `constraints`."""
    margin_row: int | None
    """The row of that limit."""


@dataclass(frozen=True, eq=False)
class Plan:
    """The posterior over the paths ahead, given that they keep the limits.

    K is the number of steps planned: T − t, or the horizon if that is shorter.
    """

    status: Status
    diagnosis: Diagnosis | None
    control: Array
    """(m,): the control for now."""
    info: Info = field(repr=False)
    """How the solve went."""
    log_evidence: float
    """log ψ(x, t), with margins applied. It describes the uncontrolled process, and is no risk."""
    controls: Array = field(repr=False)
    """(K, m)."""
    mean: Array = field(repr=False)
    """(K + 1, n), starting at x."""
    posterior_cov: Array = field(repr=False)
    """(K + 1, n, n). It is conditioned on survival; `cov` says where the plant will be."""
    cov: Array | None = field(default=None, repr=False)
    """(K + 1, n, n): the covariance of the true state about `mean`, under the closed loop.

    It is exact for a linear plant that meets no limit, and an estimate otherwise. It comes from EP,
    so it is None from `FixedWalls`, from a plain `MonteCarlo` with no margins to keep, and where
    the delay outlasts the episode.
    """
    gains: Array | None = field(default=None, repr=False)
    """(K, m, n), from EP: the feedback law is controls[k] + gains[k] @ (x − mean[k])."""
    modes: tuple["Plan", ...] = field(default=(), repr=False)
    """From EP: a plan for each basin of the end cost and way round obstacles, heaviest first.

    The other fields are the heaviest's, but for `log_evidence`, which is summed over them all.
    """
    weight: float = 1.0
    """This mode's share of ψ."""
    control_error: Array | None = None
    """(m,), from a sampler: the standard error of `control`."""
    log_evidence_error: float | None = None
    """From a sampler: the standard error of `log_evidence`."""
    effective_samples: float | None = None
    """From a sampler: how many first samples bear the weight. Below 30, distrust the errors."""


def read_outcome(outcome: NativeOutcome) -> tuple[Status, Diagnosis | None]:
    status, step, constraint, row, violation = outcome
    if step < 0:
        return Status(status), None
    diagnosis = Diagnosis(step, constraint if constraint >= 0 else None, violation)
    diagnosis.row = row
    return Status(status), diagnosis


def read_info(info: NativeInfo) -> Info:
    sweeps, residual, temperature, fell_back, relaxed, kept, step, constraint, row = info
    return Info(
        sweeps,
        residual,
        None if math.isnan(temperature) else temperature,
        fell_back,
        relaxed,
        None if math.isnan(kept) else kept,
        *((step, constraint, row) if step >= 0 else (None, None, None)),
    )


def read_plan(fields: dict[str, Any]) -> Plan:
    status, diagnosis = read_outcome(fields["outcome"])
    controls, mean, gains = fields["controls"], fields["mean"], fields["gains"]
    cov = fields["closed_loop_covariances"]
    n, m = mean.shape[1], controls.shape[1]
    sampled = ("control_error", "log_evidence_error", "effective_samples")
    return Plan(
        status=status,
        diagnosis=diagnosis,
        control=controls[0].copy(),
        info=read_info(fields["info"]),
        log_evidence=fields["log_evidence"],
        controls=controls,
        mean=mean,
        posterior_cov=fields["covariances"].reshape(-1, n, n),
        cov=cov.reshape(-1, n, n) if cov.size else None,
        gains=gains.reshape(-1, m, n) if gains.size else None,
        modes=tuple(map(read_plan, fields["modes"])),
        weight=fields["weight"],
        **{name: fields[name] for name in sampled if fields["control_error"].size},
    )
