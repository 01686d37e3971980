//! Activation functions.

use hlo::ops::Binary;
use hlo::{Dim, Error, Result, Tensor};

use super::arguments::along;
use super::{Lowering, one};
use crate::lower::Source;
use crate::math::activation::{self, gelu, softplus};
use crate::math::{indexing, statistics, widely, widened};

pub const OPS: &[Lowering] = &[
    one("Celu", simple),
    one("Elu", simple),
    one("HardSigmoid", simple),
    one("HardSwish", simple),
    one("LeakyRelu", simple),
    one("Mish", simple),
    one("Relu", simple),
    one("Sigmoid", simple),
    one("Softplus", simple),
    one("Softsign", simple),
    one("Swish", simple),
    one("ThresholdedRelu", simple),
    node!("Selu", |op, [x]| {
        let alpha = op.number_or("alpha", 1.673_263_192_176_818_8)?;
        let gamma = op.number_or("gamma", 1.050_701_022_148_132_3)?;
        widely(x, |x| x.gt(0).select(x, x.expm1() * alpha) * gamma)
    }),
    node!("Gelu", |op, [x]| gelu(x, is_approximate(op)?)),
    node!("GeGLU", |op, [x, y]| {
        (gelu(widened(x), is_approximate(op)?) * widened(y)).convert(x.element())
    }),
    node!("SwiGLU", |op, [x, y]| swish(x, op.number_or("alpha", 1.0)?) * y),
    node!("PRelu", |op, [x, slope]| {
        let is_for_channels = op.opset() < 7 && slope.rank() == 1 && x.rank() > 1;
        x.lt(0).select(x * if is_for_channels { along(slope, 1, x) } else { slope }, x)
    }),
    node!("Shrink", |op, [x]| {
        let (bias, limit) = (op.number_or("bias", 0.0)?, op.number_or("lambd", 0.5)?);
        let real = if x.element().is_float() { x } else { x.convert(hlo::ElementType::F64) };
        let above = real.gt(limit).select(real - bias, 0);
        real.lt(-limit).select(real + bias, above).convert(x.element())
    }),
    one("Softmax", |op| over_classes(op, op.needed(0)?, op.opset(), activation::softmax)),
    one("LogSoftmax", |op| over_classes(op, op.needed(0)?, op.opset(), activation::log_softmax)),
    node!("Hardmax", |op, [x]| over_classes(op, x, op.opset(), |x, axis| {
        let best = statistics::position_of(x, Binary::Maximum, axis);
        indexing::one_hot(best, axis, x.size(axis)).convert(x.element())
    })?),
];

fn is_approximate(op: &Source) -> Result<bool> {
    Ok(op.word("approximate", &["none", "tanh"])? == "tanh")
}

pub fn swish(x: Tensor, alpha: f64) -> Tensor {
    widely(x, |x| x * (x * alpha).logistic())
}

/// A function that ops of its own, recurrent layers and fused ops all name alike.
#[derive(Clone, Copy)]
pub struct Activation<'n> {
    pub name: &'n str,
    pub alpha: Option<f64>,
    pub beta: Option<f64>,
}

impl<'n> Activation<'n> {
    /// Takes from the lists only those parameters that the function has.
    pub fn taking(
        name: &'n str,
        alphas: &mut dyn Iterator<Item = f64>,
        betas: &mut dyn Iterator<Item = f64>,
    ) -> Self {
        let is_among = |names: &[&str]| names.iter().any(|own| own.eq_ignore_ascii_case(name));
        let has_both = is_among(&["Affine", "HardSigmoid", "ScaledTanh"]);
        let has_alpha = has_both || is_among(&["Elu", "LeakyRelu", "ThresholdedRelu"]);
        let alpha = if has_alpha { alphas.next() } else { None };
        Self { name, alpha, beta: if has_both { betas.next() } else { None } }
    }

    pub fn apply<'b>(self, x: Tensor<'b>) -> Result<Tensor<'b>> {
        let alpha = |default: f64| self.alpha.unwrap_or(default);
        let beta = |default: f64| self.beta.unwrap_or(default);
        Ok(match &self.name.to_ascii_lowercase()[..] {
            "affine" => x * alpha(1.0) + beta(0.0),
            "celu" => widely(x, |x| x.gt(0).select(x, (x / alpha(1.0)).expm1() * alpha(1.0))),
            "clip" => x.clamp(alpha(f64::NEG_INFINITY), beta(f64::INFINITY)),
            "elu" => widely(x, |x| x.lt(0).select(x.expm1() * alpha(1.0), x)),
            "hardsigmoid" => widely(x, |x| (x * alpha(0.2) + beta(0.5)).clamp(0, 1)),
            "hardswish" => widely(x, |x| x * (x * (1.0 / 6.0) + 0.5).clamp(0, 1)),
            "leakyrelu" => {
                let slope = || x.gt(0).select(x.full_like(1), alpha(0.01));
                x.lt(0).select(x * alpha(0.01), x).with_slopes(|| [[x, slope()]])
            }
            "mish" => widely(x, |x| x * softplus(x).tanh()),
            "relu" => activation::relu(x),
            "scaledtanh" => (x * beta(1.0)).tanh() * alpha(1.0),
            "sigmoid" => x.logistic(),
            "softplus" => softplus(x),
            "softsign" => widely(x, |x| x / (x.abs() + 1)),
            "swish" => swish(x, alpha(1.0)),
            "tanh" => x.tanh(),
            "thresholdedrelu" => x.gt(alpha(1.0)).select(x, 0),
            _ => return Err(Error::new(format!("there is no activation {:?}", self.name))),
        })
    }
}

/// The activation that has the op's name.
fn simple<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let [alpha, beta] = ["alpha", "beta"].map(|name| op.get(name).map(|_| op.float(name)));
    let name = op.op.name.rsplit('.').next().unwrap_or_default();
    Activation { name, alpha: alpha.transpose()?, beta: beta.transpose()? }.apply(op.needed(0)?)
}

/// Before opset 13, the classes are all the axes from the given one on.
pub fn over_classes<'b>(
    op: &Source<'b>,
    x: Tensor<'b>,
    opset: i64,
    formula: fn(Tensor<'b>, usize) -> Tensor<'b>,
) -> Result<Tensor<'b>> {
    let (axis, sizes) = (op.axis_or(if opset < 13 { 1 } else { -1 }, x.rank())?, x.sizes());
    if opset >= 13 {
        return Ok(formula(x, axis));
    }
    let rows = x.reshape(&[&sizes[..axis], &[sizes[axis..].iter().product::<Dim>()]].concat());
    Ok(formula(rows, axis).reshape(&sizes))
}
