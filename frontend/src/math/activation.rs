//! Activation functions.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use hlo::Tensor;

use super::{on_floats, widely};

/// From Klambauer et al., "Self-Normalizing Neural Networks".
const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
const SELU_FLOOR: f64 = SELU_SCALE * 1.673_263_242_354_377_2;

pub fn relu(x: Tensor) -> Tensor {
    bounded(x, 0.0, f64::INFINITY)
}

/// Keeps within bounds, at which it has no slope.
pub fn bounded(x: Tensor, low: f64, high: f64) -> Tensor {
    let y = if low.is_finite() { x.max(low) } else { x };
    let y = if high.is_finite() { y.min(high) } else { y };
    if y == x {
        return y;
    }
    y.with_slopes(|| [[x, if high.is_finite() { y.gt(low) & y.lt(high) } else { y.gt(low) }]])
}

/// `y` is `x`, clipped. At a bound the slope is still that by `x`.
pub fn as_clipped<'b>(y: Tensor<'b>, x: Tensor<'b>, [low, high]: [Tensor<'b>; 2]) -> Tensor<'b> {
    y.with_slopes(|| [[x, !(x.lt(low) | x.gt(high))], [low, x.lt(low)], [high, x.gt(high)]])
}

pub fn elu(x: Tensor) -> Tensor {
    x.lt(0).select(x.expm1(), x)
}

pub fn selu(x: Tensor) -> Tensor {
    on_floats(x, |x| x.lt(0).select(SELU_FLOOR * x.expm1(), SELU_SCALE * x))
}

/// The derivative of [`selu`] where its value is `y`.
pub fn selu_slope(y: Tensor) -> Tensor {
    y.ge(0).select(SELU_SCALE, y + SELU_FLOOR)
}

pub fn gelu(x: Tensor, is_approximate: bool) -> Tensor {
    widely(x, |x| {
        let odd = match is_approximate {
            true => ((x + 0.044715 * x * x * x) * (FRAC_2_SQRT_PI * FRAC_1_SQRT_2)).tanh(),
            false => (x * FRAC_1_SQRT_2).erf(),
        };
        0.5 * x * (odd + 1)
    })
}

pub fn softplus(x: Tensor) -> Tensor {
    on_floats(x, |x| x.max(0) + (-x.abs()).exp().log1p())
}

pub fn less_maximum(x: Tensor, axis: usize) -> Tensor {
    x - x.reduce_max(&[axis]).unreduce(&x.sizes(), &[axis])
}

pub fn softmax(x: Tensor, axis: usize) -> Tensor {
    on_floats(x, |x| {
        let weights = less_maximum(x, axis).exp();
        weights / weights.sum(&[axis]).unreduce(&x.sizes(), &[axis])
    })
}

pub fn log_softmax(x: Tensor, axis: usize) -> Tensor {
    on_floats(x, |x| {
        let shifted = less_maximum(x, axis);
        shifted - shifted.exp().sum(&[axis]).log().unreduce(&x.sizes(), &[axis])
    })
}
