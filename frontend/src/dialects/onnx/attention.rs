//! The standard's attention and rotary embedding.

use hlo::ElementType::{Bool, F64, I64};
use hlo::{Dim, Result, Tensor, require};

use super::arguments::{counting, of_rank_at_least, resized_axis, sizes_of};
use super::{Lowering, many, one};
use crate::lower::{Source, Tensors};
use crate::math::activation::softmax;
use crate::math::attention::{blend, capped, join_heads, rotate, scores, split_heads};
use crate::math::indexing::gather;
use crate::math::widened;

pub const OPS: &[Lowering] = &[many("Attention", attention), one("RotaryEmbedding", rotary)];

/// With four axes, whether or not it has its heads packed.
pub fn in_heads<'b>(op: &Source<'b>, x: Tensor<'b>, attribute: &str) -> Result<Tensor<'b>> {
    if x.rank() == 4 { Ok(x) } else { split_heads(x, op.positive(attribute, None)?) }
}

pub fn after_past<'b>(past: Option<Tensor<'b>>, new: Tensor<'b>) -> Tensor<'b> {
    past.map_or(new, |past| new.builder.concatenate(&[past, new], 2))
}

/// How far each key lies behind each query, if the first query is at `offset`.
pub fn distances<'b>(
    op: &Source<'b>,
    scores: Tensor<'b>,
    offset: impl hlo::Operand<'b>,
) -> Tensor<'b> {
    counting(op, scores.size(2)).insert_axis(1) + offset - counting(op, scores.size(3))
}

/// A number for each of the batch, in a shape that broadcasts to scores.
pub fn for_batch(x: Tensor) -> Tensor {
    x.convert(I64).reshape(&[x.count(), Dim::ONE, Dim::ONE, Dim::ONE])
}

fn attention<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [queries, keys, values] = op.leading()?;
    let keys = after_past(op.given(4), in_heads(op, keys, "kv_num_heads")?);
    let values = after_past(op.given(5), in_heads(op, values, "kv_num_heads")?);
    let scale = op.get("scale").map(|_| op.float("scale")).transpose()?;
    let raw = scores(widened(in_heads(op, queries, "q_num_heads")?), widened(keys), scale)?;
    let limited = capped(raw, op.number_or("softcap", 0.0)?);

    let (mut bias, mut allowed) = (None, Vec::new());
    if let Some(mask) = op.given(3) {
        let last = of_rank_at_least(mask, 1, "the mask")?.rank() - 1;
        // A mask may be shorter than the keys. An open one is taken to be as long.
        let is_short = mask.size(last).is_below(raw.size(3));
        let length = if is_short { raw.size(3) } else { mask.size(last) };
        match mask.element() {
            Bool => allowed.push(resized_axis(mask, last, length, false)),
            _ => {
                bias =
                    Some(resized_axis(mask.convert(raw.element()), last, length, f64::NEG_INFINITY))
            }
        }
    }
    let lengths = op.given(6).map(for_batch);
    allowed.extend(lengths.map(|lengths| counting(op, raw.size(3)).lt(lengths)));
    let past = op.builder.size(I64, op.given(4).map_or(Dim::ZERO, |past| past.size(2)));
    let behind = distances(op, raw, lengths.map_or(past, |lengths| lengths - raw.size(2)));
    let (left, right) =
        (op.integer_or("left_window_size", -1)?, op.integer_or("right_window_size", -1)?);
    allowed.extend(op.is_set("is_causal")?.then(|| behind.ge(0)));
    allowed.extend((left >= 0).then(|| behind.le(left)));
    allowed.extend((right >= 0).then(|| behind.ge(-right)));
    if let Some(allowed) = allowed.into_iter().reduce(|a, b| a & b) {
        bias = Some(
            allowed
                .select(bias.unwrap_or(op.builder.scalar(raw.element(), 0.0)), f64::NEG_INFINITY),
        );
    }
    let biased = bias.map_or(limited, |bias| limited + bias.broadcast_to(&raw.sizes()));

    let is_double = op.data_type_or("softmax_precision", raw.element())? == F64;
    let weights =
        softmax(if is_double { biased.convert(F64) } else { biased }, 3).convert(raw.element());
    // A query that may see no key gives zeros. Causality alone leaves each its first key.
    let may_be_blind = op.given(3).is_some() || lengths.is_some() || left >= 0;
    let sighted = |y: Tensor<'b>| match bias.filter(|_| may_be_blind) {
        Some(bias) => {
            let last = bias.rank().saturating_sub(1);
            bias.reduce_max(&[last]).insert_axis(last).eq(f64::NEG_INFINITY).select(0, y)
        }
        None => y,
    };
    let y = sighted(blend(weights, values.convert(raw.element()))?).convert(queries.element());
    let shown = match op.integer_or("qk_matmul_output_mode", 0)? {
        0 => raw,
        1 => limited,
        2 => biased,
        _ => sighted(weights),
    };
    let y = if queries.rank() == 3 { join_heads(y) } else { y };
    Ok([y, keys, values, shown.convert(queries.element())][..].into())
}

/// The rows of the caches of cosines and sines at these positions.
pub fn angles_at<'b>(
    op: &Source<'b>,
    caches: [Tensor<'b>; 2],
    positions: Tensor<'b>,
) -> Result<[Tensor<'b>; 2]> {
    op.check_range("position", positions, sizes_of::<2>(caches[0], "the cache")?[0]);
    Ok([gather(caches[0], positions, 0, 0)?, gather(caches[1], positions, 0, 0)?])
}

/// Turns `x`, which may have its heads packed.
pub fn rotated<'b>(
    op: &Source<'b>,
    x: Tensor<'b>,
    heads: Tensor<'b>,
    angles: [Tensor<'b>; 2],
) -> Result<Tensor<'b>> {
    let [_, _, pairs] = sizes_of(angles[0], "the angles")?;
    let features = Some(op.size_or("rotary_embedding_dim", 0)?).filter(|&count| count > 0);
    let wanted = features.map_or(heads.size(3), Dim::from) / 2;
    require!(!pairs.is_below(wanted), "expected {wanted} angles for each position, found {pairs}");
    let angles = angles.map(|all| widened(all.slice_axis(2, Dim::ZERO..wanted)));
    let y = rotate(widened(heads), angles, op.is_set("interleaved")?).convert(x.element());
    Ok(if x.rank() == 3 { join_heads(y) } else { y })
}

fn rotary<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, cos, sin] = op.leading()?;
    let angles =
        op.given(3).map_or(Ok([cos, sin]), |positions| angles_at(op, [cos, sin], positions))?;
    rotated(op, x, in_heads(op, x, "num_heads")?, angles)
}
