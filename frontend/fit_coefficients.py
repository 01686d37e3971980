"""Prints src/math/coefficients.rs. Needs mpmath.

Each polynomial interpolates at Chebyshev nodes, and has the least degree at which its relative
error is under half a unit in the last place. `src/math/special.rs` says how each is used.
"""

from collections.abc import Callable

import mpmath as mp

mp.mp.dps = 60
Function = Callable[[mp.mpf], mp.mpf]
DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)
# In f32 these functions would be over 3 ULP out, so they are computed in f64.
F64_ALONE = {"LGAMMA", "DIGAMMA", "I1E_NEAR", "I1E_FAR"}


def fit(function: Function, low: float, high: float, bits: int) -> list[mp.mpf]:
    points = [low + (high - low) * (mp.mpf(i) + 0.37) / 200 for i in range(200)]
    values = [function(point) for point in points]
    for terms in range(4, 40):
        coefficients = mp.chebyfit(function, [low, high], terms)
        errors = (
            abs(mp.polyval(coefficients, p) / v - 1) for p, v in zip(points, values, strict=True)
        )
        if max(errors) < mp.mpf(2) ** -bits:
            return list(coefficients)
    raise ValueError("no fit")


def folded(
    function: Function, center: float, low: float, high: float
) -> tuple[Function, float, float]:
    """As a function of (x - center) / (x + center), which moves its singularities away."""
    return (
        lambda t: function(center * (1 + t) / (1 - t)),
        (low - center) / (low + center),
        (high - center) / (high + center),
    )


def erf_inv_over_x(w: mp.mpf) -> mp.mpf:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def i0e(x: mp.mpf) -> mp.mpf:
    return mp.besseli(0, x) * mp.exp(-x)


def i1e(x: mp.mpf) -> mp.mpf:
    return mp.besseli(1, x) * mp.exp(-x)


def tables(bits: int) -> dict[str, tuple[Function, float, float]]:
    single = bits < 32
    return {
        "ERFC": folded(
            lambda x: mp.erfc(x) * mp.exp(x * x) * (1 + 2 * x), 3, 0, 10.5 if single else 28
        ),
        "ERF_INV_CENTER": (lambda t: erf_inv_over_x(t + 2.5), -2.5, 2.5),
        "ERF_INV_TAIL": folded(
            lambda root: erf_inv_over_x(root * root) / root, 3.5, 2.2, 4.1 if single else 6.1
        ),
        "LGAMMA": folded(lambda x: mp.loggamma(x) / ((x - 1) * (x - 2)), 3, 1, 8),
        "DIGAMMA": folded(lambda x: mp.digamma(x) / (x - DIGAMMA_ROOT), 3, 1, 8),
        "I0E_NEAR": folded(i0e, 6, 0, 8),
        "I0E_FAR": (lambda t: i0e(16 / (t + 1)) * mp.sqrt(16 / (t + 1)), -1, 1),
        "I1E_NEAR": folded(lambda x: i1e(x) / x * (1 + x), 6, 0, 8),
        "I1E_FAR": (lambda t: i1e(16 / (t + 1)) * mp.sqrt(16 / (t + 1)), -1, 1),
    }


def rows(name: str, bits: int, digits: int, indent: int) -> str:
    words = [repr(float(mp.nstr(c, digits))) for c in fit(*tables(bits)[name], bits)]
    lines = (", ".join(words[i : i + 3]) for i in range(0, len(words), 3))
    return "".join(f"{' ' * indent}{line},\n" for line in lines)


def main() -> None:
    print(
        "//! Polynomials for f32 and for f64, or for f64 alone,"
        " as `fit_coefficients.py` prints them."
    )
    for name in tables(53):
        if name in F64_ALONE:
            print(f"\n#[rustfmt::skip]\npub const {name}: &[f64] = &[\n{rows(name, 53, 17, 4)}];")
            continue
        print(f"\n#[rustfmt::skip]\npub const {name}: [&[f64]; 2] = [")
        for bits, digits in (24, 9), (53, 17):
            print(f"    &[\n{rows(name, bits, digits, 8)}    ],")
        print("];")


if __name__ == "__main__":
    main()
