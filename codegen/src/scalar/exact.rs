//! Floating-point arithmetic that loses nothing: taking floats apart, sums and products with their
//! rounding errors, and the two ops that IEEE 754 defines exactly but a processor may lack.

use super::lanes::Lanes;
use crate::kernel::{Cast, Ty};

pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// Adding this rounds a small float to a whole number, and leaves that in the sum's low bits.
pub fn rounder(like: Lanes<'_>) -> f64 {
    1.5 * power_of_two(like.format().mantissa_bits as i32)
}

/// The float whose exponent field is the low bits of an integer.
pub fn with_exponent_field(field: Lanes<'_>) -> Lanes<'_> {
    (field << i64::from(field.format().mantissa_bits)).as_float()
}

/// Splits a positive finite `x` into `m * 2^e` with `m` in `low..2 * low`. `e` is a float too.
pub fn decompose(x: Lanes<'_>, low: f64) -> (Lanes<'_>, Lanes<'_>) {
    let places = x.format().mantissa_bits;
    // A subnormal gets an exponent field that is zero or negative.
    let normalized = (x * power_of_two(places as i32)).bits() - (i64::from(places) << places);
    let bits = x.lt(power_of_two(x.format().min_exponent())).select(normalized, x.bits());
    decompose_bits(bits, low)
}

/// As [`decompose`], for the bits of a normal number.
pub fn decompose_bits(bits: Lanes<'_>, low: f64) -> (Lanes<'_>, Lanes<'_>) {
    let (ty, places) = (bits.as_float().ty(), i64::from(bits.format().mantissa_bits));
    let low = bits.float_of(ty, low).bits();
    let offset = bits - low;
    let exponent = match ty {
        Ty::F32 => offset.shift_right_signed(places),
        _ => (offset >> 32).low_half().shift_right_signed(places - 32),
    };
    (((offset & ((1 << places) - 1)) + low).as_float(), exponent.cast(Cast::SignedToFloat, ty))
}

/// `m * 2^e`, rounded once, for `m` near 1 and any whole `e`.
pub fn compose<'b>(m: Lanes<'b>, e: Lanes<'b>) -> Lanes<'b> {
    let limit = f64::from(2 * m.format().bias);
    scale(m, e.at_least(-limit).at_most(limit) + (rounder(m) + limit))
}

/// `m * 2^e`, where the low bits of `biased` hold `e` plus twice the bias. Two factors reach
/// subnormals and overflow with one rounding, and both are zero at the lower end.
pub fn scale<'b>(m: Lanes<'b>, biased: Lanes<'b>) -> Lanes<'b> {
    let half = biased.bits() >> 1;
    m * with_exponent_field(half) * with_exponent_field(biased.bits() - half)
}

/// The rounded sum and its error.
pub fn two_sum<'b>(a: Lanes<'b>, b: Lanes<'b>) -> (Lanes<'b>, Lanes<'b>) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// As [`two_sum`], where `large` is zero or has an exponent no less than that of `small`.
pub fn ordered_sum<'b>(large: Lanes<'b>, small: Lanes<'b>) -> (Lanes<'b>, Lanes<'b>) {
    let sum = large + small;
    (sum, (large - sum) + small)
}

/// The rounded product and its error, far from overflow and underflow.
pub fn two_product<'b>(a: Lanes<'b>, b: Lanes<'b>) -> (Lanes<'b>, Lanes<'b>) {
    let product = a * b;
    if a.has_fma() {
        return (product, a.mul_add(b, -product));
    }
    // Dekker's product of Veltkamp's halves.
    let [(a1, a2), (b1, b2)] = [a, b].map(|x| {
        let spread = x * (x.by_width(power_of_two(12), power_of_two(27)) + 1.0);
        let high = spread - (spread - x);
        (high, x - high)
    });
    (product, a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2)
}

/// `a + b`, with the last bit set if it is inexact, so that rounding it again is harmless.
pub fn sum_to_odd<'b>(a: Lanes<'b>, b: Lanes<'b>) -> Lanes<'b> {
    let (sum, error) = two_sum(a, b);
    let overshot = (sum ^ error).bits() >> i64::from(sum.ty().bits() - 1);
    error.abs().gt(0.0).select(((sum.bits() - overshot) | 1).as_float(), sum)
}

/// `a * b + c` in f64, rounded once, by Boldo and Melquiond's method on the significands.
pub fn emulated_fma<'b>(a: Lanes<'b>, b: Lanes<'b>, c: Lanes<'b>) -> Lanes<'b> {
    /// This many binades apart, the smaller term only says which way to round.
    const APART: f64 = 120.0;
    let split = |x: Lanes<'b>| {
        let (m, e) = decompose(x.abs(), 1.0);
        (m | x.sign_bit(), e)
    };
    let [(ma, ea), (mb, eb), (mc, ec)] = [a, b, c].map(split);
    let gap = ec - (ea + eb);
    let (product, product_error) = two_product(ma, mb);
    let (sum, sum_error) = two_sum(compose(mc, gap.at_least(-APART)), product);
    let (rounded, error) = two_sum(sum, sum_to_odd(sum_error, product_error));
    let (m, e) = split(rounded);
    let e = e + (ea + eb);

    // A subnormal result is rounded again. That is wrong only at a tie that `error` would break.
    let excess = m - compose(compose(m, e) * power_of_two(1000), -1000.0 - e);
    let is_tie = excess.abs().eq(compose(m.splat(1.0), -1075.0 - e));
    let is_short = is_tie & error.ne(0.0) & (excess ^ error).bits().ge(0) & e.lt(-1022.0);
    let fused = compose(m + excess.only_where(is_short), e).only_where(rounded.ne(0.0));

    let is_finite = |x: Lanes<'b>| x.abs().lt(f64::INFINITY);
    let has_product = is_finite(a) & is_finite(b) & a.ne(0.0) & b.ne(0.0);
    let fused = fused.replace_where(gap.gt(APART) | !is_finite(c), c);
    has_product.select(fused.replace_where(c.eq(0.0), a * b), a * b + c)
}

/// C's `fmod`: long division, many bits to a step.
pub fn remainder<'b>(x: Lanes<'b>, y: Lanes<'b>) -> Lanes<'b> {
    let places = x.format().mantissa_bits;
    let step = if x.has_fma() { places - 1 } else { places / 2 } as i32;
    // The quotient is at most 2^step, and exact or one too large.
    let reduce = |r: Lanes<'b>, d: Lanes<'b>| {
        let q = -(r / d).truncate();
        let r = if r.has_fma() {
            q.mul_add(d, r)
        } else {
            let high = d & (-1 << step);
            r + q * high + q * (d - high)
        };
        r + d.only_where(r.lt(0.0))
    };
    let (dividend, divisor) = (x.abs(), y.abs());
    let is_far = |r: Lanes<'b>| r.gt(divisor * power_of_two(step));
    let needs_steps = is_far(dividend) & dividend.lt(f64::INFINITY) & divisor.gt(0.0);
    let [near] = needs_steps.on_rare_lanes([dividend], || {
        let (significand, _) = decompose(divisor, 1.0);
        Lanes::repeat_while(
            [dividend],
            |[r]| is_far(r) & needs_steps,
            |[r]| [reduce(r, compose(significand, decompose(r, 1.0).1 - f64::from(step - 1)))],
        )
    });
    dividend.lt(divisor).select(x, reduce(near, divisor) | x.sign_bit())
}
