//! Work on all pairs of points whose few coordinates lie together, as in `x[:, None] - x[None]`.
//! Vectors have to run along the points, so the small operands are stored with those innermost.

use crate::ops::{Broadcast, Reduce, inverse_permutation};
use crate::{Axes, Op, Tensor};

/// An axis up to this long wastes most of a vector.
const SHORT: usize = 4;
const LONG: usize = 16;
const MOST_OPS: usize = 16;

/// The last axis that moves, if it is short and the one before it is long.
fn short_axis(dims: &[usize]) -> Option<(usize, usize)> {
    let mut moving = (0..dims.len()).rev().filter(|&axis| dims[axis] > 1);
    let (short, long) = (moving.next()?, moving.next()?);
    (dims[short] <= SHORT && dims[long] >= LONG).then_some((short, long))
}

fn swapped(rank: usize, (a, b): (usize, usize)) -> Axes {
    let mut order: Axes = (0..rank).collect();
    order.swap(a, b);
    order
}

pub fn broadcast<'b>(op: &Broadcast, x: Tensor<'b>) -> Tensor<'b> {
    let is_reused = op.dims.iter().product::<usize>() >= LONG * x.len();
    let is_innermost = |&(short, _): &(usize, usize)| {
        short_axis(&op.dims).is_some_and(|axes| axes.0 == op.axes[short])
    };
    let stored =
        short_axis(&x.dims()).filter(|axes| is_reused && is_innermost(axes)).map_or(x, |axes| {
            let order = swapped(x.rank(), axes);
            x.transpose(&order).materialize().transpose(&inverse_permutation(&order))
        });
    x.builder.add(op.clone(), &[stored])
}

/// Turns a sum over the long axis into one along rows, if nothing is stored in the other order.
pub fn reduce<'b>(op: &Reduce, operands: &[Tensor<'b>]) -> Option<Tensor<'b>> {
    let (&[x, initial], &[axis]) = (operands, &op.axes[..]) else { return None };
    let (short, long) =
        short_axis(&x.dims()).filter(|axes| axes.1 == axis && op.body.as_monoid().is_some())?;
    let result = x.builder.add(op.clone(), operands);
    let rows = transposed_formula(x, &swapped(x.rank(), (short, long)), &mut { MOST_OPS })?;
    let op = Reduce { axes: [short][..].into(), body: op.body.clone() };
    Some(x.builder.add(op, &[rows, initial]).reshape(&result.dims()))
}

/// Element-wise work on broadcasts, with its axes in another order.
fn transposed_formula<'b>(
    x: Tensor<'b>,
    order: &[usize],
    budget: &mut usize,
) -> Option<Tensor<'b>> {
    *budget = budget.checked_sub(1)?;
    match x.op()? {
        Op::Broadcast(_) => Some(x.transpose(order)),
        op if op.is_elementwise() => {
            let operands = x.operands().into_iter().map(|x| transposed_formula(x, order, budget));
            Some(x.builder.add(op, &operands.collect::<Option<Vec<_>>>()?))
        }
        _ => None,
    }
}
