"""The search for the controls' share of the margin.

With less than the states' margin, plans use more of the actuators' range and feedback saturates
more often, so the states need more. Each share gets a rough search for its own margin.
"""

from collections.abc import Callable

import numpy as np

from pathep.calibration._acceptance import AcceptanceTest
from pathep.calibration._search import Search, find_saving

_SMALLER = (0.75, 0.55, 0.35)
_LARGER = (1.5,)  # for a plant whose feedback must never saturate
_WORTHWHILE = 0.003  # of the cost


def best_share(
    search_for: Callable[[float], Search], test: AcceptanceTest, limits_controls: bool
) -> tuple[float, Search]:
    """The share whose margin is the cheapest, or if none meets the test, the safest."""
    best_share, best = 1.0, search_for(1.0)
    if not limits_controls or test.allowed < 0:
        return best_share, best
    best_margin, best_tally = best.roughly(test)
    for share in _SMALLER + _LARGER:
        search = search_for(share)
        if best_margin is not None:
            # At the same margin it is riskier, so this is the most that it could save.
            worthwhile = _WORTHWHILE * np.abs(best_tally.first_costs).mean()
            if share > 1 or find_saving(best_tally, search.at(best_margin))[0] <= worthwhile:
                break
        margin, tally = search.roughly(test)
        if best_margin is None:
            if margin is None and tally.risk >= best_tally.risk:
                continue
        elif margin is None or find_saving(best_tally, tally)[0] <= 0:
            break
        best_share, best, best_margin, best_tally = share, search, margin, tally
    return best_share, best
