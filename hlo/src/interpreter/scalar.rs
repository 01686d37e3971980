//! Element-wise ops on the stored bits of single elements.

use std::cmp::Ordering;

use super::complex;
use crate::ops::{Binary, Compare, Direction, Unary};
use crate::{ElementType, Kind, Literal, Op, Specials, Type};

pub(super) fn elementwise(op: &Op, operands: &[Literal], result: &Type) -> Literal {
    let element = operands[0].ty().element;
    let mut x = [0; 3];
    let elements = (0..result.len()).map(|position| {
        x.iter_mut().zip(operands).for_each(|(x, operand)| *x = operand.bits(position));
        apply(op, element, x)
    });
    Literal::from_elements(result.clone(), elements)
}

/// Applies an element-wise op whose first operand has type `element`.
pub(super) fn apply(op: &Op, element: ElementType, [a, b, c]: [u128; 3]) -> u128 {
    match op {
        Op::Unary(op) => unary(*op, element, a),
        Op::Binary(op) => binary(*op, element, a, b),
        Op::Fma(_) => fma(element, [a, b, c].map(|bits| element.decode_f64(bits))),
        Op::Compare(op) => compare(*op, element, a, b).into(),
        Op::Select(_) => {
            if a != 0 {
                b
            } else {
                c
            }
        }
        Op::Convert(to) => to.0.convert_bits(element, a),
        _ => unreachable!("{} is not element-wise", op.name()),
    }
}

fn unary(op: Unary, element: ElementType, bits: u128) -> u128 {
    match element.kind() {
        Kind::Bool => (bits == 0).into(),
        Kind::Signed | Kind::Unsigned => {
            element.encode_i128(integer_unary(op, element.bits(), element.decode_i128(bits)))
        }
        Kind::Float => float_unary(op, element, bits),
        Kind::Complex => {
            let (z, part) = (element.decode_complex(bits), element.real());
            match op {
                Unary::Real => bits & ((1 << part.bits()) - 1),
                Unary::Imag => bits >> part.bits(),
                Unary::Abs => part.encode_f64(libm::hypot(z.re, z.im)),
                _ => element.encode_complex(complex::unary(op, z)),
            }
        }
    }
}

fn integer_unary(op: Unary, width: u32, x: i128) -> i128 {
    let unsigned = x as u128 & ((1 << width) - 1);
    match op {
        Unary::Abs => x.abs(),
        Unary::CountLeadingZeros => (unsigned.leading_zeros() - (128 - width)).into(),
        Unary::Negate => -x,
        Unary::Not => !x,
        Unary::PopCount => unsigned.count_ones().into(),
        Unary::Sign => x.signum(),
        _ => unreachable!("{} takes no integers", op.name()),
    }
}

fn float_unary(op: Unary, element: ElementType, bits: u128) -> u128 {
    let format = element.float_format().expect("a float type");
    let sign_is_free = format.signed && format.specials != Specials::NanIsNegativeZero;
    let x = element.decode_f64(bits);
    element.encode_f64(match op {
        // These keep a NaN's payload.
        Unary::Abs if sign_is_free => return bits & u128::from(format.magnitude_mask()),
        Unary::Negate if sign_is_free => return bits ^ u128::from(format.sign_mask()),
        Unary::Real => return bits,
        Unary::IsFinite => return x.is_finite().into(),
        Unary::Abs => x.abs(),
        Unary::Cbrt => libm::cbrt(x),
        Unary::Ceil => x.ceil(),
        Unary::Cos => libm::cos(x),
        Unary::Erf => libm::erf(x),
        Unary::Exp => libm::exp(x),
        Unary::Exp2 => libm::exp2(x),
        Unary::Expm1 => libm::expm1(x),
        Unary::Floor => x.floor(),
        Unary::Imag => 0.0,
        Unary::Log => libm::log(x),
        Unary::Log1p => libm::log1p(x),
        Unary::Log2 => libm::log2(x),
        Unary::Logistic if x < 0.0 => libm::exp(x) / (1.0 + libm::exp(x)),
        Unary::Logistic => 1.0 / (1.0 + libm::exp(-x)),
        Unary::Negate => -x,
        Unary::RoundAwayFromZero => x.round(),
        Unary::RoundToEven => x.round_ties_even(),
        Unary::Rsqrt => 1.0 / x.sqrt(),
        Unary::Sign if x == 0.0 => x,
        Unary::Sign => x.signum(),
        Unary::Sin => libm::sin(x),
        Unary::Sqrt => x.sqrt(),
        Unary::Tan => libm::tan(x),
        Unary::Tanh => libm::tanh(x),
        Unary::CountLeadingZeros | Unary::Not | Unary::PopCount => {
            unreachable!("{} takes no floats", op.name())
        }
    })
}

pub(super) fn binary(op: Binary, element: ElementType, a: u128, b: u128) -> u128 {
    match element.kind() {
        Kind::Float if op == Binary::Complex => a | b << element.bits(),
        // An f64 has over twice the digits of any narrower float, so rounding twice is harmless.
        Kind::Float => {
            element.encode_f64(float_binary(op, element.decode_f64(a), element.decode_f64(b)))
        }
        Kind::Complex => {
            let (z, w) = (element.decode_complex(a), element.decode_complex(b));
            element.encode_complex(complex::binary(op, element.real(), z, w))
        }
        _ => element.encode_i128(integer_binary(
            op,
            element.bits(),
            element.decode_i128(a),
            element.decode_i128(b),
        )),
    }
}

fn integer_binary(op: Binary, width: u32, x: i128, y: i128) -> i128 {
    let shift = (y as u128).min(width.into()) as u32;
    let on_top = x << (128 - width);
    match op {
        Binary::Add => x + y,
        Binary::And => x & y,
        Binary::Divide => x.checked_div(y).unwrap_or(-1),
        Binary::Maximum => x.max(y),
        Binary::Minimum => x.min(y),
        Binary::Multiply => x.wrapping_mul(y),
        Binary::Or => x | y,
        Binary::Power if y < 0 && x.abs() != 1 => 0,
        Binary::Power => (0..64).rev().fold(1i128, |power, bit| {
            power.wrapping_mul(power).wrapping_mul(if y >> bit & 1 == 1 { x } else { 1 })
        }),
        Binary::Remainder => x.checked_rem(y).unwrap_or(x),
        Binary::ShiftLeft => x << shift,
        Binary::ShiftRightArithmetic => on_top >> (128 - width) >> shift,
        Binary::ShiftRightLogical => (on_top as u128 >> (128 - width) >> shift) as i128,
        Binary::Subtract => x - y,
        Binary::Xor => x ^ y,
        Binary::MultiplyHigh => (x * y) >> 32,
        Binary::Atan2 | Binary::Complex => unreachable!("{} takes no integers", op.name()),
    }
}

fn float_binary(op: Binary, x: f64, y: f64) -> f64 {
    match op {
        Binary::Add => x + y,
        Binary::Atan2 => libm::atan2(x, y),
        Binary::Divide => x / y,
        Binary::Maximum | Binary::Minimum if x.is_nan() => x,
        Binary::Maximum | Binary::Minimum if y.is_nan() => y,
        Binary::Maximum => std::cmp::max_by(x, y, f64::total_cmp),
        Binary::Minimum => std::cmp::min_by(x, y, f64::total_cmp),
        Binary::Multiply => x * y,
        Binary::Power => libm::pow(x, y),
        Binary::Remainder => libm::fmod(x, y),
        Binary::Subtract => x - y,
        _ => unreachable!("{} takes no floats", op.name()),
    }
}

fn fma(element: ElementType, [a, b, c]: [f64; 3]) -> u128 {
    if element == ElementType::F64 {
        return element.encode_f64(libm::fma(a, b, c));
    }
    // The product is exact. Rounding the sum to odd makes the final rounding the only one.
    let (sum, error) = complex::two_sum(a * b, c);
    let inexact = sum.is_finite() && error != 0.0 && sum.to_bits() & 1 == 0;
    element.encode_f64(if !inexact {
        sum
    } else if error > 0.0 {
        sum.next_up()
    } else {
        sum.next_down()
    })
}

/// A number that orders real elements totally: floats by sign and magnitude.
pub(super) fn total_order_key(element: ElementType, bits: u128) -> i128 {
    let Some(format) = element.float_format() else { return element.decode_i128(bits) };
    let magnitude = i128::from(bits as u64 & format.magnitude_mask());
    match bits as u64 & format.sign_mask() {
        0 => magnitude,
        // The one NaN of these types has the sign bit, so it is below every number.
        _ if magnitude == 0 && format.specials == Specials::NanIsNegativeZero => i64::MIN.into(),
        _ => !magnitude,
    }
}

fn compare(op: Compare, element: ElementType, a: u128, b: u128) -> bool {
    let order = match element.kind() {
        Kind::Float if !op.total_order => element.decode_f64(a).partial_cmp(&element.decode_f64(b)),
        Kind::Complex => complex::order(element.decode_complex(a), element.decode_complex(b)),
        _ => Some(total_order_key(element, a).cmp(&total_order_key(element, b))),
    };
    match op.direction {
        Direction::Eq => order.is_some_and(Ordering::is_eq),
        Direction::Ne => order.is_none_or(Ordering::is_ne),
        Direction::Lt => order.is_some_and(Ordering::is_lt),
        Direction::Le => order.is_some_and(Ordering::is_le),
        Direction::Gt => order.is_some_and(Ordering::is_gt),
        Direction::Ge => order.is_some_and(Ordering::is_ge),
    }
}
