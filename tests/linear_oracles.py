"""Answers that share no code with the package: LQR, and EP on one dense Gaussian."""

import numpy as np
from bench.problems import random_definite, random_plant
from scipy.special import log_ndtr

import pathep as pe


def at(series, step, dimensions):
    return series[step] if series.ndim > dimensions else series


def varying_problem(seed, states, *, steps=12, bounded=True):
    """A problem in which all that can vary in time does, with its start and its temperature."""
    rng = np.random.default_rng([seed, states])
    m, temperature = int(rng.integers(1, states + 1)), rng.uniform(0.3, 2)
    plants = [random_plant(rng, states, m, rng.uniform(0.8, 1.1)) for _ in range(steps)]
    A, B = np.array([p.A for p in plants]), np.array([p.B for p in plants])
    offset = 0.05 * rng.standard_normal((steps, states))
    R = np.array([random_definite(rng, m) for _ in range(steps)])
    x0 = 0.3 * rng.standard_normal(states)
    constraints = []
    if bounded:
        path = [x0]
        for k in range(steps):
            path.append(A[k] @ path[-1] + B[k] @ rng.standard_normal(m) + offset[k])
        rows = rng.standard_normal((steps, min(states, 2), states))
        centre = np.einsum("kij,kj->ki", rows, path[1:])
        below, above = rng.uniform(0.3, 1.5, (2, *centre.shape))
        above[rng.random(centre.shape) < 0.2] = np.inf
        constraints = [pe.Bounds(centre - below, centre + above, rows)]

    def cost(*lead):
        weights = np.array([random_definite(rng, states) for _ in range(int(np.prod(lead)))])
        target, linear = 0.5 * rng.standard_normal((2, *lead, states))
        return pe.Quadratic(0.3 * weights.reshape(*lead, states, states), target, linear)

    problem = pe.Problem(
        pe.Linear(A, B, offset),
        steps=steps,
        noise_cov=temperature * np.linalg.inv(R),
        control_cost=R,
        constraints=constraints,
        state_cost=cost(steps),
        end_cost=cost(),
    )
    return problem, x0, temperature


def _gradient_at_zero(cost, step):
    return at(cost.linear, step, 1) - at(cost.weight, step, 2) @ at(cost.target, step, 1)


def cost_of(cost, z, step=0):
    if cost is None:
        return 0.0
    error = z - at(cost.target, step, 1)
    return error @ at(cost.weight, step, 2) @ error / 2 + at(cost.linear, step, 1) @ z


def lqr(problem):
    """The gains K and feedforward terms k of the best law, u = K x + k, by Riccati's recursion."""
    plant, laws = problem.dynamics, []
    S, s = problem.end_cost.weight, _gradient_at_zero(problem.end_cost, 0)
    for t in reversed(range(problem.steps)):
        A, B, offset = at(plant.A, t, 2), at(plant.B, t, 2), at(plant.offset, t, 1)
        S = S + at(problem.state_cost.weight, t, 2)
        s = s + _gradient_at_zero(problem.state_cost, t) + S @ offset
        curvature = at(problem.control_cost.weight, t, 2) + B.T @ S @ B
        K = -np.linalg.solve(curvature, B.T @ S @ A)
        k = -np.linalg.solve(curvature, B.T @ s + _gradient_at_zero(problem.control_cost, t))
        S, s = A.T @ S @ (A + B @ K), A.T @ (s + S @ B @ k)
        laws.append((K, k))
    gains, feedforward = zip(*reversed(laws), strict=True)
    return np.array(gains), np.array(feedforward)


def _tilted(mean, variance, lower, upper):
    """The textbook moments, which are good enough away from the far tails."""
    deviation = np.sqrt(variance)
    a, b = np.clip([(lower - mean) / deviation, (upper - mean) / deviation], -40, 40)
    low, high = (a, b) if a + b < 0 else (-b, -a)
    log_mass = log_ndtr(high) + np.log1p(-np.exp(log_ndtr(low) - log_ndtr(high)))
    at_a, at_b = np.exp(-np.square([a, b]) / 2 - log_mass) / np.sqrt(2 * np.pi)
    move = at_a - at_b
    return log_mass, mean + deviation * move, variance * (1 + a * at_a - b * at_b - move**2)


def dense_ep(problem, x0, temperature):
    """EP over the vector of all the noises: (controls, mean, covariances, log evidence)."""
    plant, T, n, m = problem.dynamics, problem.steps, problem.states, problem.controls
    maps, drifts = [np.zeros((n, T * m))], [x0]  # x[t] = maps[t] @ e + drifts[t]
    precision, shift, log_scale, sites = np.zeros((T * m, T * m)), np.zeros(T * m), 0.0, []
    for t in range(T):
        own = slice(t * m, (t + 1) * m)
        maps.append(at(plant.A, t, 2) @ maps[-1])
        maps[-1][:, own] += at(plant.B, t, 2)
        drifts.append(at(plant.A, t, 2) @ drifts[-1] + at(plant.offset, t, 1))
        precision[own, own] += np.linalg.inv(at(problem.noise_cov, t, 2))
        log_scale -= np.linalg.slogdet(at(problem.noise_cov, t, 2))[1] / 2
        M, d = maps[-1], drifts[-1]
        for cost in filter(None, [problem.state_cost, problem.end_cost if t == T - 1 else None]):
            W = at(cost.weight, t, 2)
            precision += M.T @ W @ M / temperature
            shift -= M.T @ (W @ d + _gradient_at_zero(cost, t)) / temperature
            log_scale -= cost_of(cost, d, t) / temperature
        for bounds in problem.constraints:
            parts = at(bounds.matrix, t, 2), at(bounds.lower, t, 1), at(bounds.upper, t, 1)
            rows = zip(*parts, strict=True)
            sites += [(c @ M, low - c @ d, high - c @ d) for c, low, high in rows if (c @ M).any()]

    rows = np.array([site[0] for site in sites]).reshape(-1, T * m)
    tau, nu, site_logs = np.zeros((3, len(sites)))
    for _ in range(500):
        cov = np.linalg.inv(precision + rows.T * tau @ rows)
        mean, change = cov @ (shift + rows.T @ nu), 0.0
        for i, (row, lower, upper) in enumerate(sites):
            cross = cov @ row
            variance, centre = row @ cross, row @ mean
            cavity_variance = 1 / (1 / variance - tau[i])
            cavity_mean = cavity_variance * (centre / variance - nu[i])
            log_mass, new_centre, new_variance = _tilted(cavity_mean, cavity_variance, lower, upper)
            tau[i] = 1 / new_variance - 1 / cavity_variance
            nu[i] = new_centre / new_variance - cavity_mean / cavity_variance
            squares = cavity_mean**2 / cavity_variance - new_centre**2 / new_variance
            site_logs[i] = log_mass + (np.log(cavity_variance / new_variance) + squares) / 2
            mean = mean + cross * (new_centre - centre) / variance
            cov = cov + np.outer(cross, cross) * (new_variance - variance) / variance**2
            moved = abs(new_centre - centre) / np.sqrt(variance)
            change = max(change, moved, abs(new_variance / variance - 1))
        if change < 1e-10:
            break
    else:
        raise AssertionError("the dense EP did not converge")
    log_volume = (np.linalg.slogdet(cov)[1] + mean @ (shift + rows.T @ nu)) / 2
    maps = np.array(maps)
    return (
        mean.reshape(T, m),
        maps @ mean + drifts,
        maps @ cov @ maps.swapaxes(1, 2),
        log_scale + log_volume + site_logs.sum(),
    )
