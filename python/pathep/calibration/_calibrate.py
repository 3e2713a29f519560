"""Finds a margin, and certifies it on episodes that the search has not seen."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

from numpy.typing import ArrayLike

from pathep import _checks
from pathep._campaign import Campaign
from pathep._progress import Progress
from pathep.calibration import _acceptance
from pathep.calibration._acceptance import AcceptanceTest
from pathep.calibration._search import Search, Spending
from pathep.calibration._share import best_share
from pathep.calibration._tally import Tally
from pathep.causes import describe, summarise
from pathep.certificate import Certificate, RiskUnreachable
from pathep.constraints import Bounds
from pathep.ep import EP
from pathep.nonlinear import Constraint
from pathep.problem import Problem

# A test four times as long halves the gap between the risk asked for and the risk aimed at.
_LONGER_TESTS = (1, 4, 16)


def calibrate(
    problem: Problem,
    x0: ArrayLike,
    *,
    risk: float,
    confidence: float = 0.95,
    seed: int | None = None,
    episodes: int | None = None,
    threads: int | None = None,
    plant: Problem | None = None,
    steps: int | None = None,
    executor: Executor | None = None,
    horizon: int | None = None,
    max_sweeps: int | None = None,
) -> EP:
    """The cheapest EP controller found whose episodes fail with a probability of at most `risk`.

    It tunes `margin` and `control_margin`, and `EP(problem, **controller.options)` builds it again.
    Its `certificate` holds an exact bound. The chance that this call returns a controller whose
    true risk is above that bound is less than 1 − `confidence`. The options after `episodes` are
    those of `simulate` and `EP`.

    Args:
        problem: What to control.
        x0: The first state, (n,), or a set (k, n) from which each episode draws one.
        risk: The greatest acceptable probability that an episode fails.
        confidence: That the bound holds.
        seed: Gives the same controller on any threads or executor.
        episodes: The length of the certificate's test; by default 18,000 for a risk of 0.01. More
            bring the true risk closer to `risk`, which makes the controller cheaper.

    Raises:
        RiskUnreachable: If no margin can be certified. It names the best risk and its causes.
    """
    risk = _checks.probability("risk", risk)
    confidence = _checks.probability("confidence", confidence)
    lengths = _test_lengths(risk, confidence, episodes)

    def controller_with(margin: float, share: float = 1) -> EP:
        control_margin = None if share == 1 else share * margin
        return EP(
            problem,
            margin=margin,
            control_margin=control_margin,
            horizon=horizon,
            max_sweeps=max_sweeps,
        )

    campaign = Campaign.checked(
        controller_with(0),
        x0,
        seed=seed,
        threads=threads,
        plant=plant,
        steps=steps,
        executor=executor,
    )

    def campaign_for(share: float, margin: float, purpose: str = "SEARCH") -> Campaign:
        return replace(campaign, controller=controller_with(margin, share), purpose=purpose)

    with Progress("episodes of calibration") as progress:
        spent = Spending(progress)
        first_test = AcceptanceTest(risk, _acceptance.level(confidence, 0), lengths[0])
        share, search = best_share(
            lambda share: Search(partial(campaign_for, share), spent),
            first_test,
            _limits_controls(problem),
        )
        for attempt in range(_acceptance.ATTEMPTS):
            tests = [
                AcceptanceTest(risk, _acceptance.level(confidence, attempt), length)
                for length in lengths
            ]
            candidate = _candidate(search, tests)
            if candidate is None:
                break
            margin, test = candidate
            fresh = Tally(
                campaign_for(share, margin, "CERTIFICATE"), attempt * _acceptance.MAX_EPISODES
            )
            search.extend(fresh, test.episodes)
            if fresh.failures <= test.allowed:
                controller = controller_with(margin, share)
                controller._certificate = Certificate(
                    risk_bound=test.bound(fresh.failures),
                    episodes=fresh.episodes,
                    failures=fresh.failures,
                    confidence=confidence,
                    steps=campaign.steps,
                    mean_cost=fresh.mean_cost,
                    attempts=attempt + 1,
                    total_episodes=spent.episodes,
                    seed=campaign.seed,
                )
                return controller
            search.learn_from_failed_test(margin, fresh)
        raise _unreachable(search, tests[0])


def _limits_controls(problem: Problem) -> bool:
    return (
        problem.control_limits is not None
        or problem.control_rate_limits is not None
        or any(
            isinstance(limit, Constraint) or (isinstance(limit, Bounds) and limit._involves_control)
            for limit in problem.constraints
        )
    )


def _test_lengths(risk: float, confidence: float, episodes: int | None) -> list[int]:
    if episodes is not None:
        fewest = _acceptance.fewest_episodes(risk, confidence)
        name = f"episodes, to certify a risk of {risk:g},"
        return [_checks.integer(name, episodes, fewest, _acceptance.MAX_EPISODES)]
    default = _acceptance.default_episodes(risk, confidence)
    if default > _acceptance.MAX_EPISODES:
        raise ValueError(
            f"risk must be one that {_acceptance.MAX_EPISODES:,} episodes can certify, "
            f"got {risk:.10g}, which needs {default:.2g}"
        )
    return [
        default * times for times in _LONGER_TESTS if default * times <= _acceptance.MAX_EPISODES
    ]


def _candidate(search: Search, tests: list[AcceptanceTest]) -> tuple[float, AcceptanceTest] | None:
    """A margin and the shortest test that it should pass, or at least may."""
    if tests[-1].allowed < 0:
        return None
    for test in tests:
        margin = search.cheapest(test)
        if margin is not None:
            return margin, test
        safest, tally = search.safest(test)
        if tally.risk > (tests[-1].allowed + 0.5) / tests[-1].episodes:
            return None
    return safest, test


def _unreachable(search: Search, test: AcceptanceTest) -> RiskUnreachable:
    margin, tally = search.safest(test)
    if tally.risk > 0:  # the hazard tells the risk before there are failures enough to place
        search.extend(tally, min(100 / tally.risk, test.episodes))
    causes = summarise(tally.places)
    message = (
        f"no margin can be certified at a risk of {test.risk:g}: "
        f"the best found is {tally.risk:.3g}, at margin {margin:.3g}"
    )
    if tally.risk <= test.risk:
        message += "; a larger value of episodes may certify that"
    if causes:
        message += f". Its failures: {describe(causes)}"
    return RiskUnreachable(message, tally.risk, margin, causes)
