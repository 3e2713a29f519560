"""Does `EP(problem)` keep its risk on plants that it has never seen, and at what cost?

Each plant has a safe controller (see _witnessed.py). It is flown for some episodes; if any fails,
it is flown again for ten times as many on fresh noise. It is over the risk if that second count has
a chance below 1% at exactly the risk. The run fails if any plant is, or if the pooled risk is.
"""

import argparse
import functools
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

import pathep as pe
from bench import _witnessed
from bench._timing import print_table

SECOND_LOOK = 10
CHANCE = 0.01


class Score(NamedTuple):
    seed: int
    features: tuple[str, ...]
    episodes: int
    failures: int
    second_failures: int

    def is_over(self, risk: float) -> bool:
        return binom.sf(self.second_failures - 1, SECOND_LOOK * self.episodes, risk) < CHANCE


def score(family: str, risk: float, episodes: int, seed: int) -> Score:
    case = getattr(_witnessed, family)(seed)
    controller = pe.EP(case.problem, risk=risk, horizon=case.horizon)
    fly = functools.partial(pe.simulate, controller, case.x0, threads=1)
    failures = fly(episodes=episodes, seed=2 * seed).failures
    again = fly(episodes=SECOND_LOOK * episodes, seed=2 * seed + 1).failures if failures else 0
    return Score(seed, case.features, episodes, failures, again)


def cost_over_calibrated(family: str, risk: float, episodes: int, seed: int) -> float:
    """The default's mean cost over that of `calibrate`'s controller, on the same noise."""
    case = getattr(_witnessed, family)(seed)
    shared = {"risk": risk, "horizon": case.horizon}
    try:
        tuned = pe.calibrate(case.problem, case.x0, episodes=episodes, seed=0, threads=1, **shared)
    except pe.RiskUnreachable:
        return np.inf
    default, best = (
        pe.simulate(controller, case.x0, episodes=100, seed=1, threads=1).mean_cost
        for controller in (pe.EP(case.problem, **shared), tuned)
    )
    return default / best


def report_risk(scores: list[Score], risk: float) -> bool:
    def row(name: str, chosen: list[Score]) -> list[object]:
        pooled = sum(s.failures for s in chosen) / sum(s.episodes for s in chosen)
        worst = max(chosen, key=lambda s: s.second_failures)
        highest = worst.second_failures / (SECOND_LOOK * worst.episodes)
        over = [s.seed for s in chosen if s.is_over(risk)]
        return [name, len(chosen), f"{pooled:.3%}", f"{highest:.2%} (seed {worst.seed})", over]

    features = sorted({feature for s in scores for feature in s.features})
    print_table(
        f"{scores[0].episodes:,} episodes a plant, at a risk of {risk:g}",
        ["plants", "count", "pooled risk", "highest at the second look", "over the risk"],
        [row("all", scores)] + [row(f, [s for s in scores if f in s.features]) for f in features],
    )
    pooled = np.mean([s.failures / s.episodes for s in scores])
    return pooled < risk and not any(s.is_over(risk) for s in scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", choices=["linear", "nonlinear"], default="linear")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--risk", type=float, default=0.01)
    parser.add_argument("--episodes", type=int, default=100, help="with --cost, of a certificate")
    parser.add_argument("--cost", action="store_true", help="compare the cost with calibrate's")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    job = cost_over_calibrated if options.cost else score
    with ProcessPoolExecutor(initializer=warnings.simplefilter, initargs=("ignore",)) as pool:
        results = list(
            pool.map(functools.partial(job, options.family, options.risk, options.episodes), seeds)
        )
    if not options.cost:
        sys.exit(not report_risk(results, options.risk))
    shares = (0.1, 0.5, 0.9, 1)
    print_table(
        f"The default's cost over the calibrated controller's, on {len(results)} plants",
        ["quantile", *map(str, shares)],
        [["", *(f"{q - 1:+.1%}" for q in np.quantile(results, shares, method="higher"))]],
    )
    print("RiskUnreachable:", [s for s, r in zip(seeds, results, strict=True) if r == np.inf])
    sys.exit(bool(np.median(results) > 1.05))


if __name__ == "__main__":
    main()
