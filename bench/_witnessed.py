"""Seeded plants for which a safe controller is known, with a cost that presses on their limits.

The witness is an LQR about the origin. Each limit lies 6 to 60 of that loop's steady deviations
from the origin, and the target lies outside the limits.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

import pathep as pe

STEPS = 100


@dataclass(frozen=True)
class Witnessed:
    problem: pe.Problem
    horizon: int | None
    gain: np.ndarray  # the witness is u = gain @ x, on the state predicted over the delay
    features: tuple[str, ...]

    @property
    def x0(self) -> np.ndarray:
        return np.zeros(self.problem.states)


def _plant_and_gain(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray, str]:
    n = int(rng.integers(2, 10))
    m = int(rng.integers(1, min(n, 3) + 1))
    kind = str(rng.choice(["stable", "marginal", "unstable"]))
    radius = {"stable": rng.uniform(0.85, 0.99), "marginal": 1, "unstable": rng.uniform(1.01, 1.1)}
    while True:
        A = scipy.linalg.expm(rng.uniform(0.1, 0.4) * rng.standard_normal((n, n)) / np.sqrt(n))
        A *= radius[kind] / np.abs(np.linalg.eigvals(A)).max()
        B = 0.2 * rng.standard_normal((n, m))
        B[rng.permutation(n)[: rng.integers(0, n - m + 1)]] = 0
        R = 10 ** rng.uniform(-1, 1) * np.eye(m)
        P = scipy.linalg.solve_discrete_are(A, B, np.eye(n), R)
        if np.abs(P).max() < 1e5:  # beyond, an unstable mode is next to uncontrollable
            return A, B, -np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A), kind


def steady_deviations(
    A: np.ndarray, B: np.ndarray, K: np.ndarray, W: np.ndarray, V: np.ndarray, delay: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of x, u and u's move, from the loop on (x, the controls on their way, the last one sent)."""
    n, m = B.shape
    size, power = n + (delay + 1) * m, np.linalg.matrix_power
    sent = np.zeros((m, size))
    sent[:, :n] = K @ power(A, delay)
    loop = np.zeros((size, size))
    for k in range(delay):  # the oldest first
        sent[:, n + k * m : n + (k + 1) * m] = K @ power(A, delay - 1 - k) @ B
        loop[n + k * m : n + (k + 1) * m, n + (k + 1) * m : n + (k + 2) * m] = np.eye(m)
    loop[:n, :n] = A
    into = np.zeros((size, m))
    into[-m:] = np.eye(m)
    if delay:
        loop[:n, n : n + m] = B
        loop[-2 * m : -m] = 0
        into[-2 * m : -m] = np.eye(m)
    else:
        into[:n] = B
    misread = sent[:, :n] @ V @ sent[:, :n].T
    noise = into @ misread @ into.T
    noise[:n, :n] += W
    cov = scipy.linalg.solve_discrete_lyapunov(loop + into @ sent, noise)
    move = sent - np.eye(size)[-m:]
    variances = np.diag(cov), np.diag(move @ cov @ move.T + misread)
    return np.sqrt(variances[0][:n]), np.sqrt(variances[0][-m:]), np.sqrt(variances[1])


def _parts(rng: np.random.Generator) -> tuple[dict[str, Any], np.ndarray, np.ndarray, list[str]]:
    """A problem's arguments, the witness's gain, its deviations of x, and the features."""
    A, B, K, kind = _plant_and_gain(rng)
    n, m = B.shape
    features = [kind] + [
        name
        for name in ("delay", "rate limits", "estimate noise", "one-sided", "disturbance")
        if rng.random() < (0.5 if name == "disturbance" else 0.3)
    ]
    noise = 10 ** rng.uniform(-2, -0.5)
    E = np.diag((noise * rng.uniform(0.5, 1, m)) ** 2)
    D = np.diag((0.2 * noise * rng.uniform(0, 1, n)) ** 2) * ("disturbance" in features)
    delay = int(rng.integers(1, 4)) * ("delay" in features)
    W = B @ E @ B.T + D
    # An estimate that errs by more than the state's own deviation would be worse than none.
    errors = rng.uniform(0.1, 0.7, n) * steady_deviations(A, B, K, W, 0 * W, delay)[0]
    V = np.diag(errors**2) * ("estimate noise" in features)
    of_x, of_u, of_move = steady_deviations(A, B, K, W, V, delay)

    def limits(deviations: np.ndarray) -> np.ndarray:
        return np.array([[-1], [1]]) * deviations * 6 * 10 ** rng.random((2, len(deviations)))

    limited = rng.permutation(n)[: rng.integers(1, n + 1)]
    lower, upper = limits(of_x[limited])
    upward = rng.random(len(limited)) < 0.5
    target = np.zeros(n)
    target[limited] = np.where(upward, upper, lower) * rng.uniform(1.1, 2, len(limited))
    if "one-sided" in features:
        lower, upper = np.where(upward, -np.inf, lower), np.where(upward, upper, np.inf)
    weight = 10 ** rng.uniform(-1, 0, n)
    parts = {
        "dynamics": pe.Linear(A, B),
        "steps": STEPS,
        "noise_cov": E,
        "disturbance_cov": D if D.any() else None,
        "estimate_cov": V if V.any() else None,
        "delay": delay,
        "control_cost": 10 ** rng.uniform(-2, 0),
        "state_cost": pe.Quadratic(weight, target),
        "control_limits": tuple(limits(of_u)),
        "control_rate_limits": tuple(limits(of_move)) if "rate limits" in features else None,
        "constraints": [pe.Bounds(lower, upper, np.eye(n)[limited])],
    }
    return parts, K, of_x, features


def _with_horizon(
    rng: np.random.Generator, parts: dict[str, Any], gain: np.ndarray, features: list[str]
) -> Witnessed:
    horizon = (None, 10, 30)[rng.integers(3)]
    named = "no horizon" if horizon is None else f"horizon {horizon}"
    return Witnessed(pe.Problem(**parts), horizon, gain, (*features, named))


def linear(seed: int) -> Witnessed:
    rng = np.random.default_rng([seed, 0])
    parts, gain, _, features = _parts(rng)
    return _with_horizon(rng, parts, gain, features)


def nonlinear(seed: int) -> Witnessed:
    """A linear one, with terms that vanish to first order at the origin.

    Thirty deviations from it, they change the entries of A − I and of B by about a third.
    """
    import casadi as ca

    rng = np.random.default_rng([seed, 1])
    parts, gain, deviations, features = _parts(rng)
    A, B = parts["dynamics"].A, parts["dynamics"].B
    n, m = B.shape
    x, u = ca.SX.sym("x", n), ca.SX.sym("u", m)
    bend = 0.5 * (1 - ca.cos(x / (30 * deviations))) * rng.choice([-1, 1], n)
    bent = x + 30 * deviations * bend
    effect = 1 + ca.tanh(ca.DM(rng.standard_normal((m, n)) / np.sqrt(n)) @ bend)
    step = x + ca.DM(A - np.eye(n)) @ bent + ca.DM(B) @ (effect * u)
    parts["dynamics"] = pe.Nonlinear(ca.Function("step", [x, u], [step]), n, m)
    return _with_horizon(rng, parts, gain, features)
