"""Does the certificate keep its promise? Many calibrations, each against its true risk."""

import argparse

import numpy as np

import pathep as pe
from bench._box import grid_score
from bench._timing import print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default="slalom", choices=["fixed", "ramp", "slalom", "funnel"])
    parser.add_argument("--risk", type=float, default=0.1)
    parser.add_argument("--calibrations", type=int, default=100)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    task, risk = pe.tasks.get(options.task), options.risk

    controllers = [
        pe.calibrate(task.problem, task.x0, risk=risk, seed=seed, threads=options.threads)
        for seed in range(options.calibrations)
    ]
    margins = [controller.margin for controller in controllers]
    knots = np.linspace(min(margins), max(margins), 6)
    at_knots = [grid_score(pe.EP(task.problem, margin=knot), task.x0)[0] for knot in knots]
    true = np.exp(np.interp(margins, knots, np.log(at_knots)))
    bounds, attempts, spent = np.transpose(
        [
            (c.certificate.risk_bound, c.certificate.attempts, c.certificate.total_episodes)
            for c in controllers
        ]
    )
    print_table(
        f"{options.task} at a risk of {risk:g}, 95% confidence, {len(true)} seeds",
        ["", "value"],
        [
            ["true risk above the request", int((true > risk).sum())],
            ["quadrature above the certificate's bound", int((true > bounds).sum())],
            ["true risk: least", true.min()],
            ["true risk: median", np.median(true)],
            ["true risk: greatest", true.max()],
            ["needed a second attempt", int((attempts > 1).sum())],
            ["episodes: median", np.median(spent)],
            ["episodes: 95th percentile", np.quantile(spent, 0.95)],
            ["episodes: most", spent.max()],
        ],
    )


if __name__ == "__main__":
    main()
