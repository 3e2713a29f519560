"""The MPC peers solve the problem that they are given."""

import numpy as np
import pytest
from bench._timing import visited_states
from bench.peers._condensed import windows
from bench.peers.daqp_mpc import WARM_STARTS, DaqpMPC
from bench.peers.mpc import TightenedMPC
from bench.problems import corridor
from linear_oracles import lqr, varying_problem
from numpy.testing import assert_allclose

import pathep as pe


def test_with_no_bounds_it_is_lqr():
    problem, x0, _ = varying_problem(0, 3, steps=5, bounded=False)
    mpc = TightenedMPC(problem, tolerance=1e-9)
    for t, (gain, feedforward) in enumerate(zip(*lqr(problem), strict=True)):
        assert_allclose(mpc.control(x0, t), gain @ x0 + feedforward, atol=1e-6)


def test_a_soft_bound_is_a_spring_at_the_shifted_wall():
    walls = pe.Bounds(-np.inf, np.array([[1.0], [0.0], [2.0]]))
    problem = pe.Problem(
        pe.Linear(1, 1),
        steps=None,
        noise_cov=1,
        control_cost=1,
        constraints=walls,
        control_rate_limits=(-1, 1),
    )
    mpc = TightenedMPC(problem, 0.25, 3, horizon=1, tolerance=1e-9)
    controls = [mpc.control(np.array([1.75]), t)[0] for t in range(4)]
    assert_allclose(controls, [-0.75, -1.5, -0.5, 0], atol=1e-3)  # the third is held by its rate
    assert mpc.unsolved == 0


@pytest.mark.parametrize("warm_start", WARM_STARTS)
def test_daqp_solves_the_qp_that_ep_solves_when_there_is_no_noise(warm_start):
    task = corridor(5, steps=30)
    problem = task.problem.replace(noise_cov=0, control_limits=(-3, 3))
    ep = pe.EP(problem)
    path = visited_states(pe.simulate(ep, task.x0, episodes=1, seed=0, paths=True))[0]
    ep.control(task.x0, 0)
    peer = DaqpMPC(windows(ep, problem.steps), warm_start)
    for t, x in enumerate(path):
        assert_allclose(peer.control(x, t), ep.plan(x, t).control, atol=0.01)
    assert peer.unsolved == 0
