"""`truncated_moments` against SciPy's `erfcx`, the one special function that it stands for."""

from functools import partial

import numpy as np
from scipy import special, stats

import pathep as pe
from bench._timing import duration, print_table, seconds_per_call


def cases(count: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Intervals in deviations from the mean."""
    rng = np.random.default_rng(0)
    lower = rng.normal(0, 2, count)
    return {
        "mean inside": (-rng.uniform(0.5, 4, count), rng.uniform(0.5, 4, count)),
        "mixed": (lower, lower + rng.exponential(2, count)),
        "one side open": (lower, np.full(count, np.inf)),
        "far tail": (lower + 30, lower + 31),
        "narrow": (lower, lower + 1e-4),
    }


def main() -> None:
    rows = []
    for count in (1, 1000, 10**6):
        rng = np.random.default_rng(1)
        mean, deviation = rng.standard_normal(count), rng.uniform(0.5, 2, count)
        for name, (lower, upper) in cases(count).items():
            if count < 10**6 and name != "mixed":
                continue
            arguments = mean, deviation**2, mean + deviation * lower, mean + deviation * upper
            ours = seconds_per_call(partial(pe.truncated_moments, *arguments)) / count
            erfcx = seconds_per_call(partial(special.erfcx, lower / np.sqrt(2))) / count
            few = lower[:100], upper[:100]
            truncnorm = seconds_per_call(partial(stats.truncnorm.stats, *few), 0.05) / len(few[0])
            rows.append(
                [f"{count:,}", name, *map(duration, (ours, erfcx, truncnorm)), ours / erfcx]
            )
    header = ["Elements", "Intervals", "pathep", "erfcx", "truncnorm.stats", "pathep / erfcx"]
    print_table("Time per element of the truncated moments", header, rows)


if __name__ == "__main__":
    main()
