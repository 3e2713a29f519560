"""Fits the single-precision polynomials of cpp/math/simd_functions.hpp, and prints their errors."""

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx, ndtri_exp


def show(name, argument, values, degree, relative):
    weights = 1 / values if relative else np.ones_like(values)
    fit = Chebyshev.fit(argument, values, degree, w=weights).convert(kind=Polynomial)
    single = fit.coef[::-1].astype(np.float32)
    error = (np.polyval(single, argument.astype(np.float32)) - values) * weights
    print(f"{name}: error {np.abs(error).max():.1e}")
    print("   ", ", ".join(f"{coefficient:.9g}F" for coefficient in single))


def nodes(lower, upper):
    return lower + (upper - lower) * (1 + np.cos(np.linspace(0, np.pi, 400))) / 2


if __name__ == "__main__":
    t = nodes(1 / (1 + 0.3 * 9), 1)
    show("upper_tail", t, erfcx((1 / t - 1) / 0.3 / np.sqrt(2)) / 2 / t, 7, True)
    t = nodes(1 / 11.5, 1 / 3.17)
    s = 1 / t - 2
    show("upper_quantile", t - 0.2, s + ndtri_exp(-s * s / 2), 7, False)
    f = nodes(np.sqrt(0.5) - 1, np.sqrt(2) - 1)
    show("log", f, np.log1p(f) / f, 7, True)
    r = nodes(-0.5, 0.5)
    show("exp2", r, 2**r, 5, True)
    y = nodes(1e-9, 0.25)
    show("sine", y, np.sin(np.pi * np.sqrt(y)) / np.sqrt(y), 3, True)
    show("cosine", y, np.cos(np.pi * np.sqrt(y)), 4, False)
