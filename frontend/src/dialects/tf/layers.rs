//! Biases, normalization, softmax and losses.

use hlo::ops::other_axes;
use hlo::{Axes, Result, Shape, Tensor};

use super::arguments::{common_shape, last_axis, of_rank, of_shape};
use super::{Lowering, many};
use crate::lower::{Source, Tensors};
use crate::math::normalization::{BatchNorm, LocalResponse};
use crate::math::{activation, indexing, widely, widened};

pub const OPS: &[Lowering] = &[
    formula!("BiasAdd", |op, [x, bias]| add_bias(op, x, bias)?),
    formula!("BiasAddV1", |op, [x, bias]| add_bias(op, x, bias)?),
    formula!("BiasAddGrad", |op, [g]| {
        let axes = other_axes(g.rank(), &[op.feature_axis(g.rank())?]);
        widely(g, |g| g.sum(&axes))
    }),
    many("FusedBatchNorm", batch_norm),
    many("FusedBatchNormV2", batch_norm),
    many("FusedBatchNormV3", |op| {
        // The last result is scratch space for other devices.
        let mut results = batch_norm(op)?;
        results.push(scratch(op, 5, Shape::scalar(results[1].element())));
        Ok(results)
    }),
    many("FusedBatchNormGrad", |op| batch_norm_gradients(op, op.operands()?)),
    many("FusedBatchNormGradV2", |op| batch_norm_gradients(op, op.operands()?)),
    formulas!("FusedBatchNormGradV3", |op, [g, x, scale, mean, variance, _]| {
        batch_norm_gradients(op, [g, x, scale, mean, variance])?
    }),
    formula!("BatchNormWithGlobalNormalization", |op, [x, mean, variance, offset, scale]| {
        let norm = BatchNorm { feature: last_axis(x)?, epsilon: op.float("variance_epsilon")? };
        let scale =
            if op.flag_or("scale_after_normalization", true)? { scale } else { scale.full_like(1) };
        norm.normalize(x, [scale, offset, mean, variance])
    }),
    formula!("LRN", |op, [x]| local_response(op, x)?.normalize(x)),
    formula!("LRNGrad", |op, [g, x, y]| local_response(op, x)?.gradient(x, y, g)),
    formula!("Softmax", |x| activation::softmax(x, last_axis(x)?)),
    formula!("LogSoftmax", |x| activation::log_softmax(x, last_axis(x)?)),
    formulas!("SoftmaxCrossEntropyWithLogits", |op, [logits, labels]| {
        let dims = common_shape(&logits.sizes(), &labels.sizes())?;
        let logits = of_rank(logits.broadcast_to(&dims), 2, "the logits")?;
        let (wide, labels) = (widened(logits), widened(labels));
        let loss = (labels * -activation::log_softmax(wide, 1)).sum(&[1]);
        [loss, activation::softmax(wide, 1) - labels].map(|x| x.convert(logits.element()))
    }),
    many("SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy),
    formula!("L2Loss", |x| widely(x, |x| (x * x).sum(&Axes::from_iter(0..x.rank())) / 2)),
];

fn add_bias<'b>(op: &Source<'b>, x: Tensor<'b>, bias: Tensor<'b>) -> Result<Tensor<'b>> {
    let feature = if x.rank() == 1 { 0 } else { op.feature_axis(x.rank())? };
    Ok(x + of_shape(bias, &[x.size(feature)], "the bias")?.broadcast(&x.sizes(), &[feature]))
}

/// A result that holds nothing. Versions of TensorFlow declare different shapes for it.
fn scratch<'b>(op: &Source<'b>, result: usize, usual: Shape) -> Tensor<'b> {
    op.builder
        .zeros(op.result_type(result).and_then(|ty| ty.to_static()).map_or(usual, Shape::from))
}

fn normalization(op: &Source, x: Tensor) -> Result<(BatchNorm, bool)> {
    let (feature, epsilon) = (op.feature_axis(x.rank())?, op.float_or("epsilon", 1e-4)?);
    Ok((BatchNorm { feature, epsilon }, op.flag_or("is_training", true)?))
}

/// The result, the next moving mean and variance, and the mean and variance that were used.
fn batch_norm<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [x, scale, offset, old_mean, old_variance] = op.operands()?;
    let (norm, is_training) = normalization(op, x)?;
    if !is_training {
        let y = norm.normalize(x, [scale, offset, old_mean, old_variance]);
        return Ok([y, old_mean, old_variance, old_mean, old_variance][..].into());
    }
    let [y, mean, variance] = norm.train(widened(x), scale, offset);
    let [mean, variance] = [mean, variance].map(|x| x.convert(scale.element()));
    let count = norm.count(x);
    let unbiased = match count.fixed().map(|count| count as f64) {
        Some(count) => variance * (count / (count - 1.0).max(1.0)),
        None => {
            let ratio = op.builder.size(hlo::ElementType::F64, count) / (count - 1).max(1);
            variance * ratio.convert(variance.element())
        }
    };
    let rate = op.float_or("exponential_avg_factor", 1.0)?;
    // At a rate of 1 the old values may be empty.
    let moved = |old: Tensor<'b>, new: Tensor<'b>| {
        if rate == 1.0 { new } else { old * (1.0 - rate) + new * rate }
    };
    let y = y.convert(x.element());
    Ok([y, moved(old_mean, mean), moved(old_variance, unbiased), mean, variance][..].into())
}

fn batch_norm_gradients<'b>(op: &Source<'b>, operands: [Tensor<'b>; 5]) -> Result<Tensors<'b>> {
    let [g, x, scale, mean, variance] = operands;
    let (norm, is_training) = normalization(op, x)?;
    let gradients = if is_training { BatchNorm::gradients } else { BatchNorm::frozen_gradients };
    let g = of_shape(g, &x.sizes(), "the gradient")?;
    let [by_x, by_scale, by_offset] =
        gradients(&norm, widened(x), [scale, mean, variance], widened(g));
    let [by_scale, by_offset] = [by_scale, by_offset].map(|x| x.convert(scale.element()));
    let unused = |result| scratch(op, result, scale.ty().with_dims(&[0]));
    Ok([by_x.convert(x.element()), by_scale, by_offset, unused(3), unused(4)][..].into())
}

fn local_response(op: &Source, x: Tensor) -> Result<LocalResponse> {
    Ok(LocalResponse {
        radius: op.size_or("depth_radius", 5)?.min(x.dim(last_axis(x)?)),
        bias: op.float_or("bias", 1.0)?,
        alpha: op.float_or("alpha", 1.0)?,
        beta: op.float_or("beta", 0.5)?,
    })
}

/// A label out of range that is not checked makes its row NaN.
fn sparse_cross_entropy<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [logits, labels] = op.operands()?;
    let wide = widened(of_rank(logits, 2, "the logits")?);
    let labels = of_shape(labels, &[logits.size(0)], "the labels")?;
    op.check_range("label", labels, logits.size(1));
    let is_valid = labels.ge(0) & labels.lt(logits.size(1));
    let is_label = indexing::one_hot(labels, 1, logits.size(1));
    let loss = is_label.select(-activation::log_softmax(wide, 1), 0).sum(&[1]);
    let gradient = activation::softmax(wide, 1) - is_label.convert(wide.element());
    let results =
        [is_valid.select(loss, f64::NAN), is_valid.insert_axis(1).select(gradient, f64::NAN)];
    Ok(results.iter().map(|x| x.convert(logits.element())).collect())
}
