//! Connectionist temporal classification, as speech and text recognizers decode it.

use hlo::ElementType::I64;
use hlo::ops::Binary::{Add, Maximum};
use hlo::{Result, Shape};

use super::arguments::{of_rank, of_shape};
use super::{Lowering, many};
use crate::lower::{Source, Tensors};
use crate::math::compaction::Picks;
use crate::math::indexing::take;
use crate::math::statistics::{Running, position_of};

pub const OPS: &[Lowering] = &[many("CTCGreedyDecoder", decode)];

/// The best class of each step, less blanks and perhaps repeats, as a sparse tensor with a row for
/// each sequence. The last result is the negated sum of the best logits.
fn decode<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [logits, lengths] = op.operands()?;
    let logits = of_rank(logits, 3, "the logits")?.transpose(&[1, 0, 2]);
    let [batch, steps, classes] = [0, 1, 2].map(|axis| logits.size(axis));
    let lengths = of_shape(lengths, &[batch], "the lengths")?.convert(I64);
    op.check(lengths.le(steps), "the length {} is beyond the last step", &[lengths]);
    let blank = op.builder.integer(I64, op.integer_or("blank_index", -1)?.into());
    let blank = blank.lt(0).select(blank + classes, blank);
    op.check_range("blank index", blank, classes);

    let times = op.builder.iota(Shape::new(I64, &[steps]), 0);
    let (best, is_within) =
        (position_of(logits, Maximum, 2).convert(I64), times.lt(lengths.insert_axis(1)));
    let mut is_kept = is_within & best.ne(blank);
    if op.flag_or("merge_repeated", false)? {
        is_kept = is_kept & (times.eq(0) | best.ne(take(best, 1, times - 1)));
    }
    let ones = is_kept.convert(I64);
    let columns = Running { axis: 1, is_exclusive: true, is_reversed: false }.total(ones, Add);
    let places = op.picked(&Picks::new(is_kept), "the number of labels")?;
    let [rows, columns, labels] = [op.builder.iota(best.ty(), 0), columns, best]
        .map(|x| take(x.reshape(&[x.count()]), 0, places));
    let shape = [op.builder.size(I64, batch), ones.sum(&[1]).reduce_max(&[0]).max(0)];
    let totals = is_within.select(-logits.reduce_max(&[2]), 0).sum(&[1]).insert_axis(1);
    Ok([op.builder.stack(&[rows, columns], 1), labels, op.builder.stack(&shape, 0), totals][..]
        .into())
}
