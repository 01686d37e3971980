//! A short last axis, such as the coordinates of points or the colours of pixels, wastes most of a
//! vector. So vectors run along the long axis before it.

use hlo::ops::{Broadcast, Reduce, inverse_permutation};
use hlo::strides::strides;
use hlo::{Axes, Dim, Op, Tensor};
use machine::tuning::fusion::MOST_OPS;
use machine::tuning::loops::{LONG_AXIS, SHORT_AXIS};
use rustc_hash::FxHashSet;

use super::views::Stored;

/// The last axis that moves, if it is short and the one before it is long, and that one.
fn short_axis(dims: &[Dim]) -> Option<(usize, usize)> {
    let mut moving = (0..dims.len()).rev().filter(|&axis| dims[axis] != 1);
    let (short, long) = (moving.next()?, moving.next()?);
    (dims[short].is_at_most(SHORT_AXIS) && dims[long].hint() >= LONG_AXIS).then_some((short, long))
}

/// An operand that is read many times is first stored with its long axis innermost.
pub fn broadcast<'b>(op: &Broadcast, x: Tensor<'b>) -> Tensor<'b> {
    let is_reused = (op.dims.iter().product::<Dim>() / x.count()).hint() >= LONG_AXIS;
    let stays_last = |short: usize| short_axis(&op.dims).is_some_and(|own| own.0 == op.axes[short]);
    let stored = match short_axis(&x.sizes()) {
        Some((short, long)) if is_reused && stays_last(short) => {
            let mut order: Axes = (0..x.rank()).collect();
            order.swap(short, long);
            x.transpose(&order).stored().transpose(&inverse_permutation(&order))
        }
        _ => x,
    };
    x.builder.add(op.clone(), &[stored])
}

/// A reduction that keeps the short axis and takes the long one, as one that takes whole rows. Its
/// results keep their order.
pub fn along_rows<'b>(op: &Reduce, x: Tensor<'b>) -> Option<(Reduce, Tensor<'b>)> {
    let (short, long) = short_axis(&x.sizes()).filter(|_| op.body.as_monoid().is_some())?;
    if op.axes.contains(&short) || !op.axes.contains(&long) || !runs_along(x, long) {
        return None;
    }
    let mut order: Axes = (0..x.rank()).collect();
    order.sort_by_key(|axis| op.axes.contains(axis));
    let axes = (x.rank() - op.axes.len()..x.rank()).collect();
    Some((Reduce { axes, body: op.body.clone() }, x.transpose(&order)))
}

/// Whether all that a kernel would read to compute `x` is contiguous or constant along an axis.
fn runs_along(x: Tensor, axis: usize) -> bool {
    let (mut pending, mut seen) = (vec![x], FxHashSet::default());
    while let Some(x) = pending.pop() {
        match x.op() {
            _ if !seen.insert(x.value) => {}
            _ if seen.len() > MOST_OPS => return false,
            Some(op) if op.is_elementwise() => pending.extend(x.operands()),
            Some(Op::Iota(_)) => {}
            _ if strides(x)
                .is_some_and(|strides| matches!(strides[axis].integer(), Some(-1..=1))) => {}
            _ => return false,
        }
    }
    true
}
