//! Ops that read or write where indices say. An index out of range is an error. Where that is not
//! checked, a read takes the nearest element and a write is dropped, as in XLA.

use hlo::ElementType::{I32, I64};
use hlo::ops::Binary::{self, Add, Maximum, Minimum, Subtract};
use hlo::{Dim, Result, Shape, Tensor, require};

use super::arguments::{axis, of_rank, of_shape, row_dims};
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::arithmetic::floor_remainder;
use crate::math::indexing::{self, gather, positions, scatter_nd, scatter_rows};

pub const OPS: &[Lowering] = &[
    formula!("Gather", |op, [x, indices]| checked_gather(op, x, indices, 0, 0)?),
    formula!("GatherV2", |op, [x, indices, along]| {
        let batch = op.integer_or("batch_dims", 0)?;
        let batch = if batch < 0 { axis(batch, indices.rank())? } else { batch as usize };
        checked_gather(op, x, indices, op.const_axis(along, x.rank())?, batch)?
    }),
    one("GatherNd", gather_places),
    formula!("ScatterNd", |op, [indices, updates, shape]| {
        let zeros = op.builder.zeros(updates.ty().with_dims(&op.open_shape(shape)?));
        scatter(op, [zeros, indices, updates], Some(Add))?
    }),
    one("ScatterNdNonAliasingAdd", |op| scatter(op, op.operands()?, Some(Add))),
    one("TensorScatterAdd", |op| scatter(op, op.operands()?, Some(Add))),
    one("TensorScatterMax", |op| scatter(op, op.operands()?, Some(Maximum))),
    one("TensorScatterMin", |op| scatter(op, op.operands()?, Some(Minimum))),
    one("TensorScatterSub", |op| scatter(op, op.operands()?, Some(Subtract))),
    one("TensorScatterUpdate", |op| scatter(op, op.operands()?, None)),
    one("InplaceAdd", |op| wrapping(op, Some(Add))),
    one("InplaceSub", |op| wrapping(op, Some(Subtract))),
    one("InplaceUpdate", |op| wrapping(op, None)),
    one("SparseToDense", densify),
    formula!("Bincount", |op, [bins, size, weights]| {
        count_bins(op, [bins.reshape(&[bins.count()]), size, weights.reshape(&[weights.count()])])?
    }),
    one("DenseBincount", |op| count_bins(op, op.operands()?)),
    one("DynamicStitch", stitch),
    one("ParallelDynamicStitch", stitch),
    formula!("OneHot", |op, [indices, depth, on, off]| {
        let along = axis(op.integer_or("axis", -1)?, indices.rank() + 1)?;
        indexing::one_hot(indices, along, op.open_size(depth, "the depth")?).select(on, off)
    }),
    one("UnravelIndex", unravel),
];

pub fn checked_gather<'b>(
    op: &Source<'b>,
    x: Tensor<'b>,
    indices: Tensor<'b>,
    axis: usize,
    batch: usize,
) -> Result<Tensor<'b>> {
    let picked = gather(x, indices, axis, batch)?;
    if !picked.is_empty() {
        let others = (batch..x.rank()).filter(|&other| other != axis).map(|other| x.size(other));
        op.check_range_unless_empty(others.product(), "index", indices, x.size(axis));
    }
    Ok(op.folded(picked))
}

fn ignores_bad_indices(op: &Source) -> Result<bool> {
    let policies = [("", false), ("DEFAULT", false), ("ERROR", false), ("IGNORE", true)];
    op.choice_or_first("bad_indices_policy", &policies)
}

/// An index that is ignored reads zeros.
fn gather_places<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, indices] = op.operands()?;
    let (picked, ignores) = (indexing::gather_nd(x, indices)?, ignores_bad_indices(op)?);
    let Some(sizes) = op.indexed_sizes(indices, x).filter(|_| ignores) else {
        op.check_places(indices, x);
        return Ok(picked);
    };
    let (indices, last) = (indices.convert(I64), indices.rank() - 1);
    let is_inside = (indices.ge(0) & indices.lt(sizes)).all(&[last]);
    Ok(is_inside.broadcast(&picked.sizes(), &Vec::from_iter(0..last)).select(picked, 0))
}

fn scatter<'b>(
    op: &Source<'b>,
    [x, indices, updates]: [Tensor<'b>; 3],
    combine: Option<Binary>,
) -> Result<Tensor<'b>> {
    if !ignores_bad_indices(op)? {
        op.check_places(indices, x);
    }
    scatter_nd(x, indices, updates, combine)
}

/// These ops take their rows modulo the number that there are.
fn wrapping<'b>(op: &Source<'b>, combine: Option<Binary>) -> Result<Tensor<'b>> {
    let [x, rows, updates] = op.operands()?;
    scatter_rows(x, floor_remainder(rows, rows.full_like(x.size(0).max(1))), updates, combine)
}

fn densify<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [indices, shape, values, default] = op.operands()?;
    let indices =
        if indices.rank() < 2 { indices.reshape(&[indices.count(), Dim::ONE]) } else { indices };
    let dims = op.open_shape(shape)?;
    let indices = of_shape(indices, &[indices.size(0), dims.len().into()], "the indices")?;
    let dense = scatter(op, [default.broadcast_to(&dims), indices, values], None)?;
    if op.flag_or("validate_indices", true)? && !op.is_tflite() {
        let strides = (1..=dims.len()).map(|after| dims[after..].iter().product());
        let places =
            (indices.convert(I64) * op.builder.sizes(I64, &Vec::from_iter(strides))).sum(&[1]);
        op.check_ascending(places, Tensor::lt, "an index is repeated or out of order");
    }
    Ok(dense)
}

/// Each row of a matrix is counted apart.
fn count_bins<'b>(op: &Source<'b>, [bins, size, weights]: [Tensor<'b>; 3]) -> Result<Tensor<'b>> {
    let (size, is_binary) = (op.open_size(size, "the size")?, op.flag_or("binary_output", false)?);
    let weights = match is_binary || weights.is_empty() {
        true => op.builder.integer(weights.element(), 1),
        false => of_shape(weights, &bins.sizes(), "the weights")?,
    };
    op.check(bins.ge(0), "the index {} is negative", &[bins]);
    let combine = if is_binary { None } else { Some(Add) };
    let zeros = |dims: &[Dim]| op.builder.zeros(weights.ty().with_dims(dims));
    if bins.rank() < 2 {
        return scatter_rows(zeros(&[size]), bins, weights, combine);
    }
    let places = op.builder.stack(&[positions(of_rank(bins, 2, "the bins")?, 0), bins], 2);
    scatter_nd(zeros(&[bins.size(0), size]), places, weights, combine)
}

/// The greatest index decides the size of the result.
fn stitch<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (indices, parts) = op.operands.split_at(op.operands.len() / 2);
    require!(
        !indices.is_empty() && indices.len() == parts.len(),
        "expected indices for each tensor"
    );
    let (mut rows, mut places) = (Vec::new(), Vec::new());
    for (&at, part) in indices.iter().zip(parts) {
        rows.push(part.reshape(&[&[at.count()], &row_dims(*part, at)?[..]].concat()));
        places.push(at.reshape(&[at.count()]));
    }
    let (rows, places) =
        (op.builder.concatenate(&rows, 0), op.builder.concatenate(&places, 0).convert(I32));
    op.check(places.ge(0), "the index {} is negative", &[places]);
    let count =
        op.open_size(places.reduce_max(&[0]).max(-1).convert(I64) + 1, "the number of rows")?;
    // The last row that names a place wins it, and a place that none names is zero.
    let none = op.builder.full(Shape::new(I32, &[count]), -1.0);
    let sources = scatter_rows(none, places, positions(places, 0), Some(Maximum))?;
    let stitched = gather(rows, sources, 0, 0)?;
    Ok(sources.ge(0).broadcast(&stitched.sizes(), &[0]).select(stitched, 0))
}

fn unravel<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [mut rest, shape] = op.operands()?;
    require!(shape.len() <= crate::limits::RANK, "expected a shape, found {}", shape.ty());
    op.check(shape.gt(0), "the size {} is not positive", &[shape]);
    let count = of_rank(shape, 1, "the shape")?.convert(I64).product(&[0]);
    op.check_ranges("index", rest.convert(I64), count);
    let mut coordinates = Vec::new();
    for size in (0..shape.len()).rev().map(|axis| shape.index_axis(0, axis)) {
        coordinates.insert(0, rest % size);
        rest = rest / size;
    }
    Ok(op.builder.stack(&coordinates, 0))
}
