"""What a newcomer gets wrong either works, or has an error that says what to write."""

import pickle
import sys

import numpy as np
import pytest

import pathep as pe

A, B = np.array([[1, 0.1], [0, 1]]), np.array([[0], [0.1]])


def problem(**changes):
    arguments = {"dynamics": pe.Linear(A, B), "steps": 30, "noise_cov": 0.01, "control_cost": 1}
    return pe.Problem(**arguments | changes)


def solve(step):
    return pe.EP(problem(dynamics=pe.Nonlinear(step, 2, 1))).control([0, 0], 0)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: pe.Linear(B, A), "A must be square"),
        (lambda: pe.Linear(A, B.T), "B must have 2 rows"),
        (lambda: problem(dynamics=(A, B)), r"Linear\(A, B\)"),
        (lambda: problem(noise_cov=np.eye(2)), "disturbance_cov"),
        (lambda: pe.Bounds(None, 1), "inf leaves a side open"),
        (lambda: problem(control_limits=(0, None)), "inf leaves a side open"),
        (lambda: solve(lambda x, u: np.array([x[0], x[1] + u[0]])), r"x\[:, i\]"),
    ],
)
def test_the_error_says_what_to_write(mistake, advice):
    with pytest.raises((ValueError, TypeError), match=advice):
        mistake()


@pytest.mark.skipif(sys.version_info < (3, 11), reason="exceptions have no notes")
def test_a_function_of_one_point_raises_its_own_error_with_a_note():
    with pytest.raises(ValueError, match=r"^matmul") as caught:
        solve(lambda x, u: A @ x + B @ u)
    assert "many points at once" in caught.value.__notes__[0]


@pytest.mark.parametrize("start", [1, 30])
@pytest.mark.parametrize("part", ["dynamics", "state_cost", "constraints"])
def test_a_function_that_answers_in_float32_gives_the_same_control(part, start):
    def controller(dtype):
        def step(x, u):
            return (x @ A.T + (u - np.sin(x[:, :1])) @ B.T).astype(dtype)

        def cost(x):
            return (np.sqrt(1 + (x[:, 0] - start + 1) ** 2) + x[:, 1] ** 2).astype(dtype)

        parts = {
            "dynamics": pe.Nonlinear(step, 2, 1),
            "state_cost": cost,
            "constraints": pe.Constraint(lambda x, u: np.exp(x[:, 1]).astype(dtype), 0.9, 2),
        }
        return pe.EP(problem(**{"state_cost": pe.Quadratic(1, (start - 1, 0)), part: parts[part]}))

    expected = controller(np.float64).plan([start, 0]).control
    plan = controller(np.float32).plan([start, 0])
    assert plan.status is pe.Status.OK
    assert plan.control == pytest.approx(expected, abs=0.01)
    assert controller(np.float32).control([start, 0], 0) == pytest.approx(expected, abs=0.01)


def test_a_diagnosis_names_the_row():
    limited = problem(constraints=pe.Bounds(-1, 1), control_limits=(-1, 1))
    diagnosis = pickle.loads(pickle.dumps(pe.EP(limited).plan([0, 2]).diagnosis))
    assert diagnosis == pytest.approx((0, 0, 0.9))
    assert repr(diagnosis) == "Diagnosis(step=0, constraint=0, row=1, violation=0.9)"
