"""`truncated_moments` against 120-digit arithmetic."""

from pathlib import Path

import mpmath
import numpy as np
import pytest

import pathep as pe

TABLE = np.loadtxt(Path(__file__).parent / "data/truncated_moments.csv", delimiter=",", skiprows=1)


def exact(mean, var, lower, upper):
    with mpmath.workdps(120):
        mean, deviation = mpmath.mpf(mean), mpmath.sqrt(var)
        a, b = (lower - mean) / deviation, (upper - mean) / deviation
        low, high = (-b, -a) if a > 0 else (a, b)
        mass = mpmath.ncdf(high) - mpmath.ncdf(low)
        move = (mpmath.npdf(a) - mpmath.npdf(b)) / mass
        edge_a, edge_b = (x * mpmath.npdf(x) if mpmath.isfinite(x) else 0 for x in (a, b))
        variance = var * (1 + (edge_a - edge_b) / mass - move**2)
        return float(mpmath.log(mass)), float(mean + deviation * move), float(variance)


def assert_accurate(cases, expected):
    log_mass, mean, variance = pe.truncated_moments(*cases)
    np.testing.assert_allclose(variance, expected[2], rtol=1e-9, atol=0)
    allowed_mass = np.maximum(1e-9 * np.abs(expected[0]), 1e-15)
    allowed_mean = np.maximum(1e-9 * np.sqrt(expected[2]), 4 * np.spacing(np.abs(expected[1])))
    good = (np.abs(log_mass - expected[0]) <= allowed_mass) & (
        np.abs(mean - expected[1]) <= allowed_mean
    )
    assert np.all(good), np.transpose(cases)[~good]
    assert np.all((cases[2] <= mean) & (mean <= cases[3]))


def test_the_table():
    assert len(TABLE) == 104
    assert_accurate(TABLE.T[:4], TABLE.T[4:])


def test_the_table_one_case_at_a_time():
    for row in TABLE:  # each vector then holds a single regime
        assert_accurate(row[:4], row[4:])


def signed_powers(rng, low, high, count):
    return rng.choice([-1, 1], count) * 10 ** rng.uniform(low, high, count)


# Each gives the lower bound and the width, in deviations.
REGIMES = {
    "central": lambda rng, k: (rng.normal(-1, 2, k), rng.exponential(2, k)),
    "wide": lambda rng, k: (-rng.uniform(2, 12, k), rng.uniform(4, 50, k)),
    "tails": lambda rng, k: (signed_powers(rng, 0, 6, k), 10 ** rng.uniform(-3, 2, k)),
    "narrow": lambda rng, k: (signed_powers(rng, -3, 2, k), 10 ** rng.uniform(-9, 0, k)),
    "open": lambda rng, k: (signed_powers(rng, -2, 4, k), np.full(k, np.inf)),
}


@pytest.mark.parametrize("regime", REGIMES)
def test_random_cases(regime):
    rng, count = np.random.default_rng(0), 300
    start, width = REGIMES[regime](rng, count)
    deviation = 10 ** rng.uniform(-6, 6, count)
    mean, sign = deviation * rng.normal(0, 10, count), rng.choice([-1, 1], count)
    lower, upper = np.sort(mean + sign * deviation * np.array([start, start + width]), axis=0)
    cases = np.array([mean, deviation**2, lower, upper])
    assert_accurate(cases, np.transpose([exact(*case) for case in cases.T.tolist()]))


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ((1e6, 1, 0, 1000), (999.999998998999, 1.002003004e-12)),
        ((2, 4, 0, np.inf), (2.57519994187836, 2.51874514310642)),
    ],
)
def test_cases_that_broke_other_libraries(case, expected):
    _, mean, variance = pe.truncated_moments(*case)
    assert mean == pytest.approx(expected[0], rel=1e-13)
    assert variance == pytest.approx(expected[1], rel=1e-9, abs=0)


def test_no_bounds_change_nothing_and_equal_bounds_leave_a_point():
    assert pe.truncated_moments(3, 4, -np.inf, np.inf) == pytest.approx((0, 3, 4), abs=1e-14)
    assert pe.truncated_moments(3, 4, 1, 1) == (-np.inf, 1, 0)


def test_any_magnitudes_give_a_mean_inside_and_no_nan():
    rng, count = np.random.default_rng(1), 200_000
    mean, *ends = (signed_powers(rng, -150, 150, count) for _ in range(3))
    var, (lower, upper) = 10 ** rng.uniform(-300, 300, count), np.sort(ends, axis=0)
    log_mass, new_mean, new_var = pe.truncated_moments(mean, var, lower, upper)
    assert np.all(log_mass <= 1e-15)
    assert np.all((lower <= new_mean) & (new_mean <= upper))
    assert np.all((new_var >= 0) & (new_var <= var * (1 + 1e-9)))


def test_a_subnormal_variance_is_as_good_in_a_wide_vector_as_alone():
    variance = np.full(16, 2.0**-1030)
    log_mass, mean, _ = pe.truncated_moments(0, variance, 0, np.inf)
    np.testing.assert_allclose(log_mass, np.log(0.5))
    np.testing.assert_allclose(mean, 2.0**-515 * np.sqrt(2 / np.pi))


def test_arguments_broadcast():
    mean, upper = np.float32([[0], [1], [2]]), np.arange(1, 9)[::2]
    results = np.array(pe.truncated_moments(mean, 2, [-1], upper))
    assert results.shape == (3, 3, 4)
    for i, j in np.ndindex(3, 4):
        assert results[:, i, j] == pytest.approx(exact(i, 2, -1, int(upper[j])), rel=1e-9, abs=1e-9)
    assert pe.truncated_moments([], 1, 0, 1)[0].shape == (0,)


@pytest.mark.parametrize(
    ("arguments", "error", "name"),
    [
        ((np.nan, 1, 0, 1), ValueError, "mean"),
        ((np.inf, 1, 0, 1), ValueError, "mean"),
        ((0, [1, -1], 0, 1), ValueError, "var"),
        ((0, 0, 0, 1), ValueError, "var"),
        ((0, np.inf, 0, 1), ValueError, "var"),
        ((0, 1, np.nan, 1), ValueError, "lower"),
        ((0, 1, 0, np.nan), ValueError, "upper"),
        ((0, 1, 2, 1), ValueError, "lower"),
        ((0, 1, np.inf, np.inf), ValueError, "lower"),
        (([0, 1], [1, 2, 3], 0, 1), ValueError, "broadcast"),
        (("0", 1, 0, 1), TypeError, "mean"),
        ((0, 1j, 0, 1), TypeError, "var"),
    ],
)
def test_bad_input_is_named(arguments, error, name):
    with pytest.raises(error, match=name):
        pe.truncated_moments(*arguments)
