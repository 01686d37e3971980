//! Ops that pick some elements by their values.

use hlo::ElementType::{Bool, F32, I64};
use hlo::ops::Binary;
use hlo::{Dim, Result, Tensor, require};

use super::arguments::{counting, known, resized, sizes_of};
use super::sequences::moved;
use super::{Lowering, many, one};
use crate::lower::{Source, Tensors};
use crate::math::compaction::{Groups, Picks, coordinates};
use crate::math::indexing::{scatter_rows, take};
use crate::math::suppression::{Overlap, Suppression};

pub const OPS: &[Lowering] = &[
    many("TopK", top),
    node!("NonZero", |op, [x]| op.nonzero(if x.rank() == 0 { x.insert_axis(0) } else { x }, 0)?),
    one("Compress", compress),
    many("Unique", unique),
    one("NonMaxSuppression", suppress),
];

fn top<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let x = op.needed(0)?;
    let (axis, is_largest) = (op.axis_or(-1, x.rank())?, op.flag_or("largest", true)?);
    let k = op
        .given(1)
        .map_or_else(|| op.integer("k").map(|k| op.builder.integer(I64, k.into())), Ok)?;
    let k = op.builder.size(I64, op.size_within(k, x.size(axis), "`k`")?);
    let flipped = |x: Tensor<'b>| match x.element().is_float() {
        _ if is_largest => x,
        true => -x,
        false => !x,
    };
    let last = x.rank() - 1;
    let best = op.lower_as("tf.TopKV2", &[flipped(moved(x, axis, last)), k])?;
    Ok([flipped(best[0]), best[1].convert(I64)].map(|y| moved(y, last, axis))[..].into())
}

/// The input and its axis. Without one, it is flattened.
fn rows<'b>(op: &Source<'b>) -> Result<(Tensor<'b>, usize)> {
    let x = op.needed(0)?;
    Ok(if op.get("axis").is_some() {
        (x, op.axis_or(0, x.rank())?)
    } else {
        (x.reshape(&[x.count()]), 0)
    })
}

fn compress<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ((x, axis), mask) = (rows(op)?, op.needed(1)?);
    let [count] = sizes_of(mask, "the condition")?;
    require!(mask.element() == Bool, "expected a condition of booleans, found {}", mask.ty());
    let picks = Picks::new(resized(mask, &[count.min(x.size(axis))], false));
    Ok(take(x, axis, op.picked(&picks, "the number of elements that are picked")?))
}

/// The results are the values, where each first is, which each row has, and how often each occurs.
fn unique<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let (x, axis) = rows(op)?;
    let [before, count, after] = x.ty().around(axis);
    let groups = Groups::new(moved(x, axis, 0).reshape(&[count, before * after]))?;
    let what = "the number of distinct values";
    let (places, numbers) = if op.flag_or("sorted", true)? {
        let picks = Picks::new(groups.starts);
        let numbers = picks.ranks + groups.starts.convert(picks.ranks.element()) - 1;
        (
            take(groups.order, 0, op.picked(&picks, what)?),
            groups.unsorted(numbers.convert(groups.order.element()))?,
        )
    } else {
        let firsts = groups.firsts()?;
        let picks = Picks::new(firsts.convert(I64).eq(counting(op, count)));
        (op.picked(&picks, what)?, take(picks.ranks, 0, firsts))
    };
    let none = op.builder.zeros(places.ty().with_element(I64));
    let counts = scatter_rows(none, numbers, op.builder.integer(I64, 1), Some(Binary::Add))?;
    Ok([take(x, axis, places), places.convert(I64), numbers.convert(I64), counts][..].into())
}

/// Each pick is an image, a class and a box, in that order and then in the order of the scores.
fn suppress<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let ([mut boxes, scores], builder) = (op.leading()?, op.builder);
    let [batch, classes, count] = sizes_of(scores, "the scores")?;
    require!(
        Dim::all_equal(&boxes.sizes(), &[batch, count, 4.into()])?,
        "the boxes {} do not suit the scores {}",
        boxes.ty(),
        scores.ty()
    );
    if op.is_set("center_point_box")? {
        let (centers, halves) = (boxes.slice_axis(2, 0..2), boxes.slice_axis(2, 2..4) / 2);
        boxes = builder.concatenate(&[centers - halves, centers + halves], 2);
    }
    let most = op
        .given_scalar(2, "the number of boxes")?
        .map_or(builder.integer(I64, 0), |x| x.convert(I64));
    let limit = op.given_scalar(3, "`iou_threshold`")?.unwrap_or(builder.scalar(F32, 0.0));
    op.check(
        limit.ge(0) & limit.le(1),
        "`iou_threshold` is {}, outside the range [0, 1]",
        &[limit],
    );
    let are_candidates = op
        .given_scalar(4, "`score_threshold`")?
        .map_or(scores.eq(scores), |least| scores.gt(least));
    let capacity = known(most).map_or(count, |most| count.min(most.min(i32::MAX).positive_part()));
    let picked =
        Suppression { overlap: Overlap::Boxes(boxes), limit, is_inclusive: false, most, capacity }
            .pick_in_each_class(scores, are_candidates)?;
    let is_used = counting(op, capacity).lt(picked.count.convert(I64).insert_axis(2));
    let used = op.picked(&Picks::new(is_used), "the number of boxes that are picked")?.convert(I64);
    let mut columns = coordinates(used, &[batch, classes, capacity]);
    columns[2] = take(picked.positions.reshape(&[is_used.count()]), 0, used).convert(I64);
    Ok(builder.stack(&columns, 1))
}
