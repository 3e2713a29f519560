"""Seeded nonlinear problems with no noise, as CasADi functions, and IPOPT's answer to each."""

from dataclasses import dataclass
from typing import Any

import casadi as ca
import numpy as np

import pathep as pe


@dataclass
class Plant:
    rate: Any  # dx/dt, from (x, u)
    dt: float
    x0: list[float]
    goal: list[float]
    control_limits: tuple[Any, Any]
    rest: Any = 0.0  # the cheapest control
    limit: tuple[Any, float, float] | None = None  # g(x, u), lower and upper


def _keep_out(rng: np.random.Generator, goal: np.ndarray) -> tuple[Any, float, float]:
    centre = goal * rng.uniform(0.4, 0.6) + rng.normal(0, 0.15, 2)
    radius = rng.uniform(0.1, 0.25) * np.linalg.norm(goal)
    return lambda x, u: ca.sumsqr(x[:2] - centre), radius**2, np.inf


def _unicycle(rng: np.random.Generator) -> Plant:
    goal = rng.uniform((1, -2), (3, 2))

    def rate(x, u):
        return u[0] * ca.cos(x[2]), u[0] * ca.sin(x[2]), u[1]

    start, end = [0, 0, rng.uniform(-1, 1)], [*goal, rng.uniform(-1.5, 1.5)]
    return Plant(rate, 0.15, start, end, ((-0.5, -1.5), (1.5, 1.5)), limit=_keep_out(rng, goal))


def _car(rng: np.random.Generator) -> Plant:
    def rate(x, u):
        return x[3] * ca.cos(x[2]), x[3] * ca.sin(x[2]), x[3] * ca.tan(u[0]) / 2.7, u[1]

    grip = rng.uniform(2, 5)
    lateral = lambda x, u: x[3] ** 2 * ca.tan(u[0]) / 2.7  # noqa: E731
    start, end = [0, 0, 0, rng.uniform(3, 8)], [*rng.uniform((10, -10), (25, 10), 2), 0, 4]
    return Plant(rate, 0.12, start, end, ((-0.5, -4), (0.5, 2)), limit=(lateral, -grip, grip))


def _pendulum(rng: np.random.Generator) -> Plant:
    def rate(x, u):
        return x[1], 9.81 * ca.sin(x[0]) - 0.1 * x[1] + u[0]

    torque, start = rng.uniform(3, 12), [rng.uniform(0.3, 3), rng.normal(0, 0.5)]
    return Plant(rate, 0.06, start, [0, 0], (-torque, torque), limit=(lambda x, u: x[1], -6, 6))


def _cart_pole(rng: np.random.Generator) -> Plant:
    def rate(x, u):
        sine, cosine = ca.sin(x[1]), ca.cos(x[1])
        push = (u[0] + 0.1 * sine * (0.6 * x[3] ** 2 - 9.81 * cosine)) / (1 + 0.1 * sine**2)
        return x[2], x[3], push, (9.81 * sine - push * cosine) / 0.6

    start = [rng.normal(0, 0.2), rng.choice([rng.uniform(0.1, 0.5), rng.uniform(2.7, 3.1)]), 0, 0]
    return Plant(rate, 0.05, start, [0, 0, 0, 0], (-20, 20), limit=(lambda x, u: x[0], -2, 2))


def _van_der_pol(rng: np.random.Generator) -> Plant:
    damping = rng.uniform(0.5, 2)

    def rate(x, u):
        return damping * (1 - x[1] ** 2) * x[0] - x[1] + u[0], x[0]

    start = [rng.uniform(-0.1, 0.5), rng.uniform(0.5, 1.1)]
    return Plant(rate, 0.15, start, [0, 0], (-1, 1), limit=(lambda x, u: x[0], -0.3, np.inf))


def _planar_quadrotor(rng: np.random.Generator) -> Plant:
    def rate(x, u):
        thrust = u[0] + u[1]
        return (
            x[3],
            x[4],
            x[5],
            -thrust * ca.sin(x[2]),
            thrust * ca.cos(x[2]) - 9.81,
            8 * (u[0] - u[1]),
        )

    goal, start = rng.uniform((1, -2), (4, 2)), [0, 0, rng.normal(0, 0.4), 0, 0, 0]
    return Plant(
        rate, 0.07, start, [*goal, 0, 0, 0, 0], ((0, 0), (9, 9)), 4.905, _keep_out(rng, goal)
    )


def _reactor(rng: np.random.Generator) -> Plant:
    """Dimensionless and exothermic: conversion and temperature, with a cooling jacket."""

    def rate(x, u):
        reaction = 0.072 * (1 - x[0]) * ca.exp(x[1] / (1 + x[1] / 20))
        return reaction - x[0], 8 * reaction - 1.3 * x[1] + 0.3 * u[0]

    start, end = list(rng.uniform((0.1, 0.7), (0.3, 1.5))), [0.447, 2.75]
    return Plant(
        rate, 0.1, start, end, (-8, 8), limit=(lambda x, u: x[1], -np.inf, rng.uniform(3, 4))
    )


def _random_plant(rng: np.random.Generator) -> Plant:
    n, m = int(rng.integers(2, 7)), int(rng.integers(1, 4))
    A, W = rng.normal(0, 0.6 / np.sqrt(n), (n, n)), rng.normal(0, 1.5 / np.sqrt(n), (2, n, n))
    B = rng.standard_normal((n, m))

    def rate(x, u):
        return [A @ x - 0.2 * x + W[0] @ ca.sin(W[1] @ x) + (1 + 0.3 * ca.cos(x)) * (B @ u)]

    power = lambda x, u: ca.sumsqr(u) + 0.02 * ca.sumsqr(x)  # noqa: E731
    start, end = (list(rng.standard_normal(n)) for _ in range(2))
    return Plant(rate, 0.1, start, end, (np.full(m, -1.5), 1.5), limit=(power, -np.inf, 2))


PLANTS = (
    _unicycle,
    _car,
    _pendulum,
    _cart_pole,
    _van_der_pol,
    _planar_quadrotor,
    _reactor,
    _random_plant,
)


def nonlinear_task(seed: int) -> pe.Task:
    rng = np.random.default_rng([seed, 1])
    plant = PLANTS[seed % len(PLANTS)](rng)
    n, m = len(plant.x0), np.size(plant.control_limits[0])
    x, u = ca.SX.sym("x", n), ca.SX.sym("u", m)
    rate = ca.Function("rate", [x, u], [ca.vertcat(*plant.rate(x, u))])
    step = ca.Function("step", [x, u], [x + plant.dt * rate(x + plant.dt / 2 * rate(x, u), u)])
    g, lower, upper = plant.limit
    weights = 10 ** rng.uniform(-0.5, 0.5, n)
    problem = pe.Problem(
        pe.Nonlinear(step, n, m),
        steps=int(rng.integers(20, 51)),
        noise_cov=0,
        control_cost=pe.Quadratic(10 ** rng.uniform(-2.5, -0.5), plant.rest),
        state_cost=pe.Quadratic(
            10 ** rng.uniform(-2, 0) * weights * (rng.random() < 0.7), plant.goal
        ),
        end_cost=pe.Quadratic(10 ** rng.uniform(0.5, 2.5) * weights, plant.goal),
        control_limits=plant.control_limits if rng.random() < 0.8 else None,
        constraints=[pe.Constraint(ca.Function("g", [x, u], [g(x, u)]), lower, upper)]
        * (rng.random() < 0.7),
    )
    return pe.Task(problem, np.array(plant.x0, float))


def rollout(task: pe.Task, controls: np.ndarray) -> np.ndarray:
    """x[1..T]."""
    return np.array(task.problem.dynamics.step.mapaccum(len(controls))(task.x0, controls.T)).T


def cost_of(problem: pe.Problem, states: Any, controls: Any) -> Any:
    """Of x[1..T] and the controls, a column per step; numbers or symbols."""

    def quadratic(cost: pe.Quadratic, values: Any) -> Any:
        errors = values - ca.repmat(cost.target, 1, values.shape[1])
        return ca.dot(errors, ca.DM(cost.weight) @ errors) / 2

    running = quadratic(problem.control_cost, controls) + quadratic(problem.state_cost, states)
    return running + quadratic(problem.end_cost, states[:, -1:])


def ipopt_controls(task: pe.Task, states: np.ndarray, controls: np.ndarray) -> np.ndarray | None:
    """By multiple shooting with exact Hessians, from x[1..T] and the controls. None if it fails."""
    problem, opti = task.problem, ca.Opti()
    x, u = opti.variable(*states.T.shape), opti.variable(*controls.T.shape)
    steps = problem.steps
    opti.subject_to(x == problem.dynamics.step.map(steps)(ca.horzcat(task.x0, x[:, :-1]), u))
    if problem.control_limits is not None:
        lower, upper = (np.tile(side, steps) for side in problem.control_limits)
        opti.subject_to(opti.bounded(lower, ca.vec(u), upper))
    for limit in problem.constraints:
        opti.subject_to(opti.bounded(limit.lower[0], limit.g.map(steps)(x, u), limit.upper[0]))
    opti.minimize(cost_of(problem, x, u))
    opti.set_initial(x, states.T)
    opti.set_initial(u, controls.T)
    opti.solver("ipopt", {"print_time": False, "expand": True}, {"print_level": 0, "sb": "yes"})
    try:
        return np.reshape(opti.solve().value(u), controls.T.shape).T
    except RuntimeError:
        return None
