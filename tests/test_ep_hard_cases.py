"""Kinds of input that have broken other control and statistics libraries."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pathep as pe


def controls_along(controller, states, start=0):
    return np.array([controller.control(x, start + t) for t, x in enumerate(states)])


def with_gate(box, lower, upper, step=49):
    lowers, uppers = np.full((100, 1), -1.0), np.full((100, 1), 1.0)
    lowers[step], uppers[step] = lower, upper
    return box.replace(constraints=pe.Bounds(lowers, uppers))


@pytest.mark.parametrize("margin", [0, 3])
@pytest.mark.parametrize("width", [1e-3, 1e-9, 0])
def test_a_very_narrow_gate(box, width, margin):
    controller = pe.EP(with_gate(box, 0.9, 0.9 + width), margin=margin)
    plan = controller.plan([0])
    assert plan.status is pe.Status.OK
    assert np.isfinite(plan.log_evidence)
    assert np.all(plan.posterior_cov[1:] > 0)
    assert 0.9 - 1e-12 <= plan.mean[50, 0] <= 0.9 + width + 1e-12
    assert controller.control([0], 0) == pytest.approx(plan.control, abs=0.2)


def test_equal_bounds_make_a_brownian_bridge(box):
    lower, upper = np.full((100, 1), -np.inf), np.full((100, 1), np.inf)
    lower[49] = upper[49] = 0.9
    plan = pe.EP(box.replace(constraints=pe.Bounds(lower, upper))).plan([0])
    assert_allclose(plan.controls[:, 0], np.repeat([0.9 / 0.5, 0], 50), atol=1e-6)
    assert plan.posterior_cov[25, 0, 0] == pytest.approx(0.5 / 4, rel=1e-6)


def test_position_follows_velocity_exactly():
    task = pe.tasks.get("lane")
    controller = pe.EP(task.problem)
    run = pe.simulate(controller, task.x0, episodes=1, seed=0, paths=True)
    for path in (controller.plan(task.x0).mean, run.states[0]):
        assert_allclose(np.diff(path[:, :2], axis=0), 0.05 * path[:-1, 2:], atol=1e-14)


@pytest.mark.parametrize("entry", [1e-6, 1e-4, 0.05**2 / 2], ids=["1e-6", "1e-4", "zoh"])
def test_a_tiny_entry_in_b_changes_little(entry):
    task = pe.tasks.get("lane")
    plant = task.problem.dynamics
    changed = task.problem.replace(dynamics=pe.Linear(plant.A, plant.B + entry * np.eye(4, 2)))
    before, after = (
        pe.simulate(pe.EP(problem), task.x0, episodes=2000, seed=0)
        for problem in (task.problem, changed)
    )
    assert after.risk <= 0.005
    assert after.mean_cost == pytest.approx(before.mean_cost, rel=0.05)


@pytest.mark.parametrize("margin", [0, 3])
@pytest.mark.parametrize("start", [1, 1 + 1e-9, 1.5, -1.5, 1e6])
def test_a_start_outside_the_walls_gets_an_inward_control(box, start, margin):
    controller = pe.EP(box, margin=margin)
    for control in (controller.control([start], 0), controller.plan([start]).control):
        assert abs(start + 0.01 * control[0]) < 1
        assert controller.status is pe.Status.OK


@pytest.mark.parametrize(
    "walls",
    [
        [pe.Bounds(-1, 1), pe.Bounds(-1, 1)],
        [pe.Bounds(-1, np.inf), pe.Bounds(-np.inf, 1)],
        [pe.Bounds(-np.inf, [3, 0.1], matrix=[[3], [-0.1]])],
        [pe.Bounds(-1, 5), pe.Bounds(-np.inf, np.inf), pe.Bounds(-7, 1)],
    ],
    ids=["twice", "half-spaces", "scaled rows", "overlapping"],
)
def test_a_constraint_counts_once_however_it_is_given(box, walls):
    once, again = (pe.EP(problem).plan([0.3]) for problem in (box, box.replace(constraints=walls)))
    assert_allclose(again.controls, once.controls, atol=1e-9)
    assert again.log_evidence == pytest.approx(once.log_evidence, abs=1e-9)


@pytest.mark.parametrize(("scale", "origin"), [(1e-6, 0), (1e6, 0), (1, 1e6)])
@pytest.mark.parametrize("name", ["fixed", "slalom"])
def test_the_unit_and_the_origin_of_length_do_not_matter(name, scale, origin):
    problem = pe.tasks.get(name).problem
    walls, states = problem.constraints[0], np.linspace(0.3, 0.5, 10)[:, None]
    moved = problem.replace(
        noise_cov=problem.noise_cov * scale**2,
        constraints=pe.Bounds(walls.lower * scale + origin, walls.upper * scale + origin),
    )
    plain, scaled = pe.EP(problem), pe.EP(moved)
    expected, plan = plain.plan(states[0]), scaled.plan(states[0] * scale + origin)
    assert plan.status is pe.Status.OK
    assert_allclose(plan.controls / scale, expected.controls, atol=1e-5)
    assert plan.log_evidence == pytest.approx(expected.log_evidence, abs=1e-5)
    found = controls_along(scaled, states * scale + origin) / scale
    assert_allclose(found, controls_along(plain, states), atol=1e-5)


def test_each_state_and_control_may_have_its_own_unit():
    task = pe.tasks.get("lane")
    problem, of_x, of_u = task.problem, np.array([1e5, 1e-4, 1, 1e3]), np.array([1e-3, 1e4])
    plant, end = problem.dynamics, problem.end_cost
    scaled = problem.replace(
        dynamics=pe.Linear(of_x[:, None] * plant.A / of_x, of_x[:, None] * plant.B / of_u),
        noise_cov=problem.noise_cov * np.outer(of_u, of_u),
        control_cost=problem.control_cost.weight / np.outer(of_u, of_u),
        constraints=[pe.Bounds(b.lower, b.upper, b.matrix / of_x) for b in problem.constraints],
        end_cost=pe.Quadratic(end.weight / np.outer(of_x, of_x), end.target * of_x),
    )
    plan, expected = pe.EP(scaled).plan(task.x0), pe.EP(problem).plan(task.x0)
    assert_allclose(plan.controls / of_u, expected.controls, atol=1e-5)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


LAYOUTS = {
    "Fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "read-only": read_only,
    "float32": np.float32,
    "big-endian": lambda array: array.astype(">f8"),
    "integers": lambda array: array.astype(int).tolist(),
    "floats": lambda array: array.tolist(),
}


def whole_number_arrays():
    values = [[1, 1], [0, 1]], [[1, 0], [2, 1]], [[2, 1], [1, 3]], [[1, 2], [0, 1]], [[-9, -6]] * 5
    return [np.array(value, float) for value in (*values, [3, -1])]


def controller_from(A, B, weight, rows, lower, x):
    problem = pe.Problem(
        pe.Linear(A, B, x),
        steps=5,
        noise_cov=weight,
        control_cost=weight,
        constraints=pe.Bounds(lower, 9, rows),
        state_cost=pe.Quadratic(weight, lower, x),
    )
    return pe.EP(problem)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_array_layout_and_type_do_not_matter(layout):
    clean = whole_number_arrays()
    given = [LAYOUTS[layout](array) for array in whole_number_arrays()]
    ours, expected = controller_from(*given), controller_from(*clean)
    assert_array_equal(ours.control(given[-1], np.int32(0)), expected.control(clean[-1], 0))
    assert_array_equal(ours.plan(given[-1]).mean, expected.plan(clean[-1]).mean)
    runs = (
        pe.simulate(c, x[-1], episodes=3, seed=0) for c, x in ((ours, given), (expected, clean))
    )
    assert_array_equal(*(run.cost for run in runs))
    for array, original in zip(given, whole_number_arrays(), strict=True):
        assert_array_equal(array, original)


def test_changing_an_input_later_changes_nothing():
    arrays = whole_number_arrays()
    controller = controller_from(*arrays)
    expected = controller.plan([1, 1]).controls
    for array in arrays:
        array += 1  # they are still writable, too
    for later in (controller, pe.EP(controller.problem.replace())):
        assert_array_equal(later.plan([1, 1]).controls, expected)


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, copy.copy, lambda c: pickle.loads(pickle.dumps(c))]
)
@pytest.mark.parametrize(
    ("name", "changes", "options"),
    [
        ("slalom", {}, {}),
        ("masses", {}, {"margin": 2}),
        ("brake", {"control_rate_limits": (-1, 1), "delay": 2}, {}),
        ("drift", {"steps": None}, {"horizon": 7, "max_sweeps": 500}),
    ],
)
def test_a_copy_made_after_ten_steps_carries_on_alike(name, changes, options, duplicate):
    task = pe.tasks.get(name)
    original = pe.EP(task.problem.replace(**changes), **options)
    states = pe.simulate(original, task.x0, episodes=1, seed=0, steps=25, paths=True).states[0]
    controls_along(original, states[:10])
    twin = duplicate(original)
    assert_array_equal(*(controls_along(each, states[10:], 10) for each in (original, twin)))
