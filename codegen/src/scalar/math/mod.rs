//! Elementary functions of F32 and F64 lanes, within 3 ULP whether or not `mul_add` is fused.
//!
//! Each reduces its argument to a short interval, evaluates a polynomial there and undoes the
//! reduction. Only the trigonometric functions branch, for huge arguments. docs/numerics.md has the
//! measured errors.

mod coefficients;
mod exponential;
mod logarithm;
mod power;
mod trigonometry;

pub use exponential::{erf, exp, exp2, expm1, logistic, tanh};
pub use logarithm::{log, log1p, log2};
pub use power::{cbrt, pow};
pub use trigonometry::{atan2, cos, sin, tan};

use super::lanes::Lanes;

pub struct Polynomial {
    f32: &'static [f64],
    f64: &'static [f64],
}

impl Polynomial {
    fn terms(&self, like: Lanes<'_>) -> &'static [f64] {
        like.by_width(self.f32, self.f64)
    }

    fn at<'b>(&self, x: Lanes<'b>) -> Lanes<'b> {
        horner(x, self.terms(x))
    }
}

fn horner<'b>(x: Lanes<'b>, terms: &[f64]) -> Lanes<'b> {
    let (&highest, rest) = terms.split_last().expect("a polynomial has terms");
    rest.iter().rev().fold(x.splat(highest), |sum, &term| sum.mul_add(x, term))
}

/// The coefficients of `factor * P(stretch * x)`.
fn rescaled(terms: &[f64], factor: f64, stretch: f64) -> Vec<f64> {
    terms.iter().zip(0..).map(|(term, power)| term * factor * stretch.powi(power)).collect()
}

/// ln 2 as a sum. The first part has 16 or 42 bits, so its product with an exponent is exact.
fn ln2_parts(like: Lanes<'_>) -> (f64, f64) {
    like.by_width(
        (0.693145751953125, 1.4286068203094173e-6),
        (0.6931471805598903, 5.497923018708371e-14),
    )
}
