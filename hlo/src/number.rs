//! Conversions between numbers and the stored bits of one element.
//!
//! Stored bits are an element's bytes in memory, zero-extended to 128 bits. Every conversion here
//! rounds once, and means what [`crate::ops::Convert`] means.

use num_complex::Complex64;

use crate::ops::Binary;
use crate::{ElementType, Kind};

#[doc(hidden)]
impl ElementType {
    /// The least and the greatest value of an integer or boolean type.
    pub const fn integer_range(self) -> (i128, i128) {
        let bits = if self.bits() < 64 { self.bits() } else { 64 };
        if self.is_signed() {
            (-(1 << (bits - 1)), (1 << (bits - 1)) - 1)
        } else {
            (0, (1 << bits) - 1)
        }
    }

    /// The value of an element, or of its real part. Only 64-bit integers may be rounded.
    #[inline]
    pub fn decode_f64(self, bits: u128) -> f64 {
        match self {
            Self::F32 | Self::C64 => f32::from_bits(bits as u32).into(),
            Self::F64 | Self::C128 => f64::from_bits(bits as u64),
            _ => match self.float_format() {
                Some(format) => format.decode(bits as u64),
                None => self.decode_i128(bits) as f64,
            },
        }
    }

    /// The value of an element. A float is truncated, and NaN gives zero.
    #[inline]
    pub fn decode_i128(self, bits: u128) -> i128 {
        let unused = 128 - self.bits();
        match self.kind() {
            Kind::Bool => (bits != 0).into(),
            Kind::Signed => (bits as i128) << unused >> unused,
            Kind::Unsigned => (bits << unused >> unused) as i128,
            Kind::Float | Kind::Complex => self.decode_f64(bits) as i128,
        }
    }

    pub fn decode_complex(self, bits: u128) -> Complex64 {
        let imaginary =
            if self.is_complex() { self.decode_f64(bits >> (self.bits() / 2)) } else { 0.0 };
        Complex64::new(self.decode_f64(bits), imaginary)
    }

    /// Rounds to the nearest float. Integers truncate and saturate, and NaN gives them zero.
    #[inline]
    pub fn encode_f64(self, value: f64) -> u128 {
        match self {
            Self::Bool => (value != 0.0).into(),
            Self::F32 | Self::C64 => (value as f32).to_bits().into(),
            Self::F64 | Self::C128 => value.to_bits().into(),
            _ => match self.float_format() {
                Some(format) => format.encode(value).into(),
                None => {
                    let (least, greatest) = self.integer_range();
                    self.encode_i128((value as i128).clamp(least, greatest))
                }
            },
        }
    }

    /// Rounds to the nearest float. Integers wrap around.
    #[inline]
    pub fn encode_i128(self, value: i128) -> u128 {
        match self.kind() {
            Kind::Bool => (value != 0).into(),
            Kind::Signed | Kind::Unsigned => {
                self.decode_i128(value as u128) as u128 & ((1 << (8 * self.bytes())) - 1)
            }
            _ if self.real() == Self::F64 => self.encode_f64(value as f64),
            _ => self.encode_f64(round_to_odd(value)),
        }
    }

    /// A real type takes the real part.
    pub fn encode_complex(self, value: Complex64) -> u128 {
        let imaginary =
            if self.is_complex() { self.encode_f64(value.im) << (self.bits() / 2) } else { 0 };
        self.encode_f64(value.re) | imaginary
    }

    /// Converts an element of type `from` to this type.
    #[inline]
    pub fn convert_bits(self, from: Self, bits: u128) -> u128 {
        match from.kind() {
            _ if from == self => bits,
            Kind::Float => self.encode_f64(from.decode_f64(bits)),
            Kind::Complex => self.encode_complex(from.decode_complex(bits)),
            _ => self.encode_i128(from.decode_i128(bits)),
        }
    }

    /// Whether this type holds every value of `other`, infinities, NaN and negative zero included.
    pub fn includes(self, other: Self) -> bool {
        use crate::Specials;
        if self == other {
            return true;
        }
        match (self.real().float_format(), other.real().float_format()) {
            _ if other.is_complex() && !self.is_complex() => false,
            (Some(wide), Some(narrow)) => {
                wide.specials == Specials::Ieee
                    && wide.mantissa_bits >= narrow.mantissa_bits
                    && wide.max() >= narrow.max()
                    && wide.decode(1) <= narrow.decode(narrow.signed.into())
            }
            (Some(wide), None) => {
                wide.signed
                    && other.bits() <= wide.mantissa_bits + 1 + u32::from(other.is_signed())
                    && wide.max() >= other.integer_range().1 as f64 + 1.0
            }
            (None, Some(_)) => false,
            (None, None) => {
                let (wide, narrow) = (self.integer_range(), other.integer_range());
                wide.0 <= narrow.0 && wide.1 >= narrow.1
            }
        }
    }

    /// The bits of the least and the greatest value: the infinities, where the type has them.
    pub fn extremes(self) -> (u128, u128) {
        match self.real().float_format() {
            Some(format) => {
                let greatest =
                    format.max_bits() + u64::from(format.specials == crate::Specials::Ieee);
                let least = if format.signed { format.sign_mask() | greatest } else { 0 };
                (least.into(), greatest.into())
            }
            None => {
                let (least, greatest) = self.integer_range();
                (self.encode_i128(least), self.encode_i128(greatest))
            }
        }
    }
}

impl Binary {
    /// The bits of the usual initial value of a reduction by this op. That of a float sum is
    /// positive zero, which changes only a negative zero.
    pub fn identity(self, element: ElementType) -> Option<u128> {
        match self {
            Self::Add | Self::Or | Self::Xor => Some(0),
            Self::Multiply => Some(element.encode_i128(1)),
            Self::And => Some(element.encode_i128(-1)),
            Self::Maximum => Some(element.extremes().0),
            Self::Minimum => Some(element.extremes().1),
            _ => None,
        }
    }
}

/// Keeps a trace of the bits that an f64 drops, so that a second, narrower rounding is exact.
fn round_to_odd(value: i128) -> f64 {
    let magnitude = value.unsigned_abs();
    let dropped = (128 - magnitude.leading_zeros()).saturating_sub(53);
    let sticky = u128::from(magnitude & ((1 << dropped) - 1) != 0);
    let rounded = ((magnitude >> dropped | sticky) << dropped) as f64;
    if value < 0 { -rounded } else { rounded }
}

#[cfg(test)]
mod tests {
    use crate::ElementType::*;

    #[test]
    fn integers_round_once() {
        let just_above_a_tie = (1 << 62) + (1 << 38) + 1;
        assert_eq!(F32.decode_i128(F32.encode_i128(just_above_a_tie)), (1 << 62) + (1 << 39));
    }

    #[test]
    fn small_integers_fill_their_byte() {
        assert_eq!(I4.encode_i128(9), 0xf9);
        assert_eq!(U4.encode_i128(-1), 0x0f);
        assert_eq!(I4.encode_f64(1e9), 7);
    }

    #[test]
    fn inclusion_means_a_lossless_round_trip() {
        for &narrow in crate::ElementType::ALL.iter().filter(|element| element.bits() <= 8) {
            for &wide in crate::ElementType::ALL.iter().filter(|wide| wide.includes(narrow)) {
                for bits in 0..1 << narrow.bits() {
                    let value = narrow.decode_f64(bits);
                    let widened = wide.decode_f64(wide.convert_bits(narrow, bits));
                    assert!(
                        value.to_bits() == widened.to_bits() || value.is_nan() && widened.is_nan(),
                        "{narrow} {wide}"
                    );
                }
            }
        }
    }
}
