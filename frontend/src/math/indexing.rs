//! Gathers and scatters in the forms that frameworks give them. A read out of range takes the
//! nearest element, and a write out of range is dropped.

use super::sizes::at_most;

use hlo::ElementType::{I32, I64};
use hlo::ops::{Binary, Gather, IndexAxes, Scatter, inverse_permutation, other_axes};
use hlo::{Builder, Dim, Region, Result, Sizes, Tensor, Type, require};

/// A tensor of the type of `like` that counts along an axis.
pub fn positions(like: Tensor, axis: usize) -> Tensor {
    like.builder.iota(like.ty(), axis)
}

/// The narrowest usual type for the positions along an axis of `size` elements.
pub fn index_type(size: impl Into<Dim>) -> hlo::ElementType {
    if size.into().is_at_most(i32::MAX) { I32 } else { I64 }
}

fn gathered<'b>(
    x: Tensor<'b>,
    indices: Tensor<'b>,
    axes: IndexAxes,
    dims: &[Dim],
) -> Result<Tensor<'b>> {
    if dims.contains(&Dim::ZERO) {
        return Ok(x.builder.zeros(x.ty().with_dims(dims)));
    }
    if x.is_empty() {
        at_most(x.builder, dims.iter().product::<Dim>(), 0, || {
            format!("{} has no element to take", x.ty())
        })?;
        return Ok(x.builder.zeros(x.ty().with_dims(dims)));
    }
    let is_dropped = |axis| axes.collapsed.contains(&axis) || axes.operand_batching.contains(&axis);
    let sizes =
        (0..x.rank()).map(|axis| if is_dropped(axis) { 1.into() } else { x.size(axis) }).collect();
    Ok(x.builder.try_add(Gather { axes, sizes }, &[x, indices])?[0])
}

/// Replaces an axis by the axes of `indices`, less the first `batch`, which both tensors share.
pub fn gather<'b>(
    x: Tensor<'b>,
    indices: Tensor<'b>,
    axis: usize,
    batch: usize,
) -> Result<Tensor<'b>> {
    let (own, given) = (x.sizes(), indices.sizes());
    require!(axis < own.len(), "{} has no axis {axis}", x.ty());
    require!(
        batch <= axis.min(given.len()) && Dim::all_equal(&own[..batch], &given[..batch])?,
        "expected {} and {} to share {batch} batch axes before axis {axis}",
        x.ty(),
        indices.ty()
    );
    let dims = [&own[..axis], &given[batch..], &own[axis + 1..]].concat();
    let axes = IndexAxes {
        window: (batch..axis).chain(axis + given.len() - batch..dims.len()).collect(),
        collapsed: [axis][..].into(),
        operand_batching: (0..batch).collect(),
        indices_batching: (0..batch).collect(),
        start_map: [axis][..].into(),
        index_vector: given.len(),
    };
    gathered(x, indices, axes, &dims)
}

/// As [`gather`] without batch axes. An error stays in the builder.
pub fn take<'b>(x: Tensor<'b>, axis: usize, indices: Tensor<'b>) -> Tensor<'b> {
    gather(x, indices, axis, 0).unwrap_or_else(|error| x.builder.fail(error))
}

/// With a row of zeros if it has none, so that there is one to take.
pub fn never_empty(x: Tensor) -> Tensor {
    let mut dims = x.sizes();
    dims.iter_mut().take(1).for_each(|rows| *rows = Dim::max(*rows, 1));
    x.padded_to(&dims)
}

/// The last axis of `indices` holds positions along the first axes of `x`. Also returns the shape
/// of what they name.
fn leading_axes(x: Tensor, indices: Tensor) -> Result<(IndexAxes, Sizes)> {
    let mut dims = indices.sizes();
    let depth = dims.pop().map(Dim::needed).transpose()?;
    let depth =
        depth.map(|depth| depth as usize).filter(|&depth| depth <= x.rank()).ok_or_else(|| {
            hlo::Error::new(format!("the last axis of {} does not index {}", indices.ty(), x.ty()))
        })?;
    let index_vector = dims.len();
    dims.extend_from_slice(&x.sizes()[depth..]);
    let axes = IndexAxes {
        window: (index_vector..dims.len()).collect(),
        collapsed: (0..depth).collect(),
        start_map: (0..depth).collect(),
        index_vector,
        ..IndexAxes::default()
    };
    Ok((axes, dims))
}

pub fn gather_nd<'b>(x: Tensor<'b>, indices: Tensor<'b>) -> Result<Tensor<'b>> {
    let (axes, dims) = leading_axes(x, indices)?;
    if axes.start_map.is_empty() {
        Ok(x.broadcast_to(&dims))
    } else {
        gathered(x, indices, axes, &dims)
    }
}

/// The body of a scatter that overwrites elements of the type of `like`.
fn replacement(like: Tensor) -> Result<Region> {
    Ok(Builder::function(&vec![Type::scalar(like.element()); 2], |_, x| vec![x[1]])?.into())
}

/// Without `combine`, an update replaces the element. A scalar update goes everywhere.
pub fn scatter_nd<'b>(
    x: Tensor<'b>,
    indices: Tensor<'b>,
    updates: Tensor<'b>,
    combine: Option<Binary>,
) -> Result<Tensor<'b>> {
    let (axes, dims) = leading_axes(x, indices)?;
    require!(
        updates.rank() == 0 || Dim::all_equal(&updates.sizes(), &dims)?,
        "expected updates of shape {dims:?}, found {}",
        updates.ty()
    );
    let body = match combine {
        Some(op) => Region::binary(op, x.element())?,
        None => replacement(x)?,
    };
    Ok(x.builder.try_add(Scatter { axes, body }, &[x, indices, updates.broadcast_to(&dims)])?[0])
}

/// As [`scatter_nd`], with each index a position along the first axis.
pub fn scatter_rows<'b>(
    x: Tensor<'b>,
    rows: Tensor<'b>,
    updates: Tensor<'b>,
    combine: Option<Binary>,
) -> Result<Tensor<'b>> {
    require!(x.rank() > 0, "expected a tensor with rows, found {}", x.ty());
    scatter_nd(x, rows.insert_axis(rows.rank()), updates, combine)
}

/// A mask with a new axis of `depth` elements, true at each index.
pub fn one_hot(indices: Tensor, axis: usize, depth: impl Into<Dim>) -> Tensor {
    let wide = if indices.element().bits() < 32 { indices.convert(I32) } else { indices };
    let mut ty = wide.ty();
    ty.dims.insert(axis.min(ty.rank()), depth.into());
    wide.insert_axis(axis).eq(indices.builder.iota(ty, axis))
}

/// Reverses the first `lengths[i]` elements along `axis` in each slice `i` along `batch`.
pub fn reverse_sequences<'b>(
    x: Tensor<'b>,
    lengths: Tensor<'b>,
    batch: usize,
    axis: usize,
) -> Tensor<'b> {
    let steps = x.builder.iota(lengths.ty().with_dims(&[x.size(batch), x.size(axis)]), 1);
    let lengths = lengths.insert_axis(1);
    let sources = steps.lt(lengths).select(lengths - 1 - steps, steps);
    let order = [&[batch, axis], &other_axes(x.rank(), &[batch, axis])[..]].concat();
    let reversed = gather(x.transpose(&order), sources, 1, 1);
    reversed
        .map_or_else(|error| x.builder.fail(error), |x| x.transpose(&inverse_permutation(&order)))
}

/// The positions along the last axis, once each in turn has changed places with its partner.
pub fn exchanged_positions(partners: Tensor) -> Result<Tensor> {
    let last = partners.rank().saturating_sub(1);
    let (builder, start) = (partners.builder, positions(partners, last));
    if start.is_empty() {
        return Ok(start);
    }
    let order =
        builder.repeat(start.size(last), &[start], &[partners], |step, order, partners| {
            let partner = gather(partners[0], step, last, 0)?;
            let pair = step
                .builder
                .stack(&[partner.full_like(step.convert(partner.element())), partner], last);
            let axes = IndexAxes {
                collapsed: [last][..].into(),
                operand_batching: (0..last).collect(),
                indices_batching: (0..last).collect(),
                start_map: [last][..].into(),
                index_vector: last + 1,
                ..IndexAxes::default()
            };
            let exchanged = gather(order[0], pair, last, last)?.reverse(&[last]);
            let scatter = Scatter { axes, body: replacement(partner)? };
            Ok(step.builder.try_add(scatter, &[order[0], pair, exchanged])?.into_vec())
        })?;
    Ok(order[0])
}
