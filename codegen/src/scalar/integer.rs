//! Ops on integers and booleans. Where StableHLO leaves a result open, it is XLA's.

use hlo::ElementType;
use hlo::ops::{Binary, Direction, Unary};

use super::convert::integer_to_float;
use super::lanes::Lanes;
use crate::kernel::{self, Cast, Ty};

/// Extends the low bits of a register to the whole of it.
pub fn extend(x: Lanes<'_>, bits: u32, signed: bool) -> Lanes<'_> {
    match i64::from(x.ty().bits() - bits) {
        0 => x,
        unused if signed => (x << unused).shift_right_signed(unused),
        _ if matches!(x.integer_bounds(), (0.., greatest) if greatest >> bits == 0) => x,
        _ => x & ((1 << bits) - 1),
    }
}

pub fn wrap(element: ElementType, x: Lanes<'_>) -> Lanes<'_> {
    extend(x, element.bits(), element.is_signed())
}

/// The bits of an element, extended as if it had the given signedness.
fn reinterpret(element: ElementType, x: Lanes<'_>, signed: bool) -> Lanes<'_> {
    if element.is_signed() == signed { x } else { extend(x, element.bits(), signed) }
}

pub fn unary(op: Unary, element: ElementType, x: Lanes<'_>) -> Lanes<'_> {
    match op {
        Unary::Not if element == ElementType::Bool || element.is_signed() => !x,
        Unary::Not => x ^ element.integer_range().1 as i64,
        Unary::Negate => wrap(element, -x),
        Unary::Abs => wrap(element, x.max_signed(-x)),
        Unary::Sign => x.max_signed(-1).min_signed(1),
        Unary::PopCount => count(element, pop_count(reinterpret(element, x, false))),
        Unary::CountLeadingZeros => count(element, leading_zeros(element, x)),
        _ => unreachable!("{op:?} does not take {element}"),
    }
}

/// Only i2 cannot hold its own width.
fn count(element: ElementType, x: Lanes<'_>) -> Lanes<'_> {
    if element == ElementType::I2 { wrap(element, x) } else { x }
}

fn pop_count(x: Lanes<'_>) -> Lanes<'_> {
    if x.is_scalar() {
        return x.pop_count();
    }
    let x = x - ((x >> 1) & 0x5555_5555_5555_5555);
    let x = (x & 0x3333_3333_3333_3333) + ((x >> 2) & 0x3333_3333_3333_3333);
    let bytes = (x + (x >> 4)) & 0x0f0f_0f0f_0f0f_0f0f;
    (3..x.ty().bits().ilog2()).fold(bytes, |sum, step| sum + (sum >> (1 << step))) & 0x7f
}

fn leading_zeros(element: ElementType, x: Lanes<'_>) -> Lanes<'_> {
    let x = reinterpret(element, x, false);
    if x.is_scalar() {
        return x.leading_zeros() - i64::from(x.ty().bits() - element.bits());
    }
    let smeared = (0..element.bits().ilog2()).fold(x, |x, step| x | (x >> (1 << step)));
    x.splat(i64::from(element.bits())) - pop_count(smeared)
}

pub fn binary<'b>(op: Binary, element: ElementType, x: Lanes<'b>, y: Lanes<'b>) -> Lanes<'b> {
    let (boolean, signed) = (element == ElementType::Bool, element.is_signed());
    match op {
        Binary::And => x & y,
        Binary::Or => x | y,
        Binary::Xor => x ^ y,
        Binary::Add | Binary::Maximum if boolean => x | y,
        Binary::Multiply | Binary::Minimum if boolean => x & y,
        Binary::Add => wrap(element, x + y),
        Binary::Subtract => wrap(element, x - y),
        Binary::Multiply => wrap(element, x * y),
        Binary::MultiplyHigh => x.binary(kernel::Binary::MulHighSigned, y),
        Binary::Maximum if signed => x.max_signed(y),
        Binary::Maximum => x.binary(kernel::Binary::MaxUnsigned, y),
        Binary::Minimum if signed => x.min_signed(y),
        Binary::Minimum => x.binary(kernel::Binary::MinUnsigned, y),
        Binary::Divide => divide(element, x, y),
        Binary::Remainder => remainder(element, x, y),
        Binary::Power => wrap(element, power(element, x, y)),
        Binary::ShiftLeft => wrap(element, shift_out(element, x << y, y)),
        Binary::ShiftRightLogical => {
            let shifted = shift_out(element, reinterpret(element, x, false) >> y, y);
            if signed { wrap(element, shifted) } else { shifted }
        }
        Binary::ShiftRightArithmetic => {
            let last = u64::from(element.bits() - 1);
            let amount = match y.as_constant() {
                Some(amount) => y.splat(amount.min(last) as i64),
                None => y.binary(kernel::Binary::MinUnsigned, last as i64),
            };
            let shifted = reinterpret(element, x, true).shift_right_signed(amount);
            if signed { shifted } else { wrap(element, shifted) }
        }
        Binary::Atan2 | Binary::Complex => unreachable!("{op:?} does not take {element}"),
    }
}

/// Zero where the amount, taken as unsigned, is the width or more.
fn shift_out<'b>(element: ElementType, shifted: Lanes<'b>, amount: Lanes<'b>) -> Lanes<'b> {
    match amount.as_constant() {
        Some(amount) if amount < element.bits().into() => shifted,
        Some(_) => shifted.splat(0),
        None => shifted.only_where(amount.lt_unsigned(i64::from(element.bits()))),
    }
}

fn constant_value(element: ElementType, x: Lanes<'_>) -> Option<i128> {
    x.as_constant().map(|bits| element.decode_i128(bits.into()))
}

/// Division by zero gives all ones, and the one quotient that overflows wraps.
fn divide<'b>(element: ElementType, x: Lanes<'b>, y: Lanes<'b>) -> Lanes<'b> {
    let quotient = quotient(element, x, y);
    match constant_value(element, y) {
        Some(1..) => quotient,
        _ => wrap(element, quotient | y.eq(0).mask_as(x.ty())),
    }
}

/// The remainder of division by zero is the dividend.
fn remainder<'b>(element: ElementType, x: Lanes<'b>, y: Lanes<'b>) -> Lanes<'b> {
    match constant_value(element, y) {
        Some(divisor @ 1..) if divisor.count_ones() == 1 => {
            let low = (divisor - 1) as i64;
            if element.is_signed() { x - (toward_zero(x, low) & !low) } else { x & low }
        }
        _ => x - quotient(element, x, y) * y,
    }
}

/// Adds `low` to negative numbers, so that dropping those bits rounds toward zero.
fn toward_zero(x: Lanes<'_>, low: i64) -> Lanes<'_> {
    x + x.splat(low).only_where(x.lt(0))
}

/// The truncated quotient modulo the register's width, or anything if `y` is zero.
fn quotient<'b>(element: ElementType, x: Lanes<'b>, y: Lanes<'b>) -> Lanes<'b> {
    let signed = element.is_signed();
    let op = if signed { kernel::Binary::DivSigned } else { kernel::Binary::DivUnsigned };
    match constant_value(element, y) {
        Some(divisor @ 1..) if divisor.count_ones() == 1 => {
            let shift = i64::from(divisor.ilog2());
            if signed {
                toward_zero(x, (divisor - 1) as i64).shift_right_signed(shift)
            } else {
                x >> shift
            }
        }
        Some(divisor @ 3..)
            if element.bits() <= 16
                && !signed
                && let Some((multiplier, shift)) = short_multiplier(element, divisor) =>
        {
            (x * multiplier) >> shift
        }
        Some(divisor @ 3..) if element == ElementType::I32 && !x.is_scalar() => {
            // Granlund and Montgomery's multiplier has 32 bits, so it stands for itself less 2^32.
            let log = (divisor as u64).next_power_of_two().ilog2();
            let multiplier = (1 << (31 + log)) / divisor + 1 - (1 << 32);
            let high = x.binary(kernel::Binary::MulHighSigned, multiplier as i64) + x;
            high.shift_right_signed(i64::from(log - 1)) - x.shift_right_signed(31)
        }
        Some(divisor @ 3..) if element.bits() >= 32 && !x.is_scalar() && x.multiplies_halves() => {
            if !signed {
                return unsigned_quotient(x, divisor as u128, element.bits());
            }
            let sign = x.lt(0).mask_as(x.ty());
            (unsigned_quotient((x ^ sign) - sign, divisor as u128, element.bits() - 1) ^ sign)
                - sign
        }
        // There is no vector division of integers. A reciprocal that is a little too large reaches every
        // whole quotient, and no further one, while the dividend has few bits.
        _ if element.bits() <= 16 && !x.is_scalar() => {
            let [x, y] = [x, y].map(|x| integer_to_float(element, Ty::F32, x));
            (x * ((1.0 + RECIPROCAL_BIAS) / y)).cast(Cast::FloatToSigned, Ty::I32)
        }
        _ if element.bits() == 32 && !x.is_scalar() => word_quotient(signed, x, y),
        Some(divisor) if divisor != 0 && divisor != -1 => x.binary(op, y),
        _ if signed => {
            let traps = (y + 1).le_unsigned(1);
            x.binary(op, y.replace_where(traps, 1)).replace_where(traps, -x)
        }
        _ => x.binary(op, y.binary(kernel::Binary::MaxUnsigned, 1)),
    }
}

/// A multiplier and a shift that divide every value of an unsigned type, if their products fit 32 bits.
fn short_multiplier(element: ElementType, divisor: i128) -> Option<(i64, i64)> {
    let greatest = element.integer_range().1;
    (1..32).find_map(|shift| {
        let multiplier = (1 << shift) / divisor + 1;
        let is_exact = (multiplier * divisor - (1 << shift)) * greatest < 1 << shift;
        (is_exact && multiplier * greatest < 1 << 32).then_some((multiplier as i64, shift))
    })
}

/// Granlund and Montgomery's division of a number of at most `2^bits`, by one that is no power of two.
fn unsigned_quotient(x: Lanes<'_>, divisor: u128, bits: u32) -> Lanes<'_> {
    let (log, width) = (divisor.ilog2(), x.ty().bits());
    if bits < width {
        let multiplier = (1 << (width + log)) / divisor + 1;
        return multiply_high(x, x.splat(multiplier as i64)) >> i64::from(log);
    }
    // The multiplier has a bit more than a lane, which stands for adding `x`.
    let multiplier = (((2 << log) - divisor) << width) / divisor + 1;
    let high = multiply_high(x, x.splat(multiplier as i64));
    (high + ((x - high) >> 1)) >> i64::from(log)
}

/// The high half of an unsigned product, from ops that vectors have.
pub fn multiply_high<'b>(x: Lanes<'b>, y: Lanes<'b>) -> Lanes<'b> {
    if x.ty() == Ty::I32 {
        let signed = x.binary(kernel::Binary::MulHighSigned, y);
        return signed + y.only_where(x.lt(0)) + x.only_where(y.lt(0));
    }
    let [(x1, x0), (y1, y0)] = [x, y].map(|x| match x.as_constant() {
        Some(bits) => (x.splat((bits >> 32) as i64), x.splat(bits as i64 & 0xffff_ffff)),
        None => (x >> 32, x & 0xffff_ffff),
    });
    let middle = x0 * y1 + ((x0 * y0) >> 32);
    x1 * y1 + (middle >> 32) + ((x1 * y0 + (middle & 0xffff_ffff)) >> 32)
}

/// It outweighs the four roundings in an estimate of a quotient in f32.
const RECIPROCAL_BIAS: f64 = 1.0 / (1 << 21) as f64;

/// Long division of the magnitudes in two digits, which f32 estimates from below. The first is within
/// 2^13 of the quotient, and both together within 1.
fn word_quotient<'b>(signed: bool, x: Lanes<'b>, y: Lanes<'b>) -> Lanes<'b> {
    let real = |x: Lanes<'b>| match signed {
        true => integer_to_float(ElementType::I32, Ty::F32, x).abs(),
        false => integer_to_float(ElementType::U32, Ty::F32, x),
    };
    let [dividend, divisor] = [x, y].map(|x| if signed { x.max_signed(-x) } else { x });
    let reciprocal = (1.0 - RECIPROCAL_BIAS) / real(y);
    // Half of it fits a signed integer.
    let first = (real(x) * (reciprocal * 0.5)).cast(Cast::FloatToSigned, Ty::I32) << 1;
    let rest = dividend - first * divisor;
    let second = (real(rest) * reciprocal).cast(Cast::FloatToSigned, Ty::I32);
    let magnitude = first + second - divisor.le_unsigned(rest - second * divisor).mask_as(Ty::I32);
    let sign = (x ^ y).shift_right_signed(31);
    if signed { (magnitude ^ sign) - sign } else { magnitude }
}

/// Modulo the register's width. A negative exponent gives zero, unless the base is 1 or -1.
fn power<'b>(element: ElementType, base: Lanes<'b>, exponent: Lanes<'b>) -> Lanes<'b> {
    if let Some(exponent @ 0..) = constant_value(element, exponent) {
        let Some(top) = exponent.checked_ilog2() else { return base.splat(1) };
        let step = |x: Lanes<'b>, bit| if exponent >> bit & 1 == 1 { x * x * base } else { x * x };
        return (0..top).rev().fold(base, step);
    }
    let negative = element.is_signed().then(|| exponent.lt(0));
    let exponent = negative.map_or(exponent, |negative| negative.select(exponent & 1, exponent));
    let [product, ..] = Lanes::repeat_while(
        [base.splat(1), base, exponent],
        |[.., exponent]| exponent.ne(0),
        |[product, square, exponent]| {
            [(exponent & 1).eq(0).select(product, product * square), square * square, exponent >> 1]
        },
    );
    negative.map_or(product, |negative| product.only_where(!negative | base.eq(1) | base.eq(-1)))
}

pub fn compare<'b>(
    direction: Direction,
    element: ElementType,
    x: Lanes<'b>,
    y: Lanes<'b>,
) -> Lanes<'b> {
    let boolean = element == ElementType::Bool;
    // Narrower unsigned values compare as signed, which x86 does directly.
    let unsigned = !element.is_signed() && element.bits() >= 32;
    match direction {
        Direction::Gt => compare(Direction::Lt, element, y, x),
        Direction::Ge => compare(Direction::Le, element, y, x),
        Direction::Eq if boolean => !(x ^ y),
        Direction::Ne if boolean => x ^ y,
        Direction::Lt if boolean => y.and_not(x),
        Direction::Le if boolean => !x | y,
        Direction::Lt if unsigned => x.lt_unsigned(y),
        Direction::Le if unsigned => x.le_unsigned(y),
        Direction::Eq => x.eq(y),
        Direction::Ne => x.ne(y),
        Direction::Lt => x.lt(y),
        Direction::Le => x.le(y),
    }
}
