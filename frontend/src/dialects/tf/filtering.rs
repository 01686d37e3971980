//! Ops that keep some elements and drop others. What decides that also decides the size of the
//! result, so it must follow from constants and shapes.

use hlo::ElementType::{Bool, I32, I64};
use hlo::ops::other_axes;
use hlo::{Result, Tensor, require};
use rustc_hash::FxHashMap;

use super::arguments::{axis, last_axis, of_rank, row_dims};
use super::{Lowering, many, one};
use crate::lower::{Source, Tensors};
use crate::math::indexing::take;

pub const OPS: &[Lowering] = &[
    one("Where", nonzero),
    many("ListDiff", difference),
    many("DynamicPartition", partition),
    formulas!("Unique", |op, [x]| unique(op, x, None)?[..2].to_vec()),
    formulas!("UniqueV2", |op, [x, axis]| unique(op, x, Some(axis))?[..2].to_vec()),
    formulas!("UniqueWithCounts", |op, [x]| unique(op, x, None)?),
    formulas!("UniqueWithCountsV2", |op, [x, axis]| unique(op, x, Some(axis))?),
];

/// The row-major positions at which a constant is true.
fn true_positions(op: &Source, mask: Tensor, what: &str) -> Result<Vec<usize>> {
    let mask = op.constant(mask, what)?;
    Ok((0..mask.ty().len()).filter(|&position| mask.bits(position) != 0).collect())
}

/// A row of coordinates for each element that is not zero.
fn nonzero<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x] = op.operands()?;
    last_axis(x)?;
    let found = true_positions(op, if x.element() == Bool { x } else { x.ne(0) }, "the condition")?;
    let (dims, mut coordinates) = (x.dims(), vec![0; found.len() * x.rank()]);
    for (row, mut position) in coordinates.chunks_mut(x.rank()).zip(found.iter().copied()) {
        for (coordinate, size) in row.iter_mut().zip(&dims).rev() {
            (*coordinate, position) = (position % size, position / size);
        }
    }
    Ok(op.vector(I64, &coordinates).reshape(&[found.len(), x.rank()]))
}

/// The elements of a vector that another lacks, and their positions.
fn difference<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [x, y] = op.operands()?;
    let is_kept = of_rank(x, 1, "x")?.insert_axis(1).ne(of_rank(y, 1, "y")?).all(&[1]);
    let kept = true_positions(op, is_kept, "both lists")?;
    let places = op.vector(op.stated_element("out_idx", 1)?.unwrap_or(I32), &kept);
    Ok([take(x, 0, places), places][..].into())
}

fn partition<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let ([x, numbers], count) = (op.operands()?, op.result_count("num_partitions")?);
    let rows = x.reshape(&[&[numbers.count()], &row_dims(x, numbers)?[..]].concat());
    let mut parts = vec![Vec::new(); count];
    for (row, number) in op.constant(numbers.convert(I64), "the partitions")?.i128s().enumerate() {
        require!(
            (0..count as i128).contains(&number),
            "the partition {number} is outside the range [0, {count})"
        );
        parts[number as usize].push(row);
    }
    Ok(parts.iter().map(|part| take(rows, 0, op.vector(I64, part))).collect())
}

/// The distinct slices along an axis in the order that they appear, which of them each slice is,
/// and how often each appears. NaN equals nothing, and the two zeros are equal.
fn unique<'b>(op: &Source<'b>, x: Tensor<'b>, axes: Option<Tensor>) -> Result<[Tensor<'b>; 3]> {
    let along = match axes.filter(|axes| !axes.is_empty()) {
        Some(axes) => axis(op.const_integer(axes, "the axis")?, x.rank())?,
        None => last_axis(of_rank(x, 1, "the operand")?)?,
    };
    let others = other_axes(x.rank(), &[along]);
    let has_nan = op.constant(x.is_nan().any(&others), "the operand")?;
    let slices = x.eq(0).select(0, x).transpose(&[&[along], &others[..]].concat());
    let slices = op.constant(slices, "the operand")?.into_data();
    let width = slices.len() / x.dim(along).max(1);
    let (mut known, mut firsts, mut counts) = (FxHashMap::default(), Vec::new(), Vec::new());
    let number = |position: usize| {
        let number = match has_nan.bits(position) {
            0 => *known.entry(&slices[position * width..][..width]).or_insert(firsts.len()),
            _ => firsts.len(),
        };
        if number == firsts.len() {
            firsts.push(position);
            counts.push(0);
        }
        counts[number] += 1;
        number
    };
    let numbers: Vec<_> = (0..x.dim(along)).map(number).collect();
    let element = op.stated_element("out_idx", 1)?.unwrap_or(I32);
    let distinct = take(x, along, op.vector(I64, &firsts));
    Ok([distinct, op.vector(element, &numbers), op.vector(element, &counts)])
}
