"""`simulate` solves EP's first step once for all the episodes that start alike."""

from dataclasses import asdict

import numpy as np
import pytest
from test_calibration import CART, NOT_ONLY_BOUNDS

import pathep as pe

TASKS = {
    **{name: pe.tasks.get(name) for name in ("slalom", "masses", "brake", "ball", "discs")},
    "nonlinear": pe.Task(NOT_ONLY_BOUNDS["nonlinear"], np.zeros(2)),
    "delay": pe.Task(CART.replace(delay=2, control_rate_limits=(-1, 1)), np.zeros(2)),
    "estimate": pe.Task(CART.replace(estimate_cov=1e-4), np.zeros(2)),
    "infeasible": pe.Task(CART, np.ones(2)),
}


@pytest.mark.parametrize("name", TASKS)
def test_it_changes_no_bit(name):
    task = TASKS[name]
    controller = pe.EP(task.problem)
    shared, separate = (
        pe.simulate(controller, starts, episodes=4, seed=0, threads=1, paths=True)
        for starts in (task.x0, [task.x0, task.x0])
    )
    np.testing.assert_equal(asdict(shared), asdict(separate))
