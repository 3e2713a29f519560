"""Grid and FixedWalls against exact values."""

import numpy as np
import pytest
from linear_oracles import dense_ep, varying_problem
from numpy.testing import assert_allclose
from path_oracles import BOX_VALUES, assert_matches_rejection, by_rejection, cart, short_cases
from scipy import integrate, stats

import pathep as pe


@pytest.mark.parametrize(("wall", "x0", "log_evidence", "control"), BOX_VALUES)
def test_the_grid_gives_the_exact_box_values(wall, x0, log_evidence, control):
    controller = pe.Grid(pe.tasks.get(wall).problem, margin=0)
    plan = controller.plan([x0])
    assert plan.log_evidence == pytest.approx(log_evidence, abs=1e-6)
    assert plan.control[0] == pytest.approx(control, abs=1e-6)
    assert controller.control([x0], 0) == plan.control


@pytest.mark.parametrize("states", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_with_no_limits_the_grid_gives_the_gaussian_posterior(seed, states):
    problem, x0, temperature = varying_problem(seed, states, steps=5, bounded=False)
    controls, mean, covariances, log_evidence = dense_ep(problem, x0, temperature)
    plan = pe.Grid(problem).plan(x0)
    assert plan.log_evidence == pytest.approx(log_evidence, abs=1e-6)
    assert_allclose(plan.controls, controls, atol=1e-5)
    assert_allclose(plan.mean, mean, atol=1e-5)
    assert_allclose(plan.posterior_cov, covariances, atol=1e-5)


@pytest.mark.parametrize("case", short_cases())
def test_the_grid_matches_plain_rejection(case):
    problem, x0, *rules = short_cases()[case]
    plan = pe.Grid(problem, margin=0).plan(x0)
    assert_matches_rejection(plan, by_rejection(problem, x0, *rules))


def test_two_independent_particles_multiply_their_evidence():
    one = pe.tasks.get("fixed", steps=8).problem.replace(constraints=pe.Bounds(-1, 1))
    two = pe.Problem(
        pe.Linear(np.eye(2), np.eye(2) / 8),
        steps=8,
        noise_cov=8,
        control_cost=1 / 8,
        constraints=pe.Bounds(-1, 1),
    )
    parts = [pe.Grid(one, margin=1).plan([x]) for x in (0.3, -0.8)]
    plan = pe.Grid(two, margin=1).plan([0.3, -0.8])
    assert plan.log_evidence == pytest.approx(sum(part.log_evidence for part in parts), abs=1e-5)
    assert_allclose(plan.controls, np.hstack([part.controls for part in parts]), atol=1e-4)


def test_with_singular_noise_survival_is_a_multivariate_normal_probability():
    plan = pe.Grid(cart(constraints=pe.Bounds(-0.5, 0.8, [1, 0])), margin=0).plan([0.1, 0.3])
    k = np.arange(2, 6)
    response = 0.25 * np.maximum(k[:, None] - np.arange(1, 5), 0)
    survival = stats.multivariate_normal.cdf(
        np.full(4, 0.8), 0.1 + 0.15 * k, response @ response.T, lower_limit=np.full(4, -0.5)
    )
    assert np.exp(plan.log_evidence) == pytest.approx(survival, abs=1e-4)


@pytest.mark.parametrize("entry", [1e-9, 1e-6, 1e-4])
def test_a_tiny_entry_in_the_input_matrix_changes_next_to_nothing(entry):
    problem = cart(constraints=pe.Bounds(-0.5, 0.8, [1, 0]))
    nearly = problem.replace(dynamics=pe.Linear(problem.dynamics.A, [entry, 0.5]))
    expected, plan = (pe.Grid(p, margin=0).plan([0.1, 0.3]) for p in (problem, nearly))
    assert plan.log_evidence == pytest.approx(expected.log_evidence, abs=1e-3)
    assert_allclose(plan.controls, expected.controls, atol=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_the_grid_agrees_with_the_guided_sampler_on_random_plants(seed):
    problem, x0, _ = varying_problem(seed, 2, steps=8)
    plan = pe.Grid(problem, margin=0).plan(x0)
    sampled = pe.MonteCarlo(problem, margin=0, guided=True, seed=0).plan(x0)
    assert plan.log_evidence == pytest.approx(sampled.log_evidence, abs=0.015)
    assert np.all(np.abs(plan.control - sampled.control) < 5 * sampled.control_error)


def test_margins_that_grow_along_the_horizon_are_those_of_the_guided_sampler():
    problem = pe.tasks.get("drift").problem
    grid, x = pe.Grid(problem), [0.2, 0.05]
    plan, sampled = grid.plan(x, 48), pe.MonteCarlo(problem, guided=True, seed=0).plan(x, 48)
    assert plan.log_evidence == pytest.approx(sampled.log_evidence, abs=0.05)
    assert_allclose(plan.controls, sampled.controls, atol=0.015)


@pytest.mark.parametrize("width", [1e-9, 0])
def test_a_narrow_gate_is_passed(box, width):
    lower, upper = np.full((100, 1), -1.0), np.full((100, 1), 1.0)
    lower[49], upper[49] = 0.9, 0.9 + width
    problem = box.replace(constraints=pe.Bounds(lower, upper))
    plan = pe.Grid(problem, margin=0).plan([0])
    sampled = pe.MonteCarlo(problem, guided=True, margin=0, samples=10_000, seed=0).plan([0])
    assert [plan.mean[50, 0], sampled.mean[50, 0]] == pytest.approx([0.9, 0.9], abs=2e-9)
    assert abs(plan.control - sampled.control) < 4 * sampled.control_error


def test_with_no_noise_the_grid_gives_the_deterministic_optimum():
    problem = pe.Problem(
        pe.Linear(1, 1),
        steps=4,
        noise_cov=0,
        control_cost=1,
        constraints=pe.Bounds(-1, 1),
        end_cost=pe.Quadratic(10, 3),
    )
    assert_allclose(pe.Grid(problem).plan([0]).controls, 0.25, atol=1e-4)


def test_a_state_far_from_the_last_gets_new_tables(box):
    problem = box.replace(constraints=pe.Bounds(-50, 50), end_cost=pe.Quadratic(3))
    controller = pe.Grid(problem)
    for x, t in [(0, 0), (20, 1), (20.1, 2), (-30, 90), (5, 10)]:
        assert controller.control([x], t)[0] == pytest.approx(-3 * x / (4 - 0.03 * t), abs=1e-4)


def test_limits_that_cannot_be_met_are_diagnosed_and_then_forgotten():
    problem = cart(control_limits=(-1, 1), constraints=pe.Bounds(-np.inf, 0.5, [1, 0]))
    controller = pe.Grid(problem, nodes=32)
    with pytest.warns(pe.SolveWarning, match="INFEASIBLE"):
        assert controller.control([2, 0], 0)[0] < -0.9
    assert controller.diagnosis[:2] == (0, 0)
    assert controller.control([0, 0], 0) == pe.Grid(problem, nodes=32).control([0, 0], 0)


@pytest.mark.parametrize(
    ("problem", "words"),
    [
        (lambda: pe.tasks.get("lane").problem, "one or two states for Grid, got 4"),
        (lambda: cart(constraints=pe.Constraint(lambda x, u: x[:, 0], -1, 1)), "Constraint"),
        (lambda: cart().replace(dynamics=pe.Nonlinear(lambda x, u: x + u, 2, 1)), "Linear"),
        (lambda: cart(steps=10**6), "GiB"),
        (
            lambda: cart().replace(
                dynamics=pe.Linear(1, [[1, 1]]), noise_cov=1, control_cost=1, control_limits=(-1, 1)
            ),
            "a single control",
        ),
    ],
)
def test_the_grid_refuses_what_it_cannot_integrate(problem, words):
    given = problem()
    with pytest.raises(ValueError, match=words):
        pe.Grid(given)


def cosine_series(x, time):
    """Survival between walls at ±1, and its slope."""
    k = np.arange(1, 2000, 2) * np.pi / 2
    terms = 2 / k * np.sin(k) * np.exp(-(k**2) * time / 2)
    return terms @ np.cos(k * x), -terms @ (k * np.sin(k * x))


@pytest.mark.parametrize("noise", [0.1, 1, 4])
@pytest.mark.parametrize("t", [0, 79, 81, 99])
@pytest.mark.parametrize("x", [0, 0.3, -0.7, 0.9])
def test_fixed_walls_follows_the_cosine_series(noise, t, x):
    plan = pe.FixedWalls(pe.tasks.get("fixed", noise_intensity=noise).problem).plan([x], t)
    survival, slope = cosine_series(x, noise * (1 - t / 100))
    assert plan.log_evidence == pytest.approx(np.log(survival), abs=1e-10)
    assert plan.control[0] == pytest.approx(noise * slope / survival, abs=1e-9)


@pytest.mark.parametrize("step", [2, 19, 21, 97])
def test_fixed_walls_plans_the_moments_of_the_survivors(box, step):
    plan, y = pe.FixedWalls(box).plan([0.6]), np.linspace(-1, 1, 801)
    k = np.arange(1, 400) * np.pi / 2
    reached = np.sin(np.outer(y + 1, k)) @ (np.sin(1.6 * k) * np.exp(-(k**2) * step / 200))
    density = reached * [cosine_series(point, 1 - step / 100)[0] for point in y]
    mass, first, second = (integrate.simpson(density * y**power, x=y) for power in range(3))
    assert plan.mean[step, 0] == pytest.approx(first / mass, abs=1e-4)
    assert plan.posterior_cov[step, 0, 0] == pytest.approx(
        second / mass - (first / mass) ** 2, abs=1e-4
    )


def test_the_grid_approaches_fixed_walls_as_the_root_of_dt():
    def gaps(steps):
        problem = pe.tasks.get("fixed", steps=steps).problem
        grid, walls = pe.Grid(problem, margin=0).plan([0.3]), pe.FixedWalls(problem).plan([0.3])
        return np.abs([*(grid.control - walls.control), grid.log_evidence - walls.log_evidence])

    coarse, middle, fine = gaps(25), gaps(100), gaps(400)
    assert_allclose([coarse / middle, middle / fine], 2, atol=0.2)
    assert np.all(fine < 0.08)


@pytest.mark.parametrize(
    "changes",
    [
        {"constraints": pe.Bounds(-1, np.inf)},
        {"constraints": ()},
        {"constraints": pe.tasks.get("ramp").problem.constraints},
        {"end_cost": pe.Quadratic(1)},
        {"dynamics": pe.Linear(0.9, 1)},
        {"dynamics": pe.Linear(1, 1, 0.1)},
        {"control_cost": pe.Quadratic(1, 2)},
    ],
)
def test_fixed_walls_refuses_other_problems(box, changes):
    with pytest.raises(ValueError, match="problem must have"):
        pe.FixedWalls(box.replace(**changes))
