//! Scaling integers as TFLite does, by a multiplier that is split into a mantissa and a shift.
//! Results are rounded once, with ties going up.

use hlo::ElementType::{F64, I32, I64};
use hlo::{Literal, Tensor, Type};

use super::indexing::take;
use super::quantization::spread;

/// Any number but 0 that is scaled by this much is beyond 16 bits.
const SATURATING: f64 = (1 << 20) as f64;

/// `mantissa / 2^shift`. The mantissa has 31 bits, or is 0 for a multiplier under 2^-32.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Multiplier {
    mantissa: i64,
    shift: i32,
}

impl Multiplier {
    fn new(value: f64) -> Self {
        let bits = value.min(SATURATING).to_bits();
        let exponent = (bits >> 52) as i32 - 1023;
        if exponent < -32 {
            return Self { mantissa: 0, shift: 33 };
        }
        let mantissa = ((bits & ((1 << 52) - 1) | 1 << 52) + (1 << 21)) >> 22;
        let carry = (mantissa >> 31) as i32;
        Self { mantissa: (mantissa >> carry) as i64, shift: 30 - exponent - carry }
    }
}

/// `x * multiplier + offset` for i32 or i64 elements, with one multiplier or one for each index
/// along `axis`. A result that would not fit `bits` bits comes out as some number that does not.
pub fn scale<'b>(
    x: Tensor<'b>,
    multipliers: &[f64],
    axis: Option<usize>,
    offset: i64,
    bits: u32,
) -> Tensor<'b> {
    if bits > 16 {
        let scaled = x.convert(F64) * spread(x, F64, multipliers, axis);
        return (scaled + 0.5).floor().convert(I64) + offset;
    }
    if multipliers.iter().all(|&multiplier| multiplier == 1.0) {
        return x + offset;
    }
    let multipliers: Vec<_> = multipliers.iter().copied().map(Multiplier::new).collect();
    let each = |element, part: &dyn Fn(Multiplier) -> i64| {
        let values: Vec<_> = multipliers.iter().map(|&own| part(own) as f64).collect();
        spread(x, element, &values, axis)
    };
    if x.element() == I64 {
        // Sums have up to 48 bits, so TFLite keeps 15 of the mantissa.
        let product = x * each(I64, &|own| ((own.mantissa + (1 << 15)) >> 16).min(0x7fff));
        let shift = |own: Multiplier| i64::from(own.shift - 16);
        let left = each(I64, &|own| (1 - shift(own)).max(0));
        let right = |own| i64::max(shift(own), 1);
        let rounded = (product << left) + each(I64, &|own| 1 << (right(own) - 1));
        return (rounded >> each(I64, &right)) + offset;
    }

    // Only the high half of the product is used, so at least 33 bits must be shifted out.
    let left = |own: Multiplier| i64::from(33 - own.shift).max(0);
    let right = |own: Multiplier| i64::from(own.shift - 32).max(1);
    let mut x = x;
    if multipliers.iter().any(|&own| left(own) > 0) {
        let limit = |own| i64::from(i32::MAX) >> left(own);
        x = x.clamp(each(I32, &|own| -limit(own)), each(I32, &limit)) << each(I32, &left);
    }
    let mantissas = each(I32, &|own| own.mantissa);
    let high = ((x.convert(I64) * mantissas.convert(I64)) >> 32).convert(I32);
    let half = |own| 1 << (right(own) - 1);
    // The high half is within 2^30, so a small offset can share the addition.
    if multipliers.iter().all(|&own| (offset.abs() + 1) << right(own) < 1 << 30) {
        return (high + each(I32, &|own| half(own) + (offset << right(own)))) >> each(I32, &right);
    }
    ((high + each(I32, &half)) >> each(I32, &right)) + offset
}

/// As [`scale`] on i32 elements, for an f64 multiplier that is not known until the call.
pub fn scale_at_run_time<'b>(x: Tensor<'b>, multiplier: Tensor<'b>, offset: i64) -> Tensor<'b> {
    let rounded = multiplier.clamp(2f64.powi(-32), SATURATING).bitcast(I64) + (1 << 21);
    let mantissa = ((rounded & ((1i64 << 52) - 1)) | (1i64 << 52)) >> 22;
    let shift = 1023 + 30 - (rounded >> 52);
    ((x.convert(I64) * mantissa + (1 << (shift - 1))) >> shift) + offset
}

/// `sum(x * multiplier) + offset`, for two i32 tensors of 8-bit values and their zero points. There
/// is none if a multiplier is too large for 32 bits.
pub fn weighted_sum<'b>(terms: [(Tensor<'b>, i64, f64); 2], offset: i64) -> Option<Tensor<'b>> {
    // Two terms of 9 bits and a sign leave 21 bits for a multiplier.
    let largest = terms[0].2.abs().max(terms[1].2.abs());
    let shift = (20 - largest.log2().floor().max(-10.0) as i32).min(30);
    let [(x, x_zero, a), (y, y_zero, b)] =
        terms.map(|(x, zero, factor)| (x, zero, (factor * 2f64.powi(shift)).round() as i64));
    (shift >= 12).then(|| {
        ((x * a + y * b + ((1 << (shift - 1)) - x_zero * a - y_zero * b)) >> shift) + offset
    })
}

/// The logistic function or tanh, from i16 multiples of `scale` to i32 multiples of 2^-15. TFLite
/// interpolates in a table of the logistic function, which is further from exact than a step.
pub fn sigmoid_16(x: Tensor, scale: f64, is_tanh: bool) -> Tensor {
    const ENTRIES_PER_UNIT: f64 = 24.0;
    const LAST: i32 = 255;
    // Positions in the table have 9 bits of fraction. tanh moves through it twice as fast.
    let (fraction, mut factor, mut shift) = (9 - i32::from(is_tanh), scale * 12288.0, 0);
    while factor <= 16383.5 && shift < 30 {
        (factor, shift) = (2.0 * factor, shift + 1);
    }
    let position = (x.convert(I32) * factor.min(32767.0) as i32 + (1 << shift >> 1)) >> shift;
    let entries = (0..=LAST).map(|i| 65536.0 / (1.0 + (-f64::from(i) / ENTRIES_PER_UNIT).exp()));
    let table = Literal::from_f64s(Type::new(I32, &[256]), entries.map(f64::round));
    let (table, index) = (x.builder.constant(table), position.abs() >> fraction);
    let [low, high] = [index, index + 1].map(|index| take(table, 0, index));
    let between = (low << fraction) + (position.abs() & ((1 << fraction) - 1)) * (high - low);
    let above_half = index.lt(LAST).select(between, 0xFFFF << fraction) - (0x8000 << fraction);
    let shift = if is_tanh { fraction } else { fraction + 1 };
    let odd = position.sign() * ((above_half + (1 << (shift - 1))) >> shift);
    if is_tanh { odd } else { odd + (1 << 14) }
}

#[cfg(test)]
mod tests {
    use hlo::Builder;

    use super::*;

    #[test]
    fn the_high_half_gives_the_product_that_is_rounded_once() {
        let sums =
            [i32::MIN, -1_000_003, -32769, -129, -3, -2, -1, 0, 1, 2, 3, 77, 40001, i32::MAX];
        for factor in
            [0.0, 1e-12, 3e-10, 1e-7, 0.0123, 0.25, 0.499_999_999_99, 0.5, 1.7, 300.0, 1e9]
        {
            for offset in [0, -128, 255] {
                let builder = Builder::new();
                let ty = Type::new(I32, &[sums.len()]);
                let x = builder.constant(Literal::from_i128s(ty, sums.map(i128::from)));
                let scaled = scale(x, &[factor], None, offset, 16).clamp(-32768, 32767);
                let Multiplier { mantissa, shift } = Multiplier::new(factor);
                let error = mantissa as f64 / 2f64.powi(shift) - factor.min(SATURATING);
                assert!(error.abs() <= (factor * 1e-9).max(1e-11), "{factor}");
                let expected = sums.map(|x| {
                    let exact =
                        (i128::from(x) * i128::from(mantissa) + (1 << (shift - 1))) >> shift;
                    (exact + i128::from(offset)).clamp(-32768, 32767)
                });
                let found: Vec<_> = builder.evaluate(scaled).unwrap().i128s().collect();
                assert_eq!(found, expected, "{factor} {offset}");
            }
        }
    }
}
