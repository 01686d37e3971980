//! Gathers and scatters. A negative index counts from the end, and one out of range is an error.

use hlo::ElementType::I64;
use hlo::ops::{Binary, inverse_permutation, other_axes};
use hlo::{Dim, Result, Sizes, Tensor, require};

use super::arguments::{counting, of_rank_at_least, sizes_of};
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::arithmetic::floor_remainder;
use crate::math::indexing::{gather, gather_nd, positions, scatter_nd, scatter_rows};
use crate::math::sizes::at_most;

pub const OPS: &[Lowering] = &[
    node!("Gather", |op, [x, indices]| take(op, x, op.axis_or(0, x.rank())?, indices)?),
    one("GatherElements", gather_elements),
    one("GatherND", gather_places),
    one("Scatter", scatter_elements),
    one("ScatterElements", scatter_elements),
    node!("ScatterND", |op, [x, indices, updates]| {
        scatter_nd(x, places(op, indices, &x.sizes())?, updates, reduction(op)?)?
    }),
    one("TensorScatter", update_cache),
];

pub fn take<'b>(
    op: &Source<'b>,
    x: Tensor<'b>,
    axis: usize,
    indices: Tensor<'b>,
) -> Result<Tensor<'b>> {
    let size = x.size(axis);
    let only =
        op.scope.known_value(indices).filter(|_| indices.count() == 1).map(|all| all.sizes[0]);
    let Some(index) = only.filter(|at| !at.is_open() && indices.element().is_integer()) else {
        return gather(x, op.checked_positions(indices, size)?, axis, 0);
    };
    at_most(op.builder, (index + 1).max(-index), size, || {
        format!("the index {index} is out of range for an axis of size {size}")
    })?;
    let (start, sizes) = (if index.is_below(0) { size + index } else { index }, x.sizes());
    let shape = [&sizes[..axis], &indices.sizes(), &sizes[axis + 1..]].concat();
    Ok(x.slice_axis(axis, start..start + 1).reshape(&shape))
}

/// The indices along `axis`, which must be no larger than `x` on the other axes.
fn element_indices<'b>(
    op: &Source<'b>,
    x: Tensor<'b>,
    indices: Tensor<'b>,
) -> Result<(usize, Tensor<'b>)> {
    let axis = op.axis_or(0, x.rank())?;
    let misfit = || format!("the indices {} do not fit {}", indices.ty(), x.ty());
    require!(indices.rank() == x.rank(), "{}", misfit());
    for other in other_axes(x.rank(), &[axis]) {
        at_most(op.builder, indices.size(other), x.size(other), misfit)?;
    }
    Ok((axis, op.checked_positions(indices, x.size(axis))?))
}

fn gather_elements<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, indices] = op.leading()?;
    let (axis, indices) = element_indices(op, x, indices)?;
    let (mut sizes, last) = (indices.sizes(), x.rank() - 1);
    sizes[axis] = x.size(axis);
    let order = [&other_axes(x.rank(), &[axis])[..], &[axis]].concat();
    let rows = x.cropped(&sizes).transpose(&order);
    Ok(gather(rows, indices.transpose(&order), last, last)?.transpose(&inverse_permutation(&order)))
}

fn reduction(op: &Source) -> Result<Option<Binary>> {
    Ok(match op.word("reduction", &["none", "add", "mul", "max", "min"])? {
        "add" => Some(Binary::Add),
        "mul" => Some(Binary::Multiply),
        "max" => Some(Binary::Maximum),
        "min" => Some(Binary::Minimum),
        _ => None,
    })
}

/// Writes each update to its own place, but at the given position along `axis`.
fn scatter_along<'b>(
    [x, indices, updates]: [Tensor<'b>; 3],
    axis: usize,
    combine: Option<Binary>,
) -> Result<Tensor<'b>> {
    let indices = indices.convert(I64);
    let place = |flat: Tensor<'b>, own| {
        flat * x.size(own) + if own == axis { indices } else { positions(indices, own) }
    };
    let places = (0..x.rank()).fold(indices.full_like(0), place);
    Ok(scatter_rows(x.reshape(&[x.count()]), places, updates, combine)?.reshape(&x.sizes()))
}

fn scatter_elements<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, indices, updates] = op.leading()?;
    let (axis, indices) = element_indices(op, x, indices)?;
    scatter_along([x, indices, updates], axis, reduction(op)?)
}

/// Indices whose last axis holds positions along axes of these sizes, checked and from 0.
fn places<'b>(op: &Source<'b>, indices: Tensor<'b>, sizes: &[Dim]) -> Result<Tensor<'b>> {
    let indices = of_rank_at_least(indices, 1, "the indices")?.convert(I64);
    let depth = indices.size(indices.rank() - 1).needed()? as usize;
    require!(depth <= sizes.len(), "the indices {} name too many axes", indices.ty());
    let sizes = op.builder.sizes(I64, &sizes[..depth]).broadcast_to(&indices.sizes());
    let message = "the index {} is out of range for an axis of size {}";
    op.check(indices.ge(-sizes) & indices.lt(sizes), message, &[indices, sizes]);
    Ok(indices.lt(0).select(indices + sizes, indices))
}

fn gather_places<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([x, indices], batch) = (op.leading()?, op.size_or("batch_dims", 0)?);
    require!(batch < x.rank().min(indices.rank()), "`batch_dims` leaves no axis to index");
    require!(
        Dim::all_equal(&x.sizes()[..batch], &indices.sizes()[..batch])?,
        "the batch axes differ"
    );
    let (indices, last) = (places(op, indices, &x.sizes()[batch..])?, indices.rank() - 1);
    op.builder.status()?;
    let column = indices.ty().with_dims(&[&indices.sizes()[..last], &[Dim::ONE]].concat());
    let parts = (0..batch).map(|axis| op.builder.iota(column.clone(), axis)).chain([indices]);
    gather_nd(x, op.builder.concatenate(&Vec::from_iter(parts), last))
}

fn update_cache<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [cache, update] = op.leading()?;
    let axis = op.axis_or(-2, cache.rank())?;
    let (capacity, count) = (cache.size(axis), update.size(axis));
    let mut expected: Sizes = cache.sizes();
    expected[axis] = count;
    require!(
        axis > 0 && Dim::all_equal(&update.sizes(), &expected)?,
        "the update {} does not fit {} along axis {axis}",
        update.ty(),
        cache.ty()
    );
    at_most(op.builder, count, capacity, || "the update is longer than the cache".into())?;
    let Some(starts) = op.given(2) else {
        return Ok(
            cache.dynamic_update_slice(update, &vec![op.builder.integer(I64, 0); cache.rank()])
        );
    };
    sizes_of::<1>(starts, "the write indices")?;
    let mut rows = starts.convert(I64).insert_axis(1) + counting(op, count);
    match op.word("mode", &["linear", "circular"])? {
        "linear" => op.check_range("position", rows, capacity),
        _ => rows = floor_remainder(rows, op.builder.size(I64, capacity.max(1))),
    }
    let order = [&[0, axis], &other_axes(cache.rank(), &[0, axis])[..]].concat();
    let places = op.builder.stack(&[positions(rows, 0), rows], 2);
    let written = scatter_nd(cache.transpose(&order), places, update.transpose(&order), None)?;
    Ok(written.transpose(&inverse_permutation(&order)))
}
