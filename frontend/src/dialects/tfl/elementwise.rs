//! Ops that work element by element. Quantized sums, products and clamps stay in integers.

use hlo::ElementType::{I16, I32};
use hlo::{Result, Tensor};

use super::values::{Activation, Steps, requantize};
use super::{Lowering, many, one};
use crate::dialects::tf::arguments::common_shape;
use crate::lower::{Source, Tensors};
use crate::math::activation::gelu;
use crate::math::fixed_point;

pub const OPS: &[Lowering] = &[
    real!("abs", "Abs"),
    real!("ceil", "Ceil"),
    real!("complex_abs", "ComplexAbs"),
    real!("cos", "Cos"),
    real!("exp", "Exp"),
    real!("floor", "Floor"),
    real!("imag", "Imag"),
    one("log", |op| {
        let [x] = op.inputs()?;
        // No integer stands for NaN, and the least one takes its place.
        op.finish(if x.quantization.is_some() { x.real().max(0) } else { x.real() }.log())
    }),
    real!("logical_not", "LogicalNot"),
    real!("neg", "Neg"),
    real!("real", "Real"),
    real!("round", "Round"),
    many("rsqrt", |op| root(op, "tf.Rsqrt")),
    real!("sign", "Sign"),
    real!("sin", "Sin"),
    many("sqrt", |op| root(op, "tf.Sqrt")),
    real!("square", "Square"),
    stored!("bitcast", "Bitcast"),
    stored!("cast", "Cast"),
    stored!("bucketize", "Bucketize"),
    real!("fake_quant", "FakeQuantWithMinMaxArgs"),
    one("quantize", |op| clamp(op, Activation::NONE)),
    real!("dequantize", |op, [x]| x.convert(op.result_element()?)),
    one("add", |op| add(op, 1.0, "tf.AddV2")),
    one("sub", |op| add(op, -1.0, "tf.Sub")),
    one("mul", multiply),
    real!("add_n", "AddN"),
    real!("atan2", "Atan2"),
    many("div", |op| {
        if let Some(divisor) = op.inputs::<2>()?[1].steps() {
            op.check_divisor(divisor.centered());
        }
        op.on_reals("tf.Div")
    }),
    many("floor_div", |op| {
        op.check_divisor(op.inputs::<2>()?[1].real());
        op.on_reals("tf.FloorDiv")
    }),
    real!("floor_mod", "FloorMod"),
    real!("pow", "Pow"),
    real!("squared_difference", "SquaredDifference"),
    stored!("bitwise_xor", "BitwiseXor"),
    stored!("right_shift", "RightShift"),
    real!("logical_and", "LogicalAnd"),
    real!("logical_or", "LogicalOr"),
    real!("equal", "Equal"),
    real!("not_equal", "NotEqual"),
    real!("greater", "Greater"),
    real!("greater_equal", "GreaterEqual"),
    real!("less", "Less"),
    real!("less_equal", "LessEqual"),
    many("maximum", |op| extreme(op, "tf.Maximum", |x, y| x.gt(y))),
    many("minimum", |op| extreme(op, "tf.Minimum", |x, y| x.lt(y))),
    many("select", |op| op.lower_as("tf.Select", &op.aligned_inputs()?)),
    many("select_v2", |op| op.lower_as("tf.SelectV2", &op.aligned_inputs()?)),
    one("relu", |op| clamp(op, Activation::RELU)),
    one("relu6", |op| clamp(op, Activation::RELU6)),
    one("relu_n1_to_1", |op| clamp(op, Activation::RELU_N1_TO_1)),
    one("relu_0_to_1", |op| clamp(op, Activation::Clamp(0.0, 1.0))),
    real!("elu", "Elu"),
    real!("leaky_relu", "LeakyRelu"),
    one("logistic", |op| sigmoid(op, false)),
    one("tanh", |op| sigmoid(op, true)),
    real!("prelu", |op, [x, slope]| x.ge(0).select(x, x * slope)),
    real!("hard_swish", |op, [x]| x * (x * (1.0 / 6.0) + 0.5).clamp(0, 1)),
    real!("gelu", |op, [x]| gelu(x, op.flag_or("approximate", false)?)),
];

fn clamp<'b>(op: &Source<'b>, activation: Activation) -> Result<Tensor<'b>> {
    let [x] = op.inputs()?;
    Ok(requantize(x, op.result_quantization()?, activation))
}

/// LiteRT gives the second operand unless the first beats it, so also at NaN and between zeros.
fn extreme<'b>(
    op: &Source<'b>,
    tensorflow: &str,
    beats: fn(Tensor<'b>, Tensor<'b>) -> Tensor<'b>,
) -> Result<Tensors<'b>> {
    match op.aligned_inputs()?[..] {
        [x, y] if x.element().is_float() => {
            common_shape(&x.sizes(), &y.sizes())?;
            Ok([beats(x, y).select(x, y)][..].into())
        }
        ref operands => op.lower_as(tensorflow, operands),
    }
}

/// The root of a negative float is NaN, which no quantized result can hold.
fn root<'b>(op: &Source<'b>, tensorflow: &str) -> Result<Tensors<'b>> {
    let [x] = op.inputs()?;
    if let Some(x) = x.steps().filter(|x| i128::from(x.zero) > x.stored.element().integer_range().0)
    {
        op.check(x.stored.ge(x.zero), "a quantized number is negative, so it has no root", &[]);
    }
    op.on_reals(tensorflow)
}

fn add<'b>(op: &Source<'b>, sign: f64, tensorflow: &str) -> Result<Tensor<'b>> {
    let [x, y] = op.inputs()?;
    common_shape(&x.stored.sizes(), &y.stored.sizes())?;
    if let (Some(x), Some(y), Some(target)) = (x.steps(), y.steps(), op.target()?)
        && [x, y].iter().all(|term| term.stored.element().bits() <= 8)
    {
        let terms = [(x, 1.0), (y, sign)]
            .map(|(x, sign)| (x.stored.convert(I32), x.zero, sign * x.scale / target.scale()));
        if let Some(sum) = fixed_point::weighted_sum(terms, target.zero()) {
            return Ok(target.saturate(sum));
        }
    }
    Ok(op.on_reals(tensorflow)?[0])
}

fn multiply<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [x, y] = op.inputs()?;
    common_shape(&x.stored.sizes(), &y.stored.sizes())?;
    // A 16-bit value that is off center could overflow the product.
    let fits = |x: Steps| x.stored.element().bits() <= 8 || x.zero == 0;
    match (x.steps().filter(|&x| fits(x)), y.steps().filter(|&y| fits(y)), op.target()?) {
        (Some(x), Some(y), Some(target)) => {
            Ok(target.rescale(x.centered() * y.centered(), &[x.scale * y.scale], None))
        }
        _ => Ok(op.on_reals("tf.Mul")?[0]),
    }
}

fn sigmoid<'b>(op: &Source<'b>, is_tanh: bool) -> Result<Tensor<'b>> {
    let [x] = op.inputs()?;
    match (x.steps(), op.target()?) {
        (Some(x), Some(target)) if x.stored.element() == I16 && x.zero == 0 => {
            let steps = fixed_point::sigmoid_16(x.stored, x.scale, is_tanh);
            Ok(target.rescale(steps, &[2f64.powi(-15)], None))
        }
        _ => op.finish(if is_tanh { x.real().tanh() } else { x.real().logistic() }),
    }
}
