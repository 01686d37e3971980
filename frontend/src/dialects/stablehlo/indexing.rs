//! Ops that move elements to or from places that the data chooses.

use hlo::ops::{DynamicSlice, DynamicUpdateSlice, Gather, IndexAxes, Scatter};
use hlo::{Dim, Result, Sizes, Tensor, require};

use super::reduction::combiner;
use crate::dialects::Quantized::{Own, Stored};
use crate::dialects::{Lowering, many, one};
use crate::lower::{Source, Tensors};
use crate::source::Attributes;

pub const OPS: &[Lowering] = &[
    one("dynamic_slice", dynamic_slice).syntax("% , sizes = $slice_sizes").quantized(Stored),
    one("dynamic_update_slice", |op| op.becomes(DynamicUpdateSlice)).quantized(Stored),
    one("gather", |op| gather(op, op.operands()?, Dim::all(&op.sizes("slice_sizes")?)))
        .quantized(Stored),
    one("dynamic_gather", |op| {
        let [x, indices, sizes] = op.operands()?;
        gather(op, [x, indices], op.open_sizes(sizes, "the slice sizes")?)
    })
    .quantized(Stored)
    .reading_sizes(),
    one("torch_index_select", index_select).quantized(Stored),
    many("scatter", scatter).quantized(Own),
];

pub fn dynamic_slice<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    op.becomes(DynamicSlice { sizes: Dim::all(&op.sizes("slice_sizes")?) })
}

/// `fields` are in the order of those of [`IndexAxes`].
fn index_axes(numbers: &Attributes, fields: [&str; 6]) -> Result<IndexAxes> {
    numbers.expect_only(&fields)?;
    Ok(IndexAxes {
        window: numbers.sizes_or_empty(fields[0])?,
        collapsed: numbers.sizes_or_empty(fields[1])?,
        operand_batching: numbers.sizes_or_empty(fields[2])?,
        indices_batching: numbers.sizes_or_empty(fields[3])?,
        start_map: numbers.sizes_or_empty(fields[4])?,
        index_vector: numbers.size_or(fields[5], 0)?,
    })
}

fn gather<'b>(op: &Source<'b>, operands: [Tensor<'b>; 2], sizes: Sizes) -> Result<Tensor<'b>> {
    let fields = [
        "offset_dims",
        "collapsed_slice_dims",
        "operand_batching_dims",
        "start_indices_batching_dims",
        "start_index_map",
        "index_vector_dim",
    ];
    op.add(
        Gather { axes: index_axes(op.dictionary("dimension_numbers")?, fields)?, sizes },
        &operands,
    )
}

fn index_select<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, indices] = op.operands()?;
    let from_end =
        |axis: i64, rank: usize| if axis < 0 { axis + rank as i64 } else { axis } as usize;
    let axis = from_end(op.integer("dim")?, x.rank());
    let batch = from_end(op.integer("batch_dims")?, indices.rank());
    require!(
        batch <= axis && axis < x.rank() && batch <= indices.rank(),
        "expected batch_dims <= dim, within the ranks of the operands"
    );
    let after = axis + indices.rank() - batch;
    let axes = IndexAxes {
        window: (batch..axis).chain(after..after + x.rank() - axis - 1).collect(),
        collapsed: [axis][..].into(),
        operand_batching: (0..batch).collect(),
        indices_batching: (0..batch).collect(),
        start_map: [axis][..].into(),
        index_vector: indices.rank(),
    };
    let size =
        |i| if i < batch || i == axis { Dim::from(i64::from(x.size(i) != 0)) } else { x.size(i) };
    op.becomes(Gather { axes, sizes: (0..x.rank()).map(size).collect() })
}

fn scatter<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let fields = [
        "update_window_dims",
        "inserted_window_dims",
        "input_batching_dims",
        "scatter_indices_batching_dims",
        "scatter_dims_to_operand_dims",
        "index_vector_dim",
    ];
    let axes = index_axes(op.dictionary("scatter_dimension_numbers")?, fields)?;
    let count = op.operands.len() / 2;
    require!(
        count > 0 && op.operands.len() % 2 == 1,
        "expected inputs, indices, and as many updates as inputs (C5)"
    );
    let (body, operands) = combiner(op, count, count + 1)?;
    op.add_many(Scatter { axes, body }, &operands)
}
