"""The MPC that the benchmarks compare with solves the same problem in each of its set-ups."""

import numpy as np
import pytest
from bench.peers.mpc import SETUPS, TightenedMPC
from linear_oracles import lqr, varying_problem
from numpy.testing import assert_allclose

import pathep as pe


@pytest.mark.parametrize(("solver", "form"), SETUPS)
def test_with_no_bounds_it_is_lqr(solver, form):
    problem, x0, _ = varying_problem(0, 3, steps=5, bounded=False)
    mpc = TightenedMPC(problem, solver=solver, form=form, tolerance=1e-9)
    for t, (gain, feedforward) in enumerate(zip(*lqr(problem), strict=True)):
        assert_allclose(mpc.control(x0, t), gain @ x0 + feedforward, atol=1e-6)


@pytest.mark.parametrize(("solver", "form"), SETUPS)
def test_a_soft_bound_is_a_spring_at_the_shifted_wall(solver, form):
    walls = pe.Bounds(-np.inf, np.array([[1.0], [0.0], [2.0]]))
    problem = pe.Problem(
        pe.Linear(1, 1),
        steps=None,
        noise_cov=1,
        control_cost=1,
        constraints=walls,
        control_rate_limits=(-1, 1),
    )
    mpc = TightenedMPC(problem, 0.25, 3, horizon=1, solver=solver, form=form, tolerance=1e-9)
    controls = [mpc.control(np.array([1.75]), t)[0] for t in range(4)]
    assert_allclose(controls, [-0.75, -1.5, -0.5, 0], atol=1e-3)  # the third is held by its rate
    assert mpc.unsolved == 0
