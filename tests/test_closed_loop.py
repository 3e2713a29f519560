"""`simulate`: its noise, its judgement, and the controllers and plants that it takes."""

import numpy as np
import pytest
from linear_oracles import at, cost_of, varying_problem
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pathep as pe
from pathep._native import core


class Rule:
    """Someone else's controller. It remembers the states that it saw."""

    def __init__(self, rule):
        self.rule, self.seen = rule, []

    def reset(self):
        self.seen.append([])

    def control(self, x, t):
        self.seen[-1].append(x)
        return self.rule(x, t)


def open_loop(states=1, steps=4, **parts):
    """With nothing at stake EP returns 0, so each state is its step's noise."""
    parts = {"noise_cov": 0, "control_cost": 1} | parts
    return pe.Problem(pe.Linear(0, np.eye(states)), steps=steps, **parts)


def assert_white(draws, covariance):
    """`draws` is (episodes, steps, size)."""
    whitened = draws @ np.linalg.inv(np.linalg.cholesky(covariance)).T
    columns = whitened.reshape(len(draws), -1)
    limit = 6 / np.sqrt(len(draws))
    assert np.abs(columns.T @ columns / len(draws) - np.eye(columns.shape[1])).max() < limit
    assert np.abs(columns[1:].T @ columns[:-1] / len(draws)).max() < limit
    assert stats.kstest(columns.ravel(), "norm").pvalue > 1e-3


# From the kat_vectors file of Random123: counter, key and answer.
@pytest.mark.parametrize(
    "words",
    [
        "00000000 " * 8 + "9c6ca96a e17eae66 fc10ecd4 5256a7d8",
        "ffffffff " * 8 + "2a881696 57012287 f6c7446e a16a6732",
        "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 082efa98 ec4e6c89 "
        "59cd1dbb b8879579 86b5d00c ac8b6d84",
    ],
    ids=["zeros", "ones", "pi"],
)
def test_threefry_gives_the_published_answers(words):
    numbers = [int(word, 16) for word in words.split()]
    assert core.threefry(numbers[4:8], numbers[:4]) == numbers[8:]


def test_each_noise_is_white_has_its_covariance_and_is_independent_of_the_others():
    covariance = np.array([[2, 0.9, 0], [0.9, 1, -0.3], [0, -0.3, 0.5]])
    draws = []
    for name in ("noise_cov", "disturbance_cov", "estimate_cov"):
        watcher = Rule(lambda x, t: np.zeros(3))
        plant = open_loop(3, 3, **{name: covariance})
        run = pe.simulate(watcher, np.zeros(3), plant=plant, episodes=4000, seed=0, paths=True)
        draws.append(np.array(watcher.seen) if name == "estimate_cov" else run.states[:, 1:])
    assert not run.states.any()  # an error of the estimate does not move the plant
    assert_white(np.concatenate(draws, axis=1), covariance)


def test_singular_noise_stays_in_its_subspace():
    problem = open_loop(2, noise_cov=[[1, 2], [2, 4]])
    states = pe.simulate(pe.EP(problem), [0, 0], episodes=2000, seed=0, paths=True).states[:, 1:]
    assert_allclose(states[..., 1], 2 * states[..., 0], atol=1e-12)
    assert_white(states[..., :1], [[1]])


def test_a_seed_gives_every_controller_the_same_noise(box):
    noises = []
    for controller in (pe.EP(box), pe.EP(box, margin=0), Rule(lambda x, t: -3 * x)):
        run = pe.simulate(controller, [0], plant=box, episodes=20, seed=7, steps=5, paths=True)
        noises.append(np.diff(run.states, axis=1) / 0.01 - run.controls)
    assert_allclose(noises[1:], noises[:-1], atol=1e-10)


def test_a_seed_gives_the_same_bits_on_any_number_of_threads_and_episodes():
    task = pe.tasks.get("funnel")
    controller = pe.EP(task.problem)
    alone = pe.simulate(controller, task.x0, episodes=200, seed=2**64 - 1, threads=1, paths=True)
    for threads, episodes in ((2, 200), (7, 200), (None, 50), (64, 3)):
        run = pe.simulate(
            controller, task.x0, episodes=episodes, seed=alone.seed, threads=threads, paths=True
        )
        assert_array_equal(run.states, alone.states[:episodes])
        assert_array_equal(run.cost, alone.cost[:episodes])


def test_with_no_seed_runs_differ_and_can_be_repeated(box):
    first, second = (pe.simulate(pe.EP(box), [0], episodes=3) for _ in range(2))
    assert not np.any(first.cost == second.cost)
    assert_array_equal(pe.simulate(pe.EP(box), [0], episodes=3, seed=first.seed).cost, first.cost)


@pytest.mark.filterwarnings("ignore::pathep.SolveWarning")
@pytest.mark.parametrize("name", ["slalom", "lane", "masses", "brake", "drift"])
def test_the_native_loop_is_the_loop_around_control(name):
    task = pe.tasks.get(name)
    controller = pe.EP(task.problem)
    wrapped = Rule(controller.control)
    wrapped.reset = lambda: (controller.reset(), wrapped.seen.append([]))
    native, by_hand = (
        pe.simulate(each, task.x0, plant=task.problem, episodes=5, seed=0, paths=True)
        for each in (controller, wrapped)
    )
    assert_array_equal(native.states, by_hand.states)
    assert_array_equal(native.cost, by_hand.cost)


def test_cost_and_failure_follow_from_the_paths():
    problem, x0, _ = varying_problem(0, 3)
    run = pe.simulate(pe.EP(problem, margin=0), x0, episodes=200, seed=0, paths=True)
    assert 0 < run.risk < 1
    bounds = problem.constraints[0]
    for episode, (states, controls) in enumerate(zip(run.states, run.controls, strict=True)):
        cost, failure = 0, -1
        for t, (x, u) in enumerate(zip(states[1:], controls, strict=True)):
            cost += cost_of(problem.control_cost, u, t) + cost_of(problem.state_cost, x, t)
            rows = at(bounds.matrix, t, 2) @ x
            if np.any((rows < bounds.lower[t]) | (rows > bounds.upper[t])):
                failure = t
                break
        else:
            cost += cost_of(problem.end_cost, x)
        assert run.failure_step[episode] == failure
        assert run.success[episode] == (failure < 0)
        assert run.cost[episode] == pytest.approx(cost, rel=1e-12, abs=1e-12)


def test_the_risk_and_its_interval_on_a_plant_that_differs_from_the_model():
    plant = open_loop(noise_cov=1, constraints=pe.Bounds(-2, 2))
    run = pe.simulate(pe.EP(open_loop()), [5], plant=plant, episodes=20_000, seed=0)
    low, high = run.risk_interval
    assert low < 1 - (2 * stats.norm.cdf(2) - 1) ** 4 < high  # x[0] is not judged, and x[T] is
    assert (low, high) == pytest.approx(stats.binomtest(run.failures, 20_000).proportion_ci())
    assert f"{1 - run.risk:.2%}"[:4] in str(run)


def test_a_stronger_plant_moves_further_under_the_same_control(box):
    plant = box.replace(dynamics=pe.Linear(1, 0.02, offset=0.001), noise_cov=0)
    run = pe.simulate(pe.EP(box), [0.5], plant=plant, episodes=1, paths=True)
    assert run.controls[0, 0] == pe.EP(box).control([0.5], 0)
    assert_allclose(np.diff(run.states[0], axis=0), 0.02 * run.controls[0] + 0.001, atol=1e-15)


def test_the_plant_delays_each_control_and_then_limits_it():
    plant = open_loop(steps=7, delay=2, control_limits=(-1, 2.5), control_rate_limits=(-3, 1))
    commands = [9, 9, 9, -9, 0, 5, 5]
    run = pe.simulate(Rule(lambda x, t: commands[t]), [0], plant=plant, episodes=2, paths=True)
    assert run.controls[1, :, 0].tolist() == [0, 0, 1, 2, 2.5, -0.5, 0]
    assert_array_equal(run.states[:, 1:], run.controls)


def test_the_controller_that_was_given_is_left_as_it_was(box):
    used, spared = pe.EP(box), pe.EP(box)
    for controller in (used, spared):
        controller.control([0.5], 0)
    pe.simulate(used, [0], episodes=4, seed=0)
    assert used.control([0.4], 1) == spared.control([0.4], 1)


def test_a_subclass_keeps_its_own_control(box):
    class Idle(pe.EP):
        def control(self, x, t):
            return np.zeros(1)

    assert not pe.simulate(Idle(box), [0], episodes=3, seed=0).cost.any()


def test_a_plant_that_overflows_fails_without_nan():
    plant = pe.Problem(pe.Linear(1e100, 0), steps=9, noise_cov=1, control_cost=1)
    run = pe.simulate(pe.EP(plant), [1], episodes=2, seed=0, paths=True)
    assert run.risk == 1
    assert np.isfinite(run.states).all()
    assert not np.isnan(run.cost).any()
    assert "nan" not in str(run)


@pytest.mark.parametrize(
    ("rule", "error", "text"),
    [
        (lambda x, t: 1 / (3 - t), ZeroDivisionError, "division"),
        (lambda x, t: [np.nan], ValueError, "controller returned"),
        (lambda x, t: [0, 0], ValueError, "controller returned"),
        (lambda x, t: None, TypeError, "controller returned"),
    ],
)
def test_a_foreign_controller_that_misbehaves(box, rule, error, text):
    with pytest.raises(error, match=text):
        pe.simulate(Rule(rule), [0], plant=box, episodes=2, seed=0)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("x0", x0) for x0 in ([0, 0], [np.nan], None)),
        *(("episodes", count) for count in (0, -1, 2.5, 10**12)),
        *(("seed", seed) for seed in (-1, 2**64, 0.5, "0")),
        *(("threads", count) for count in (0, 10**6)),
        *(("steps", count) for count in (0, 101)),
        *(("plant", plant) for plant in ("fixed", open_loop(2), open_loop(steps=101))),
        ("controller", lambda x, t: 0),
    ],
)
def test_bad_input_is_named(box, name, value):
    with pytest.raises((ValueError, TypeError), match=rf"\b{name}\b"):
        pe.simulate(**{"controller": pe.EP(box), "x0": [0]} | {name: value})


def test_a_foreign_controller_needs_a_plant():
    with pytest.raises(TypeError, match="plant"):
        pe.simulate(Rule(lambda x, t: 0), [0])
