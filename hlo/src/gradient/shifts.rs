//! Finds values that are subtracted before an exponential and cancel after it, as the maximum does in a
//! softmax. Their cotangents are zero, and to compute them would cost time, memory and digits.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ops::{Binary, Unary, inverse_permutation, other_axes};
use crate::{Axes, Function, Node, Op, Shape, Value};

/// How many ops a shift is followed through.
const MOST_STEPS: usize = 32;

/// How a value changes if the shift grows by `d`: by adding `times * d`, or by a factor of its exponential.
#[derive(Clone, PartialEq)]
struct Change {
    is_factor: bool,
    times: i32,
    /// Where the value has those axes of the shift whose size is not 1.
    axes: Axes,
}

pub fn idle(function: &Function) -> FxHashSet<Value> {
    let subtracted = |node: &Node| {
        let exponent =
            function.node(*node.operands.first().filter(|_| node.op == Unary::Exp.into())?)?;
        let shift = *exponent.operands.get(1).filter(|_| exponent.op == Binary::Subtract.into())?;
        let behind = |&x: &Value| {
            function
                .node(x)
                .filter(|own| matches!(own.op, Op::Broadcast(_) | Op::Reshape(_)))
                .map(|own| own.operands[0])
        };
        std::iter::successors(Some(shift), behind).take(MOST_STEPS).last()
    };
    let mut shifts = FxHashSet::from_iter(function.nodes().iter().filter_map(subtracted));
    if !shifts.is_empty() {
        // Past the nodes stand the results.
        let mut users = vec![Vec::new(); function.value_count()];
        let uses =
            function.nodes().iter().map(|node| &node.operands[..]).chain([function.results()]);
        uses.enumerate()
            .for_each(|(user, used)| used.iter().for_each(|x| users[x.index()].push(user)));
        shifts.retain(|&shift| cancels(function, &users, shift).is_some());
    }
    shifts
}

fn long_axes(ty: &Shape) -> Axes {
    (0..ty.rank()).filter(|&axis| ty.dims[axis] != 1).collect()
}

fn cancels(function: &Function, users: &[Vec<usize>], shift: Value) -> Option<()> {
    let first = Change { is_factor: false, times: 1, axes: long_axes(function.ty(shift)) };
    let mut changes = FxHashMap::from_iter([(shift, first)]);
    let mut pending = BTreeSet::from_iter(users[shift.index()].iter().copied().take(MOST_STEPS));
    for _ in 0..MOST_STEPS {
        let Some(user) = pending.pop_first() else { return Some(()) };
        let node =
            function.nodes().get(user).filter(|_| users[shift.index()].len() < MOST_STEPS)?;
        let change = after(function, node, &changes)?;
        if change.times != 0 {
            changes.insert(node.result(), change);
            pending.extend(&users[node.result().index()]);
        }
    }
    None
}

fn after(function: &Function, node: &Node, changes: &FxHashMap<Value, Change>) -> Option<Change> {
    let of = |operand: usize| changes.get(node.operands.get(operand)?);
    let (own, ty) = (of(0).or(of(1))?.clone(), function.ty(node.operands[0]));
    let moved = |place: &dyn Fn(usize) -> Option<usize>| {
        Some(Change {
            axes: own.axes.iter().map(|&axis| place(axis)).collect::<Option<_>>()?,
            ..own
        })
    };
    let combined = |is_factor: bool, sign: i32| {
        let agrees = |operand| {
            of(operand).is_none_or(|other| other.is_factor == is_factor && other.axes == own.axes)
        };
        let times = |operand| of(operand).map_or(0, |other| other.times);
        (agrees(0) && agrees(1))
            .then(|| Change { times: times(0) + sign * times(1), ..own.clone() })
    };
    match &node.op {
        Op::Compare(_) | Op::Unary(Unary::IsFinite) => Some(Change { times: 0, ..own }),
        _ if !function.ty(node.results().next()?).element.is_float() => None,
        Op::Convert(_) => Some(own),
        Op::Unary(Unary::Abs) if own.is_factor => Some(own),
        Op::Unary(Unary::Exp) if !own.is_factor => Some(Change { is_factor: true, ..own }),
        Op::Unary(Unary::Log) if own.is_factor => Some(Change { is_factor: false, ..own }),
        Op::Binary(Binary::Add) => combined(false, 1),
        Op::Binary(Binary::Subtract) => combined(false, -1),
        Op::Binary(Binary::Multiply) => combined(true, 1),
        Op::Binary(Binary::Divide) => combined(true, -1),
        Op::Broadcast(op) => moved(&|axis| Some(op.axes[axis])),
        Op::Transpose(op) => moved(&|axis| Some(inverse_permutation(&op.permutation)[axis])),
        Op::Reshape(_) => {
            let result = function.ty(node.result());
            let (from, to) = (long_axes(ty), long_axes(result));
            from.iter()
                .map(|&axis| ty.dims[axis])
                .eq(to.iter().map(|&axis| result.dims[axis]))
                .then_some(())?;
            moved(&|axis| Some(to[from.iter().position(|&own| own == axis)?]))
        }
        Op::Reduce(op) if own.is_factor && op.body.as_binary() == Some(Binary::Add) => {
            function.splat(node.operands[1]).filter(|initial| initial.f64(0) == 0.0)?;
            moved(&|axis| other_axes(ty.rank(), &op.axes).iter().position(|&own| own == axis))
        }
        _ => None,
    }
}
