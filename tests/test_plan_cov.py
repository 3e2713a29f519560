"""`Plan.cov` against the spread of simulated episodes and a closed form."""

import numpy as np
import pytest
from bench import _two_state
from bench.problems import random_definite, random_plant
from numpy.testing import assert_allclose

import pathep as pe


def free_problem(seed, **parts):
    rng = np.random.default_rng(seed)
    return pe.Problem(
        random_plant(rng, 3, 2, 1.05),
        steps=15,
        noise_cov=0.1 * random_definite(rng, 2),
        disturbance_cov=0.01 * random_definite(rng, 3),
        control_cost=random_definite(rng, 2),
        state_cost=pe.Quadratic(10 * random_definite(rng, 3)),
        **parts,
    )


@pytest.mark.parametrize("constraints", [(), pe.Bounds(-1e6, 1e6)], ids=["none", "far"])
@pytest.mark.parametrize("seed", range(3))
def test_with_no_limit_near_it_is_that_of_lqr(seed, constraints):
    problem = free_problem(seed, constraints=constraints)
    A, B = problem.dynamics.A, problem.dynamics.B
    Q, R = problem.state_cost.weight, problem.control_cost.weight
    value, loops = np.zeros((3, 3)), []
    for _ in range(problem.steps):
        loops.append(A - B @ np.linalg.solve(R + B.T @ (value + Q) @ B, B.T @ (value + Q) @ A))
        value = A.T @ (value + Q) @ loops[-1]
    expected = [np.zeros((3, 3))]
    for loop in reversed(loops):
        noise = B @ problem.noise_cov @ B.T + problem.disturbance_cov
        expected.append(loop @ expected[-1] @ loop.T + noise)
    assert_allclose(pe.EP(problem).plan(np.ones(3)).cov, expected, atol=1e-9)


@pytest.mark.parametrize(
    "parts",
    [
        {"delay": 2},
        {"estimate_cov": 0.05},
        {"delay": 1, "estimate_cov": 0.05},
        {"control_rate_cost": 3},
    ],
    ids=str,
)
def test_delay_estimate_noise_and_moves_enter_it(parts):
    """A plan starts at a reading, so the true start is that less its error."""
    problem, rng, episodes = free_problem(0, **parts), np.random.default_rng(0), 3000
    A, B, controller = problem.dynamics.A, problem.dynamics.B, pe.EP(problem)
    misread = np.sqrt(parts.get("estimate_cov", 0))
    noise = B @ problem.noise_cov @ B.T + problem.disturbance_cov
    pushes = rng.multivariate_normal(np.zeros(3), noise, (episodes, problem.steps))
    errors = misread * rng.standard_normal(pushes.shape)
    states = np.empty((episodes, problem.steps + 1, 3))
    for path, own_pushes, own_errors in zip(states, pushes, errors, strict=True):
        controller.reset()
        path[0], sent = -own_errors[0], [np.zeros(2)] * problem.delay
        for t in range(problem.steps):
            sent.append(controller.control(path[t] + own_errors[t], t))
            path[t + 1] = A @ path[t] + B @ sent[t] + own_pushes[t]
    seen = np.einsum("eti,etj->tij", states, states) / episodes
    cov = pe.EP(problem).plan(np.zeros(3)).cov
    sizes = np.sqrt(np.einsum("tii,tjj->tij", cov, cov))
    assert (np.abs(seen - cov) <= 0.1 * sizes).all()


@pytest.mark.parametrize("name", ["fixed", "slalom", "lane", "brake", "drift", *_two_state.NAMES])
def test_among_limits_it_is_near_the_simulated_spread(name):
    task = _two_state.task(name) if name in _two_state.NAMES else pe.tasks.get(name)
    controller = pe.EP(task.problem)
    run = pe.simulate(controller, task.x0, episodes=500, seed=0, paths=True)
    predicted = np.einsum("tii->ti", controller.plan(task.x0).cov)[3:]
    ratios = np.sqrt(run.states[run.success].var(axis=0)[3:] / predicted)

    assert 2 / 3 < np.median(ratios) < 3 / 2


@pytest.mark.parametrize("make", [pe.Grid, lambda problem: pe.MonteCarlo(problem, samples=1000)])
def test_the_other_controllers_take_it_from_ep(make, box):
    assert_allclose(make(box).plan([0.2]).cov, pe.EP(box).plan([0.2]).cov, rtol=1e-6)
