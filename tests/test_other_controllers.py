"""What MonteCarlo, Grid and FixedWalls must do like every controller, and `pathep compare`."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pathep as pe
from pathep.commands import main

INTEGRATORS = {
    "plain": partial(pe.MonteCarlo, samples=2000, seed=0),
    "guided": partial(pe.MonteCarlo, samples=500, seed=0, guided=True),
    "grid": pe.Grid,
}
ALL = INTEGRATORS | {"walls": pe.FixedWalls}
every = pytest.mark.parametrize("make", ALL.values(), ids=ALL)
integrators = pytest.mark.parametrize("make", INTEGRATORS.values(), ids=INTEGRATORS)


@pytest.fixture
def short():
    return pe.tasks.get("fixed", steps=25).problem


@every
@pytest.mark.filterwarnings("ignore::pathep.SolveWarning")
@pytest.mark.parametrize("x", [0.99, 1, 1 + 1e-9, 1.5])
def test_a_start_at_or_past_a_wall_gets_a_finite_inward_control(make, box, x):
    assert -np.inf < make(box).control([x], 0)[0] < 0
    plan = make(box).plan([x])
    assert np.isfinite(plan.mean).all()
    assert not np.isnan(plan.log_evidence)


@every
@pytest.mark.filterwarnings("ignore::pathep.SolveWarning")
def test_control_and_rate_limits_hold(make, box):
    limited = make(box.replace(control_limits=(-0.5, 0.5)))
    assert -0.5 <= limited.control([0.99], 0)[0] < 0
    assert np.abs(limited.plan([0.99]).controls).max() <= 0.5
    slow = make(box.replace(control_rate_limits=(-0.25, 0.25)))
    assert 1.75 <= slow.control([0.9], 90, previous=[2])[0] <= 2.25


@integrators
@pytest.mark.parametrize("x", [0.76, 0.8, 0.91])
def test_inside_a_margin_that_it_cannot_leave_at_once_the_actuator_saturates(make, box, x):
    problem = box.replace(control_limits=(-5, 5))  # a step moves 0.05; the margin begins at 0.7
    assert -5 <= make(problem).control([x], 80)[0] < -4.8
    plan, bare = make(problem).plan([x], 80), pe.Grid(problem, margin=0).plan([x], 80)
    assert plan.status is pe.Status.OK
    assert plan.control[0] < -4.8
    finer = pe.Grid(problem, margin=0, nodes=1024).plan([x], 80)
    grid_error = abs(finer.log_evidence - bare.log_evidence)
    allowed = 4 * plan.log_evidence_error if plan.log_evidence_error else grid_error / 100
    assert abs(plan.log_evidence - bare.log_evidence) < allowed


@every
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e6)])
def test_units_do_not_matter(make, short, scale, shift):
    scaled = short.replace(
        noise_cov=short.noise_cov * scale**2,
        control_cost=short.control_cost.weight / scale**2,
        constraints=pe.Bounds(shift - scale, shift + scale),
    )
    expected, plan = make(short).plan([0.3]), make(scaled).plan([shift + 0.3 * scale])
    assert_allclose(plan.controls / scale, expected.controls, atol=1e-4)
    assert plan.log_evidence == pytest.approx(expected.log_evidence, abs=1e-5)


@every
def test_a_wall_given_twice_counts_once(make, short):
    halves = [pe.Bounds(-1, np.inf), pe.Bounds(-2, np.inf, matrix=[-2]), pe.Bounds(-1, 1)]
    assert_allclose(
        make(short.replace(constraints=halves)).plan([0.3]).controls,
        make(short).plan([0.3]).controls,
        atol=1e-9,
    )


@every
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_with_the_same_controls(make, short, duplicate):
    first, states = make(short), 0.4 * np.sin(np.arange(20))
    for t in range(10):
        first.control([states[t]], t)
    second = duplicate(first)
    first.plan([-0.5], 3)  # which must change nothing
    for t in range(10, 20):
        assert_array_equal(first.control([states[t]], t), second.control([states[t]], t))


@every
def test_an_update_gives_the_control_of_the_new_problem(make, short):
    controller, walls = make(short), pe.Bounds(-0.2, 1.8)
    controller.control([0.1], 0)
    controller.update(constraints=walls)
    fresh = make(short.replace(constraints=walls))
    assert_array_equal(controller.plan([0.1], 1).controls, fresh.plan([0.1], 1).controls)
    assert controller.control([0.1], 1) == pytest.approx(fresh.control([0.1], 1), rel=0.05)


@every
def test_a_problem_with_no_end_is_refused(make, box):
    with pytest.raises(ValueError, match="an end"):
        make(box.replace(steps=None, constraints=pe.Bounds(-1, 1)))


@integrators
def test_the_last_steps_bound_counts(make, box):
    lower, upper = np.full((100, 1), -np.inf), np.full((100, 1), np.inf)
    lower[-1], upper[-1] = 1, 2
    plan = make(box.replace(constraints=pe.Bounds(lower, upper)), margin=0).plan([0])
    assert abs(plan.log_evidence - np.log(0.135905)) < 4 * (plan.log_evidence_error or 1e-6)
    assert abs(plan.control[0] - 1.38317) < 4 * (plan.control_error or 1e-6)


@integrators
@pytest.mark.parametrize(
    "noise",
    [{"noise_cov": 0}, {"disturbance_cov": 1e-3}, {"estimate_cov": 1e-3, "delay": 1}],
    ids=["none", "disturbance", "estimate and delay"],
)
def test_episodes_succeed_with_any_noise(make, noise):
    problem = pe.tasks.get("fixed", steps=25, noise_intensity=0.3).problem.replace(**noise)
    episodes = pe.simulate(make(problem), [0.4], episodes=20, seed=0)
    assert episodes.failures == episodes.unsolved_steps.sum() == 0


def test_compare_lists_the_controllers_that_apply(capsys):
    assert main(["compare", "fixed", "--episodes", "2", "--samples", "500"]) == 0
    rows = [line for line in capsys.readouterr().out.splitlines() if "100.0%" in line]
    assert [row.split()[0].strip(",") for row in rows] == [
        "EP",
        "MonteCarlo",
        "MonteCarlo",
        "Grid",
        "FixedWalls",
    ]
    assert main(["compare", "masses", "--episodes", "2", "--samples", "500"]) == 0
    assert "Grid does not apply: problem must have one or two states" in capsys.readouterr().out
