//! Attention with its projections, masks and caches fused in.

use hlo::ElementType::{I32, I64};
use hlo::{Dim, Error, Result, Tensor, require};

use super::super::arguments::{counting, resized_axis, scalar, share, sizes_of};
use super::super::attention::{after_past, angles_at, distances, for_batch, in_heads, rotated};
use super::super::products::matmul;
use super::super::{Lowering, many, one};
use super::layers::plus;
use super::quantized::scaled_matmul;
use crate::lower::{Source, Tensors};
use crate::math::activation::softmax;
use crate::math::attention::{blend, capped, join_heads, rotate, scores, split_heads};
use crate::math::indexing::gather;
use crate::math::{rearrange, widened};

pub const OPS: &[Lowering] = &[
    many("Attention", |op| {
        let projected = plus(matmul(op.needed(0)?, op.needed(1)?)?, op.given(2));
        packed(op, projected, [3, 4, 5].map(|input| op.given(input)))
    }),
    many("QAttention", |op| {
        let [x, weights, bias, x_scale, scale] = op.leading()?;
        let projected = scaled_matmul([x, weights], [x_scale, scale], [op.given(6), op.given(7)])?;
        packed(op, projected + bias, [op.given(5), op.given(8), None])
    }),
    many("MultiHeadAttention", multi_head),
    many("GroupQueryAttention", group_query),
    one("RotaryEmbedding", rotary),
];

fn scale(op: &Source) -> Result<Option<f64>> {
    Ok(Some(op.number_or("scale", 0.0)?).filter(|&scale| scale != 0.0))
}

fn refuse_settings(op: &Source, names: &[&str]) -> Result<()> {
    for name in names {
        require!(!op.is_set(name)?, "`{name}` is not supported");
    }
    Ok(())
}

/// Which keys count, from a mask or from where each sequence ends and perhaps starts.
fn unmasked<'b>(op: &Source<'b>, mask: Tensor<'b>, scores: Tensor<'b>) -> Result<Tensor<'b>> {
    let (batch, keys) = (scores.size(0), counting(op, scores.size(3)));
    Ok(match mask.rank() {
        1 if mask.size(0) == batch * 2 => {
            let [ends, starts] =
                [0, 1].map(|half| for_batch(mask.slice_axis(0, batch * half..batch * (half + 1))));
            keys.lt(ends) & keys.ge(starts)
        }
        1 => keys.lt(for_batch(mask)),
        2 => mask.gt(0).insert_axis(1).insert_axis(1),
        3 => mask.gt(0).insert_axis(1),
        _ => return Err(Error::new(format!("a mask of {} is not supported", mask.ty()))),
    })
}

/// The keys and values include the past, of which there are `past`.
fn attend<'b>(
    op: &Source<'b>,
    [queries, keys, values]: [Tensor<'b>; 3],
    past: Dim,
    [mask, bias]: [Option<Tensor<'b>>; 2],
) -> Result<Tensor<'b>> {
    let mut all = plus(scores(widened(queries), widened(keys), scale(op)?)?, bias.map(widened));
    if let Some(mask) = mask {
        let filter = op.builder.scalar(all.element(), op.number_or("mask_filter_value", -10000.0)?);
        all = all + unmasked(op, mask, all)?.select(0, filter).broadcast_to(&all.sizes());
    }
    if op.is_set("unidirectional")? {
        all = distances(op, all, past).ge(0).select(all, f64::from(f32::MIN));
    }
    Ok(join_heads(blend(softmax(all, 3), widened(values))?).convert(queries.element()))
}

/// The queries, keys and values lie side by side, and the past has its keys above its values.
fn packed<'b>(
    op: &Source<'b>,
    projected: Tensor<'b>,
    [mask, past, bias]: [Option<Tensor<'b>>; 3],
) -> Result<Tensors<'b>> {
    refuse_settings(op, &["do_rotary", "past_present_share_buffer"])?;
    let ([_, _, width], heads) =
        (sizes_of(projected, "the input")?, op.positive("num_heads", None)?);
    let widths = match op.sizes_or_empty("qkv_hidden_sizes")?[..] {
        [a, b, c] => [a, b, c].map(Dim::from),
        _ => [share(width, 3, "features")?; 3],
    };
    let parts = rearrange::split(projected, 2, &widths)?;
    let [queries, keys, values] = [0, 1, 2].map(|part| split_heads(parts[part], heads));
    let keys = after_past(past.map(|past| past.index_axis(0, 0)), keys?);
    let values = after_past(past.map(|past| past.index_axis(0, 1)), values?);
    let y = attend(
        op,
        [queries?, keys, values],
        past.map_or(Dim::ZERO, |past| past.size(3)),
        [mask, bias],
    )?;
    let present = (op.output_count() > 1).then(|| op.builder.stack(&[keys, values], 0));
    Ok([y].into_iter().chain(present).collect())
}

fn multi_head<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    require!(
        op.given(8).or(op.given(9)).is_none(),
        "a cache that the past and the present share is not supported"
    );
    let (first, unpacked) = (op.needed(0)?, |x: Tensor<'b>, part: usize| {
        x.index_axis(3, part).transpose(&[0, 2, 1, 3])
    });
    let mut parts = match (op.given(1), op.given(2)) {
        (Some(keys), Some(values)) => [first, keys, values],
        (Some(both), None) => [first, unpacked(both, 0), unpacked(both, 1)],
        (None, _) => [0, 1, 2].map(|part| unpacked(first, part)),
    };
    let mut start = Dim::ZERO;
    for part in &mut parts {
        // Keys and values that come in heads have had their bias.
        let takes_bias = part.rank() == 3 || op.given(2).is_none();
        *part = in_heads(op, *part, "num_heads")?;
        let (heads, depth) = (part.size(1), part.size(3));
        if let Some(bias) = op.given(3).filter(|_| takes_bias) {
            *part = *part
                + bias.slice_axis(0, start..start + heads * depth).reshape(&[
                    heads,
                    Dim::ONE,
                    depth,
                ]);
        }
        start += heads * depth;
    }
    let (keys, values) = (after_past(op.given(6), parts[1]), after_past(op.given(7), parts[2]));
    let past = op.given(6).map_or(Dim::ZERO, |past| past.size(2));
    Ok([attend(op, [parts[0], keys, values], past, [op.given(4), op.given(5)])?, keys, values][..]
        .into())
}

/// A cache of `capacity` positions: what each of the batch had before `starts`, then `new`, then zeros.
fn appended<'b>(
    op: &Source<'b>,
    past: Option<Tensor<'b>>,
    new: Tensor<'b>,
    starts: Tensor<'b>,
    capacity: Dim,
) -> Result<Tensor<'b>> {
    let places = counting(op, capacity) - starts.insert_axis(1);
    let fresh = gather(new, places, 2, 1)?;
    let places = places.insert_axis(1).insert_axis(3);
    let later = places.lt(new.size(2)).select(fresh, 0);
    Ok(past.map_or(later, |past| places.lt(0).select(resized_axis(past, 2, capacity, 0), later)))
}

fn group_query<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    refuse_settings(op, &["qk_output", "kv_cache_bit_width"])?;
    require!(
        (12..16).all(|input| op.given(input).is_none()),
        "scales and norms of the cache are not supported"
    );
    let (heads, shared) = (op.positive("num_heads", None)?, op.positive("kv_num_heads", None)?);
    let [mut queries, mut keys, values] = match (op.given(1), op.given(2)) {
        (Some(keys), Some(values)) => [
            split_heads(op.needed(0)?, heads)?,
            split_heads(keys, shared)?,
            split_heads(values, shared)?,
        ],
        _ => {
            let parts = rearrange::split(
                split_heads(op.needed(0)?, heads + 2 * shared)?,
                1,
                &[heads, shared, shared],
            )?;
            [parts[0], parts[1], parts[2]]
        }
    };
    let ([batch, _, length, _], lasts) = (sizes_of(queries, "the queries")?, op.needed(5)?);
    let (ends, total) = (
        lasts.convert(I64).reshape(&[batch]) + 1,
        scalar(op.needed(6)?, "the total length")?.convert(I64),
    );
    let capacity = op.open_size(
        total.max(op.given(3).map_or(Dim::ZERO, |past| past.size(2))),
        "the total length",
    )?;
    op.check(ends.ge(1) & ends.le(capacity), "a sequence of {} does not fit the cache", &[ends]);
    // A first prompt may be padded at its end.
    let starts = total.eq(length).select(0, ends - length);
    op.check(starts.ge(0), "a sequence of {} is shorter than its new part", &[ends]);
    if op.is_set("do_rotary")? {
        let usual = starts.insert_axis(1) + counting(op, length);
        let angles = angles_at(op, [op.needed(7)?, op.needed(8)?], op.given(9).unwrap_or(usual))?;
        let is_interleaved = op.is_set("rotary_interleaved")?;
        [queries, keys] = [queries, keys]
            .map(|x| rotate(widened(x), angles.map(widened), is_interleaved).convert(x.element()));
    }
    let keys = appended(op, op.given(3), keys, starts, capacity)?;
    let values = appended(op, op.given(4), values, starts, capacity)?;
    let all =
        capped(scores(widened(queries), widened(keys), scale(op)?)?, op.number_or("softcap", 0.0)?);
    let all = plus(all, op.given(10).map(|bias| resized_axis(widened(bias), 3, capacity, 0)));
    // The lengths have 32 bits, and so a kernel can test a vector of positions at a time.
    let [places, turns, starts, ends] =
        [counting(op, capacity), counting(op, length), for_batch(starts), for_batch(ends)]
            .map(|x| x.convert(I32));
    let (behind, window) =
        (turns.insert_axis(1) + starts - places, op.integer_or("local_window_size", -1)?);
    let is_seen = behind.ge(0) & places.lt(ends);
    let is_seen =
        if window >= 0 { is_seen & behind.lt(window.min(i32::MAX.into())) } else { is_seen };
    let all = is_seen.select(all, f64::from(f32::MIN));
    // A sink is one more score, whose key has no value.
    let sink = op.given(11).map(|sinks| widened(sinks).reshape(&[heads, 1, 1]));
    let weights = match sink
        .or(op.is_set("smooth_softmax")?.then(|| op.builder.scalar(all.element(), 0.0)))
    {
        Some(sink) => {
            let sink = sink.broadcast_to(&[batch, heads.into(), length, Dim::ONE]);
            softmax(op.builder.concatenate(&[all, sink], 3), 3).slice_axis(3, Dim::ZERO..capacity)
        }
        None => softmax(all, 3),
    };
    Ok([join_heads(blend(weights, widened(values))?).convert(queries.element()), keys, values][..]
        .into())
}

fn rotary<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    refuse_settings(op, &["is_packed_batching"])?;
    let [x, positions, cos, sin] = op.leading()?;
    let heads = match op.size_or("num_heads", 0)? {
        _ if x.rank() == 4 => x,
        0 => split_heads(x, share(x.size(2), cos.size(1) * 2, "features")?.needed()? as usize)?,
        count => split_heads(x, count)?,
    };
    // A lone position is that of the first token.
    let positions = match positions.rank() < 2 || positions.count() == 1 {
        true => (scalar(positions, "the position")?.convert(I64) + counting(op, heads.size(2)))
            .insert_axis(0),
        false => positions,
    };
    rotated(op, x, heads, angles_at(op, [cos, sin], positions)?)
}
