//! Ops that keep some elements, so that the size of the result depends on the data.

use hlo::ElementType::{I32, I64};
use hlo::ops::Binary::Add;
use hlo::ops::other_axes;
use hlo::{Result, Shape, Tensor, require};

use super::arguments::{of_rank, row_dims};
use super::{Lowering, many};
use crate::lower::{Source, Tensors};
use crate::math::compaction::{Groups, Picks, coordinates};
use crate::math::indexing::{positions, scatter_rows, take};

pub const OPS: &[Lowering] = &[
    formula!("Where", |op, [x]| op.nonzero(x, 1)?),
    many("Unique", |op| unique(op, false)),
    many("UniqueV2", |op| unique(op, false)),
    many("UniqueWithCounts", |op| unique(op, true)),
    many("UniqueWithCountsV2", |op| unique(op, true)),
    many("ListDiff", difference),
    many("DynamicPartition", partition),
];

impl<'b> Source<'b> {
    /// The row-major positions of the true elements of a mask.
    pub fn picked(&self, picks: &Picks<'b>, what: &str) -> Result<Tensor<'b>> {
        picks.positions(self.size_within(picks.count, picks.ranks.count(), what)?)
    }

    /// The i64 coordinates of the elements that are not zero, with one for each axis along `axis`.
    pub fn nonzero(&self, x: Tensor<'b>, axis: usize) -> Result<Tensor<'b>> {
        let mask = if x.element() == hlo::ElementType::Bool { x } else { x.ne(0) };
        let places = self.picked(&Picks::new(mask), "the number of elements that are picked")?;
        if x.rank() == 0 {
            let mut dims = places.sizes();
            dims.insert(axis, 0.into());
            return Ok(self.builder.zeros(Shape::new(I64, &dims)));
        }
        Ok(self.builder.stack(&coordinates(places, &x.sizes()), axis).convert(I64))
    }

    /// The position of each distinct row's first use, and for each row the number of its value among those.
    fn distinct(&self, rows: Tensor<'b>) -> Result<[Tensor<'b>; 2]> {
        let firsts = Groups::new(rows)?.firsts()?;
        let picks = Picks::new(firsts.eq(positions(firsts, 0)));
        Ok([self.picked(&picks, "the number of distinct values")?, take(picks.ranks, 0, firsts)])
    }
}

fn unique<'b>(op: &Source<'b>, has_counts: bool) -> Result<Tensors<'b>> {
    let (x, axis) = match op.operands[..] {
        [x, axis] if !axis.is_empty() => (x, op.const_axis(axis, x.rank())?),
        [x] | [x, _] => (of_rank(x, 1, "the values")?, 0),
        _ => return Err(hlo::Error::new("expected 1 or 2 operands")),
    };
    let others = other_axes(x.rank(), &[axis]);
    let width = others.iter().map(|&other| x.size(other)).product();
    let rows = x.transpose(&[&[axis], &others[..]].concat()).reshape(&[x.size(axis), width]);
    let [places, numbers] = op.distinct(rows)?;
    let element = op.stated_element("out_idx", 1)?.unwrap_or(I32);
    let mut results = Tensors::from_iter([take(x, axis, places), numbers.convert(element)]);
    if has_counts {
        let zeros = op.builder.zeros(places.ty().with_element(element));
        results.push(scatter_rows(zeros, numbers, op.builder.integer(element, 1), Some(Add))?);
    }
    Ok(results)
}

/// The values of one vector that another lacks, and their positions.
fn difference<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [x, y] = op.operands()?;
    let both = op.builder.concatenate(&[of_rank(y, 1, "y")?, of_rank(x, 1, "x")?], 0);
    let firsts = Groups::new(both.insert_axis(1))?.firsts()?.slice_axis(0, y.count()..both.count());
    let places =
        op.picked(&Picks::new(firsts.ge(y.count())), "the number of values that are left")?;
    let element = op.stated_element("out_idx", 1)?.unwrap_or(I32);
    Ok([take(x, 0, places), places.convert(element)][..].into())
}

fn partition<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let ([x, numbers], count) = (op.operands()?, op.result_count("num_partitions")?);
    require!(numbers.element().is_integer(), "expected integer partitions, found {}", numbers.ty());
    let rows = x.reshape(&[&[numbers.count()], &row_dims(x, numbers)?[..]].concat());
    op.check_range("partition", numbers, count);
    let part = |number| {
        let places =
            op.picked(&Picks::new(numbers.eq(number)), &format!("the size of part {number}"))?;
        Ok(take(rows, 0, places))
    };
    (0..count).map(part).collect()
}
