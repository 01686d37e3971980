//! Logarithms, as `log(x) = e log(2) + 2 atanh((m - 1) / (m + 1))` with `m` within √2 of 1.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::coefficients::LOG;
use super::{horner, rescaled};
use crate::scalar::exact::{decompose, decompose_bits};
use crate::scalar::lanes::Lanes;

/// With `f = m - 1` and `s = f / (2 + f)`, `2 s` is `f - s f`: the largest term is exact.
pub(super) fn log_near_one<'b>(m: Lanes<'b>, terms: &[f64]) -> Lanes<'b> {
    let f = m - 1.0;
    let minus_s = f / (-1.0 - m);
    let z = minus_s * minus_s;
    minus_s.mul_add(horner(z, &rescaled(terms, -1.0, 1.0)).mul_add(z, f), f)
}

/// Replaces the result where `x` is not a positive finite number.
fn with_special_cases<'b>(x: Lanes<'b>, result: Lanes<'b>) -> Lanes<'b> {
    // The difference is far below any logarithm, unless `x` is the greatest float, infinite or NaN.
    let result = result.pick_greater(x - x.format().max());
    result.replace_where(x.eq(0.0), f64::NEG_INFINITY).replace_where(x.lt(0.0), f64::NAN)
}

pub fn log(x: Lanes<'_>) -> Lanes<'_> {
    let (m, e) = decompose(x, FRAC_1_SQRT_2);
    with_special_cases(x, e.mul_add(LN_2, log_near_one(m, LOG.terms(x))))
}

pub fn log2(x: Lanes<'_>) -> Lanes<'_> {
    let (m, e) = decompose(x, FRAC_1_SQRT_2);
    with_special_cases(x, log_near_one(m, LOG.terms(x)).mul_add(LOG2_E, e))
}

/// `log(u)` for the rounded `u = 1 + x`, corrected to first order for that rounding.
pub fn log1p(x: Lanes<'_>) -> Lanes<'_> {
    let u = x + 1.0;
    let (m, e) = decompose_bits(u.bits(), FRAC_1_SQRT_2);
    let correction = (x - (u - 1.0)) / u;
    let result = e.mul_add(LN_2, log_near_one(m, LOG.terms(x)) + correction);
    with_special_cases(u, result) | x.sign_bit().only_where(x.eq(0.0))
}
