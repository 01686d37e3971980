//! Attention, on tensors whose axes are a batch, heads, positions and features.

use hlo::{Dim, Result, Tensor, require};

use super::contraction::einsum;

/// Multiplies each head of `x` with its head of `shared`, which may have fewer.
fn by_groups<'b>(x: Tensor<'b>, shared: Tensor<'b>, is_transposed: bool) -> Result<Tensor<'b>> {
    x.builder.status()?;
    let ([batch, heads, rows, depth], groups) =
        ([0, 1, 2, 3].map(|axis| x.size(axis)), shared.size(1));
    let each = heads / groups.max(1);
    require!(
        x.rank() == 4 && shared.rank() == 4 && (each * groups).equals(heads)?,
        "the heads of {} do not divide among those of {}",
        x.ty(),
        shared.ty()
    );
    let grouped = x.reshape(&[batch, groups, each, rows, depth]);
    let y = einsum(
        if is_transposed { "bghqd,bgkd->bghqk" } else { "bghqk,bgkd->bghqd" },
        &[grouped, shared],
        x.element(),
    )?;
    Ok(y.reshape(&[batch, heads, rows, y.size(4)]))
}

/// Without a scale, it is that of the root of the features.
pub fn scores<'b>(queries: Tensor<'b>, keys: Tensor<'b>, scale: Option<f64>) -> Result<Tensor<'b>> {
    let usual = || Ok::<_, hlo::Error>((queries.size(3).needed()? as f64).sqrt().recip());
    Ok(by_groups(queries, keys, true)? * scale.map_or_else(usual, Ok)?)
}

/// Keeps scores within a limit, if that is positive.
pub fn capped(scores: Tensor, limit: f64) -> Tensor {
    if limit > 0.0 { (scores / limit).tanh() * limit } else { scores }
}

pub fn blend<'b>(weights: Tensor<'b>, values: Tensor<'b>) -> Result<Tensor<'b>> {
    by_groups(weights, values, false)
}

/// From `[batch, positions, heads * features]`.
pub fn split_heads(x: Tensor, heads: usize) -> Result<Tensor> {
    require!(
        x.rank() == 3 && super::sizes::divides(heads, x.size(2))?,
        "{} does not divide into {heads} heads",
        x.ty()
    );
    Ok(x.reshape(&[x.size(0), x.size(1), heads.into(), x.size(2) / heads]).transpose(&[0, 2, 1, 3]))
}

pub fn join_heads(x: Tensor) -> Tensor {
    x.transpose(&[0, 2, 1, 3]).reshape(&[x.size(0), x.size(2), x.size(1) * x.size(3)])
}

/// Turns pairs of the first features by angles, which are `[batch, positions, pairs]`. A pair is two
/// neighbours, or else lies in the two halves.
pub fn rotate<'b>(x: Tensor<'b>, angles: [Tensor<'b>; 2], is_interleaved: bool) -> Tensor<'b> {
    let (pairs, [cos, sin]) = (angles[0].size(2), angles.map(|x| x.insert_axis(1)));
    let (outer, axis) = ([0, 1, 2].map(|axis| x.size(axis)), 3 + usize::from(is_interleaved));
    let inner = if is_interleaved { [pairs, 2.into()] } else { [2.into(), pairs] };
    let paired = x.slice_axis(3, Dim::ZERO..pairs * 2).reshape(&[&outer[..], &inner].concat());
    let [a, b] = [0, 1].map(|side| paired.index_axis(axis, side));
    let turned = x.builder.stack(&[a * cos - b * sin, b * cos + a * sin], axis);
    let turned = turned.reshape(&[&outer[..], &[pairs * 2]].concat());
    match pairs * 2 == x.size(3) {
        true => turned,
        false => x.builder.concatenate(&[turned, x.slice_axis(3, pairs * 2..x.size(3))], 3),
    }
}
