//! Element-wise ops. At a kink the slope is the mean of those on both sides, so that a smooth function which
//! is written with kinks, as `max(x, 0) + log1p(exp(-abs(x)))` is, has its true slope there too.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2};

use super::rules::no_rule;
use super::{Cotangents, Step};
use crate::combining::accumulator;
use crate::ops::{Binary, Unary};
use crate::{Op, Result, Tensor};

/// A term that is zero where the cotangent is, whatever the slope. Signs move outwards, where they may cancel.
fn unless_zero<'b>(g: Tensor<'b>, term: impl Fn(Tensor<'b>) -> Tensor<'b>) -> Tensor<'b> {
    match g.as_op::<Unary, 1>() {
        Some((Unary::Negate, [g])) => -g.eq(0).select(g, term(g)),
        _ => g.eq(0).select(g, term(g)),
    }
}

fn is_plain_number(x: Tensor) -> bool {
    x.element().is_float() && x.splat().is_some_and(|x| x.f64(0).is_normal())
}

pub fn times<'b>(g: Tensor<'b>, slope: Tensor<'b>) -> Tensor<'b> {
    if is_plain_number(slope) { g * slope } else { unless_zero(g, |g| g * slope) }
}

pub fn over<'b>(g: Tensor<'b>, divisor: Tensor<'b>) -> Tensor<'b> {
    if is_plain_number(divisor) { g / divisor } else { unless_zero(g, |g| g / divisor) }
}

pub fn any<'b>(step: &Step<'_, 'b>) -> Result<Cotangents<'b>> {
    let wide = |x: &Tensor<'b>| x.convert(accumulator(x.element()));
    let (x, y, g) =
        (Vec::from_iter(step.x.iter().map(wide)), wide(&step.y[0]), wide(&step.first()));
    let rule = |number: usize| {
        let found = match *step.op {
            Op::Unary(op) => unary(op, x[0], y, g),
            Op::Binary(op) => binary(op, number, [x[0], x[1]], y, g),
            Op::Fma(_) => Some(if number == 2 { g } else { times(g, x[1 - number]) }),
            _ => Some(if number == 1 { x[0].select(g, 0) } else { x[0].select(0, g) }),
        };
        Ok(Some(found.ok_or_else(|| no_rule(step.op.name()))?.convert(step.x[number].element())))
    };
    (0..x.len()).map(|number| if step.wants[number] { rule(number) } else { Ok(None) }).collect()
}

fn unary<'b>(op: Unary, x: Tensor<'b>, y: Tensor<'b>, g: Tensor<'b>) -> Option<Tensor<'b>> {
    let is_complex = x.element().is_complex();
    Some(match op {
        Unary::Abs => times(g.convert(x.element()), x.sign().conjugate()),
        Unary::Cbrt => over(g, 3 * y * y),
        Unary::Cos => times(g, -x.sin()),
        Unary::Erf => times(g, FRAC_2_SQRT_PI * (-(x * x)).exp()),
        Unary::Exp => times(g, y),
        Unary::Exp2 => times(g, y * LN_2),
        Unary::Expm1 => times(g, x.exp()),
        Unary::Imag if is_complex => g.full_like(0).complex(-g),
        Unary::Imag => g.full_like(0),
        Unary::Log => over(g, x),
        Unary::Log1p => over(g, x + 1),
        Unary::Log2 => over(g, x * LN_2),
        Unary::Logistic => times(g, y * (1 - y)),
        Unary::Negate => -g,
        Unary::Real => g.convert(x.element()),
        Unary::Rsqrt => times(g, -0.5 * y * y * y),
        // Only the angle of a complex number moves its sign.
        Unary::Sign => {
            x.eq(0).select(0, over((g * y).imag().full_like(0).complex((g * y).imag()), x))
        }
        Unary::Sin => times(g, x.cos()),
        Unary::Sqrt => over(g, 2 * y),
        Unary::Tan => times(g, 1 + y * y),
        Unary::Tanh => times(g, (1 - y) * (1 + y)),
        _ => return None,
    })
}

fn binary<'b>(
    op: Binary,
    number: usize,
    [a, b]: [Tensor<'b>; 2],
    y: Tensor<'b>,
    g: Tensor<'b>,
) -> Option<Tensor<'b>> {
    let (own, other) = if number == 0 { (a, b) } else { (b, a) };
    Some(match (op, number) {
        (Binary::Add, _) | (Binary::Subtract | Binary::Remainder, 0) => g,
        (Binary::Subtract, _) => -g,
        (Binary::Multiply, _) => times(g, other),
        (Binary::Divide, 0) => over(g, b),
        (Binary::Divide, _) if is_plain_number(a) => -unless_zero(g, |g| g / a * y * y),
        (Binary::Divide, _) => -unless_zero(g, |g| g / b * y),
        (Binary::Remainder, _) => times(g, ((y - a) / b).round_to_even()),
        (Binary::Maximum, _) => own.lt(other).select(0, own.eq(other).select(g * 0.5, g)),
        (Binary::Minimum, _) => own.gt(other).select(0, own.eq(other).select(g * 0.5, g)),
        (Binary::Power, 0) => times(g, b.eq(0).select(0, b * a.pow(b - 1))),
        (Binary::Power, _) => times(g, a.eq(0).select(0, y * a.log())),
        (Binary::Atan2, _) => {
            // The squares must not overflow.
            let scale = a.abs().max(b.abs()).convert(a.element());
            let (a, b, other) = (a / scale, b / scale, other / scale);
            times(if number == 0 { g } else { -g }, other / ((a * a + b * b) * scale))
        }
        (Binary::Complex, 0) => g.real(),
        (Binary::Complex, _) => -g.imag(),
        _ => return None,
    })
}

/// Between complex numbers and pairs of their parts.
pub fn bitcast<'b>(x: Tensor<'b>, g: Tensor<'b>) -> Tensor<'b> {
    g.conjugate().bitcast(x.element()).conjugate()
}
