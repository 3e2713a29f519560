"""Print the coefficients of the rational function in cpp/math/truncated_gaussian.hpp.

It approximates I2(x) / I1(x) on [0, inf), where Ik(x) is the integral of
t^k exp(-x t - t^2 / 2) over t > 0. The fit is least squares in the relative error,
linearised about the last denominator (Sanathanan and Koerner's iteration).
"""

import mpmath as mp

DEGREE = 9  # of the denominator; the numerator's is one less
NODES = 160


def tail_ratio(x: mp.mpf) -> mp.mpf:
    i0 = mp.sqrt(mp.pi / 2) * mp.exp(x * x / 2) * mp.erfc(x / mp.sqrt(2))
    i1 = 1 - x * i0
    return (i0 - x * i1) / i1


def chebyshev_on_half_line(count: int) -> list[mp.mpf]:
    return [4 * mp.tan(mp.pi * (i + 0.5) / (2 * count)) ** 2 for i in range(count)]


def main() -> None:
    mp.mp.dps = 120
    nodes = chebyshev_on_half_line(NODES)
    values = [tail_ratio(x) for x in nodes]
    scales = [(x + 3) ** DEGREE for x in nodes]
    for _ in range(6):
        # The leading terms are fixed at 2 x^(DEGREE-1) / x^DEGREE, the exact limit.
        rows, right = [], []
        for x, y, scale in zip(nodes, values, scales, strict=True):
            row = [x**k / y for k in range(DEGREE - 1)] + [-(x**k) for k in range(DEGREE)]
            rows.append([entry / scale for entry in row])
            right.append((x**DEGREE - 2 * x ** (DEGREE - 1) / y) / scale)
        solution = list(mp.lu_solve(mp.matrix(rows), mp.matrix(right)))
        numerator, denominator = [*solution[: DEGREE - 1], 2], [*solution[DEGREE - 1 :], 1]
        scales = [mp.polyval(denominator[::-1], x) for x in nodes]
    error = max(
        abs(mp.polyval(numerator[::-1], x) / mp.polyval(denominator[::-1], x) / tail_ratio(x) - 1)
        for x in chebyshev_on_half_line(7 * NODES)
    )
    print("numerator", [float(c) for c in numerator])
    print("denominator", [float(c) for c in denominator])
    print("largest relative error", float(error))


if __name__ == "__main__":
    main()
