//! Reductions over the rows that have the same number.

use hlo::ElementType::I64;
use hlo::ops::Binary::{self, Add, Maximum, Minimum, Multiply};
use hlo::{Dim, Error, Literal, Result, Shape, Tensor};

use super::arguments::{of_rank, row_dims};
use super::{Lowering, one};
use crate::dialects::checks::is_below;
use crate::limits;
use crate::lower::Source;
use crate::math::indexing::{gather, scatter_rows};
use crate::math::{identity, widened};

pub const OPS: &[Lowering] = &[
    one("UnsortedSegmentMax", |op| checked(op, Maximum)),
    one("UnsortedSegmentMin", |op| checked(op, Minimum)),
    one("UnsortedSegmentProd", |op| checked(op, Multiply)),
    one("UnsortedSegmentSum", |op| checked(op, Add)),
    // Only XLA has kernels for these, and it checks nothing.
    one("SegmentMaxV2", |op| counted(op, Maximum)),
    one("SegmentMinV2", |op| counted(op, Minimum)),
    one("SegmentProdV2", |op| counted(op, Multiply)),
    one("SegmentSumV2", |op| counted(op, Add)),
    one("SegmentMax", |op| sorted(op)?.extreme(Maximum)),
    one("SegmentMean", |op| sorted(op)?.mean(|size| size)),
    one("SegmentMin", |op| sorted(op)?.extreme(Minimum)),
    one("SegmentProd", |op| sorted(op)?.total(Multiply)),
    one("SegmentSum", |op| sorted(op)?.total(Add)),
    one("SparseSegmentMean", |op| picked(op)?.mean(|size| size)),
    one("SparseSegmentMeanWithNumSegments", |op| picked(op)?.mean(|size| size)),
    one("SparseSegmentSqrtN", |op| picked(op)?.mean(Tensor::sqrt)),
    one("SparseSegmentSqrtNWithNumSegments", |op| picked(op)?.mean(Tensor::sqrt)),
    one("SparseSegmentSum", |op| picked(op)?.total(Add)),
    one("SparseSegmentSumWithNumSegments", |op| picked(op)?.total(Add)),
];

struct Segments<'b> {
    rows: Tensor<'b>,
    /// For each row. One that is negative leaves its row out.
    numbers: Tensor<'b>,
    count: Dim,
}

impl<'b> Segments<'b> {
    /// Narrow floats are left wide.
    fn reduce(&self, combine: Binary, initial: Tensor<'b>) -> Result<Tensor<'b>> {
        let dims = [&[self.count], &row_dims(self.rows, self.numbers)?[..]].concat();
        limits::check_shape(&dims)?;
        let initial = widened(initial).broadcast_to(&dims);
        scatter_rows(initial, self.numbers, widened(self.rows), Some(combine))
    }

    /// How many rows each segment has, spread over the shape of the result.
    fn sizes(&self, result: Tensor) -> Result<Tensor<'b>> {
        let builder = self.rows.builder;
        let zeros = builder.zeros(Shape::new(I64, &[self.count]));
        let sizes = scatter_rows(zeros, self.numbers, builder.integer(I64, 1), Some(Add))?;
        Ok(sizes.broadcast(&result.sizes(), &[0]))
    }

    fn total(&self, combine: Binary) -> Result<Tensor<'b>> {
        Ok(self.reduce(combine, identity(combine, self.rows))?.convert(self.rows.element()))
    }

    /// That of an empty segment is zero.
    fn extreme(&self, combine: Binary) -> Result<Tensor<'b>> {
        let extremes = self.total(combine)?;
        Ok(self.sizes(extremes)?.gt(0).select(extremes, 0))
    }

    fn mean(&self, divisor: fn(Tensor<'b>) -> Tensor<'b>) -> Result<Tensor<'b>> {
        let sums = self.reduce(Add, identity(Add, self.rows))?;
        let sizes = self.sizes(sums)?.max(1).convert(sums.element());
        Ok((sums / divisor(sizes)).convert(self.rows.element()))
    }
}

fn checked<'b>(op: &Source<'b>, combine: Binary) -> Result<Tensor<'b>> {
    let [rows, numbers, count] = op.operands()?;
    let count = op.open_size(count, "the number of segments")?;
    if !rows.is_empty() {
        let (text, value) = op.stated(count);
        let message = format!("the segment {{}} is outside the range [0, {text})");
        let shown = Vec::from_iter([numbers].into_iter().chain(value));
        let width = row_dims(rows, numbers)?.iter().product();
        op.check_unless_empty(width, is_below(numbers, count), message, &shown);
    }
    counted(op, combine)
}

/// An empty segment's maximum is the least finite number, and its minimum the greatest.
fn counted<'b>(op: &Source<'b>, combine: Binary) -> Result<Tensor<'b>> {
    let [rows, numbers, count] = op.operands()?;
    let (count, element) = (op.open_size(count, "the number of segments")?, rows.element());
    let finite = |value| op.builder.constant(Literal::from_f64(element, value));
    let initial = match (combine, element.float_format()) {
        (Maximum, Some(format)) => finite(-format.max()),
        (Minimum, Some(format)) => finite(format.max()),
        _ => identity(combine, rows),
    };
    // TFLite's converter multiplies the sizes of an einsum so, and a scatter would hide them.
    if let Some(count @ 1..=limits::RANK) = count.fixed()
        && op.scope.is_open_arithmetic(rows)
        && rows.rank() == 1
        && numbers.sizes() == rows.sizes()
    {
        let segment =
            |number: usize| numbers.eq(number).select(rows, initial).reduce(combine, &[0]);
        return Ok(op.folded(op.builder.stack(&Vec::from_iter((0..count).map(segment)), 0)));
    }
    Ok(Segments { rows, numbers, count }.reduce(combine, initial)?.convert(element))
}

fn ascending<'b>(op: &Source<'b>, rows: Tensor<'b>, numbers: Tensor<'b>) -> Result<Segments<'b>> {
    let wide = of_rank(numbers, 1, "the segments")?.convert(I64);
    op.check(wide.ge(0), "the segment {} is negative", &[wide]);
    op.check_ascending(wide, Tensor::le, "the segments do not ascend");
    let count = op.open_size(wide.reduce_max(&[0]).max(-1) + 1, "the number of segments")?;
    Ok(Segments { rows, numbers, count })
}

fn sorted<'b>(op: &Source<'b>) -> Result<Segments<'b>> {
    let [rows, numbers] = op.operands()?;
    ascending(op, rows, numbers)
}

/// Segments of the rows that indices pick.
fn picked<'b>(op: &Source<'b>) -> Result<Segments<'b>> {
    let [x, indices, numbers, ref count @ ..] = op.operands[..] else {
        return Err(Error::new("expected at least 3 operands"));
    };
    op.check_range("index", indices, x.size(0));
    let rows = gather(x, indices, 0, 0)?;
    let Some(&count) = count.first() else { return ascending(op, rows, numbers) };
    let count = op.open_size(count, "the number of segments")?;
    op.check_range("segment", of_rank(numbers, 1, "the segments")?, count);
    op.check_ascending(numbers, Tensor::le, "the segments do not ascend");
    Ok(Segments { rows, numbers, count })
}
