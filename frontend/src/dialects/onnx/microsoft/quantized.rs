//! Quantized ops that the standard lacks. Most are a float op between quantized tensors.

use hlo::ElementType::{F32, I32};
use hlo::{Result, Tensor, require};

use super::super::activations::{Activation, over_classes};
use super::super::arguments::{of_rank_at_least, sizes_of};

use super::super::quantized::{self, dynamically, integer_matmul, lone, real, store};
use super::super::recurrent::{self, Cell};
use super::super::sequences::moved;
use super::super::{Lowering, many, one, windows};
use super::layers::plus;
use crate::lower::Source;
use crate::math::{activation, statistics};

pub const OPS: &[Lowering] = &[
    one("QuantizeLinear", quantized::quantize_linear),
    one("DequantizeLinear", quantized::dequantize_linear),
    node!("DynamicQuantizeMatMul", |op, [a, b, b_scale]| {
        let [a, a_scale, a_zero] = dynamically(a);
        plus(scaled_matmul([a, b], [a_scale, b_scale], [Some(a_zero), op.given(3)])?, op.given(4))
    }),
    node!("MatMulIntegerToFloat", |op, [a, b, a_scale, b_scale]| {
        plus(scaled_matmul([a, b], [a_scale, b_scale], [op.given(4), op.given(5)])?, op.given(6))
    }),
    one("QGemm", gemm),
    many("DynamicQuantizeLSTM", |op| {
        let [outer, inner] = [(1, 8), (2, 10)].map(|(weights, scale)| {
            let weights = op.needed(weights)?;
            let [directions, ..] = sizes_of::<3>(weights, "the weights")?;
            let spread = |x: Tensor<'_>| [directions, 1.into(), x.count() / directions.max(1)];
            let (scale, zero) = (op.needed(scale)?, op.needed(scale + 1)?);
            Ok::<_, hlo::Error>(real(
                weights,
                scale.reshape(&spread(scale)),
                Some(zero.reshape(&spread(zero))),
            ))
        });
        recurrent::layer(op, Cell::Memory, [outer?, inner?].map(|x| x.transpose(&[0, 2, 1])))
    }),
    one("QLinearAdd", |op| output(op, input(op, 0)? + input(op, 3)?, 6, 0)),
    one("QLinearMul", |op| output(op, input(op, 0)? * input(op, 3)?, 6, 0)),
    one("QLinearSigmoid", |op| unary(op, |x| Ok(x.logistic()))),
    one("QLinearLeakyRelu", |op| {
        let alpha = Some(op.number_or("alpha", 0.01)?);
        unary(op, |x| Activation { name: "LeakyRelu", alpha, beta: None }.apply(x))
    }),
    one("QLinearSoftmax", |op| {
        unary(op, |x| over_classes(op, x, op.integer("opset")?, activation::softmax))
    }),
    one("QLinearAveragePool", |op| pooled(op, |x| windows::average(op, x))),
    one("QLinearGlobalAveragePool", |op| pooled(op, |x| windows::globally(x, statistics::mean))),
    one("QLinearWhere", |op| output(op, op.needed(0)?.select(input(op, 1)?, input(op, 4)?), 7, 1)),
    one("QLinearConcat", |op| {
        let firsts = (2..).step_by(3).take_while(|&first| op.given(first).is_some());
        let parts: Vec<_> = firsts.map(|first| input(op, first)).collect::<Result<_>>()?;
        output(op, op.builder.concatenate(&parts, op.axis_or(0, op.needed(2)?.rank())?), 0, 2)
    }),
];

/// The real numbers of an input that its scale and its zero point follow.
fn input<'b>(op: &Source<'b>, first: usize) -> Result<Tensor<'b>> {
    Ok(real(op.needed(first)?, lone(op.needed(first + 1)?), op.given(first + 2)))
}

/// Quantizes by the inputs from `scale` on, to the type of the input `like`.
fn output<'b>(op: &Source<'b>, y: Tensor<'b>, scale: usize, like: usize) -> Result<Tensor<'b>> {
    Ok(store(y / lone(op.needed(scale)?), op.given(scale + 1), op.needed(like)?.element()))
}

fn unary<'b>(
    op: &Source<'b>,
    formula: impl Fn(Tensor<'b>) -> Result<Tensor<'b>>,
) -> Result<Tensor<'b>> {
    output(op, formula(input(op, 0)?)?, 3, 0)
}

fn pooled<'b>(
    op: &Source<'b>,
    pool: impl Fn(Tensor<'b>) -> Result<Tensor<'b>>,
) -> Result<Tensor<'b>> {
    let last = of_rank_at_least(op.needed(0)?, 3, "the input")?.rank() - 1;
    let channels = if op.is_set("channels_last")? { last } else { 1 };
    unary(op, |x| Ok(moved(pool(moved(x, channels, 1))?, 1, channels)))
}

pub fn scaled_matmul<'b>(
    factors: [Tensor<'b>; 2],
    scales: [Tensor<'b>; 2],
    zeros: [Option<Tensor<'b>>; 2],
) -> Result<Tensor<'b>> {
    let [left, right] = scales.map(|scale| lone(scale).convert(F32));
    Ok((integer_matmul(factors, zeros)?.convert(F32) * (left * right)).convert(scales[0].element()))
}

fn gemm<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let mut factors = [op.needed(0)?, op.needed(3)?];
    for (x, name) in factors.iter_mut().zip(["transA", "transB"]) {
        require!(x.rank() == 2, "expected matrices, found {}", x.ty());
        *x = if op.is_set(name)? { x.transpose(&[1, 0]) } else { *x };
    }
    let sums = plus(
        integer_matmul(factors, [op.given(2), op.given(5)])?,
        op.given(6).map(|c| c.convert(I32)),
    );
    let factor = lone(op.needed(1)?) * lone(op.needed(4)?) * op.number_or("alpha", 1.0)?;
    Ok(match op.given(7) {
        Some(scale) => {
            store(sums.convert(F32) * (factor / lone(scale)), op.given(8), op.needed(8)?.element())
        }
        None => sums.convert(F32) * factor,
    })
}
