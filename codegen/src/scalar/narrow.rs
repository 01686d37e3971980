//! Floats narrower than f32, to and from the registers that compute on them.

use hlo::{ElementType, FloatFormat, Specials};

use super::exact::power_of_two;
use super::lanes::Lanes;
use super::register_type;
use crate::kernel::{Cast, Ty};

fn narrow_format(element: ElementType) -> Option<FloatFormat> {
    element.float_format().filter(|_| element.is_narrow_float())
}

/// The exact value of any float element: an F64 for f64, else an F32.
pub fn decode(element: ElementType, x: Lanes<'_>) -> Lanes<'_> {
    const EXPONENT: i64 = 0x7f80_0000;
    const QUIET: i64 = 0x0040_0000;
    let Some(format) = narrow_format(element) else { return x };
    if let Some(value) = x.as_constant().map(|bits| format.decode(bits)).filter(|x| !x.is_nan()) {
        return x.float_of(Ty::F32, value);
    }
    match element {
        ElementType::F16 if x.converts_halves() => return x.cast(Cast::HalfResize, Ty::F32),
        ElementType::BF16 => return (x << 16).as_float(),
        // The quiet bit makes 2^-127 of the least exponent, and NaN of the greatest.
        ElementType::F8E8M0FNU => {
            return ((x << 23) | x.splat(QUIET).only_where(x.eq(0) | x.eq(255))).as_float();
        }
        _ => {}
    }
    let magnitude = x & format.magnitude_mask() as i64;
    let shifted = magnitude << i64::from(23 - format.mantissa_bits);
    let as_normal = (shifted + (i64::from(127 - format.bias) << 23)).as_float();
    // The second reading is right for subnormals and too large for the rest. No f32 subnormal,
    // which some processors are slow at, comes up.
    let value = as_normal.pick_less(as_normal.mul_add(2.0, -power_of_two(format.min_exponent())));
    let special = match format.specials {
        Specials::Ieee | Specials::NanIsAllOnes => {
            x.splat(EXPONENT).only_where(magnitude.gt(format.max_bits() as i64))
        }
        Specials::NanIsNegativeZero => {
            x.splat(EXPONENT | QUIET).only_where(x.eq(format.nan_bits() as i64))
        }
        Specials::None => x.splat(0),
    };
    value | (special | ((x ^ magnitude) << i64::from(32 - element.bits()))).as_float()
}

/// Rounds an F32 or F64 to any float element.
pub fn encode(element: ElementType, x: Lanes<'_>) -> Lanes<'_> {
    let Some(format) = narrow_format(element) else { return x.resize(register_type(element)) };
    if element == ElementType::F16 && x.ty() == Ty::F32 && x.converts_halves() {
        return x.cast(Cast::HalfResize, Ty::I32);
    }
    let is_nan = x.unordered(x);
    if element == ElementType::BF16 && x.ty() == Ty::F32 {
        // Once a NaN's low bits are gone, rounding cannot carry out of it.
        let bits = x.bits().replace_where(is_nan, (x.bits() & !0xffff) | 0x0040_0000);
        return drop_bits(bits, 16);
    }
    let (max, nan) = (format.max_bits() as i64, format.nan_bits() as i64);
    let magnitude = unbounded_magnitude(format, x.abs());
    let top = (x.bits() >> i64::from(x.ty().bits() - element.bits())).low_half();
    let sign = top & format.sign_mask() as i64;
    match format.specials {
        _ if !format.signed => magnitude.min_signed(nan).replace_where(!x.gt(0.0), nan),
        Specials::Ieee => magnitude.min_signed(max + 1).replace_where(is_nan, nan) | sign,
        Specials::NanIsAllOnes => magnitude.min_signed(nan) | sign,
        Specials::NanIsNegativeZero => {
            (magnitude | sign).only_where(magnitude.gt(0)).replace_where(magnitude.gt(max), nan)
        }
        Specials::None => (magnitude.min_signed(max) | sign).replace_where(is_nan, nan),
    }
}

/// The rounded exponent and mantissa fields, as if the exponent had no upper end. Infinity and NaN
/// give more than any finite value of the format.
fn unbounded_magnitude(format: FloatFormat, x: Lanes<'_>) -> Lanes<'_> {
    let wide = x.format();
    let dropped = i64::from(wide.mantissa_bits - format.mantissa_bits);
    let rebiased = x.bits() - (i64::from(wide.bias - format.bias) << wide.mantissa_bits);
    // Adding a number whose last place is the least subnormal lets the hardware round.
    let anchor = x.splat(power_of_two(format.min_exponent() + dropped as i32));
    let units = (x + anchor).bits() - anchor.bits();
    let (normal, subnormal) = if format.signed {
        (drop_bits(rebiased, dropped), units)
    } else {
        // The significand is always 1, which is odd, so ties go up. Zero stands for one unit.
        ((rebiased + (1 << (dropped - 1))) >> dropped, units.max_signed(1) - 1)
    };
    x.lt(power_of_two(1 - format.bias)).select(subnormal, normal).low_half()
}

/// Shifts right, rounding to nearest and ties to even.
fn drop_bits(bits: Lanes<'_>, count: i64) -> Lanes<'_> {
    (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count
}
