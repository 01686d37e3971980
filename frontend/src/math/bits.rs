//! Formulas on the bits of numbers.

use hlo::{ElementType, Kind, Specials, Tensor};

use super::{expected, on_floats};

/// The unsigned integer type as wide as `element`.
pub fn unsigned(element: ElementType) -> Option<ElementType> {
    ElementType::of(Kind::Unsigned, element.bits())
}

pub fn equals_infinity(x: Tensor) -> Tensor {
    match x.element() {
        element if !element.is_float() => expected("float", x),
        ElementType::F64 => x.eq(f64::INFINITY),
        _ => x.convert(ElementType::F32).eq(f64::INFINITY),
    }
}

/// The neighbour of `x` in the direction of `target`.
pub fn next_after<'b>(x: Tensor<'b>, target: Tensor<'b>) -> Tensor<'b> {
    let element = x.element();
    let format = element.float_format().filter(|format| format.signed);
    let (Some(format), Some(integer)) = (format, unsigned(element)) else {
        return expected("signed float", x);
    };
    let bits = x.bitcast(integer);
    let grows = x.lt(target).eq(x.gt(0.0));
    let stepped = grows.select(bits + 1, bits - 1);
    // Some formats spend the bits of negative zero on NaN.
    let has_negative_zero = !format.decode(format.sign_mask()).is_nan();
    let stepped =
        if has_negative_zero { stepped } else { stepped.eq(format.sign_mask()).select(0, stepped) };
    let least = (target.bitcast(integer) & format.sign_mask()) | 1;
    let next = x.eq(0.0).select(least, stepped).bitcast(element);
    (x.is_nan() | target.is_nan())
        .select(x + target, x.eq(target).select(target, next))
        .sloping_as(x)
}

/// Rounds to a float format of fewer bits, which has infinities and no subnormals.
pub fn reduce_precision(x: Tensor, exponent_bits: usize, mantissa_bits: usize) -> Tensor {
    match (x.element().float_format(), unsigned(x.element())) {
        (Some(format), Some(integer)) if format.specials == Specials::Ieee => {
            let mut bits = x.bitcast(integer);
            let (own_exponent, own_mantissa) =
                (format.exponent_bits as usize, format.mantissa_bits as usize);
            if mantissa_bits < own_mantissa {
                let dropped = own_mantissa - mantissa_bits;
                let to_even = ((bits >> dropped) & 1) + ((1u64 << (dropped - 1)) - 1);
                bits = (bits + to_even) & !((1u64 << dropped) - 1);
            }
            if exponent_bits < own_exponent {
                let (bias, reach) = (format.bias as u64, (1u64 << (exponent_bits - 1)) - 1);
                let exponent = (bits & format.magnitude_mask()) >> own_mantissa;
                let zero = bits & format.sign_mask();
                let infinity = zero | (format.max_bits() + 1);
                bits = exponent
                    .gt(bias + reach)
                    .select(infinity, exponent.le(bias - reach).select(zero, bits));
            }
            // Without a mantissa there is no NaN.
            let nan = if mantissa_bits == 0 { x.full_like(f64::INFINITY) } else { x };
            if bits == x.bitcast(integer) {
                x
            } else {
                x.is_nan().select(nan, bits.bitcast(x.element())).sloping_as(x)
            }
        }
        _ => on_floats(x, |x| reduce_precision(x, exponent_bits, mantissa_bits)),
    }
}

/// Clears the bits of a float's mantissa that the float type `element` lacks.
pub fn truncate_for(x: Tensor, element: ElementType) -> Tensor {
    let mantissa = |element: ElementType| Some(element.real().float_format()?.mantissa_bits);
    let dropped =
        mantissa(x.element()).zip(mantissa(element)).and_then(|(own, kept)| own.checked_sub(kept));
    match (dropped, unsigned(x.element())) {
        (Some(1..), _) if x.element().is_complex() => {
            truncate_for(x.real(), element).complex(truncate_for(x.imag(), element))
        }
        (Some(dropped @ 1..), Some(integer)) => x
            .is_nan()
            .select(x, (x.bitcast(integer) & (u64::MAX << dropped)).bitcast(x.element()))
            .sloping_as(x),
        _ => x,
    }
}

/// The upper half of a product of integers.
pub fn multiply_high<'b>(x: Tensor<'b>, y: Tensor<'b>) -> Tensor<'b> {
    let element = x.element();
    if !element.is_integer() {
        return expected("integer", x);
    }
    if let Some(wide) = ElementType::of(element.kind(), 2 * element.bits()) {
        return ((x.convert(wide) * y.convert(wide)) >> element.bits()).convert(element);
    }
    let halves = |x: Tensor<'b>| (x >> 32, x & u32::MAX);
    let ((x_high, x_low), (y_high, y_low)) = (halves(x), halves(y));
    let (carry, middle) = halves(x_high * y_low + (x_low * y_low).shift_right_logical(32));
    x_high * y_high + carry + ((x_low * y_high + middle) >> 32)
}
