//! The functions built on `exp(x) = 2^n exp(r)`, where `|r| <= ln(2) / 2`.

use std::f64::consts::{LN_2, LOG2_E};

use super::coefficients::{ERF, EXP, EXP_PRECISE, EXP2, EXPM1};
use super::{horner, ln2_parts, rescaled};
use crate::scalar::exact::{power_of_two, rounder, scale, with_exponent_field};
use crate::scalar::lanes::Lanes;

/// The whole number `n` nearest to `x * factor`, and a float whose low bits hold `n + bias`.
pub(super) fn nearest(x: Lanes<'_>, factor: f64, bias: i32) -> (Lanes<'_>, Lanes<'_>) {
    let offset = rounder(x) + f64::from(bias);
    let biased = if factor == 1.0 { x + offset } else { x.mul_add(factor, offset) };
    (biased - offset, biased)
}

/// `r`, and `n` as [`nearest`] biases it.
fn reduce(x: Lanes<'_>, bias: i32) -> (Lanes<'_>, Lanes<'_>) {
    let (n, biased) = nearest(x, LOG2_E, bias);
    let (high, low) = ln2_parts(x);
    (n.mul_add(-low, n.mul_add(-high, x)), biased)
}

/// Clamps to where [`scale`] gives zero and infinity. `unit` is the argument that doubles.
pub(super) fn clamp_exponent(x: Lanes<'_>, unit: f64) -> Lanes<'_> {
    let bias = f64::from(x.format().bias);
    x.at_least(-2.0 * bias * unit).at_most((bias + 2.0) * unit)
}

pub fn exp(x: Lanes<'_>) -> Lanes<'_> {
    const HEADROOM: i32 = 64;
    // Far from overflow, one factor reaches down to the subnormals. The bits are the same.
    if x.float_bounds().1 <= 40.0 {
        let (bias, down) = (x.format().bias + HEADROOM, power_of_two(-HEADROOM));
        let (r, biased) = reduce(x.at_least(-f64::from(bias) * LN_2), bias);
        let terms = rescaled(EXP.terms(r), down, 1.0);
        return horner(r, &terms).mul_add(r, down) * with_exponent_field(biased.bits());
    }
    let (r, biased) = reduce(clamp_exponent(x, LN_2), 2 * x.format().bias);
    scale(EXP.at(r).mul_add(r, 1.0), biased)
}

pub fn exp2(x: Lanes<'_>) -> Lanes<'_> {
    let x = clamp_exponent(x, 1.0);
    let (n, biased) = nearest(x, 1.0, 2 * x.format().bias);
    let r = x - n;
    scale(EXP2.at(r).mul_add(r, 1.0), biased)
}

/// `e / (e + 1)` for `e = exp(x)`. Both are scaled up so that only the division can underflow.
pub fn logistic(x: Lanes<'_>) -> Lanes<'_> {
    const HEADROOM: i32 = 60;
    let bias = x.format().bias + HEADROOM;
    let (r, biased) = reduce(x.at_least(-f64::from(bias) * LN_2).at_most(40.0), bias);
    let e = EXP_PRECISE.at(r).mul_add(r, 1.0) * with_exponent_field(biased.bits());
    e / (e + power_of_two(HEADROOM))
}

/// `expm1(k r) / k`, for a power of two `k`.
fn expm1_near_zero(r: Lanes<'_>, k: f64) -> Lanes<'_> {
    horner(r, &rescaled(EXPM1.terms(r), k, k)).mul_add(r * r, r)
}

pub fn expm1(x: Lanes<'_>) -> Lanes<'_> {
    let bias = x.format().bias;
    let (r, biased) = reduce(x.at_least(-40.0).at_most(f64::from(bias + 2) * LN_2 - 0.5), bias - 1);
    // 2^n itself may overflow though the result does not.
    let half = with_exponent_field(biased.bits());
    let result = half.mul_add(expm1_near_zero(r, 1.0), half - 0.5) * 2.0;
    x.abs().lt(power_of_two(-60)).select(x, result)
}

/// `expm1(k x) / k`, for a function that flattens out as fast as the error of a one-part
/// reduction grows.
fn rough_expm1(x: Lanes<'_>, k: f64) -> Lanes<'_> {
    let (n, biased) = nearest(x, k * LOG2_E, x.format().bias);
    let near_zero = expm1_near_zero(n.mul_add(-LN_2 / k, x), k);
    let power = with_exponent_field(biased.bits());
    power.mul_add(near_zero, power.mul_add(k.recip(), -k.recip()))
}

/// `h / (h + 1)` for `h = expm1(2 |x|) / 2`.
pub fn tanh(x: Lanes<'_>) -> Lanes<'_> {
    let h = rough_expm1(x.abs().at_most(x.by_width(10.0, 20.0)), 2.0);
    (h / (h + 1.0)) | x.sign_bit()
}

/// `1 - exp(-u)`, where `u = -log(erfc |x|)` is smooth enough for one polynomial.
pub fn erf(x: Lanes<'_>) -> Lanes<'_> {
    let magnitude = x.abs().at_most(x.by_width(4.0, 6.0));
    rough_expm1(ERF.at(magnitude).mul_add(magnitude, magnitude), -1.0) | x.sign_bit()
}
