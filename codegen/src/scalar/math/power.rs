//! Powers and cube roots.
//!
//! An error in `y log(x)` is magnified by up to 700, so `pow` works in more precision than it
//! returns: f64 for f32, and pairs of f64 for f64.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::coefficients::{CBRT, POW_F32_EXP2, POW_F32_LOG, POW_F64_EXP, POW_F64_LOG};
use super::exponential::{clamp_exponent, nearest};
use super::logarithm::log_near_one;
use super::{horner, ln2_parts};
use crate::kernel::Ty;
use crate::scalar::exact::{
    compose, decompose, ordered_sum, power_of_two, scale, two_product, with_exponent_field,
};
use crate::scalar::lanes::Lanes;

/// A value and a correction in about its last place.
type Pair<'b> = (Lanes<'b>, Lanes<'b>);

/// The special cases are those of IEEE 754 and C.
pub fn pow<'b>(x: Lanes<'b>, y: Lanes<'b>) -> Lanes<'b> {
    let base = x.abs();
    let (m, e) = decompose(base, FRAC_1_SQRT_2);
    // Any base but 1 has overflowed or underflowed by then.
    let exponent = y.at_least(-power_of_two(70)).at_most(power_of_two(70));
    let ordinary =
        if x.ty() == Ty::F32 { pow_f32(m, e, exponent) } else { pow_f64(m, e, exponent) };

    let (is_zero, is_infinite) = (base.eq(0.0), base.eq(f64::INFINITY));
    let extreme = x.splat(f64::INFINITY).only_where(is_zero ^ y.gt(0.0));
    let is_whole = |y: Lanes<'b>| y.truncate().eq(y);
    let is_undefined = x.lt(0.0).and_not(is_whole(y) | is_infinite) | x.unordered(y);
    let sign = x.sign_bit().only_where(is_whole(y).and_not(is_whole(y * 0.5)));
    (ordinary.replace_where(is_zero | is_infinite, extreme) | sign)
        .replace_where(is_undefined, f64::NAN)
        .replace_where(y.eq(0.0) | x.eq(1.0), 1.0)
}

fn pow_f32<'b>(m: Lanes<'b>, e: Lanes<'b>, y: Lanes<'b>) -> Lanes<'b> {
    let [m, e, y] = [m, e, y].map(|x| x.resize(Ty::F64));
    let product = y * log_near_one(m, POW_F32_LOG).mul_add(LOG2_E, e);
    let product = product.at_least(-200.0).at_most(200.0);
    let (n, biased) = nearest(product, 1.0, m.format().bias);
    let r = product - n;
    (horner(r, POW_F32_EXP2).mul_add(r, 1.0) * with_exponent_field(biased.bits())).resize(Ty::F32)
}

fn pow_f64<'b>(m: Lanes<'b>, e: Lanes<'b>, y: Lanes<'b>) -> Lanes<'b> {
    let (log, log_error) = log_pair(m, e);
    let (product, error) = two_product(y, log);
    let clamped = clamp_exponent(product, LN_2);
    let error = y.mul_add(log_error, error).only_where(clamped.eq(product));

    let (n, biased) = nearest(clamped, LOG2_E, 2 * m.format().bias);
    let (high, low) = ln2_parts(m);
    let (r, r_error) = ordered_sum(n.mul_add(-high, clamped), n.mul_add(-low, error));
    let (linear, linear_error) = ordered_sum(r.splat(1.0), r);
    let (square, square_error) = two_product(r, r * 0.5);
    let (sum, sum_error) = ordered_sum(linear, square);
    let errors = r_error.mul_add(sum, linear_error + square_error + sum_error);
    scale(sum + horner(r, POW_F64_EXP).mul_add(r * r * r, errors), biased)
}

/// `log(m * 2^e)` to about 69 bits.
fn log_pair<'b>(m: Lanes<'b>, e: Lanes<'b>) -> Pair<'b> {
    let f = m - 1.0;
    let (divisor, divisor_error) = ordered_sum(f.splat(2.0), f);
    let quotient = f / divisor;
    let (back, back_error) = two_product(quotient, divisor);
    let s = (quotient, (f - back - back_error - quotient * divisor_error) / divisor);
    let z = multiply(s, s);
    let tail = (horner(z.0, POW_F64_LOG), m.splat(0.0));
    let leading = [(0.4, -2.2204460492503132e-17), (2.0 / 3.0, 3.700743415417188e-17), (2.0, 0.0)];
    let series = leading
        .into_iter()
        .fold(tail, |sum, (term, error)| add((m.splat(term), m.splat(error)), multiply(sum, z)));
    let (high, low) = ln2_parts(m);
    let (sum, error) = add((e * high, e * low), multiply(series, s));
    ordered_sum(sum, error)
}

fn add<'b>(large: Pair<'b>, small: Pair<'b>) -> Pair<'b> {
    let (sum, error) = ordered_sum(large.0, small.0);
    (sum, error + small.1 + large.1)
}

fn multiply<'b>(a: Pair<'b>, b: Pair<'b>) -> Pair<'b> {
    let (product, error) = two_product(a.0, b.0);
    (product, a.0.mul_add(b.1, a.1.mul_add(b.0, error)))
}

/// Newton's iteration on a significand between 1 and 8.
pub fn cbrt(x: Lanes<'_>) -> Lanes<'_> {
    let magnitude = x.abs();
    let (m, e) = decompose(magnitude, 1.0);
    let third = ((e + 0.5) * (1.0 / 3.0)).floor();
    let m = m * with_exponent_field(nearest(third.mul_add(-3.0, e), 1.0, x.format().bias).1.bits());
    let steps = 0..x.by_width(2, 3);
    let root = steps.fold(horner(m, CBRT), |y, _| (m / (y * y) - y).mul_add(1.0 / 3.0, y));
    (magnitude.gt(0.0) & magnitude.lt(f64::INFINITY)).select(compose(root, third) | x.sign_bit(), x)
}
