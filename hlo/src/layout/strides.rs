//! Where the elements of a view lie in the tensor that will be stored.

use smallvec::{SmallVec, smallvec};

use super::CACHE_LINE;
use crate::ops::{Transpose, pick, reshape_groups};
use crate::{Function, Op, Tensor, Value};

pub type Strides = SmallVec<[i64; 6]>;

/// Longer chains of views are not worth following.
const MOST_VIEWS: usize = 16;
/// A smaller tensor stays in the first-level cache in whatever order it is read.
const LEAST_SCATTERED_BYTES: usize = 64 << 10;

/// For each axis, the distance in elements between neighbours, or `None` if it varies.
pub fn strides(tensor: Tensor) -> Option<Strides> {
    strides_of(&tensor.builder.view(), tensor.value, MOST_VIEWS)
}

fn strides_of(function: &Function, value: Value, budget: usize) -> Option<Strides> {
    let ty = function.ty(value);
    let stored = || Some(ty.strides().iter().map(|&stride| stride as i64).collect());
    let Some(node) = function.node(value).filter(|node| node.op.is_view()) else { return stored() };
    let (source, inner) = (
        function.ty(node.operands[0]),
        strides_of(function, node.operands[0], budget.checked_sub(1)?)?,
    );
    let scaled = |factors: &[usize]| {
        inner
            .iter()
            .zip(factors)
            .map(|(stride, &factor)| stride * factor as i64)
            .collect::<Strides>()
    };
    let mut strides: Strides = smallvec![0; ty.rank()];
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
            let moving = (0..source.rank()).filter(|&axis| source.dims[axis] > 1);
            moving.for_each(|axis| strides[op.axes[axis]] = inner[axis]);
        }
        Op::Reshape(_) => {
            for (from, to) in reshape_groups(&source.dims, &ty.dims) {
                let mut stride = joined(&inner[from.clone()], &source.dims[from])?;
                for axis in to.rev() {
                    strides[axis] = stride;
                    stride *= ty.dims[axis] as i64;
                }
            }
        }
        _ => strides = inner,
    }
    Some(strides)
}

/// The stride of the one axis that these would make, if they are evenly spaced.
pub fn joined(strides: &[i64], dims: &[usize]) -> Option<i64> {
    let mut moving = strides.iter().zip(dims).rev().filter(|(_, dim)| **dim > 1);
    let Some((&innermost, &dim)) = moving.next() else { return Some(0) };
    moving.try_fold(innermost * dim as i64, |next, (&stride, &dim)| {
        (stride == next).then_some(stride * dim as i64)
    })?;
    Some(innermost)
}

/// Transposes, merging with a transpose before.
pub fn transposed<'b>(tensor: Tensor<'b>, permutation: &[usize]) -> Tensor<'b> {
    match tensor.as_op::<Transpose, 1>() {
        Some((first, [source])) => source.transpose(&pick(&first.permutation, permutation)),
        None => tensor.transpose(permutation),
    }
}

/// Reshapes. A large transpose is stored first if the reshape buries its source's last axis: the
/// users could not then follow that axis, and would fetch a cache line for each element.
pub fn reshaped<'b>(tensor: Tensor<'b>, dims: &[usize]) -> Tensor<'b> {
    let view = tensor.reshape(dims);
    let is_scattered = tensor.as_op::<Transpose, 1>().is_some()
        && tensor.ty().bytes() >= LEAST_SCATTERED_BYTES
        && strides(view).is_none()
        && last_step_bytes(tensor) >= CACHE_LINE;
    if is_scattered { tensor.materialize().reshape(dims) } else { view }
}

fn last_step_bytes(tensor: Tensor) -> usize {
    let last = (0..tensor.rank()).rfind(|&axis| tensor.dim(axis) > 1);
    let stride = last.zip(strides(tensor)).map_or(0, |(axis, strides)| strides[axis]);
    stride.unsigned_abs() as usize * tensor.element().bytes()
}
