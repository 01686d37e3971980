//! Sparse constants, which are written out in full.
//!
//! A tensor's axes, and then the axes within its blocks, are visited in some order. Each such level
//! is either dense, or compressed into segments of indices as the columns of a CSR matrix are.

use bytes::Bytes;
use hlo::{Dims, Error, Result, Type, require};

use crate::limits;
use crate::read::flatbuffer::Table;

const TRAVERSAL_ORDER: usize = 0;
const BLOCKED_AXES: usize = 1;
const LEVELS: usize = 2;

const IS_COMPRESSED: usize = 0;
const DENSE_SIZE: usize = 1;
const SEGMENTS: usize = 2;
const INDICES: usize = 4;

/// The schema's union of lists, whose tag is in `slot`.
fn list(level: Table, slot: usize) -> Result<Vec<usize>> {
    let width = [0, 4, 2, 1].get(level.number(slot, 1)?).copied().unwrap_or(0);
    match level.table(slot + 1)? {
        Some(table) if width > 0 => table.numbers(0, width),
        _ => Err(malformed()),
    }
}

fn malformed() -> Error {
    Error::new("its sparse layout does not fit its shape and data")
}

/// For each axis and then each axis within a block: its size, and the elements between its indices.
fn extents(sparsity: Table, dims: &[usize], order: &[usize]) -> Result<Vec<(usize, usize)>> {
    let stride = |axis: usize| dims[axis + 1..].iter().product::<usize>();
    let mut extents: Vec<_> = (0..dims.len()).map(|axis| (dims[axis], stride(axis))).collect();
    for axis in sparsity.numbers(BLOCKED_AXES, 4)? {
        let level = order.iter().position(|&own| own == extents.len()).ok_or_else(malformed)?;
        let block = sparsity.item(LEVELS, level, "sparse level")?.number(DENSE_SIZE, 4)?;
        let (size, stride) = extents[..dims.len()].get(axis).copied().ok_or_else(malformed)?;
        if block == 0 || !size.is_multiple_of(block) {
            return Err(malformed());
        }
        extents[axis] = (size / block, stride.saturating_mul(block));
        extents.push((block, stride));
    }
    Ok(extents)
}

pub fn densify(sparsity: Table, ty: &Type, values: &[u8]) -> Result<Bytes> {
    limits::check_expansion(ty)?;
    let order = sparsity.numbers(TRAVERSAL_ORDER, 4)?;
    require!(order.len() <= 2 * limits::RANK, "its sparse layout has too many levels");
    let (extents, mut sorted) = (extents(sparsity, &ty.dims, &order)?, Dims::from(&order[..]));
    sorted.sort_unstable();
    if !sorted.into_iter().eq(0..extents.len()) {
        return Err(malformed());
    }
    if ty.dims.contains(&0) {
        return Ok(Bytes::new());
    }
    let levels = (0..order.len()).map(|number| {
        let level = sparsity.item(LEVELS, number, "sparse level")?;
        let is_compressed = level.number(IS_COMPRESSED, 1)? != 0;
        is_compressed.then(|| Ok((list(level, SEGMENTS)?, list(level, INDICES)?))).transpose()
    });
    let levels = levels.collect::<Result<Vec<_>>>()?;
    // Each offset leads to a segment or to a value.
    let segment_counts = levels.iter().flatten().map(|(segments, _)| segments.len());
    let most = segment_counts.fold(values.len(), usize::max);
    let (width, mut offsets) = (ty.element.bytes(), vec![0]);
    for (level, &axis) in levels.into_iter().zip(&order) {
        let (size, stride) = extents[axis];
        let Some((segments, indices)) = level else {
            if offsets.len() * size > most {
                return Err(malformed());
            }
            let below = |&offset: &usize| (0..size).map(move |index| offset + index * stride);
            offsets = offsets.iter().flat_map(below).collect();
            continue;
        };
        let mut next = Vec::new();
        for (&offset, &[start, end]) in offsets.iter().zip(segments.array_windows()) {
            let own = indices.get(start..end).filter(|own| own.len() <= size);
            let own = own.filter(|own| own.iter().all(|&index| index < size));
            next.extend(own.ok_or_else(malformed)?.iter().map(|index| offset + index * stride));
        }
        offsets = next;
    }
    // Elements that are packed may leave part of a byte over.
    let spare = values.len().checked_sub(offsets.len() * width);
    if spare.is_none_or(|spare| spare * ty.element.bits() as usize >= 8 * width) {
        return Err(malformed());
    }
    let mut dense = vec![0; ty.bytes()];
    for (offset, value) in offsets.into_iter().zip(values.chunks(width)) {
        dense[offset * width..][..width].copy_from_slice(value);
    }
    Ok(dense.into())
}
