"""The samplers against exact values, and the honesty of their errors."""

import numpy as np
import pytest
from linear_oracles import dense_ep, varying_problem
from numpy.testing import assert_allclose, assert_array_equal
from path_oracles import (
    BOX_VALUES,
    assert_matches_rejection,
    by_rejection,
    cart,
    short_cases,
    within,
)
from scipy import stats

import pathep as pe
from pathep._native import core

both = pytest.mark.parametrize("guided", [False, True], ids=["plain", "guided"])


def sampler(problem, guided, **options):
    return pe.MonteCarlo(problem, guided=guided, **{"margin": 0, "seed": 0, "threads": 1} | options)


@pytest.mark.parametrize(("guided", "samples"), [(False, 5000), (True, 1000), (True, 4096)])
@pytest.mark.parametrize(("wall", "x0", "log_evidence", "control"), BOX_VALUES[1::6])
def test_errors_cover_the_exact_values_over_200_seeds(
    guided, samples, wall, x0, log_evidence, control
):
    problem = pe.tasks.get(wall).problem
    plans = [sampler(problem, guided, samples=samples, seed=s).plan([x0]) for s in range(200)]
    misses = np.array([[p.log_evidence - log_evidence, p.control[0] - control] for p in plans])
    errors = np.array([[p.log_evidence_error, p.control_error[0]] for p in plans])
    covered = np.mean(np.abs(misses) < 1.96 * errors, axis=0)
    assert np.all((covered >= 0.88) & (covered <= 0.99))
    assert stats.ttest_1samp(np.exp(misses[:, 0]), 1).pvalue > 0.001
    assert stats.ttest_1samp(misses[:, 1], 0).pvalue > 0.001


@both
def test_the_evidence_is_unbiased_even_with_a_few_samples(guided):
    problem, x0, *_ = short_cases()["a row that the noise moves a step late"]
    exact = pe.Grid(problem, margin=0).plan(x0).log_evidence
    logs = [sampler(problem, guided, samples=5, seed=s).plan(x0).log_evidence for s in range(4000)]
    assert stats.ttest_1samp(np.exp(np.array(logs) - exact), 1).pvalue > 0.001


@both
@pytest.mark.parametrize("case", short_cases())
def test_plans_match_plain_rejection(guided, case):
    problem, x0, *rules = short_cases()[case]
    assert_matches_rejection(sampler(problem, guided).plan(x0), by_rejection(problem, x0, *rules))


@both
def test_rate_limits_bind_each_path_from_the_remembered_control(guided):
    problem = cart(control_rate_limits=(-1.2, np.inf), end_cost=pe.Quadratic([0, 1]))
    controller = sampler(problem, guided)
    previous = controller.control([0, -4], 0)[0]
    assert previous > 0.5

    def keeps(x, u):
        return within(np.diff(u, axis=1, prepend=previous), -1.2, np.inf)

    reference = by_rejection(problem, [0, 0], keeps, lambda x: x[:, -1, 1] ** 2 / 2)
    assert_matches_rejection(controller.plan([0, 0]), reference)


@pytest.mark.parametrize("states", [1, 3, 6])
def test_the_guided_sampler_has_no_variance_without_limits(states):
    problem, x0, temperature = varying_problem(0, states, bounded=False)
    controls, mean, covariances, log_evidence = dense_ep(problem, x0, temperature)
    plan = sampler(problem, True, samples=20_000).plan(x0)
    assert plan.log_evidence == pytest.approx(log_evidence, abs=1e-5)
    assert plan.effective_samples == pytest.approx(20_000)
    assert np.all(np.abs(plan.control - controls[0]) < 4 * plan.control_error)
    assert_allclose(plan.mean, mean, atol=0.03 * np.sqrt(covariances.max()))
    assert_allclose(plan.posterior_cov, covariances, atol=0.04 * covariances.max())


@pytest.mark.parametrize("seed", range(4))
def test_both_samplers_agree_on_random_plants_in_which_everything_varies(seed):
    problem, x0, _ = varying_problem(seed, 3, steps=5)
    plain, guided = (sampler(problem, flag).plan(x0) for flag in (False, True))
    error = np.hypot(plain.log_evidence_error, guided.log_evidence_error)
    assert abs(plain.log_evidence - guided.log_evidence) < 4 * error < 0.5
    errors = np.hypot(plain.control_error, guided.control_error)
    assert np.all(np.abs(plain.control - guided.control) < 4 * errors)


@both
@pytest.mark.parametrize("name", ["slalom", "funnel"])
def test_margins_and_path_moments_are_those_of_the_grid(guided, name):
    problem = pe.tasks.get(name).problem
    exact = pe.Grid(problem, margin=1).plan([0.1], 60)
    plan = sampler(problem, guided, margin=1).plan([0.1], 60)
    assert abs(plan.log_evidence - exact.log_evidence) < 4 * plan.log_evidence_error < 0.2
    assert_allclose(plan.mean, exact.mean, atol=0.025)
    assert_allclose(plan.posterior_cov, exact.posterior_cov, rtol=0.15)


def test_the_guided_sampler_sees_a_distant_goal_through_control_limits():
    task = pe.tasks.get("brake")
    plan = sampler(task.problem, True, samples=5000, margin=3).plan(task.x0)
    assert plan.effective_samples > 500
    assert plan.control == pytest.approx(pe.EP(task.problem).plan(task.x0).control, abs=0.3)


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        (-1, 2),
        (-np.inf, -3),
        (4.9, 6),
        (5.1, np.inf),
        (-60, -50),
        (0.5, 0.51),
        (0.5, 0.53),
        (-9, 9),
    ],
)
def test_truncated_draws_have_the_right_mass_and_moments(lower, upper):
    walls = pe.Bounds(lower, upper)
    problem = pe.Problem(pe.Linear(0, 1), steps=1, noise_cov=1, control_cost=1, constraints=walls)
    plan = sampler(problem, True, samples=400_000).plan([0])
    log_mass, mean, variance = pe.truncated_moments(0, 1, lower, upper)
    assert plan.log_evidence == pytest.approx(log_mass, abs=2e-4)
    assert plan.control[0] == pytest.approx(mean, abs=4 * np.sqrt(variance / 400_000))
    assert plan.posterior_cov[1, 0, 0] == pytest.approx(variance, rel=0.02)


def test_the_noise_is_standard_normal_and_independent_between_controls_and_steps():
    seen = []

    def record(x):
        seen.append(x.copy())
        return np.zeros(len(x))

    plant = pe.Linear(np.zeros((2, 2)), np.eye(2))
    problem = pe.Problem(plant, steps=2, noise_cov=1, control_cost=1, state_cost=record)
    controller = sampler(problem, False, samples=2**18)
    seen.clear()
    controller.control([0, 0], 0)
    noise = np.hstack([np.vstack(seen[0::2]), np.vstack(seen[1::2])])
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.001
    assert (
        stats.binomtest(int(np.sum(np.abs(noise) > 4)), noise.size, 2 * stats.norm.sf(4)).pvalue
        > 0.001
    )
    neighbours = np.hstack([noise[32:], noise[:-32]])  # the two of a Box–Muller pair among them
    for values in (neighbours, neighbours**2):
        assert_allclose(np.corrcoef(values.T), np.eye(8), atol=4 / 2**9)


def test_when_every_sample_dies_the_status_names_the_step(box):
    lower, upper = np.full((100, 1), -1.0), np.full((100, 1), 1.0)
    lower[0], upper[0] = 5, 6
    problem = box.replace(constraints=pe.Bounds(lower, upper))
    controller = pe.MonteCarlo(problem, samples=1000, seed=0)
    with pytest.warns(pe.SolveWarning, match="NO_SURVIVORS"):
        assert 0 < controller.control([0], 0)[0] < np.inf
    assert controller.diagnosis[:2] == (0, 0)
    assert 4.5 < controller.diagnosis.violation < 5
    plan = controller.plan([0])
    assert (plan.status, plan.effective_samples) == (pe.Status.NO_SURVIVORS, 0)
    assert plan.log_evidence == -np.inf
    assert all(np.isfinite(x).all() for x in (plan.controls, plan.mean, plan.control_error))
    controller.control([0], 1)
    assert controller.status is pe.Status.OK


@both
def test_limits_that_cannot_be_met_leave_no_survivors_and_a_control_that_pushes_back(guided):
    problem = cart(control_limits=(-1, 1), constraints=pe.Bounds(-np.inf, 0.5, [1, 0]))
    controller = sampler(problem, guided, samples=1000, margin=3)
    with pytest.warns(pe.SolveWarning, match="NO_SURVIVORS"):
        assert -1 <= controller.control([2, 0], 0)[0] < -0.9
    assert controller.diagnosis == (0, 0, pytest.approx(1.5))


def test_margins_give_way_before_the_samples_die(box):
    problem = box.replace(constraints=pe.Bounds(-1, 1))
    plan = sampler(problem, False, samples=2000, margin=9).plan([0.9], 99)
    assert plan.status is pe.Status.OK
    assert plan.mean[1, 0] < 0.6


@pytest.mark.parametrize(
    ("name", "samples"), [("ball", 1000), ("ball", 50_000), ("brake", 1000), ("drift", 50_000)]
)
def test_an_estimate_from_next_to_no_samples_has_not_converged(name, samples):
    task = pe.tasks.get(name)
    plain = sampler(task.problem, False, samples=samples, margin=3)
    plan, guided = (
        plain.plan(task.x0),
        sampler(task.problem, True, samples=1000, margin=3).plan(task.x0),
    )
    assert plan.log_evidence < guided.log_evidence - 20
    assert (plan.status, guided.status) == (pe.Status.NOT_CONVERGED, pe.Status.OK)
    with pytest.warns(pe.SolveWarning, match="NOT_CONVERGED"):
        plain.control(task.x0, 0)


@pytest.mark.parametrize("name", ["fixed", "ramp", "slalom", "funnel", "lane", "masses"])
def test_samples_that_reach_the_paths_that_matter_raise_no_alarm(name):
    task = pe.tasks.get(name)
    truth = sampler(task.problem, True, samples=2000, margin=3).plan(task.x0).log_evidence
    for seed, samples in enumerate([1000] * 10 + [5000, 50_000]):
        plan = sampler(task.problem, False, samples=samples, seed=seed, margin=3).plan(task.x0)
        has_missed = samples == 1000 and plan.log_evidence < truth - 10  # as it may on lane
        assert plan.status is pe.Status.OK or has_missed


def test_resampling_stays_in_range_and_never_draws_a_dead_sample():
    for offset in (0, 0.5, np.nextafter(1, 0)):
        assert set(core.resample(np.full(10, 0.1), offset)) <= set(range(10))
        assert 10 not in core.resample([0.1] * 10 + [0], offset)
        assert core.resample([0, 0, 1e-30, 0], offset) == [2] * 4
    rng = np.random.default_rng(0)
    for _ in range(200):
        weights = rng.random(37) ** 4 * (rng.random(37) < 0.6)
        counts = np.bincount(core.resample(weights, rng.random()), minlength=37)
        assert np.all(np.abs(counts - 37 * weights / weights.sum()) < 1)
        assert not counts[weights == 0].any()


def test_weights_do_not_survive_resampling():
    values, offsets = np.array([0, 1]), (np.arange(1000) + 0.5) / 1000
    means = [values[core.resample([0.2, 0.8], offset)].mean() for offset in offsets]
    assert np.mean(means) == pytest.approx(0.8, abs=1e-3)

    # Through the whole sampler: a twentieth of the samples gain nearly all the weight, which forces
    # a resampling. They stay where they are, and gain the same factor again.
    edge, gain = stats.norm.isf(0.05), 76
    problem = pe.Problem(
        pe.Linear(1, [[[1.0]], [[0.0]]]),
        steps=2,
        noise_cov=1,
        control_cost=1,
        state_cost=lambda x: -np.log(gain) * (x[:, 0] > edge),
    )
    plan = sampler(problem, False).plan([0])
    assert (
        abs(plan.log_evidence - np.log(0.95 + 0.05 * gain**2)) < 4 * plan.log_evidence_error < 0.1
    )


@both
def test_one_seed_gives_the_same_bits_on_any_number_of_threads(guided):
    task = pe.tasks.get("lane")

    def answers(threads, seed=3):
        controller = sampler(task.problem, guided, samples=20_001, threads=threads, seed=seed)
        plan = controller.plan([2, 0, 1, 0], 55)
        control = controller.control([2, 0, 1, 0], 55)
        return np.r_[control, plan.log_evidence, plan.control_error, plan.posterior_cov.ravel()]

    assert_array_equal(answers(1), answers(2))
    assert_array_equal(answers(1), answers(4))
    assert answers(1)[0] != answers(1, seed=4)[0]


def test_the_plain_plan_starts_with_the_control(box):
    controller = sampler(box, False, samples=5000)
    assert_array_equal(controller.plan([0.3], 50).control, controller.control([0.3], 50))


def test_a_forked_child_can_sample_on_threads(python):
    code = """
        import os, signal, pathep as pe
        controller = pe.MonteCarlo(pe.tasks.get("slalom").problem, seed=0, threads=2)
        before = controller.control([0], 90)
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(0 if controller.control([0], 90) == before else 1)
        print(os.wait()[1])
    """
    assert python(code).split() == ["0"]


@both
def test_a_simulation_depends_on_its_seed_alone(guided):
    task = pe.tasks.get("slalom", steps=20)

    def run(threads):
        controller = pe.MonteCarlo(task.problem, samples=300, guided=guided)
        return pe.simulate(controller, task.x0, episodes=8, seed=1, threads=threads, paths=True)

    one, two = run(1), run(2)
    assert_array_equal(one.controls, two.controls)
    assert len(set(one.controls[:, 0, 0])) == 8  # each episode has its own samples


@pytest.mark.parametrize(
    ("options", "error", "name"),
    [
        ({"samples": 0}, ValueError, "samples"),
        ({"samples": 10**12}, ValueError, "samples"),
        ({"samples": "many"}, TypeError, "samples"),
        ({"guided": "yes"}, TypeError, "guided"),
        ({"margin": -1}, ValueError, "margin"),
        ({"seed": -1}, ValueError, "seed"),
        ({"threads": 0}, ValueError, "threads"),
    ],
)
def test_bad_options_are_named(box, options, error, name):
    with pytest.raises(error, match=name):
        pe.MonteCarlo(box, **options)


def test_paths_that_would_not_fit_in_memory_are_refused_at_once(box):
    controller = pe.MonteCarlo(box.replace(steps=200_000, constraints=pe.Bounds(-1, 1)))
    with pytest.raises(ValueError, match="GiB"):
        controller.plan([0])
    assert controller.plan([0], 199_998).status is pe.Status.OK
