//! Algebraic rules for element-wise ops. Complex arithmetic has none: it is simplified as real.

use super::Rule;
use crate::ops::{Binary, Bitcast, Broadcast, Convert, Select, Unary};
use crate::{ElementType, Literal, Tensor};

pub const FAST_MATH: &[Rule] = &[drop_float_zero, divide_by_constant, power_to_root];

/// Matches `op(x, c)` for a real splat `c`.
fn with_constant(t: Tensor<'_>) -> Option<(Binary, Tensor<'_>, Literal)> {
    let (op, [x, y]) = t.as_op::<Binary, 2>()?;
    Some((op, x, y.splat().filter(|c| !c.ty().element.is_complex())?))
}

fn is_exact(t: Tensor<'_>) -> bool {
    !t.element().real().is_float()
}

/// c + x => x + c
pub fn constant_to_the_right(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [x, y]) = t.as_op::<Binary, 2>()?;
    let applies = op.is_commutative()
        && x.splat().is_some()
        && y.splat().is_none()
        && !t.element().is_complex();
    applies.then(|| y.binary(op, x))
}

/// The `x` of `x + 0`.
fn before_adding_zero(t: Tensor<'_>) -> Option<Tensor<'_>> {
    with_constant(t).filter(|(op, _, c)| *op == Binary::Add && c.bits(0) == 0).map(|own| own.1)
}

/// x * 1 => x, x + -0 => x, max(x, -inf) => x, and so on
pub fn drop_identity(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, x, c) = with_constant(t)?;
    let is = |value: f64| c.f64(0).to_bits() == value.to_bits();
    let applies = match op {
        Binary::Add if !is_exact(x) => is(-0.0) || is(0.0) && before_adding_zero(x).is_some(),
        Binary::Subtract
        | Binary::ShiftLeft
        | Binary::ShiftRightArithmetic
        | Binary::ShiftRightLogical => is(0.0),
        Binary::Divide | Binary::Power => is(1.0),
        _ => op.identity(x.element()) == Some(c.bits(0)),
    };
    applies.then_some(x)
}

/// (x + 0) + (y + 0) => (x + y) + 0. Adding zero only turns -0 to 0.
pub fn share_zero(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (_, sides) = t.as_op::<Binary, 2>().filter(|own| own.0 == Binary::Add)?;
    matches!(t.element(), ElementType::F32 | ElementType::F64).then_some(())?;
    let [x, y] = sides.map(before_adding_zero);
    Some(x? + y? + 0.0)
}

/// x * 0 => 0, x & 0 => 0, x | -1 => -1, for integers
pub fn absorb(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, x, c) = with_constant(t)?;
    let absorbing = match op {
        Binary::Multiply | Binary::And => 0,
        Binary::Or => -1,
        _ => return None,
    };
    (is_exact(x) && c.bits(0) == x.element().encode_i128(absorbing)).then(|| x.full_like(absorbing))
}

/// max(x, x) => x, x & x => x; x - x => 0 for integers
pub fn equal_operands(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [x, _]) = t.as_op::<Binary, 2>().filter(|(_, [x, y])| x == y)?;
    match op {
        Binary::And | Binary::Or | Binary::Maximum | Binary::Minimum => Some(x),
        Binary::Subtract | Binary::Xor if is_exact(x) => Some(x.full_like(0)),
        _ => None,
    }
}

/// x + -y => x - y, -y + x => x - y and x - -y => x + y, in f32 and f64
pub fn absorb_negation(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [x, y]) = t.as_op::<Binary, 2>()?;
    let [minus_x, minus_y] = [x, y].map(|side| match side.as_op::<Unary, 1>() {
        Some((Unary::Negate, [inner])) => Some(inner),
        _ => None,
    });
    match (op, minus_x, minus_y) {
        _ if !matches!(t.element(), ElementType::F32 | ElementType::F64) => None,
        (Binary::Add, _, Some(y)) => Some(x - y),
        (Binary::Add, Some(x), _) => Some(y - x),
        (Binary::Subtract, _, Some(y)) => Some(x + y),
        _ => None,
    }
}

/// x % (c ? 1 : d) => c ? 0 : x % d for integers, so that it shares the work of x / d. JAX guards each divisor so.
pub fn unguard_remainder(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (_, [x, y]) =
        t.as_op::<Binary, 2>().filter(|own| own.0 == Binary::Remainder && is_exact(t))?;
    let (broadcast, guarded) =
        y.as_op::<Broadcast, 1>().map_or((None, y), |(op, [y])| (Some(op), y));
    let (_, [condition, one, divisor]) = guarded.as_op::<Select, 3>()?;
    (one.splat()?.i128(0) == 1).then(|| {
        let [condition, divisor] = [condition, divisor]
            .map(|own| broadcast.clone().map_or(own, |op| t.builder.add(op, &[own])));
        condition.select(0, x.binary(Binary::Remainder, divisor))
    })
}

/// (x + a) + b => x + (a + b), and likewise for products, of integers
pub fn merge_integer_constants(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, inner, b) = with_constant(t).filter(|_| t.element().is_integer())?;
    let (_, x, a) = with_constant(inner).filter(|&(first, ..)| first == op)?;
    match op {
        Binary::Add => Some(x + (a.i128(0) + b.i128(0))),
        Binary::Multiply => Some(x * a.i128(0).wrapping_mul(b.i128(0))),
        _ => None,
    }
}

/// x / 2ⁿ => x * 2⁻ⁿ for floats, and a shift or mask for unsigned integers
pub fn divide_by_power_of_two(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, x, c) = with_constant(t)?;
    let element = x.element();
    if element.is_float() {
        let reciprocal = 1.0 / c.f64(0);
        let is_exact = libm::frexp(c.f64(0)).0.abs() == 0.5
            && reciprocal.is_finite()
            && element.decode_f64(element.encode_f64(reciprocal)) == reciprocal;
        return (op == Binary::Divide && is_exact).then(|| x * reciprocal);
    }
    let divisor = Some(c.bits(0)).filter(|c| !element.is_signed() && c.is_power_of_two())?;
    match op {
        Binary::Divide => Some(x >> divisor.ilog2()),
        Binary::Remainder => Some(x & (divisor as u64 - 1)),
        _ => None,
    }
}

/// pow(x, 2) => x * x, and the other exponents for which products are as accurate as `pow`
pub fn expand_power(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (_, x, c) = with_constant(t).filter(|&(op, ..)| op == Binary::Power)?;
    match c.f64(0) {
        0.0 => Some(x.full_like(1)),
        2.0 => Some(x * x),
        -1.0 if !is_exact(x) => Some(1.0 / x),
        // Two roundings stay within the 3 ULP of an f32 function.
        3.0 if is_exact(x) || x.element() == ElementType::F32 => Some(x * x * x),
        _ => None,
    }
}

/// -(-x) => x, !!x => x, abs(-x) => abs(x), abs(abs(x)) => abs(x)
pub fn cancel_unary(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (outer, [inner]) = t.as_op::<Unary, 1>()?;
    let (first, [x]) = inner.as_op::<Unary, 1>()?;
    match (outer, first) {
        // Negation gives NaN in the one float type that has no sign.
        _ if x.element() == ElementType::F8E8M0FNU => None,
        (Unary::Negate, Unary::Negate) | (Unary::Not, Unary::Not) => Some(x),
        (Unary::Abs, Unary::Negate | Unary::Abs) => Some(x.abs()),
        _ => None,
    }
}

/// real(complex(a, b)) => a, and the parts of a real number
pub fn part_of_complex(t: Tensor<'_>) -> Option<Tensor<'_>> {
    match t.as_op::<Unary, 1>()? {
        (Unary::Real, [x]) if x.element().is_float() => Some(x),
        (Unary::Imag, [x]) if x.element().is_float() => Some(x.full_like(0)),
        (op @ (Unary::Real | Unary::Imag), [z]) => match z.as_op::<Binary, 2>()? {
            (Binary::Complex, parts) => Some(parts[usize::from(op == Unary::Imag)]),
            _ => None,
        },
        _ => None,
    }
}

/// select(true, x, y) => x, select(p, x, x) => x, select(p, true, false) => p
pub fn decide_select(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (_, [predicate, x, y]) = t.as_op::<Select, 3>()?;
    let truth = |t: Tensor<'_>| {
        t.splat().filter(|c| c.ty().element == ElementType::Bool).map(|c| c.bits(0) != 0)
    };
    match truth(predicate) {
        Some(holds) => Some(if holds { x } else { y }),
        None if x == y => Some(x),
        None => (truth(x)? && !truth(y)?).then_some(predicate),
    }
}

/// select(!p, x, y) => select(p, y, x)
pub fn select_on_negation(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (_, [negated, x, y]) = t.as_op::<Select, 3>()?;
    let (_, [predicate]) = negated.as_op::<Unary, 1>()?;
    (predicate.element() == ElementType::Bool).then(|| predicate.select(y, x))
}

/// convert(convert(x)) => convert(x), if the first loses nothing
pub fn merge_converts(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (Convert(to), [inner]) = t.as_op::<Convert, 1>()?;
    if inner.element() == to {
        return Some(inner);
    }
    let (Convert(through), [x]) = inner.as_op::<Convert, 1>()?;
    // A float saturates where an integer would wrap around.
    let saturates = is_exact(x) && !is_exact(inner) && to.is_integer() && !to.includes(x.element());
    (through.includes(x.element()) && !saturates).then(|| x.convert(to))
}

/// bitcast(bitcast(x)) => bitcast(x), between real types of one width
pub fn merge_bitcasts(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (Bitcast(to), [inner]) = t.as_op::<Bitcast, 1>()?;
    if inner.element() == to {
        return Some(inner);
    }
    let (Bitcast(through), [x]) = inner.as_op::<Bitcast, 1>()?;
    let applies = [x.element(), through, to]
        .iter()
        .all(|element| !element.is_complex() && element.bits() == to.bits());
    applies.then(|| x.bitcast(to))
}

/// x + 0 => x, x * 0 => 0
fn drop_float_zero(t: Tensor<'_>) -> Option<Tensor<'_>> {
    match with_constant(t).filter(|(_, _, c)| c.f64(0) == 0.0)? {
        (Binary::Add | Binary::Subtract, x, _) => Some(x),
        (Binary::Multiply, x, _) => Some(x.full_like(0)),
        _ => None,
    }
}

/// x / c => x * (1 / c)
fn divide_by_constant(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, x, c) = with_constant(t)?;
    let is_wide = matches!(x.element(), ElementType::F32 | ElementType::F64);
    (op == Binary::Divide && is_wide && (1e-30..1e30).contains(&c.f64(0).abs()))
        .then(|| x * (1.0 / c.f64(0)))
}

/// pow(x, 0.5) => sqrt(x), pow(x, -0.5) => rsqrt(x)
fn power_to_root(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, x, c) = with_constant(t)?;
    match (op, c.f64(0)) {
        (Binary::Power, 0.5) => Some(x.sqrt()),
        (Binary::Power, -0.5) => Some(x.rsqrt()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::super::Options;
    use super::super::testing::{check, check_function};
    use crate::ElementType::*;
    use crate::{Builder, Type};

    #[test]
    fn identities() {
        check(F32, &[3], |x| ((1.0 * x + -0.0) / 1.0 - 0.0).max(f64::NEG_INFINITY), "");
        check(I32, &[3], |x| ((0 + x) << 0) & -1 | 0, "");
    }

    #[test]
    fn float_zeros_stay() {
        check(F32, &[], |x| (x + 0.0) * 0.0 + (x - x), "add multiply subtract add");
    }

    #[test]
    fn one_zero_is_enough() {
        check(F32, &[], |x| (x + 0.0) + (x * x + 0.0) + 0.0, "multiply add add");
    }

    #[test]
    fn integers() {
        check(I32, &[], |x| x * x.full_like(0) + (x - x), "");
        check(I8, &[], |x| x.max(x) + 100 + 100, "add");
        check(U32, &[], |x| x / 8 + x % 4, "shift_right_logical and add");
        check(I32, &[], |x| x / 8, "divide");
    }

    #[test]
    fn division_needs_an_exact_reciprocal() {
        check(F32, &[], |x| x / -4.0, "multiply");
        check(F32, &[], |x| x / 3.0, "divide");
        check(F16, &[], |x| x / 2f64.powi(-20), "divide");
    }

    #[test]
    fn powers() {
        check(F64, &[], |x| x.pow(2.0).pow(-1.0).pow(1.0), "multiply divide");
        check(F32, &[], |x| x.pow(3.0).pow(0.5), "multiply multiply power");
    }

    #[test]
    fn unary_pairs() {
        check(F32, &[], |x| (-(-(-x))).abs().abs(), "abs");
        check(F32, &[], |x| x.complex(-x).imag().real(), "negate");
    }

    #[test]
    fn negations_join_sums() {
        check(F32, &[3], |x| x.abs() + -x, "abs subtract");
        check(F64, &[3], |x| -x + x.abs(), "abs subtract");
        check(F32, &[3], |x| x.abs() - -x, "abs add");
    }

    #[test]
    fn a_guarded_divisor_is_shared() {
        check(I32, &[], |x| (x + 7) % x.eq(0).select(1, x), "add compare remainder select");
    }

    #[test]
    fn selects() {
        check(F32, &[3], |x| x.full_like(1.0).lt(2.0).select(x, -x), "");
        check(F32, &[], |x| (!x.lt(2.0)).select(x, -x), "compare negate select");
    }

    #[test]
    fn conversions() {
        check(BF16, &[], |x| x.convert(F32).convert(BF16), "");
        check(F32, &[], |x| x.convert(BF16).convert(F32), "convert convert");
        check(I16, &[], |x| x.convert(F32).convert(I4), "convert convert");
        check(F32, &[], |x| x.bitcast(I32).bitcast(U32).bitcast(F32), "");
    }

    #[test]
    fn fast_math() {
        let function = Builder::function(&[Type::scalar(F32)], |_, x| {
            vec![(x[0] + 0.0).pow(0.5) / 10.0 + x[0] * 0.0]
        });
        check_function(
            &function.unwrap(),
            Options { fast_math: true, ..Options::default() },
            "sqrt multiply",
        );
    }
}
