//! Ops on floats. A narrow one is computed in f32 and rounded after each op, which for the basic
//! arithmetic gives the correctly rounded result.

use hlo::ops::{Binary, Compare, Direction, Unary};
use hlo::{ElementType, Specials};

use super::lanes::Lanes;
use super::narrow::{decode, encode};
use super::{exact, integer, math};
use crate::kernel::Ty;

pub fn unary(op: Unary, element: ElementType, stored: Lanes<'_>) -> Lanes<'_> {
    let format = element.float_format().expect("a float type");
    let has_plain_sign = element.is_narrow_float()
        && format.signed
        && format.specials != Specials::NanIsNegativeZero;
    let x = decode(element, stored);
    let result = match op {
        Unary::Real => return stored,
        Unary::IsFinite => return x.abs().lt(f64::INFINITY),
        Unary::Abs if has_plain_sign => return stored & format.magnitude_mask() as i64,
        Unary::Negate if has_plain_sign => return stored ^ format.sign_mask() as i64,
        Unary::Abs => x.abs(),
        Unary::Negate => -x,
        Unary::Imag => x.splat(0.0),
        Unary::Sign => x.abs().gt(0.0).select(x.sign_bit() | 1.0, x),
        Unary::Ceil => x.ceil(),
        Unary::Floor => x.floor(),
        Unary::RoundToEven => x.round_to_even(),
        Unary::RoundAwayFromZero => {
            // A whole half would carry the float just below it up to 1.
            let almost_half = x.by_width(0.5f32.next_down().into(), 0.5f64.next_down());
            (x + (x.sign_bit() | almost_half)).truncate()
        }
        Unary::Sqrt => x.sqrt(),
        Unary::Rsqrt => 1.0 / x.sqrt(),
        Unary::Cbrt => math::cbrt(x),
        Unary::Exp => math::exp(x),
        Unary::Exp2 => math::exp2(x),
        Unary::Expm1 => math::expm1(x),
        Unary::Logistic => math::logistic(x),
        Unary::Tanh => math::tanh(x),
        Unary::Erf => math::erf(x),
        Unary::Log => math::log(x),
        Unary::Log2 => math::log2(x),
        Unary::Log1p => math::log1p(x),
        Unary::Sin => math::sin(x),
        Unary::Cos => math::cos(x),
        Unary::Tan => math::tan(x),
        Unary::CountLeadingZeros | Unary::Not | Unary::PopCount => {
            unreachable!("{op:?} does not take {element}")
        }
    };
    encode(element, result)
}

pub fn binary<'b>(op: Binary, element: ElementType, x: Lanes<'b>, y: Lanes<'b>) -> Lanes<'b> {
    // f8E8M0FNU has the range of f32 but no zero, so an underflow in f32 would become NaN.
    let ty = if matches!(element, ElementType::F64 | ElementType::F8E8M0FNU) {
        Ty::F64
    } else {
        Ty::F32
    };
    let [x, y] = [x, y].map(|x| decode(element, x).resize(ty));
    let result = match op {
        Binary::Add => x + y,
        Binary::Subtract => x - y,
        Binary::Multiply => x * y,
        Binary::Divide => x / y,
        Binary::Remainder => exact::remainder(x, y),
        Binary::Maximum => maximum(x, y),
        Binary::Minimum => minimum(x, y),
        Binary::Power => math::pow(x, y),
        Binary::Atan2 => math::atan2(x, y),
        _ => unreachable!("{op:?} does not take {element}"),
    };
    encode(element, result)
}

/// An operand that is a constant other than NaN, and the other operand.
fn split_constant<'b>(x: Lanes<'b>, y: Lanes<'b>) -> Option<(f64, Lanes<'b>)> {
    let number = |x: Lanes| Some(x.format().decode(x.as_constant()?)).filter(|x| !x.is_nan());
    number(y).map(|bound| (bound, x)).or_else(|| number(x).map(|bound| (bound, y)))
}

/// IEEE 754's: NaN wins, and -0 is less than +0. The picks in both orders differ only there.
fn maximum<'b>(x: Lanes<'b>, y: Lanes<'b>) -> Lanes<'b> {
    match split_constant(x, y) {
        Some((bound, x)) if bound.to_bits() == 0 => x.at_least(bound) + 0.0,
        Some((bound, x)) => x.at_least(bound),
        // Cranelift's select of a scalar float is a jump. The union of the bits keeps a NaN too.
        None if x.is_scalar() => {
            let (first, second) = (x.pick_greater(y), y.pick_greater(x));
            (first | second) ^ (first ^ second).sign_bit()
        }
        None => (x.pick_greater(y) & y.pick_greater(x)).replace_where(x.unordered(y), f64::NAN),
    }
}

fn minimum<'b>(x: Lanes<'b>, y: Lanes<'b>) -> Lanes<'b> {
    match split_constant(x, y) {
        Some((bound, x)) if bound != 0.0 || bound.is_sign_positive() => x.at_most(bound),
        _ if x.is_scalar() => x.pick_less(y) | y.pick_less(x),
        _ => (x.pick_less(y) | y.pick_less(x)).replace_where(x.unordered(y), f64::NAN),
    }
}

pub fn fma<'b>(element: ElementType, x: Lanes<'b>, y: Lanes<'b>, z: Lanes<'b>) -> Lanes<'b> {
    if x.has_fma() && !element.is_narrow_float() {
        return x.mul_add(y, z);
    } else if element == ElementType::F64 {
        return exact::emulated_fma(x, y, z);
    }
    let [x, y, z] = [x, y, z].map(|x| decode(element, x).resize(Ty::F64));
    encode(element, exact::sum_to_odd(x * y, z))
}

pub fn compare<'b>(op: Compare, element: ElementType, x: Lanes<'b>, y: Lanes<'b>) -> Lanes<'b> {
    // The processor would make a signalling NaN quiet, and so move it in the total order.
    let read_as =
        if op.total_order && element == ElementType::F16 { ElementType::BF16 } else { element };
    let (x, y) = (decode(read_as, x), decode(read_as, y));
    if op.total_order {
        // Flipping a negative number's magnitude makes the bits a signed key.
        let key = |x: Lanes<'b>| x.bits() ^ (x.bits().lt(0).mask_as(x.ty().integer()) >> 1);
        let keys = x.by_width(ElementType::I32, ElementType::I64);
        return integer::compare(op.direction, keys, key(x), key(y));
    }
    match op.direction {
        Direction::Eq => x.eq(y),
        Direction::Ne => x.ne(y),
        Direction::Lt => x.lt(y),
        Direction::Le => x.le(y),
        Direction::Gt => x.gt(y),
        Direction::Ge => x.ge(y),
    }
}
