"""The price of safety: risk against cost over a range of margins."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from pathep import _checks
from pathep._campaign import Campaign
from pathep._checks import Array
from pathep._progress import Progress
from pathep.calibration._acceptance import MAX_EPISODES
from pathep.calibration._tally import Tally
from pathep.ep import EP
from pathep.problem import Problem


@dataclass(frozen=True, eq=False, repr=False)
class RiskCurve:
    """One entry per margin. These are estimates with standard errors, and certify nothing."""

    margin: Array
    risk: Array
    risk_error: Array
    cost: Array
    """The mean over the successful episodes; infinite where there were none."""
    cost_error: Array

    def __repr__(self) -> str:
        rows = zip(self.margin, self.risk, self.risk_error, self.cost, self.cost_error, strict=True)
        lines = ("{:6.3g}  {:9.3g} ± {:<8.2g}{:9.4g} ± {:.2g}".format(*row) for row in rows)
        return "\n".join([f"margin  {'risk':>9}{'cost':>20}", *lines])


def risk_curve(
    problem: Problem,
    x0: ArrayLike,
    *,
    margins: ArrayLike = (0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5),
    episodes: int = 2000,
    seed: int | None = None,
    threads: int | None = None,
    plant: Problem | None = None,
    steps: int | None = None,
    executor: Executor | None = None,
    horizon: int | None = None,
    max_sweeps: int | None = None,
) -> RiskCurve:
    """The risk and the cost of EP at each of `margins`, all on the same noise.

    `episodes` are run at each margin. The other arguments are those of `simulate` and `EP`.
    """
    given = _checks.real_array("margins", margins)
    if given.ndim != 1 or not given.size or given.min() < 0:
        raise ValueError(f"margins must be a list of numbers of at least 0, got {margins!r}")
    episodes = _checks.integer("episodes", episodes, 1, MAX_EPISODES)
    campaign = Campaign.checked(
        EP(problem, horizon=horizon, max_sweeps=max_sweeps),
        x0,
        seed=seed,
        threads=threads,
        plant=plant,
        steps=steps,
        executor=executor,
    )
    rows: list[tuple[float, ...]] = []
    with Progress("of the risk curve", len(given) * episodes) as progress:
        for margin in given:
            controller = EP(problem, margin=margin, horizon=horizon, max_sweeps=max_sweeps)
            tally = Tally(replace(campaign, controller=controller))
            tally.extend_to(episodes, lambda done: progress(len(rows) * episodes + done))
            rows.append((tally.risk, tally.risk_error(), tally.mean_cost, tally.cost_error))
    return RiskCurve(given, *np.transpose(rows))
