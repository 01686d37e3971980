//! The encodings of the floating-point types, and exact conversion to and from them.

use crate::ElementType;

/// Which bit patterns are not finite numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Specials {
    /// The largest exponent holds the infinities and NaNs.
    Ieee,
    /// No infinities. NaN has every exponent and mantissa bit set, and overflow gives NaN.
    NanIsAllOnes,
    /// No infinities and one zero. NaN is the sign bit alone, and overflow gives NaN.
    NanIsNegativeZero,
    /// Every pattern is finite. Overflow saturates, and NaN becomes negative zero.
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatFormat {
    pub exponent_bits: u32,
    /// Not counting the implicit leading one.
    pub mantissa_bits: u32,
    pub bias: i32,
    pub specials: Specials,
    /// False only for `f8E8M0FNU`, whose values are the powers of two: it has no sign, no zero and
    /// no subnormals, and zero and negative numbers become NaN.
    pub signed: bool,
}

#[doc(hidden)]
impl ElementType {
    /// The encoding of a float type. Other types, complex ones among them, have none.
    pub const fn float_format(self) -> Option<FloatFormat> {
        let (exponent_bits, mantissa_bits, bias, specials) = match self {
            Self::F4E2M1FN => (2, 1, 1, Specials::None),
            Self::F6E2M3FN => (2, 3, 1, Specials::None),
            Self::F6E3M2FN => (3, 2, 3, Specials::None),
            Self::F8E3M4 => (3, 4, 3, Specials::Ieee),
            Self::F8E4M3 => (4, 3, 7, Specials::Ieee),
            Self::F8E4M3FN => (4, 3, 7, Specials::NanIsAllOnes),
            Self::F8E4M3FNUZ => (4, 3, 8, Specials::NanIsNegativeZero),
            Self::F8E4M3B11FNUZ => (4, 3, 11, Specials::NanIsNegativeZero),
            Self::F8E5M2 => (5, 2, 15, Specials::Ieee),
            Self::F8E5M2FNUZ => (5, 2, 16, Specials::NanIsNegativeZero),
            Self::F8E8M0FNU => (8, 0, 127, Specials::NanIsAllOnes),
            Self::BF16 => (8, 7, 127, Specials::Ieee),
            Self::F16 => (5, 10, 15, Specials::Ieee),
            Self::F32 => (8, 23, 127, Specials::Ieee),
            Self::F64 => (11, 52, 1023, Specials::Ieee),
            _ => return None,
        };
        let signed = !matches!(self, Self::F8E8M0FNU);
        Some(FloatFormat { exponent_bits, mantissa_bits, bias, specials, signed })
    }

    /// Whether this is a float type of fewer than 32 bits.
    pub const fn is_narrow_float(self) -> bool {
        self.is_float() && self.bits() < 32
    }
}

impl FloatFormat {
    /// The exponent and mantissa bits.
    pub const fn magnitude_mask(self) -> u64 {
        (1 << (self.exponent_bits + self.mantissa_bits)) - 1
    }

    /// The sign bit, or zero if there is none.
    pub const fn sign_mask(self) -> u64 {
        if self.signed { self.magnitude_mask() + 1 } else { 0 }
    }

    /// The bits of the largest finite value.
    pub const fn max_bits(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.magnitude_mask() - (1 << self.mantissa_bits),
            Specials::NanIsAllOnes => self.magnitude_mask() - 1,
            Specials::NanIsNegativeZero | Specials::None => self.magnitude_mask(),
        }
    }

    /// The bits that a positive NaN becomes.
    pub const fn nan_bits(self) -> u64 {
        match self.specials {
            Specials::Ieee => (self.max_bits() + 1) | 1 << (self.mantissa_bits - 1),
            Specials::NanIsAllOnes => self.magnitude_mask(),
            Specials::NanIsNegativeZero | Specials::None => self.sign_mask(),
        }
    }

    /// The largest finite value.
    pub fn max(self) -> f64 {
        self.decode(self.max_bits())
    }

    /// The exponent of the smallest normal value.
    pub const fn min_exponent(self) -> i32 {
        self.signed as i32 - self.bias
    }

    /// The exact value of `bits`. A NaN keeps its sign.
    pub fn decode(self, bits: u64) -> f64 {
        let magnitude = bits & self.magnitude_mask();
        let negative = bits & self.sign_mask() != 0;
        let value = if magnitude > self.max_bits() {
            let infinite = self.specials == Specials::Ieee && magnitude == self.max_bits() + 1;
            if infinite { f64::INFINITY } else { f64::NAN }
        } else if self.specials == Specials::NanIsNegativeZero && negative && magnitude == 0 {
            f64::NAN
        } else {
            let field = (magnitude >> self.mantissa_bits) as i32;
            let normal = field != 0 || !self.signed;
            let fraction = magnitude & ((1 << self.mantissa_bits) - 1);
            let significand = fraction | u64::from(normal) << self.mantissa_bits;
            let exponent = if normal { field - self.bias } else { self.min_exponent() };
            libm::ldexp(significand as f64, exponent - self.mantissa_bits as i32)
        };
        value.copysign(if negative { -1.0 } else { 1.0 })
    }

    /// The bits of the value nearest to `value`, ties going to the even significand.
    pub fn encode(self, value: f64) -> u64 {
        let sign = if value.is_sign_negative() { self.sign_mask() } else { 0 };
        if value.is_nan() || (!self.signed && value <= 0.0) {
            return sign | self.nan_bits();
        }
        let magnitude = if value.is_finite() { self.round(value.abs()) } else { u64::MAX };
        match self.specials {
            Specials::Ieee => sign | magnitude.min(self.max_bits() + 1),
            Specials::None => sign | magnitude.min(self.max_bits()),
            _ if magnitude > self.max_bits() => sign | self.nan_bits(),
            Specials::NanIsNegativeZero if magnitude == 0 => 0,
            _ => sign | magnitude,
        }
    }

    /// The magnitude bits of a finite value, as if the exponent field had no upper end.
    fn round(self, value: f64) -> u64 {
        let exponent = ((value.to_bits() >> 52) as i32 - 1023).max(self.min_exponent());
        let scaled = libm::ldexp(value, self.mantissa_bits as i32 - exponent);
        // The implicit one of the significand carries into the exponent field.
        let field = ((exponent - self.min_exponent()) as u64) << self.mantissa_bits;
        (field + scaled.round_ties_even() as u64).saturating_sub(u64::from(!self.signed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_narrow_value_survives_a_round_trip() {
        for element in ElementType::ALL.iter().filter(|element| element.is_narrow_float()) {
            let format = element.float_format().unwrap();
            for bits in 0..1 << element.bits() {
                let value = format.decode(bits);
                assert!(value.is_nan() || format.encode(value) == bits, "{element} {bits:#x}");
            }
        }
    }

    #[test]
    fn rounds_as_the_hardware_does() {
        let format = ElementType::F32.float_format().unwrap();
        for value in [0.1, -1e-45, 7e-46, 7.1e-46, 16777217.0, 16777219.0, 3.4028235677973366e38] {
            assert_eq!(format.encode(value), u64::from((value as f32).to_bits()), "{value}");
        }
    }

    #[test]
    fn overflow_follows_the_format() {
        let convert = |element: ElementType, value| {
            let format = element.float_format().unwrap();
            format.decode(format.encode(value))
        };
        assert_eq!(convert(ElementType::F8E4M3FN, 464.0), 448.0);
        assert!(convert(ElementType::F8E4M3FN, 465.0).is_nan());
        assert_eq!(convert(ElementType::F8E5M2, -1e6), f64::NEG_INFINITY);
        assert_eq!(convert(ElementType::F4E2M1FN, 1e6), 6.0);
        assert!(convert(ElementType::F8E8M0FNU, 0.0).is_nan());
    }
}
