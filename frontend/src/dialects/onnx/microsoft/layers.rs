//! Activations, norms and products with their neighbours fused in.

use hlo::ElementType::I32;
use hlo::{Dim, Result, Tensor};

use super::super::activations::{Activation, swish};
use super::super::arguments::{counting, of_rank_at_least, share, sizes_of};
use super::super::normalization::{groups, last_axes};
use super::super::products::{flipped_product, gemm, scaled};
use super::super::sequences::moved;
use super::super::{Lowering, many, one, sampling, windows};
use crate::lower::{Source, Tensors};
use crate::math::activation::gelu;
use crate::math::indexing::gather;

pub const OPS: &[Lowering] = &[
    node!("Gelu", |x| gelu(x, false)),
    node!("BiasGelu", |x, bias| gelu(x + bias, false)),
    node!("FastGelu", |op, [x]| gelu(plus(x, op.given(1)), true)),
    node!("QuickGelu", |op, [x]| swish(x, op.number_or("alpha", 1.702)?)),
    node!("BiasSplitGelu", |x, bias| {
        let (last, sum) = (of_rank_at_least(x, 1, "the input")?.rank() - 1, x + bias);
        let half = share(x.size(last), 2, "features")?;
        sum.slice_axis(last, Dim::ZERO..half) * gelu(sum.slice_axis(last, half..half * 2), false)
    }),
    node!("BiasAdd", |x, bias, skip| x + bias + skip),
    many("SkipLayerNormalization", |op| skip_norm(op, op.given(3), op.given(4), true)),
    many("SkipSimplifiedLayerNormalization", |op| skip_norm(op, None, op.given(3), false)),
    many("EmbedLayerNormalization", embed),
    node!("GroupNorm", |op, [x, scale, bias]| {
        let last = of_rank_at_least(x, 2, "the input")?.rank() - 1;
        let channels = if op.flag_or("channels_last", true)? { last } else { 1 };
        let (count, epsilon) = (op.positive("groups", None)?, op.number_or("epsilon", 1e-5)?);
        let y = moved(groups([moved(x, channels, 1), scale, bias], count, epsilon)?, 1, channels);
        if op.is_set("activation")? { swish(y, 1.0) } else { y }
    }),
    one("FusedMatMul", fused_matmul),
    one("TransposeMatMul", fused_matmul),
    node!("FusedGemm", |op, [a, b]| {
        let parameter = |name| op.get(name).map(|_| op.float(name)).transpose();
        activated(
            op,
            gemm(op, [a, b], op.given(2))?,
            [parameter("activation_alpha")?, parameter("activation_beta")?],
        )?
    }),
    one("FusedConv", |op| {
        let parameters = op.numbers_or_empty("activation_params")?;
        activated(
            op,
            plus(windows::convolution(op)?, op.given(3)),
            [0, 1].map(|i| parameters.get(i).copied()),
        )
    }),
    one("GridSample", sampling::grid_sample),
];

pub fn plus<'b>(x: Tensor<'b>, term: Option<Tensor<'b>>) -> Tensor<'b> {
    term.map_or(x, |term| x + term)
}

fn activated<'b>(
    op: &Source<'b>,
    x: Tensor<'b>,
    [alpha, beta]: [Option<f64>; 2],
) -> Result<Tensor<'b>> {
    match op.get("activation") {
        Some(_) => Activation { name: op.text("activation")?, alpha, beta }.apply(x),
        None => Ok(x),
    }
}

fn normalized<'b>(
    op: &Source<'b>,
    [x, scale]: [Tensor<'b>; 2],
    bias: Option<Tensor<'b>>,
    centers: bool,
) -> Result<Tensors<'b>> {
    let last = of_rank_at_least(x, 1, "the input")?.rank() - 1;
    Ok(last_axes([x, scale], bias, (last, op.number_or("epsilon", 1e-12)?), centers))
}

/// The results are the norm, the mean, the reciprocal of the deviation, and the sum before the norm.
fn skip_norm<'b>(
    op: &Source<'b>,
    offset: Option<Tensor<'b>>,
    bias: Option<Tensor<'b>>,
    centers: bool,
) -> Result<Tensors<'b>> {
    let [x, skip, scale] = op.leading()?;
    let sum = plus(x, bias) + skip;
    let mut results = normalized(op, [sum, scale], offset, centers)?;
    if !centers {
        results.insert(1, results[1].full_like(0));
    }
    results.push(sum);
    Ok(results)
}

fn embed<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let (tokens, [batch, length]) = (op.needed(0)?, sizes_of(op.needed(0)?, "the tokens")?);
    let rows = |table: usize, indices: Tensor<'b>| {
        op.check_range("index", indices, op.needed(table)?.size(0));
        gather(op.needed(table)?, indices, 0, 0)
    };
    let sum = rows(2, tokens)? + rows(3, op.given(8).unwrap_or_else(|| counting(op, length)))?;
    let sum = plus(sum, op.given(1).map(|segments| rows(4, segments)).transpose()?);
    let y = normalized(op, [sum, op.needed(5)?], op.given(6), true)?[0];
    let none = || op.builder.zeros(hlo::Shape::new(I32, &[batch]));
    Ok([y, op.given(7).map_or_else(none, |mask| mask.eq(1).convert(I32).sum(&[1])), sum][..].into())
}

fn fused_matmul<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let mut factors: [Tensor; 2] = op.leading()?;
    for (x, name) in factors.iter_mut().zip(["transBatchA", "transBatchB"]) {
        if op.is_set(name)? {
            *x = moved(*x, 0, of_rank_at_least(*x, 2, "each factor")?.rank() - 2);
        }
    }
    Ok(scaled(flipped_product(op, factors, factors[0].element())?, op.number_or("alpha", 1.0)?))
}
