//! The mathematics that dialects share, as formulas over HLO tensors. Nothing here knows an op's
//! name or attributes. A formula given the wrong kind of element leaves its error in the builder.

pub mod activation;
pub mod affine;
pub mod arithmetic;
pub mod attention;
pub mod bits;
mod coefficients;
pub mod compaction;
pub mod contraction;
pub mod diagonals;
pub mod distributions;
pub mod fake_quantization;
pub mod fixed_point;
pub mod fractions;
pub mod image;
pub mod incomplete;
pub mod indexing;
pub mod inverse;
pub mod linalg;
pub mod lookup;
pub mod loops;
pub mod normalization;
pub mod quantization;
pub mod random;
pub mod rearrange;
pub mod selection;
pub mod sizes;
pub mod special;
pub mod statistics;
pub mod suppression;
pub mod window;

use hlo::ops::Binary;
use hlo::{ElementType, Error, Literal, Tensor};

fn expected<'b>(what: &str, x: Tensor<'b>) -> Tensor<'b> {
    x.builder.fail(Error::new(format!("expected {what} elements, found {}", x.ty())))
}

/// Narrow floats as f32, and any other tensor as it is.
pub fn widened(x: Tensor) -> Tensor {
    if x.element().is_narrow_float() { x.convert(ElementType::F32) } else { x }
}

/// Applies a formula for any numbers. Narrow floats are rounded only at the end.
pub fn widely<'b>(x: Tensor<'b>, formula: impl FnOnce(Tensor<'b>) -> Tensor<'b>) -> Tensor<'b> {
    formula(widened(x)).convert(x.element())
}

/// The scalar that a reduction of `like` by `op` starts from.
pub fn identity(op: Binary, like: Tensor) -> Tensor {
    let bits = op.identity(like.element()).expect("only monoids are reduced by");
    like.builder.constant(Literal::from_bits(like.element(), bits))
}

/// Applies a formula for f32 and f64 to any float. Narrow floats are rounded only at the end.
fn on_floats<'b>(x: Tensor<'b>, formula: impl FnOnce(Tensor<'b>) -> Tensor<'b>) -> Tensor<'b> {
    if x.element().is_float() { widely(x, formula) } else { expected("float", x) }
}

/// As [`on_floats`], with a formula over the parts of a complex number, which are always f64.
fn on_floats_and_complex<'b>(
    z: Tensor<'b>,
    real: impl FnOnce(Tensor<'b>) -> Tensor<'b>,
    complex: impl FnOnce(Tensor<'b>, Tensor<'b>) -> [Tensor<'b>; 2],
) -> Tensor<'b> {
    if !z.element().is_complex() {
        return on_floats(z, real);
    }
    let [x, y] = [z.real(), z.imag()].map(|part| part.convert(ElementType::F64));
    let [x, y] = complex(x, y).map(|part| part.convert(z.element().real()));
    x.complex(y)
}

/// Chooses between a value for f32 and one for f64.
fn by_width<T>(x: Tensor, single: T, double: T) -> T {
    if x.element() == ElementType::F64 { double } else { single }
}

/// The coefficients start with that of the highest power.
fn polynomial<'b>(x: Tensor<'b>, coefficients: &[f64]) -> Tensor<'b> {
    coefficients[2..].iter().fold(x * coefficients[0] + coefficients[1], |sum, &c| sum * x + c)
}
