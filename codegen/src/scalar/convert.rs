//! Conversions between element types. Each rounds once. Floats saturate on their way to integers,
//! with NaN giving zero, and integers wrap.

use hlo::{ElementType, Kind};

use super::exact::{power_of_two, rounder};
use super::integer::{extend, wrap};
use super::lanes::Lanes;
use super::narrow::{decode, encode};
use super::register_type;
use crate::kernel::{Cast, Ty};

const TWO_TO_32: f64 = power_of_two(32);

pub fn convert(from: ElementType, to: ElementType, x: Lanes<'_>) -> Lanes<'_> {
    let target = register_type(to);
    match (from.kind(), to.kind()) {
        _ if from == to => x,
        (Kind::Bool, _) => {
            let [zero, one] =
                [0, 1].map(|value| x.integer_of(target, to.encode_i128(value) as i64));
            if zero.as_constant() == Some(0) { one.only_where(x) } else { x.select(one, zero) }
        }
        (Kind::Float, Kind::Bool) => decode(from, x).ne(0.0),
        (Kind::Float, Kind::Float) => encode(to, decode(from, x)),
        (Kind::Float, _) => float_to_integer(to, decode(from, x)),
        (_, Kind::Bool) => x.ne(0),
        (_, Kind::Float) if target.is_float() => integer_to_float(from, target, x),
        (_, Kind::Float) => encode(to, before_rounding(from, x)),
        _ => {
            let resized = match target {
                Ty::I32 => x.low_half(),
                _ if from.is_signed() => x.cast(Cast::SignExtend, target),
                _ => x.cast(Cast::ZeroExtend, target),
            };
            let ((least, greatest), (low, high)) = (to.integer_range(), resized.integer_bounds());
            let fits = to.includes(from) || least <= low.into() && i128::from(high) <= greatest;
            if fits { resized } else { wrap(to, resized) }
        }
    }
}

pub fn bitcast(from: ElementType, to: ElementType, x: Lanes<'_>) -> Lanes<'_> {
    match to {
        ElementType::Bool => x,
        ElementType::F32 | ElementType::F64 => x.as_float(),
        _ if from.is_signed() == to.is_signed() => x.bits(),
        _ => extend(x.bits(), to.bits(), to.is_signed()),
    }
}

/// A float that rounds to any type up to f32 as the integer itself would.
fn before_rounding(from: ElementType, x: Lanes<'_>) -> Lanes<'_> {
    match from.bits() {
        ..=16 => integer_to_float(from, Ty::F32, x),
        32 => integer_to_float(from, Ty::F64, x),
        _ => {
            // Past 53 bits, the lowest 11 are folded into the next: rounding to odd.
            let fits = if from.is_signed() { (x + (1 << 53)) >> 54 } else { x >> 53 }.eq(0);
            let odd = (x | ((x & 0x7ff) + 0x7ff)) & !0x7ff;
            integer_to_float(from, Ty::F64, fits.select(x, odd))
        }
    }
}

pub fn integer_to_float(from: ElementType, to: Ty, x: Lanes<'_>) -> Lanes<'_> {
    let signed = |x| Lanes::cast(x, Cast::SignedToFloat, to);
    match (from, to) {
        (ElementType::I64, _) if x.is_scalar() => signed(x),
        (ElementType::I64 | ElementType::U64, Ty::F32) => before_rounding(from, x).resize(to),
        (ElementType::I64 | ElementType::U64, _) => {
            let high = if from.is_signed() { ElementType::I32 } else { ElementType::U32 };
            integer_to_float(high, to, (x >> 32).low_half())
                .mul_add(TWO_TO_32, low_half_to_float(x))
        }
        (ElementType::U32, Ty::F32) => signed(x >> 16).mul_add(65536.0, signed(x & 0xffff)),
        (ElementType::U32, _) => signed(x ^ (1 << 31)) + TWO_TO_32 / 2.0,
        _ => signed(x),
    }
}

/// The low 32 bits of an I64, unsigned, as an F64.
pub fn low_half_to_float(x: Lanes<'_>) -> Lanes<'_> {
    ((x & 0xffff_ffff).as_float() | power_of_two(52)) - power_of_two(52)
}

/// Bits that end in those of a whole number, which must be under a quarter of the float's
/// greatest exact integer.
pub fn low_bits_of_whole(x: Lanes<'_>) -> Lanes<'_> {
    (x + rounder(x)).bits()
}

fn float_to_integer(to: ElementType, x: Lanes<'_>) -> Lanes<'_> {
    let (least, greatest) = to.integer_range();
    let x = if to.bits() == 64 { x.resize(Ty::F64) } else { x };
    let (low, high) = x.float_bounds();
    if to.bits() <= 16 && least as f64 <= low && high <= greatest as f64 {
        return x.only_where(x.eq(x)).cast(Cast::FloatToSigned, Ty::I32);
    }
    let raised = x.pick_greater(least as f64);
    let x = if to.is_signed() { raised.only_where(x.eq(x)) } else { raised };
    let truncate = |x| Lanes::cast(x, Cast::FloatToSigned, Ty::I32);
    let in_range = match (to, x.ty()) {
        (ElementType::I64 | ElementType::U64, _) => {
            let whole = x.truncate();
            let high = (whole * TWO_TO_32.recip()).floor();
            let low = high.mul_add(-TWO_TO_32, whole);
            (low_bits_of_whole(high) << 32) | (low_bits_of_whole(low) & 0xffff_ffff)
        }
        (ElementType::I32, Ty::F32) => truncate(x),
        (ElementType::U32, Ty::F32) => {
            let upper = x.ge(TWO_TO_32 / 2.0);
            truncate(x - x.splat(TWO_TO_32).only_where(upper))
        }
        (ElementType::U32, _) => {
            return low_bits_of_whole(x.pick_less(greatest as f64).truncate()).low_half();
        }
        _ => return truncate(x.pick_less(greatest as f64)),
    };
    // The float cannot hold the greatest integer, so it cannot be clamped to it.
    in_range.replace_where(x.ge((greatest + 1) as f64), greatest as i64)
}
