//! Rules that merge a broadcast with the moves next to it.

use crate::ops::{Broadcast, Reshape, Slice, Transpose, inverse_permutation, pick};
use crate::{Axes, Dim, Sizes, Tensor};

/// The sizes other than 1.
pub fn squeezed(dims: &[Dim]) -> Sizes {
    dims.iter().copied().filter(|&size| size != 1).collect()
}

/// The result axes along which a broadcast of `x` varies, in the order of the axes of `x`.
pub fn varying_axes(op: &Broadcast, x: Tensor<'_>) -> Axes {
    op.axes.iter().zip(x.sizes()).filter(|&(_, size)| size != 1).map(|(&axis, _)| axis).collect()
}

/// Whether every element of `t` is one value, known or not.
pub fn is_uniform(t: Tensor<'_>) -> bool {
    t.splat().is_some() || t.as_op::<Broadcast, 1>().is_some_and(|(_, [x])| x.count() == 1)
}

/// The value of a uniform tensor, in the shape `dims`.
pub fn uniform_as<'b>(t: Tensor<'b>, dims: &[Dim]) -> Tensor<'b> {
    let scalar = match t.splat() {
        Some(literal) => t.builder.constant(literal),
        None => t.operands()[0].to_scalar(),
    };
    scalar.broadcast(dims, &[])
}

/// move(uniform) => uniform
pub fn move_of_uniform(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let x = t.operands()[0];
    is_uniform(x).then(|| uniform_as(x, &t.sizes()))
}

/// broadcast(broadcast(x)) => broadcast(x)
pub fn merge_broadcasts(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (outer, [inner]) = t.as_op::<Broadcast, 1>()?;
    let (first, [x]) = inner.as_op::<Broadcast, 1>()?;
    Some(x.broadcast(&outer.dims, &pick(&outer.axes, &first.axes)))
}

/// A broadcast that repeats nothing => reshape(transpose(x))
pub fn broadcast_without_repeats(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [x]) = t.as_op::<Broadcast, 1>().filter(|(_, [x])| x.count() == t.count())?;
    let mut permutation: Axes = (0..op.axes.len()).collect();
    permutation.sort_by_key(|&axis| op.axes[axis]);
    Some(x.transpose(&permutation).reshape(&op.dims))
}

/// broadcast(transpose(x)) => broadcast(x)
pub fn broadcast_of_transpose(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [inner]) = t.as_op::<Broadcast, 1>()?;
    let (transpose, [x]) = inner.as_op::<Transpose, 1>()?;
    Some(x.broadcast(&op.dims, &pick(&op.axes, &inverse_permutation(&transpose.permutation))))
}

/// transpose(broadcast(x)) => broadcast(x)
pub fn transpose_of_broadcast(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (transpose, [inner]) = t.as_op::<Transpose, 1>()?;
    let (op, [x]) = inner.as_op::<Broadcast, 1>()?;
    Some(x.broadcast(&t.sizes(), &pick(&inverse_permutation(&transpose.permutation), &op.axes)))
}

/// broadcast(reshape(x)) => broadcast(x), if the reshape only adds or drops axes of size 1
pub fn broadcast_of_reshape(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (op, [inner]) = t.as_op::<Broadcast, 1>()?;
    let (reshape, [x]) = inner.as_op::<Reshape, 1>()?;
    if squeezed(&x.sizes()) != squeezed(&reshape.dims) {
        return None;
    }
    let varying = varying_axes(&op, inner);
    let (mut axes, mut next_varying) = (Axes::new(), varying.iter().copied());
    for size in x.sizes() {
        // An axis of size 1 goes to the next result axis, if that is free.
        let next = axes.last().map_or(0, |last| last + 1);
        let is_free = next < op.dims.len() && !varying.contains(&next) && !axes.contains(&next);
        axes.push(if size == 1 { is_free.then_some(next)? } else { next_varying.next()? });
    }
    Some(x.broadcast(&op.dims, &axes))
}

/// reshape(broadcast(x)) => broadcast(reshape(x)), if no new axis mixes repeated and varying ones
pub fn reshape_of_broadcast(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (reshape, [inner]) = t.as_op::<Reshape, 1>()?;
    let (op, [x]) = inner.as_op::<Broadcast, 1>()?;
    let varying = Some(varying_axes(&op, x)).filter(|axes| axes.is_sorted())?;

    // Neighbouring axes of one kind form a run: whether it varies, and its number of elements.
    let mut runs: Vec<(bool, Dim)> = Vec::new();
    for (axis, &size) in op.dims.iter().enumerate().rev().filter(|&(_, &size)| size != 1) {
        match runs.last_mut() {
            Some((varies, length)) if *varies == varying.contains(&axis) => *length *= size,
            _ => runs.push((varying.contains(&axis), size)),
        }
    }
    let mut axes = Axes::new();
    for (axis, &size) in reshape.dims.iter().enumerate().filter(|&(_, &size)| size != 1) {
        let (varies, length) = runs.pop().filter(|(_, length)| length.is_multiple_of(size))?;
        axes.extend(varies.then_some(axis));
        runs.extend((length != size).then_some((varies, length / size)));
    }
    Some(x.reshape(&pick(&reshape.dims, &axes)).broadcast(&reshape.dims, &axes))
}

/// slice(broadcast(x)) => broadcast(slice(x))
pub fn slice_of_broadcast(t: Tensor<'_>) -> Option<Tensor<'_>> {
    let (slice, [inner]) = t.as_op::<Slice, 1>()?;
    let (op, [x]) = inner.as_op::<Broadcast, 1>()?;
    let (mut starts, mut limits, mut strides) = (
        pick(&slice.starts, &op.axes),
        pick(&slice.limits, &op.axes),
        pick(&slice.strides, &op.axes),
    );
    for axis in (0..x.rank()).filter(|&axis| x.size(axis) == 1) {
        (starts[axis], limits[axis], strides[axis]) = (Dim::ZERO, Dim::ONE, 1);
    }
    Some(x.slice(&starts, &limits, &strides).broadcast(&t.sizes(), &op.axes))
}

#[cfg(test)]
mod tests {
    use super::super::testing::check;
    use crate::ElementType::F32;

    #[test]
    fn merges_with_broadcasts_and_transposes() {
        check(
            F32,
            &[3],
            |x| x.broadcast(&[3, 2], &[0]).broadcast_to(&[4, 3, 2]),
            "broadcast_in_dim",
        );
        check(
            F32,
            &[2, 3, 4],
            |x| x.transpose(&[1, 2, 0]).broadcast_to(&[5, 3, 4, 2]).transpose(&[2, 0, 3, 1]),
            "broadcast_in_dim",
        );
    }

    #[test]
    fn without_repeats_it_is_a_reshape_or_transpose() {
        check(F32, &[2, 3], |x| x.broadcast(&[2, 1, 3], &[0, 2]), "reshape");
        check(F32, &[2, 3], |x| x.broadcast(&[3, 2], &[1, 0]), "transpose");
    }

    #[test]
    fn takes_in_reshapes() {
        check(F32, &[1, 3], |x| x.reshape(&[1, 3, 1]).broadcast_to(&[1, 3, 4]), "broadcast_in_dim");
        check(F32, &[3], |x| x.broadcast_to(&[2, 4, 3]).reshape(&[8, 1, 3]), "broadcast_in_dim");
        check(
            F32,
            &[6],
            |x| x.broadcast_to(&[4, 6]).reshape(&[4, 2, 3]),
            "reshape broadcast_in_dim",
        );
        check(F32, &[3], |x| x.broadcast_to(&[2, 3]).reshape(&[6]), "broadcast_in_dim reshape");
    }

    #[test]
    fn comes_after_slices() {
        check(
            F32,
            &[5],
            |x| x.broadcast_to(&[4, 5]).slice(&[1, 1], &[3, 5], &[1, 2]),
            "slice broadcast_in_dim",
        );
    }

    #[test]
    fn moves_of_one_value_vanish() {
        check(F32, &[], |x| x.broadcast_to(&[4, 5]).reverse(&[1]), "broadcast_in_dim");
    }
}
