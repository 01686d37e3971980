//! Bitcasts that split bytes or fill them. Memory gives each narrow element a byte of its own, so
//! these take shifts and masks.

use crate::ElementType::{self, F32, U8, U32};
use crate::ops::Binary;
use crate::{Dim, Kind, Shape, Tensor};

pub fn through_bytes<'b>(x: Tensor<'b>, result: &Shape) -> Tensor<'b> {
    let (from, to) = (x.element().bits().min(8), result.element.bits().min(8));
    let parts = (from.max(to) / from.min(to)) as usize;
    let codes = to_codes(x);
    let shifts = x.builder.iota(Shape::new(U8, &[parts]), 0) * from.min(to);
    let codes = if from > to {
        (codes.reshape(&[codes.count(), Dim::ONE]) >> shifts) & ((1 << to) - 1)
    } else {
        (codes.reshape(&[codes.count() / parts, parts.into()]) << shifts).reduce(Binary::Or, &[1])
    };
    let bytes = result.element.bytes();
    let grouped = if bytes > 1 { codes.reshape(&[result.len(), bytes.into()]) } else { codes };
    from_codes(grouped, result.element).reshape(&result.dims)
}

/// No integer type has the width of the 6-bit floats. Scaled by this, an f32 has their exponent
/// and mantissa fields, that many bits further up.
fn six_bit_alignment(element: ElementType) -> Option<(f64, u32)> {
    let format = element.float_format().filter(|_| element.bits() == 6)?;
    Some((2f64.powi(format.bias - 127), 23 - format.mantissa_bits))
}

/// The unsigned type with the bits of a type that is narrower than a byte.
fn unsigned(element: ElementType) -> Option<ElementType> {
    ElementType::of(Kind::Unsigned, element.bits())
        .or((element.bits() == 1).then_some(element))
        .filter(|_| element.bits() < 8)
}

/// The bytes of `x`, or the bits of each element in the low end of a byte.
fn to_codes(x: Tensor<'_>) -> Tensor<'_> {
    if let Some((scale, shift)) = six_bit_alignment(x.element()) {
        let bits = (x.convert(F32) * scale).bitcast(U32);
        return ((bits >> shift) & 31 | (bits >> 26) & 32).convert(U8);
    }
    unsigned(x.element()).map_or_else(|| x.bitcast(U8), |narrow| x.bitcast(narrow).convert(U8))
}

fn from_codes(codes: Tensor<'_>, element: ElementType) -> Tensor<'_> {
    if let Some((scale, shift)) = six_bit_alignment(element) {
        let bits = codes.convert(U32);
        return (((bits & 31) << shift | (bits & 32) << 26).bitcast(F32) / scale).convert(element);
    }
    unsigned(element).map_or(codes, |narrow| codes.convert(narrow)).bitcast(element)
}
