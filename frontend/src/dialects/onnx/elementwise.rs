//! Ops that work element by element.

use hlo::ElementType::{self, Bool, F8E8M0FNU, F32, F64, U8, U32};
use hlo::ops::Binary;
use hlo::{Dim, Error, Result, Tensor, require};

use super::arguments::scalar;
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::{arithmetic, fractions, inverse, special, widely, widened};
use crate::source::onnx;

pub const OPS: &[Lowering] = &[
    node!("Abs", |x| arithmetic::abs(x)),
    node!("Acos", |x| inverse::acos(x)),
    node!("Acosh", |x| inverse::acosh(x)),
    node!("Asin", |x| inverse::asin(x)),
    node!("Asinh", |x| inverse::asinh(x)),
    node!("Atan", |x| inverse::atan(x)),
    node!("Atanh", |x| inverse::atanh(x)),
    node!("BitwiseNot", |x| !x),
    node!("Ceil", |x| x.ceil()),
    node!("Cos", |x| x.cos()),
    node!("Cosh", |x| special::cosh(x)),
    node!("Erf", |x| x.erf()),
    node!("Exp", |x| x.exp()),
    node!("Expm1", |x| x.expm1()),
    node!("Floor", |x| x.floor()),
    node!("IsNaN", |x| x.is_nan()),
    node!("Log", |x| x.log()),
    node!("Log1p", |x| x.log1p()),
    node!("Neg", |x| -x),
    node!("Not", |x| !x),
    node!("Reciprocal", |x| 1 / x),
    node!("Round", |x| x.round_to_even()),
    node!("Sign", |x| arithmetic::sign(x)),
    node!("Sin", |x| x.sin()),
    node!("Sinh", |x| special::sinh(x)),
    node!("Sqrt", |x| x.sqrt()),
    node!("Tan", |x| x.tan()),
    node!("Tanh", |x| x.tanh()),
    one("Add", |op| pair(op).map(|[x, y]| x + y)),
    one("Sub", |op| pair(op).map(|[x, y]| x - y)),
    one("Mul", |op| pair(op).map(|[x, y]| x * y)),
    one("Div", |op| pair(op).map(|[x, y]| x / divisor(op, y))),
    one("Pow", |op| pair(op).map(power)),
    one("And", |op| pair(op).map(|[x, y]| x & y)),
    one("Or", |op| pair(op).map(|[x, y]| x | y)),
    one("Xor", |op| pair(op).map(|[x, y]| x ^ y)),
    one("Equal", |op| pair(op).map(|[x, y]| x.eq(y))),
    one("Greater", |op| pair(op).map(|[x, y]| x.gt(y))),
    one("Less", |op| pair(op).map(|[x, y]| x.lt(y))),
    node!("GreaterOrEqual", |x, y| x.ge(y)),
    node!("LessOrEqual", |x, y| x.le(y)),
    node!("BitwiseAnd", |x, y| x & y),
    node!("BitwiseOr", |x, y| x | y),
    node!("BitwiseXor", |x, y| x ^ y),
    node!("BitShift", |op, [x, y]| match op.word("direction", &["LEFT", "RIGHT"])? {
        "LEFT" => x << y,
        _ => x >> y,
    }),
    node!("Mod", |op, [x, y]| match op.is_set("fmod")? {
        true => x % divisor(op, y),
        false => remainder(op, x, divisor(op, y)),
    }),
    node!("IsInf", |op, [x]| {
        let [up, down] = ["detect_positive", "detect_negative"].map(|name| op.flag_or(name, true));
        widened(x).eq(f64::INFINITY) & up? | widened(x).eq(f64::NEG_INFINITY) & down?
    }),
    node!("Where", |condition, x, y| condition.select(x, y)),
    one("Max", |op| combined(op, Binary::Maximum)),
    one("Min", |op| combined(op, Binary::Minimum)),
    one("Sum", |op| combined(op, Binary::Add)),
    one("Mean", |op| Ok(combined(op, Binary::Add)? / op.operands.len())),
    one("Clip", clip),
    node!("Cast", |op, [x]| cast(op, x, onnx::element(op.integer("to")?)?)?),
    node!("CastLike", |op, [x, like]| cast(op, x, like.element())?),
    node!("BitCast", |op, [x]| {
        let to = onnx::element(op.integer("to")?)?;
        let x = if x.element() == Bool { x.convert(U8) } else { x };
        let stored = if to == Bool { U8 } else { to };
        require!(x.element().bits() == stored.bits(), "{} and {to} differ in width", x.element());
        x.bitcast(stored).convert(to)
    }),
];

/// Before opset 7, an attribute says where the second operand's axes go.
fn pair<'b>(op: &Source<'b>) -> Result<[Tensor<'b>; 2]> {
    let [x, y] = op.leading()?;
    if op.get("axis").is_none() || !op.is_set("broadcast")? {
        return Ok([x, y]);
    }
    let after = x.rank().saturating_sub(op.axis_or(0, x.rank())? + y.rank());
    Ok([x, y.reshape(&[&y.sizes()[..], &vec![Dim::ONE; after]].concat())])
}

fn divisor<'b>(op: &Source<'b>, y: Tensor<'b>) -> Tensor<'b> {
    if y.element().is_integer() {
        let is_never_negative = |size: &Dim| size.is_at_least(0);
        match op.scope.known_value(y).is_some_and(|y| y.sizes.iter().all(is_never_negative)) {
            // In this form it bounds an open size.
            true => op.check(y.gt(0), "division by zero", &[]),
            false => op.check_divisor(y),
        }
    }
    y
}

/// With the sign of the divisor. That of sizes is spelled so that it stays a size.
fn remainder<'b>(op: &Source<'b>, x: Tensor<'b>, y: Tensor<'b>) -> Tensor<'b> {
    let is_size = |x: Tensor| {
        op.scope.known_value(x).is_some_and(|x| x.sizes.iter().all(|size| size.is_at_least(0)))
    };
    if is_size(x) && is_size(y) { x % y } else { arithmetic::floor_remainder(x, y) }
}

fn power<'b>([x, y]: [Tensor<'b>; 2]) -> Tensor<'b> {
    match (x.element().is_float(), y.element().is_float()) {
        (true, _) if x.element() == y.element() => x.pow(y),
        (true, _) => widely(x, |x| x.pow(y.convert(x.element()))),
        (false, true) => x.convert(F64).pow(y.convert(F64)).convert(x.element()),
        (false, false) => x.pow(y.convert(x.element())),
    }
}

fn combined<'b>(op: &Source<'b>, by: Binary) -> Result<Tensor<'b>> {
    let first = op.needed(0)?;
    Ok(op.operands[1..].iter().fold(first, |x, &y| x.binary(by, y)))
}

fn clip<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let mut x = op.needed(0)?;
    for (input, name, limit) in [(1, "min", Binary::Maximum), (2, "max", Binary::Minimum)] {
        let bound = match op.given(input) {
            Some(bound) => scalar(bound, name)?,
            None if op.get(name).is_some() => op.builder.scalar(x.element(), op.float(name)?),
            None => continue,
        };
        // As in PyTorch, the slope at a bound is still that by the input.
        let y = x.binary(limit, bound);
        x = y.with_slopes(|| [[x, y.eq(x)], [bound, y.ne(x)]]);
    }
    Ok(x)
}

fn cast<'b>(op: &Source<'b>, x: Tensor<'b>, to: ElementType) -> Result<Tensor<'b>> {
    let from = x.element();
    if from.is_complex() || to.is_complex() {
        return Err(Error::new("complex numbers cannot be cast"));
    }
    Ok(match to {
        _ if from == to => x,
        Bool => x.ne(0),
        F8E8M0FNU => to_power_of_two(op, x.convert(F32))?,
        _ if to.is_float() => narrowed(x, to, op.flag_or("saturate", true)?),
        // These keep the low bits of the nearest integer.
        _ if from.is_float() && to.bits() < 8 => {
            x.round_to_even().convert(ElementType::I32).convert(to)
        }
        _ if from.is_float() => fractions::to_integers(x, to),
        _ => x.convert(to),
    })
}

/// Converts to a float. One of 8 bits may end at its greatest finite value.
pub fn narrowed(x: Tensor, to: ElementType, saturates: bool) -> Tensor {
    match to.float_format().filter(|_| saturates && to.bits() == 8) {
        Some(format) => {
            let x = if x.element() == F64 { x } else { x.convert(F32) };
            x.clamp(-format.max(), format.max()).convert(to)
        }
        None => x.convert(to),
    }
}

fn to_power_of_two<'b>(op: &Source<'b>, x: Tensor<'b>) -> Result<Tensor<'b>> {
    const MANTISSA_BITS: u32 = 23;
    const NAN: u32 = 255;
    let carry: u32 = match op.word("round_mode", &["up", "down", "nearest"])? {
        "up" => (1 << MANTISSA_BITS) - 1,
        "down" => 0,
        _ => 1 << (MANTISSA_BITS - 1),
    };
    let exponent = (x.abs().bitcast(U32) + carry) >> MANTISSA_BITS;
    let greatest = if op.flag_or("saturate", true)? { NAN - 1 } else { NAN };
    Ok(x.is_nan().select(NAN, exponent.min(greatest)).convert(U8).bitcast(F8E8M0FNU))
}
