//! Normalization layers.

use hlo::ops::{Binary, Padding, WindowAxis};
use hlo::{Axes, Dim, Result, Tensor, require};

use super::arguments::{along, axes, of_rank_at_least, share};
use super::{Lowering, many, one};
use crate::lower::{Source, Tensors};
use crate::math::normalization::{BatchNorm, Standardized};
use crate::math::{statistics, widely, widened, window};

pub const OPS: &[Lowering] = &[
    many("BatchNormalization", batch),
    many("LayerNormalization", |op| layer(op, true)),
    many("RMSNormalization", |op| layer(op, false)),
    many("SimplifiedLayerNormalization", |op| layer(op, false)),
    node!("InstanceNormalization", |op, [x, scale, bias]| {
        let spatial = Axes::from_iter(2..of_rank_at_least(x, 2, "the input")?.rank());
        let y = Standardized::of(x, &spatial, epsilon(op)?, true).values;
        (y * along(widened(scale), 1, y) + along(widened(bias), 1, y)).convert(x.element())
    }),
    node!("GroupNormalization", |op, [x, scale, bias]| {
        groups([x, scale, bias], op.positive("num_groups", None)?, epsilon(op)?)?
    }),
    node!("MeanVarianceNormalization", |op, [x]| {
        let chosen =
            if op.get("axes").is_some() { op.integers("axes")? } else { [0, 2, 3][..].into() };
        let (chosen, epsilon) = (axes(&chosen, x.rank())?, op.number_or("epsilon", 1e-9)?);
        let mean = |x| statistics::mean(x, &chosen).unreduce(&x.sizes(), &chosen);
        widely(x, |x| {
            let centered = x - mean(x);
            centered / (mean(centered * centered).sqrt() + epsilon)
        })
    }),
    node!("LpNormalization", |op, [x]| {
        let (axis, p) = (op.axis_or(-1, x.rank())?, op.integer_or("p", 2)?);
        require!(matches!(p, 1 | 2), "expected `p` to be 1 or 2, found {p}");
        widely(x, |x| {
            let norm = if p == 1 { x.abs().sum(&[axis]) } else { (x * x).sum(&[axis]).sqrt() };
            let norm = norm.unreduce(&x.sizes(), &[axis]);
            norm.eq(0).select(0, x / norm)
        })
    }),
    one("LRN", local_response),
];

fn epsilon(op: &Source) -> Result<f64> {
    op.number_or("epsilon", 1e-5)
}

fn batch<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [x, scale, offset, mean, variance] = op.leading()?;
    let norm = BatchNorm { feature: 1, epsilon: epsilon(op)? };
    // Without `spatial`, each place has statistics of its own.
    let features = match x.rank() {
        ..2 => x.reshape(&[x.count(), Dim::ONE]),
        _ if scale.rank() > 1 => x.reshape(&[x.size(0), scale.count()]),
        _ => x,
    };
    let wide = widened(features);
    let vectors =
        [scale, offset, mean, variance].map(|v| v.reshape(&[v.count()]).convert(wide.element()));
    let finish = |y: Tensor<'b>| y.convert(x.element()).reshape(&x.sizes());
    if !op.is_set("training_mode")? && (op.opset() >= 14 || op.output_count() < 2) {
        return Ok([finish(norm.normalize(wide, vectors))][..].into());
    }
    let ([y, own_mean, own_variance], momentum) =
        (norm.train(wide, vectors[0], vectors[1]), op.number_or("momentum", 0.9)?);
    let blend =
        |old: Tensor<'b>, new| (old * momentum + new * (1.0 - momentum)).convert(mean.element());
    let running = [blend(vectors[2], own_mean), blend(vectors[3], own_variance)];
    Ok([finish(y), running[0], running[1], own_mean, (own_variance + norm.epsilon).rsqrt()][..]
        .into())
}

/// Normalizes the axes from `axis` on. Also returns the mean, if it centers, and the reciprocal of
/// the deviation.
pub fn last_axes<'b>(
    [x, scale]: [Tensor<'b>; 2],
    bias: Option<Tensor<'b>>,
    (axis, epsilon): (usize, f64),
    centers: bool,
) -> Tensors<'b> {
    let Standardized { values, mean, factor } =
        Standardized::of(x, &Axes::from_iter(axis..x.rank()), epsilon, centers);
    let y = values * scale.convert(values.element());
    let y = bias.map_or(y, |bias| y + bias.convert(y.element()));
    let mut sizes = x.sizes();
    sizes.iter_mut().skip(axis).for_each(|size| *size = Dim::ONE);
    let statistics =
        mean.into_iter().chain([factor]).map(|x| x.reshape(&sizes).convert(hlo::ElementType::F32));
    [y.convert(scale.element())].into_iter().chain(statistics).collect()
}

fn layer<'b>(op: &Source<'b>, centers: bool) -> Result<Tensors<'b>> {
    let [x, scale] = op.leading()?;
    Ok(last_axes([x, scale], op.given(2), (op.axis_or(-1, x.rank())?, epsilon(op)?), centers))
}

/// The scale and the bias are for each channel, or before opset 21 for each group.
pub fn groups<'b>(
    [x, scale, bias]: [Tensor<'b>; 3],
    count: usize,
    epsilon: f64,
) -> Result<Tensor<'b>> {
    let sizes = of_rank_at_least(x, 2, "the input")?.sizes();
    let split =
        [&[sizes[0], count.into(), share(sizes[1], count, "channels")?], &sizes[2..]].concat();
    let y =
        Standardized::of(x.reshape(&split), &Axes::from_iter(2..split.len()), epsilon, true).values;
    let y = if scale.count() == count { y } else { y.reshape(&sizes) };
    Ok((y * along(widened(scale), 1, y) + along(widened(bias), 1, y))
        .reshape(&sizes)
        .convert(x.element()))
}

fn local_response<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (x, size) = (of_rank_at_least(op.needed(0)?, 2, "the input")?, op.positive("size", None)?);
    let mut window = vec![WindowAxis::new(1, 1); x.rank()];
    window[1] = WindowAxis {
        padding: Padding::edges((size - 1) / 2, size / 2),
        ..WindowAxis::new(size, 1)
    };
    let (alpha, beta) = (op.number_or("alpha", 1e-4)? / size as f64, op.number_or("beta", 0.75)?);
    let bias = op.number_or("bias", 1.0)?;
    Ok(widely(x, |x| x * (window::pool(x * x, Binary::Add, &window) * alpha + bias).pow(-beta)))
}
