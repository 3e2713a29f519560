"""Exact (Clopper–Pearson) confidence bounds on a probability."""

import math
from bisect import bisect_right
from functools import lru_cache

import numpy as np


@lru_cache(maxsize=256)
def upper_bound(events: int, trials: int, confidence: float) -> float:
    """The probability at which `events` or fewer have a chance of 1 − confidence."""
    if events == trials:
        return 1.0
    if confidence < 0.5:  # the bound may lie below events / trials, where the search starts
        return lower_bound(events + 1, trials, 1 - confidence)
    # Terms further below `events` than this are under 1e-30 of the sum.
    counts = np.arange(max(events - 12 * math.isqrt(events) - 60, 0), events + 1)
    first = int(counts[0])
    log_ways = math.lgamma(trials + 1) - math.lgamma(first + 1) - math.lgamma(trials - first + 1)
    ratios = np.log((trials - counts[:-1]) / counts[1:])
    log_terms = log_ways + np.concatenate([[0], np.cumsum(ratios)])
    low, high = events / trials, 1.0
    while high - low > 1e-13 * high:
        p = (low + high) / 2
        chance = np.exp(log_terms + counts * math.log(p) + (trials - counts) * math.log1p(-p)).sum()
        low, high = (p, high) if chance > 1 - confidence else (low, p)
    return high


def lower_bound(events: int, trials: int, confidence: float) -> float:
    """The probability at which `events` or more have a chance of 1 − confidence."""
    return 1 - upper_bound(trials - events, trials, confidence)


def interval(events: int, trials: int, confidence: float = 0.95) -> tuple[float, float]:
    each_side = (1 + confidence) / 2
    return lower_bound(events, trials, each_side), upper_bound(events, trials, each_side)


def most_events(probability: float, trials: int, confidence: float) -> int:
    """The most events whose upper bound is at most `probability`; −1 if even none are too many."""
    counts = range(min(math.ceil(probability * trials), trials) + 1)
    return bisect_right(counts, probability, key=lambda k: upper_bound(k, trials, confidence)) - 1
