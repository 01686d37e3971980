//! Where the elements of a view lie in the tensor that will be stored.

use smallvec::{SmallVec, smallvec};

use crate::ops::{pick, reshape_groups};
use crate::{Dim, Function, Op, Tensor, Value};

pub type Strides = SmallVec<[Dim; 6]>;

/// Longer chains of views are not worth following.
const MOST_VIEWS: usize = 16;

/// For each axis, the distance in elements between neighbours, or `None` if it varies.
pub fn strides(tensor: Tensor) -> Option<Strides> {
    strides_in(&tensor.builder.view(), tensor.value)
}

/// As [`strides`], for a value of a finished function.
pub fn strides_in(function: &Function, value: Value) -> Option<Strides> {
    strides_of(function, value, MOST_VIEWS)
}

fn strides_of(function: &Function, value: Value, budget: usize) -> Option<Strides> {
    let ty = function.ty(value);
    let stored = || Some(ty.strides().into_iter().collect());
    let Some(node) = function.node(value).filter(|node| node.op.is_view()) else { return stored() };
    let (source, inner) = (
        function.ty(node.operands[0]),
        strides_of(function, node.operands[0], budget.checked_sub(1)?)?,
    );
    let scaled = |factors: &[usize]| {
        inner.iter().zip(factors).map(|(&stride, &factor)| stride * factor).collect::<Strides>()
    };
    let mut strides: Strides = smallvec![Dim::ZERO; ty.rank()];
    match &node.op {
        Op::Transpose(op) => strides = pick(&inner, &op.permutation).into_iter().collect(),
        Op::Slice(op) => strides = scaled(&op.strides),
        Op::Window(op) => {
            strides = scaled(&op.strides).into_iter().chain(scaled(&op.dilations)).collect()
        }
        Op::Reverse(op) => {
            strides = inner.clone();
            op.axes.iter().for_each(|&axis| strides[axis] *= -1);
        }
        Op::Broadcast(op) => {
            let moving = (0..source.rank()).filter(|&axis| source.dims[axis] != 1);
            moving.for_each(|axis| strides[op.axes[axis]] = inner[axis]);
        }
        Op::Reshape(_) => {
            for (from, to) in reshape_groups(&source.dims, &ty.dims) {
                let mut stride = joined(&inner[from.clone()], &source.dims[from])?;
                for axis in to.rev() {
                    strides[axis] = stride;
                    stride *= ty.dims[axis];
                }
            }
        }
        _ => strides = inner,
    }
    Some(strides)
}

/// The stride of the one axis that these would make, if they are evenly spaced.
pub fn joined(strides: &[Dim], dims: &[Dim]) -> Option<Dim> {
    let mut moving = strides.iter().zip(dims).rev().filter(|(_, dim)| !dim.is_at_most(1));
    let Some((&innermost, &dim)) = moving.next() else { return Some(Dim::ZERO) };
    moving.try_fold(innermost * dim, |next, (&stride, &dim)| {
        (stride == next).then(|| stride * dim)
    })?;
    Some(innermost)
}
