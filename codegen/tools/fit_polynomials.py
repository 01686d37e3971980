"""Fits the polynomials of the math functions and prints src/scalar/math/coefficients.rs.

    uv run --with mpmath codegen/tools/fit_polynomials.py | rustfmt

Each is a minimax fit by Remez's exchange on a grid. The coefficients are rounded to their type one
at a time, lowest first, and the rest are fitted again to make up for it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

from mpmath import mp, mpf

mp.dps = 90
GRID = 800
SINGLE, DOUBLE = 24, 53

Function = Callable[[mpf], mpf]


@dataclass(frozen=True)
class Target:
    """P approximates `value`, and `weight` turns its error into the function's relative error."""

    formula: str
    low: mpf
    high: mpf
    value: Function
    weight: Function


@dataclass(frozen=True)
class Fit:
    target: Target
    terms: int
    precision: int


def peaks(errors: list[mpf], level: mpf, count: int) -> list[int]:
    """The positions of `count` extremes of alternating sign, the largest among them."""
    large = (i for i, error in enumerate(errors) if abs(error) >= level * 0.999)
    runs = groupby(large, key=lambda i: errors[i] > 0)
    found = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(found) > count:
        found.pop(0 if abs(errors[found[0]]) < abs(errors[found[-1]]) else -1)
    return found


def remez(xs: list[mpf], values: list[mpf], weights: list[mpf], terms: int) -> list[mpf]:
    nodes = [(2 * i + 1) * len(xs) // (2 * terms + 3) for i in range(terms + 1)]
    for _ in range(60):
        rows = [
            [xs[i] ** power for power in range(terms)] + [(-1) ** row / weights[i]]
            for row, i in enumerate(nodes)
        ]
        *solution, level = mp.lu_solve(mp.matrix(rows), mp.matrix([values[i] for i in nodes]))
        errors = residuals(xs, values, weights, solution)
        if max(map(abs, errors)) < abs(level) * 1.01:
            return list(solution)
        nodes = peaks(errors, abs(level), terms + 1)
    raise ArithmeticError("the exchange does not converge")


def residuals(xs: list[mpf], values: list[mpf], weights: list[mpf], p: list[mpf]) -> list[mpf]:
    points = zip(xs, values, weights, strict=True)
    return [(value - mp.polyval(p[::-1], x)) * weight for x, value, weight in points]


def solve(fit: Fit) -> tuple[list[mpf], mpf]:
    """The rounded coefficients, lowest first, and their largest weighted error."""
    target = fit.target
    steps = [(1 - mp.cospi((i + mpf(0.5)) / GRID)) / 2 for i in range(GRID)]
    xs = [target.low + (target.high - target.low) * step for step in steps]
    values = [target.value(x) for x in xs]
    weights = [abs(target.weight(x)) for x in xs]
    coefficients: list[mpf] = []
    for remaining in range(fit.terms, 0, -1):
        lowest = remez(xs, values, weights, remaining)[0]
        with mp.workprec(fit.precision):
            coefficients.append(+lowest)
        values = [(value - coefficients[-1]) / x for x, value in zip(xs, values, strict=True)]
        weights = [weight * abs(x) for x, weight in zip(xs, weights, strict=True)]
    return coefficients, max(map(abs, residuals(xs, values, weights, [mpf(0)])))


def odd(formula: str, f: Function, high: mpf, leading: int = 1) -> Target:
    """For f(x) = (the first `leading` terms of its series) + x z^leading P(z), where z = x^2."""
    series = mp.taylor(f, 0, 2 * leading - 1)[::-1]

    def scale(z: mpf) -> mpf:
        return mp.sqrt(z) * z**leading

    return Target(
        formula,
        mpf(0),
        high**2,
        lambda z: (f(mp.sqrt(z)) - mp.polyval(series, mp.sqrt(z))) / scale(z),
        lambda z: scale(z) / f(mp.sqrt(z)),
    )


def near_zero(formula: str, f: Function, bound: mpf, leading: int) -> Target:
    """For f(r) = (the first `leading` terms of its series) + r^leading P(r)."""
    series = mp.taylor(f, 0, leading - 1)[::-1]
    return Target(
        formula,
        -bound,
        bound,
        lambda r: (f(r) - mp.polyval(series, r)) / r**leading,
        lambda r: r**leading / f(r),
    )


def erf_target(high: int, floor: float) -> Target:
    """The floor keeps the exponent roughly right where erf rounds to 1."""
    return Target(
        "erf(x) = 1 - exp(-x - x P(x))",
        mpf(0),
        mpf(high),
        lambda x: -mp.log(mp.erfc(x)) / x - 1,
        lambda x: x * max(mp.erfc(x), floor) / mp.erf(x),
    )


# The margins allow for rounding in the choice of the multiple that a reduction subtracts.
HALF_LN2 = mp.ln2 / 2 * 1.001
QUARTER_PI = mp.pi / 4 * 1.006
LOG_RATIO = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1) * 1.0001

EXP = near_zero("exp(r) = 1 + r P(r)", mp.exp, HALF_LN2, 1)
EXP2 = near_zero("2^r = 1 + r P(r)", lambda r: 2**r, mpf(0.5), 1)
EXPM1 = near_zero("expm1(r) = r + r^2 P(r)", mp.expm1, HALF_LN2, 2)
EXP_TAIL = near_zero("exp(r) = 1 + r + r^2/2 + r^3 P(r)", mp.exp, HALF_LN2, 3)
LOG = odd("2 atanh(s) = 2 s + s z P(z)", lambda s: 2 * mp.atanh(s), LOG_RATIO)
LOG_TAIL = odd(
    "2 atanh(s) = s (2 + 2/3 z + 2/5 z^2 + z^3 P(z))", lambda s: 2 * mp.atanh(s), LOG_RATIO, 3
)
SIN = odd("sin(r) = r + r z P(z)", mp.sin, QUARTER_PI)
COS = Target(
    "cos(r) = 1 + z P(z)",
    mpf(0),
    QUARTER_PI**2,
    lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
    lambda z: z / mp.cos(mp.sqrt(z)),
)
ATAN = odd("atan(t) = t + t z P(z)", mp.atan, mpf(1))
CBRT = Target("cbrt(m) = P(m) from 1 to 8", mpf(1), mpf(8), mp.cbrt, lambda m: 1 / mp.cbrt(m))

PAIRS = {
    "EXP": (Fit(EXP, 5, SINGLE), Fit(EXP, 11, DOUBLE)),
    "EXP_PRECISE": (Fit(EXP, 6, SINGLE), Fit(EXP, 11, DOUBLE)),
    "EXP2": (Fit(EXP2, 5, SINGLE), Fit(EXP2, 11, DOUBLE)),
    "EXPM1": (Fit(EXPM1, 5, SINGLE), Fit(EXPM1, 11, DOUBLE)),
    "ERF": (Fit(erf_target(4, 1e-7), 9, SINGLE), Fit(erf_target(6, 1e-16), 24, DOUBLE)),
    "LOG": (Fit(LOG, 3, SINGLE), Fit(LOG, 7, DOUBLE)),
    "SIN": (Fit(SIN, 3, SINGLE), Fit(SIN, 6, DOUBLE)),
    "COS": (Fit(COS, 4, SINGLE), Fit(COS, 7, DOUBLE)),
    "ATAN": (Fit(ATAN, 8, SINGLE), Fit(ATAN, 20, DOUBLE)),
}
SINGLES = {
    "CBRT": Fit(CBRT, 5, SINGLE),
    "POW_F32_LOG": Fit(LOG, 5, DOUBLE),
    "POW_F32_EXP2": Fit(EXP2, 8, DOUBLE),
    "POW_F64_LOG": Fit(LOG_TAIL, 7, DOUBLE),
    "POW_F64_EXP": Fit(EXP_TAIL, 10, DOUBLE),
}


def render(fit: Fit) -> tuple[str, str]:
    coefficients, error = solve(fit)
    listed = ", ".join(repr(float(c)) for c in coefficients)
    return f"&[{listed}]", f"2^{float(mp.log(error, 2)):.1f}"


def main() -> None:
    print("//! Minimax polynomials, lowest coefficient first, from `tools/fit_polynomials.py`.")
    print("//! z is the square of the argument. Errors are the function's, relative, before")
    print("//! any rounding in the evaluation.\n")
    print("#![allow(clippy::approx_constant)]\n\nuse super::Polynomial;")
    for name, (single, double) in PAIRS.items():
        (f32, f32_error), (f64, f64_error) = render(single), render(double)
        print(f"\n/// {single.target.formula}, within {f32_error} and {f64_error}.")
        print(f"pub const {name}: Polynomial = Polynomial {{ f32: {f32}, f64: {f64} }};")
    for name, fit in SINGLES.items():
        listed, error = render(fit)
        print(f"\n/// {fit.target.formula}, within {error}.")
        print(f"pub const {name}: &[f64] = {listed};")


if __name__ == "__main__":
    main()
