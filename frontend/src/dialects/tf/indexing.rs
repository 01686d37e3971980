//! Ops that read or write where indices say. As in XLA, a read out of range takes the nearest
//! element, and a write out of range is dropped.

use hlo::ElementType::I32;
use hlo::ops::Binary::{self, Add, Maximum, Minimum, Multiply, Subtract};
use hlo::{Error, Literal, Result, Tensor, Type, require};

use super::arguments::{axis, last_axis, of_rank, of_shape};
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::indexing::{self, gather, positions, scatter_nd, scatter_rows};

pub const OPS: &[Lowering] = &[
    formula!("Gather", |x, indices| gather(x, indices, 0, 0)?),
    formula!("GatherV2", |op, [x, indices, along]| {
        let batch = op.integer_or("batch_dims", 0)?;
        let batch = if batch < 0 { axis(batch, indices.rank())? } else { batch as usize };
        gather(x, indices, op.const_axis(along, x.rank())?, batch)?
    }),
    formula!("GatherNd", |x, indices| indexing::gather_nd(x, indices)?),
    formula!("ScatterNd", |op, [indices, updates, shape]| {
        let zeros = op.builder.zeros(&updates.ty().with_dims(&op.const_shape(shape)?));
        scatter_nd(zeros, indices, updates, Some(Add))?
    }),
    formula!("ScatterNdNonAliasingAdd", |x, at, updates| scatter_nd(x, at, updates, Some(Add))?),
    formula!("TensorScatterAdd", |x, at, updates| scatter_nd(x, at, updates, Some(Add))?),
    formula!("TensorScatterMax", |x, at, updates| scatter_nd(x, at, updates, Some(Maximum))?),
    formula!("TensorScatterMin", |x, at, updates| scatter_nd(x, at, updates, Some(Minimum))?),
    formula!("TensorScatterSub", |x, at, updates| scatter_nd(x, at, updates, Some(Subtract))?),
    formula!("TensorScatterUpdate", |x, at, updates| scatter_nd(x, at, updates, None)?),
    formula!("InplaceAdd", |x, rows, updates| scatter_rows(x, rows, updates, Some(Add))?),
    formula!("InplaceSub", |x, rows, updates| scatter_rows(x, rows, updates, Some(Subtract))?),
    formula!("InplaceUpdate", |x, rows, updates| scatter_rows(x, rows, updates, None)?),
    formula!("SparseToDense", |op, [indices, shape, values, default]| {
        let indices =
            if indices.rank() < 2 { indices.reshape(&[indices.len(), 1]) } else { indices };
        scatter_nd(default.broadcast_to(&op.const_shape(shape)?), indices, values, None)?
    }),
    one("SegmentMaxV2", |op| segments(op, Maximum)),
    one("SegmentMinV2", |op| segments(op, Minimum)),
    one("SegmentProdV2", |op| segments(op, Multiply)),
    one("SegmentSumV2", |op| segments(op, Add)),
    one("UnsortedSegmentMax", |op| segments(op, Maximum)),
    one("UnsortedSegmentMin", |op| segments(op, Minimum)),
    one("UnsortedSegmentProd", |op| segments(op, Multiply)),
    one("UnsortedSegmentSum", |op| segments(op, Add)),
    formula!("Bincount", |op, [bins, size, weights]| {
        count_bins(op, [bins.reshape(&[bins.len()]), size, weights.reshape(&[weights.len()])])?
    }),
    one("DenseBincount", |op| count_bins(op, op.operands()?)),
    one("DynamicStitch", stitch),
    one("ParallelDynamicStitch", stitch),
    formula!("OneHot", |op, [indices, depth, on, off]| {
        let along = axis(op.integer_or("axis", -1)?, indices.rank() + 1)?;
        indexing::one_hot(indices, along, op.const_size(depth, "the depth")?).select(on, off)
    }),
    one("UnravelIndex", unravel),
];

/// An empty segment's maximum is the least finite number, and its minimum the greatest.
fn segments<'b>(op: &Source<'b>, combine: Binary) -> Result<Tensor<'b>> {
    let [x, ids, count] = op.operands()?;
    let (count, element) = (op.const_size(count, "the number of segments")?, x.element());
    let initial = match (combine, element.float_format()) {
        (Maximum, Some(format)) => Literal::from_f64(element, -format.max()),
        (Minimum, Some(format)) => Literal::from_f64(element, format.max()),
        _ => Literal::from_bits(element, combine.identity(element).expect("a monoid")),
    };
    require!(
        x.dims().starts_with(&ids.dims()),
        "expected the shape of {} to start with that of {}",
        x.ty(),
        ids.ty()
    );
    let dims = [&[count], &x.dims()[ids.rank()..]].concat();
    scatter_rows(op.builder.constant(initial).broadcast_to(&dims), ids, x, Some(combine))
}

/// Each row of a matrix is counted apart.
fn count_bins<'b>(op: &Source<'b>, [bins, size, weights]: [Tensor<'b>; 3]) -> Result<Tensor<'b>> {
    let (size, is_binary) = (op.const_size(size, "the size")?, op.flag_or("binary_output", false)?);
    let weights = match is_binary || weights.is_empty() {
        true => op.builder.integer(weights.element(), 1),
        false => of_shape(weights, &bins.dims(), "the weights")?,
    };
    let combine = if is_binary { None } else { Some(Add) };
    let zeros = |dims: &[usize]| op.builder.zeros(&weights.ty().with_dims(dims));
    if bins.rank() < 2 {
        return scatter_rows(zeros(&[size]), bins, weights, combine);
    }
    let places = op.builder.stack(&[positions(of_rank(bins, 2, "the bins")?, 0), bins], 2);
    scatter_nd(zeros(&[bins.dim(0), size]), places, weights, combine)
}

/// The indices decide the size of the result, so they are constant, and the op is a gather.
fn stitch<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (indices, parts) = op.operands.split_at(op.operands.len() / 2);
    require!(
        !indices.is_empty() && indices.len() == parts.len(),
        "expected indices for each tensor"
    );
    let (mut rows, mut places) = (Vec::new(), Vec::new());
    for (&at, part) in indices.iter().zip(parts) {
        let dims = part.dims();
        let row = dims.strip_prefix(&at.dims()[..]).ok_or_else(|| {
            Error::new(format!(
                "expected the shape of {} to start with that of {}",
                part.ty(),
                at.ty()
            ))
        })?;
        rows.push(part.reshape(&[&[at.len()], row].concat()));
        places.push(at.reshape(&[at.len()]));
    }
    let (rows, places) =
        (op.builder.concatenate(&rows, 0), op.builder.concatenate(&places, 0).convert(I32));
    let known = op.constant(places, "the indices")?;
    require!(known.i128s().all(|place| place >= 0), "expected indices that are not negative");
    let count = known.i128s().max().map_or(0, |last| last as usize + 1);
    // The last row that names a place wins it, and a place that none names is zero.
    let none = op.builder.full(&Type::new(I32, &[count]), -1.0);
    let sources = scatter_rows(none, places, positions(places, 0), Some(Maximum))?;
    let stitched = gather(rows, sources, 0, 0)?;
    Ok(sources.ge(0).broadcast(&stitched.dims(), &[0]).select(stitched, 0))
}

fn unravel<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [mut rest, shape] = op.operands()?;
    last_axis(shape)?;
    require!(shape.len() <= crate::limits::RANK, "expected a shape, found {}", shape.ty());
    let mut coordinates = Vec::new();
    for size in (0..shape.len()).rev().map(|axis| shape.index_axis(0, axis)) {
        coordinates.insert(0, rest % size);
        rest = rest / size;
    }
    Ok(op.builder.stack(&coordinates, 0))
}
