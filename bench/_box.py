"""References for the particle in a box: a controller's exact score, and the best possible one."""

import csv
from pathlib import Path

import numpy as np

import pathep as pe

_FRONTIER = Path(__file__).parents[1] / "tests" / "data" / "box_frontier.csv"


def frontier(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Rising risks, and the least cost that any controller has at each, by dynamic programming."""
    with _FRONTIER.open() as file:
        rows = [row for row in csv.DictReader(file) if row["wall"] == name]
    risks, costs = np.transpose(sorted((float(row["risk"]), float(row["cost"])) for row in rows))
    return risks, costs


def grid_score(controller: pe.Controller, x0: np.ndarray, nodes: int = 64) -> tuple[float, float]:
    """The risk and the mean cost of the successes, by Gauss–Legendre quadrature between the walls.

    It takes the converged control at each node, so it leaves out what a warm start changes.
    """
    problem = controller.problem
    walls, gain = problem.constraints[0], problem.dynamics.B.item()
    deviation = gain * np.sqrt(problem.noise_cov.item())
    unit_points, unit_weights = np.polynomial.legendre.leggauss(nodes)
    lowers, uppers = (np.broadcast_to(w, (problem.steps, 1)) for w in (walls.lower, walls.upper))
    points, mass, cost = x0, np.ones(1), np.zeros(1)  # cost is mass × the mean cost so far
    for t, (lower, upper) in enumerate(zip(lowers, uppers, strict=True)):
        controls = np.array([controller.plan([x], t).control[0] for x in points])
        cost = cost + mass * problem.control_cost.weight.item() * controls**2 / 2
        means, half_width = points + gain * controls, (upper - lower) / 2
        points = lower + half_width * (unit_points + 1)
        density = np.exp(-(((points[:, None] - means) / deviation) ** 2) / 2)
        transition = (half_width * unit_weights)[:, None] * density / np.sqrt(2 * np.pi) / deviation
        mass, cost = transition @ mass, transition @ cost
    return float(1 - mass.sum()), float(cost.sum() / mass.sum())
