//! Ops that move elements to places that the data chooses.

use super::elementwise::times;
use super::{Cotangents, Flow, Step};
use crate::ElementType::{I32, I64, U64};
use crate::combining::accumulator;
use crate::ops::{Binary, Gather, IndexAxes, Scatter, Sort, other_axes};
use crate::{Builder, Dim, ElementType, Region, Result, Shape, Tensor};

pub fn index_type(count: Dim) -> ElementType {
    if count.is_at_most(i32::MAX) { I32 } else { I64 }
}

pub fn update<'b>(x: &[Tensor<'b>], g: Tensor<'b>) -> Cotangents<'b> {
    let (update, starts) = (x[1], &x[2..]);
    let taken = g.dynamic_slice(starts, &update.sizes());
    vec![Some(g.dynamic_update_slice(g.builder.zeros(update.ty()), starts)), Some(taken)]
}

fn scattered<'b>(
    axes: &IndexAxes,
    combine: Binary,
    operands: [Tensor<'b>; 3],
) -> Result<Tensor<'b>> {
    let op = Scatter { axes: axes.clone(), body: Region::binary(combine, operands[0].element())? };
    Ok(operands[0].builder.try_add(op, &operands)?[0])
}

/// The cotangent of `x`, from which windows were taken.
fn added<'b>(
    axes: &IndexAxes,
    x: Tensor<'b>,
    indices: Tensor<'b>,
    g: Tensor<'b>,
) -> Result<Tensor<'b>> {
    let wide = accumulator(g.element());
    let zeros = x.builder.zeros(x.ty().with_element(wide));
    Ok(scattered(axes, Binary::Add, [zeros, indices, g.convert(wide)])?.convert(g.element()))
}

/// The indices with an axis for their vectors, and the last start that each may have, in one signed type.
fn with_limits<'b>(
    axes: &IndexAxes,
    x: Tensor<'b>,
    indices: Tensor<'b>,
    sizes: &[Dim],
) -> [Tensor<'b>; 2] {
    let lasts = Vec::from_iter(axes.start_map.iter().map(|&axis| x.size(axis) - sizes[axis]));
    let is_narrow = indices.element() == I32 && lasts.iter().all(|last| last.is_at_most(i32::MAX));
    let vectors = if axes.index_vector == indices.rank() {
        indices.insert_axis(indices.rank())
    } else {
        indices
    };
    let vectors = if vectors.element() == U64 { vectors.min(i64::MAX) } else { vectors };
    let vectors = if is_narrow { vectors } else { vectors.convert(I64) };
    [
        vectors,
        x.builder
            .sizes(vectors.element(), &lasts)
            .broadcast(&vectors.sizes(), &[axes.index_vector]),
    ]
}

/// A gather moves a window inside, where a scatter would drop it.
pub fn gather<'b>(op: &Gather, x: &[Tensor<'b>], g: Tensor<'b>) -> Result<Tensor<'b>> {
    let [indices, lasts] =
        with_limits(&op.axes, x[0], x[1], &op.axes.window_sizes(x[0].rank(), &g.ty()));
    added(&op.axes, x[0], indices.clamp(0, lasts), g)
}

pub fn scatter<'b>(op: &Scatter, step: &Step<'_, 'b>) -> Result<Cotangents<'b>> {
    let (&[x, indices, updates], y, g) = (&step.x[..], step.y[0], step.first()) else {
        return step.by_way_of_loops();
    };
    if updates.is_empty() {
        return Ok(vec![Some(g)]);
    }
    let (axes, builder) = (&op.axes, step.builder);
    let sizes = axes.window_sizes(x.rank(), &updates.ty());
    let [starts, lasts] = with_limits(axes, x, indices, &sizes);
    let is_inside = (starts.ge(0) & starts.le(lasts)).all(&[axes.index_vector]);
    let is_inside = is_inside.unreduce(&updates.sizes(), &axes.window);
    let at_updates =
        |z| builder.add(Gather { axes: axes.clone(), sizes: sizes.clone() }, &[z, indices]);
    let combined = |combine, first, terms| scattered(axes, combine, [first, indices, terms]);
    let count = |first: Tensor<'b>, others: Tensor<'b>| {
        combined(Binary::Add, first.convert(I32), others.convert(I32))
    };
    let [by_x, by_updates] = match op.body.as_binary() {
        Some(Binary::Add) => [g, at_updates(g)],
        Some(Binary::Subtract) => [g, -at_updates(g)],
        Some(Binary::Maximum | Binary::Minimum) => {
            let (stays, wins) = (x.eq(y), updates.eq(at_updates(y)));
            let share = g / count(stays, wins)?.convert(g.element());
            [stays.select(share, 0), wins.select(at_updates(share), 0)]
        }
        Some(Binary::Multiply) => {
            let is_zero = updates.eq(0);
            let factors = is_zero.select(1, updates);
            let zeros = at_updates(count(x.full_like(0), is_zero)?);
            let others = at_updates(combined(Binary::Multiply, x, factors)?) / factors;
            let slope = zeros.eq(is_zero.convert(I32)).select(others, 0);
            [
                times(g, combined(Binary::Multiply, x.full_like(1), updates)?),
                times(at_updates(g), slope),
            ]
        }
        None if op.body.nodes().is_empty() && op.body.results() == &op.body.parameters()[1..] => {
            // The same scatter of the updates' numbers says which have lasted.
            let ty = Shape::new(index_type(updates.count()), &[updates.count()]);
            let numbers = builder.iota(&ty, 0).reshape(&updates.sizes());
            let body =
                Builder::function(&vec![Shape::scalar(ty.element); 2], |_, x| vec![x[1]])?.into();
            let none = builder.full(x.ty().with_element(ty.element), -1.0);
            let lasting =
                builder.add(Scatter { axes: axes.clone(), body }, &[none, indices, numbers]);
            let overwritten = Scatter { axes: axes.clone(), body: op.body.clone() };
            let by_x = builder.add(overwritten, &[g, indices, updates.full_like(0)]);
            [by_x, at_updates(lasting).eq(numbers).select(at_updates(g), 0)]
        }
        _ => return step.by_way_of_loops(),
    };
    Ok(vec![Some(by_x), None, Some(is_inside.select(by_updates, 0))])
}

/// Pairs each element of some positions with the line of a tensor along `axis` that it lies in.
pub fn along(rank: usize, axis: usize) -> IndexAxes {
    IndexAxes {
        collapsed: [axis][..].into(),
        start_map: [axis][..].into(),
        operand_batching: other_axes(rank, &[axis]),
        indices_batching: other_axes(rank, &[axis]),
        index_vector: rank,
        ..IndexAxes::default()
    }
}

/// The cotangent of `x`, whose elements at `positions` along an axis were taken.
pub fn put_along<'b>(
    x: Tensor<'b>,
    axis: usize,
    positions: Tensor<'b>,
    g: Tensor<'b>,
) -> Result<Tensor<'b>> {
    added(&along(x.rank(), axis), x, positions, g)
}

/// The sorted tensors, and the position that each element came from.
pub fn sort_with_order<'b>(
    flow: &Flow,
    op: &Sort,
    x: &[Tensor<'b>],
) -> Result<(Vec<Tensor<'b>>, Tensor<'b>)> {
    let (builder, (inputs, captures)) = (x[0].builder, x.split_at(op.inputs));
    let positions = builder.iota(x[0].ty().with_element(index_type(x[0].size(op.axis))), op.axis);
    let mut types = op.comparator.types(op.comparator.parameters());
    let place = 2 * op.inputs;
    types.splice(place..place, vec![Shape::scalar(positions.element()); 2]);
    let comparator = Builder::try_function(&types, |inner, x| {
        flow.unmarked.inline(inner, &op.comparator, &[&x[..place], &x[place + 2..]].concat())
    })?;
    let op = Sort { axis: op.axis, inputs: op.inputs + 1, comparator: comparator.into() };
    let mut sorted = builder.try_add(op, &[inputs, &[positions], captures].concat())?.into_vec();
    let order = sorted.pop().expect("the positions are last");
    Ok((sorted, order))
}

pub fn sort<'b>(op: &Sort, step: &Step<'_, 'b>, order: Tensor<'b>) -> Result<Cotangents<'b>> {
    step.g
        .iter()
        .zip(&step.x)
        .map(|(g, &x)| g.map(|g| put_along(x, op.axis, order, g)).transpose())
        .collect()
}
