//! Random numbers. They have ONNX's distributions, but not ONNX Runtime's streams.

use hlo::ElementType::{Bool, F32, I32};
use hlo::{Dim, Result, Shape, Tensor};

use super::arguments::{known, sizes_of};
use super::{Lowering, many, one};
use crate::lower::{Source, Tensors};
use crate::math::distributions::Stream;
use crate::math::random::Algorithm;
use crate::math::widened;

pub const OPS: &[Lowering] = &[
    one("RandomNormal", |op| normal(op, stated(op)?)),
    one("RandomUniform", |op| uniform(op, stated(op)?)),
    node!("RandomNormalLike", |op, [x]| normal(op, like(op, x)?)?),
    node!("RandomUniformLike", |op, [x]| uniform(op, like(op, x)?)?),
    node!("Bernoulli", |op, [x]| {
        let draws = stream(op, x.count())?.uniform(&widened(x).ty())?;
        draws.lt(widened(x)).convert(like(op, x)?.element)
    }),
    node!("Multinomial", |op, [logits]| {
        let ([rows, _], count) =
            (sizes_of(logits, "the input")?, op.positive("sample_size", Some(1))?);
        let classes = stream(op, rows * count)?.categorical(logits, count.into())?;
        classes.convert(op.data_type_or("dtype", I32)?)
    }),
    many("Dropout", dropout),
];

fn stated(op: &Source) -> Result<Shape> {
    Ok(Shape::new(op.data_type_or("dtype", F32)?, &op.sizes("shape")?))
}

fn like(op: &Source, x: Tensor) -> Result<Shape> {
    Ok(x.ty().with_element(op.data_type_or("dtype", x.element())?))
}

fn stream<'b>(op: &Source<'b>, count: Dim) -> Result<Stream<'b>> {
    let seed = op.get("seed").map(|_| op.float("seed")).transpose()?;
    let state = op.random_stream(seed.map(|seed| [seed.to_bits() as i64, 0]), count)?;
    Ok(Stream { algorithm: Algorithm::Philox, state })
}

fn normal<'b>(op: &Source<'b>, ty: Shape) -> Result<Tensor<'b>> {
    Ok(stream(op, ty.len())?.normal(&ty)? * op.number_or("scale", 1.0)?
        + op.number_or("mean", 0.0)?)
}

fn uniform<'b>(op: &Source<'b>, ty: Shape) -> Result<Tensor<'b>> {
    let (low, high) = (op.number_or("low", 0.0)?, op.number_or("high", 1.0)?);
    Ok(stream(op, ty.len())?.uniform(&ty)? * (high - low) + low)
}

fn dropout<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let x = op.needed(0)?;
    let is_training = op.given_scalar(2, "the training mode")?;
    let Some(is_training) = is_training.filter(|&flag| known(flag) != Some(Dim::ZERO)) else {
        let mask = x.ty().with_element(if op.opset() < 10 { x.element() } else { Bool });
        return Ok([x, op.builder.full(mask, 1.0)][..].into());
    };
    let ratio =
        op.given_scalar(1, "the ratio")?.map_or(op.builder.scalar(F32, 0.5), |x| x.convert(F32));
    let ratio = is_training.select(ratio, 0);
    op.check(ratio.ge(0) & ratio.lt(1), "expected a ratio in [0, 1), found {}", &[ratio]);
    let is_kept = stream(op, x.count())?.uniform(&x.ty().with_element(F32))?.ge(ratio);
    Ok([is_kept.select(x * (1 / (1 - ratio)).convert(x.element()), 0), is_kept][..].into())
}
