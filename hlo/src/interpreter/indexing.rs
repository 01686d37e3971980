//! Ops that move elements to or from places that the data chooses.

use super::Interpreter;
use super::movement::{Buffer, index_at, offset_of, offsets, offsets_along, take};
use crate::ops::{Gather, IndexAxes, Scatter, other_axes, pick};
use crate::{Dims, Literal, Result, Type};

/// The offset of a window of shape `sizes`, moved from `starts` just enough to lie inside `ty`.
fn clamped_start(starts: impl IntoIterator<Item = i128>, sizes: &[usize], ty: &Type) -> usize {
    let clamp = |(axis, start): (usize, i128)| {
        start.clamp(0, (ty.dims[axis] - sizes[axis]) as i128) as usize
    };
    offset_of(&starts.into_iter().enumerate().map(clamp).collect::<Dims>(), &ty.strides())
}

pub(super) fn dynamic_slice(sizes: &[usize], x: &Literal, starts: &[Literal]) -> Literal {
    let start = clamped_start(starts.iter().map(|start| start.i128(0)), sizes, x.ty());
    take(x, sizes, offsets(start, sizes, &x.ty().strides()))
}

pub(super) fn dynamic_update_slice(x: Literal, update: &Literal, starts: &[Literal]) -> Literal {
    let sizes = &update.ty().dims;
    let start = clamped_start(starts.iter().map(|start| start.i128(0)), sizes, x.ty());
    let positions = offsets(start, sizes, &x.ty().strides());
    let mut result = Buffer::from(x);
    result.put(positions, update);
    result.finish()
}

/// For each index vector in turn: where its window starts on each axis of the operand, and the
/// offset of that window in `windows`, the gathered result or the updates.
fn window_starts<'a>(
    axes: &'a IndexAxes,
    operand_rank: usize,
    indices: &'a Literal,
    windows: &Type,
) -> impl Iterator<Item = (Vec<i128>, usize)> + use<'a> {
    let (batch_dims, strides) =
        (super::numbers(&axes.batch_dims(&indices.ty().into())), indices.ty().strides());
    let batch_offsets = offsets_along(windows, &other_axes(windows.rank(), &axes.window));
    batch_offsets.enumerate().map(move |(batch, window_offset)| {
        let mut index = index_at(batch, &batch_dims);
        index.insert(axes.index_vector, 0);
        let mut starts = vec![0; operand_rank];
        for (&axis, &paired) in axes.operand_batching.iter().zip(&axes.indices_batching) {
            starts[axis] = index[paired] as i128;
        }
        for (entry, &axis) in axes.start_map.iter().enumerate() {
            index[axes.index_vector] = entry;
            starts[axis] = indices.i128(offset_of(&index, &strides));
        }
        (starts, window_offset)
    })
}

/// For each element of one window: its offset in the operand, and in `windows`.
fn window_elements(axes: &IndexAxes, operand: &Type, windows: &Type) -> Vec<(usize, usize)> {
    let steps = pick(&operand.strides(), &axes.operand_window(operand.rank()));
    offsets(0, &pick(&windows.dims, &axes.window), &steps)
        .zip(offsets_along(windows, &axes.window))
        .collect()
}

/// A gather from a tensor without elements gives zeros.
pub(super) fn gather(op: &Gather, x: &Literal, indices: &Literal, ty: &Type) -> Literal {
    if x.ty().is_empty() {
        return Buffer::filled(ty.clone(), 0).finish();
    }
    let sizes = super::numbers(&op.axes.window_sizes(x.ty().rank(), &ty.into()));
    let elements = window_elements(&op.axes, x.ty(), ty);
    let mut result = Buffer::filled(ty.clone(), 0);
    for (starts, window) in window_starts(&op.axes, x.ty().rank(), indices, ty) {
        let start = clamped_start(starts, &sizes, x.ty());
        elements.iter().for_each(|(from, to)| result.set(window + to, x.bits(start + from)));
    }
    result.finish()
}

impl Interpreter<'_> {
    pub(super) fn scatter(&self, op: &Scatter, mut operands: Vec<Literal>) -> Result<Vec<Literal>> {
        let (count, ty) = (op.body.results().len(), operands[0].ty().clone());
        let mut results: Vec<_> = operands.drain(..count).map(Buffer::from).collect();
        let (indices, (updates, captures)) = (&operands[0], operands[1..].split_at(count));
        let sizes = super::numbers(&op.axes.window_sizes(ty.rank(), &updates[0].ty().into()));
        let elements = window_elements(&op.axes, &ty, updates[0].ty());
        let mut body = self.scalar_function(&op.body, captures);
        for (starts, window) in window_starts(&op.axes, ty.rank(), indices, updates[0].ty()) {
            let fits = |axis: usize| {
                (0..=ty.dims[axis] as i128 - sizes[axis] as i128).contains(&starts[axis])
            };
            if !(0..ty.rank()).all(fits) {
                continue;
            }
            let start = clamped_start(starts, &sizes, &ty);
            for (to, from) in &elements {
                let old = results.iter().map(|result| result.get(start + to));
                let new =
                    body.call(old.chain(updates.iter().map(|update| update.bits(window + from))))?;
                results.iter_mut().zip(new).for_each(|(result, bits)| result.set(start + to, bits));
            }
        }
        Ok(results.into_iter().map(Buffer::finish).collect())
    }
}
