"""What does a certificate cost? Calibrated EP against the best possible."""

import numpy as np

import pathep as pe
from bench import _two_state
from bench._box import frontier, grid_score
from bench._timing import print_table


def row(name: str, request: float) -> list[object]:
    task = pe.tasks.get(name)
    try:
        controller = pe.calibrate(task.problem, task.x0, risk=request, seed=0)
    except pe.RiskUnreachable as error:
        return [name, request, "unreachable", f"best {error.best_risk:.3g}", "", "", ""]
    risk, cost = grid_score(controller, task.x0)
    risks, costs = frontier(name)
    least = np.interp(np.log(risk), np.log(risks), costs, left=np.nan, right=np.nan)
    excess = "off its range" if np.isnan(least) else f"{cost / least - 1:+.1%}"
    return [name, request, controller.margin, risk, risk / request, f"{cost:.4g}", excess]


def two_state_row(name: str, request: float) -> list[object]:
    task = _two_state.task(name)
    controller = pe.calibrate(task.problem, task.x0, risk=request, seed=0)
    run = pe.simulate(controller, task.x0, episodes=round(60 / request), seed=1)
    excess = run.mean_cost / _two_state.least_cost(name, run.risk) - 1
    margins = controller.margin, controller.control_margin
    return [name, request, *margins, run.risk, f"{run.mean_cost:.4g}", f"{excess:+.1%}"]


def main() -> None:
    names, requests = ("fixed", "ramp", "slalom", "funnel"), (0.1, 0.01, 0.001)
    print_table(
        "Calibrated EP, scored by quadrature",
        ["task", "request", "margin", "true risk", "of the request", "cost", "above the frontier"],
        [row(name, request) for name in names for request in requests],
    )
    print_table(
        "Calibrated EP with a limited actuator, scored on fresh episodes",
        ["plant", "request", "margin", "control_margin", "risk", "cost", "above the frontier"],
        [two_state_row(name, request) for name in _two_state.NAMES for request in requests[1:]],
    )


if __name__ == "__main__":
    main()
