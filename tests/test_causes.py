"""Episodes say where they fail."""

import numpy as np
import pytest
from scipy import stats

import pathep as pe


def test_each_cause_has_its_constraint_row_and_steps():
    """Nothing can be steered, and each limit closes in at its own steps."""
    first, second = np.full((10, 1), np.inf), np.full((10, 2), np.inf)
    first[2], second[6:9, 1] = 1.5, 1
    problem = pe.Problem(
        pe.Linear(np.zeros((2, 2)), [0, 0]),
        steps=10,
        noise_cov=0,
        disturbance_cov=1,
        control_cost=1,
        constraints=[pe.Bounds(-np.inf, first, matrix=[1, 0]), pe.Bounds(-np.inf, second)],
    )
    run = pe.simulate(pe.EP(problem), [0, 0], episodes=5000, seed=0)
    late, early = run.causes
    assert (late.constraint, late.row, late.steps, late.step) == (1, 1, (6, 8), 6)
    assert (early.constraint, early.row, early.steps) == (0, 0, (2, 2))
    assert early.failures / 5000 == pytest.approx(stats.norm.sf(1.5), rel=0.2)
    assert early.failures + late.failures == run.failures
    assert str(early) == f"constraints[0] row 0 at step 2 ({early.share:.0%})"
    assert (run.failure_row[run.success] == -1).all()
    assert set(run.last_state) == {3, 7, 8, 9, 10}


def test_no_failures_have_no_causes():
    task = pe.tasks.get("fixed")
    assert pe.simulate(pe.EP(task.problem), task.x0, episodes=5, seed=0).causes == ()
