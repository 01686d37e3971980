//! The range of a tensor, from how it is made, and the rules that need no more.

use crate::ops::{Binary, Broadcast, Reduce, Unary, other_axes, pick};
use crate::{Axes, Dim, ElementType, Op, Tensor};

/// How many ops a search looks at.
const MOST_OPS: usize = 24;
/// A constant up to this long, such as one for each channel, is searched for its bounds.
const MOST_SCANNED: usize = 1 << 13;

type Bounds = (i128, i128);

/// The least and greatest value that an integer tensor can hold.
pub fn integer_bounds(t: Tensor<'_>) -> Bounds {
    bounds(t, &mut { MOST_OPS })
}

fn bounds(t: Tensor<'_>, budget: &mut usize) -> Bounds {
    let all = t.element().integer_range();
    let Some(op) = t.op().filter(|_| *budget > 0) else { return all };
    *budget -= 1;
    let operands = t.operands();
    let are_integers = operands.iter().all(|x| x.element().is_integer());
    let mut of = |position: usize| bounds(operands[position], budget);
    let times = |(a, b): Bounds, (c, d): Bounds| {
        let corners = [(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| x.saturating_mul(y));
        corners.into_iter().fold((i128::MAX, i128::MIN), |(low, high), x| (low.min(x), high.max(x)))
    };
    let exactly = |count: Dim| (i128::from(count.least().max(0)), i128::from(count.greatest()));
    let (least, greatest) = match op {
        _ if !are_integers => all,
        Op::Constant(constant) if t.count().is_at_most(MOST_SCANNED) => {
            constant.0.i128s().fold((all.1, all.0), |(low, high), x| (low.min(x), high.max(x)))
        }
        Op::Iota(op) => (0, i128::from(t.size(op.axis).greatest()) - 1),
        Op::Size(op) => (op.0.least().into(), op.0.greatest().into()),
        Op::Convert(_) => of(0),
        Op::Binary(op) => match (op, of(0), of(1)) {
            (Binary::Add, (a, b), (c, d)) => (a + c, b + d),
            (Binary::Subtract, (a, b), (c, d)) => (a - d, b - c),
            (Binary::Multiply, x, y) => times(x, y),
            (Binary::Maximum, (a, b), (c, d)) => (a.max(c), b.max(d)),
            (Binary::Minimum, (a, b), (c, d)) => (a.min(c), b.min(d)),
            (Binary::ShiftRightLogical, (0.., b), (c @ 0..64, _)) => (0, b >> c),
            (Binary::And, _, (0.., d)) => (0, d),
            (Binary::ShiftRightArithmetic, (a, b), (c @ 0..64, _)) if t.element().is_signed() => {
                ((a >> c).min(0), (b >> c).max(0))
            }
            _ => all,
        },
        Op::Pad(_) => {
            let ((a, b), (c, d)) = (of(0), of(1));
            (a.min(c), b.max(d))
        }
        Op::Dot(dot) => times(
            times(of(0), of(1)),
            exactly(pick(&operands[0].sizes(), &dot.lhs_contracting).iter().product()),
        ),
        Op::Convolution(conv) => {
            let ((a, b), depth) = (of(0), pick(&operands[1].sizes(), &conv.kernel[..t.rank() - 1]));
            times(times((a.min(0), b.max(0)), of(1)), exactly(depth.iter().product()))
        }
        Op::Reduce(op) if op.body.as_monoid() == Some(Binary::Add) && !t.is_empty() => {
            let ((a, b), (c, d)) = (
                times(of(0), exactly(pick(&operands[0].sizes(), &op.axes).iter().product())),
                of(1),
            );
            (a.saturating_add(c), b.saturating_add(d))
        }
        Op::Barrier(_) if operands.len() == 1 => of(0),
        op if op.is_view() => of(0),
        _ => all,
    };
    // What may have wrapped around could be anything.
    if least < all.0 || greatest > all.1 || least > greatest { all } else { (least, greatest) }
}

/// max(x, y) => x, for integers where x is never the less
pub fn drop_idle_bound(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let is_choice = |op: &Binary| matches!(op, Binary::Maximum | Binary::Minimum);
    let (op, [x, y]) =
        t.as_op::<Binary, 2>().filter(|(op, _)| is_choice(op) && t.element().is_integer())?;
    let ((a, b), (c, d)) = (integer_bounds(x), integer_bounds(y));
    (if op == Binary::Maximum { a >= d } else { b <= c }).then_some(x)
}

/// (x - a) + b => x + (b - a), for integers where a and b are repeated
pub fn merge_offsets(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (Binary::Add, [inner, b]) = t.as_op::<Binary, 2>().filter(|_| t.element().is_integer())?
    else {
        return None;
    };
    let (op @ (Binary::Add | Binary::Subtract), [x, a]) = inner.as_op::<Binary, 2>()? else {
        return None;
    };
    let axes = |x: Tensor<'_>| x.as_op::<Broadcast, 1>().map(|(op, _)| op.axes);
    (axes(x).is_none() && axes(a)? == axes(b)?).then(|| x + b.binary(op, a))
}

/// convert(iota * a + iota) => the same in the narrower type, where vectors have twice the lanes
pub fn narrow_counting(t: Tensor<'_>) -> Option<Tensor<'_>> {
    fn narrowed<'b>(x: Tensor<'b>, to: ElementType, depth: usize) -> Option<Tensor<'b>> {
        match x.op()? {
            _ if x.splat().is_some() => Some(x.convert(to)),
            Op::Iota(op) if x.size(op.axis).is_at_most(i32::MAX) => {
                Some(x.builder.iota(x.ty().with_element(to), op.axis))
            }
            Op::Binary(Binary::ShiftRightLogical) if integer_bounds(x) == (0, 0) => {
                Some(x.full_like(0).convert(to))
            }
            Op::Binary(op @ (Binary::Add | Binary::Subtract | Binary::Multiply)) => {
                let [a, b] =
                    [0, 1].map(|side| narrowed(x.operands()[side], to, depth.checked_sub(1)?));
                Some(a?.binary(op, b?))
            }
            _ => None,
        }
    }
    let is_integer_of =
        |x: Tensor<'_>, bits| x.element().is_integer() && x.element().bits() == bits;
    let x =
        t.operands().first().copied().filter(|&x| is_integer_of(x, 64) && is_integer_of(t, 32))?;
    x.splat().is_none().then(|| narrowed(x, t.element(), 6))?
}

/// exp(x - max(x)) => exp(min(x - max(x), 0)), which tells the kernel that it cannot overflow
pub fn bound_shifted_exponent(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (Unary::Exp, [shifted]) = t.as_op::<Unary, 1>()? else { return None };
    let is_wide = matches!(t.element(), ElementType::F32 | ElementType::F64);
    shifted_axes(shifted).filter(|_| is_wide).map(|_| shifted.min(0.0).exp())
}

/// The axes of the maximum, if `t` is x - max(x).
pub fn shifted_axes(t: Tensor<'_>) -> Option<Axes> {
    let (Binary::Subtract, [x, spread]) = t.as_op::<Binary, 2>()? else { return None };
    let (broadcast, [greatest]) = spread.as_op::<Broadcast, 1>()?;
    let (reduce, [reduced, _]) = greatest.as_op::<Reduce, 2>()?;
    let applies = reduced == x
        && reduce.body.as_monoid() == Some(Binary::Maximum)
        && broadcast.axes == other_axes(x.rank(), &reduce.axes);
    applies.then_some(reduce.axes)
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use crate::ElementType::{F32, I8, I32, I64};

    #[test]
    fn only_bounds_that_cannot_be_reached_go() {
        check(I8, &[], |x| (x.convert(I32) * 3).clamp(-384, 380), "convert multiply minimum");
        check(I8, &[], |x| (x * 3).max(-127), "multiply maximum");
    }

    #[test]
    fn positions_are_counted_in_32_bits() {
        check(
            I32,
            &[2, 3],
            |x| {
                let [row, column] =
                    [0, 1].map(|axis| x.builder.iota(x.ty().with_element(I64), axis));
                x + (row * 3 + column).convert(I32)
            },
            "add",
        );
    }

    #[test]
    fn a_softmax_cannot_overflow() {
        check(
            F32,
            &[2, 3],
            |x| (x - x.reduce_max(&[1]).broadcast(&[2, 3], &[0])).exp(),
            "reduce broadcast_in_dim subtract broadcast_in_dim minimum exponential",
        );
    }

    #[test]
    fn offsets_for_each_column_merge() {
        check(
            I32,
            &[2, 3],
            |x| {
                let [a, b] = [0, 1].map(|row| x.index_axis(0, row).broadcast(&[2, 3], &[1]));
                x - a + b
            },
            "slice slice subtract broadcast_in_dim add",
        );
    }
}
