//! Activation functions, and normalization across features.

use hlo::Tensor;
use hlo::ops::{Binary, Padding, WindowAxis};

use super::{on_floats, widened, window};

/// From Klambauer et al., "Self-Normalizing Neural Networks".
const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
const SELU_FLOOR: f64 = SELU_SCALE * 1.673_263_242_354_377_2;

pub fn elu(x: Tensor) -> Tensor {
    x.lt(0).select(x.expm1(), x)
}

pub fn selu(x: Tensor) -> Tensor {
    on_floats(x, |x| x.lt(0).select(SELU_FLOOR * x.expm1(), SELU_SCALE * x))
}

/// The derivative of [`selu`] where its value is `y`.
pub fn selu_slope(y: Tensor) -> Tensor {
    y.lt(0).select(y + SELU_FLOOR, SELU_SCALE)
}

pub fn softplus(x: Tensor) -> Tensor {
    on_floats(x, |x| x.max(0) + (-x.abs()).exp().log1p())
}

fn less_maximum(x: Tensor, axis: usize) -> Tensor {
    x - x.reduce_max(&[axis]).unreduce(&x.dims(), &[axis])
}

pub fn softmax(x: Tensor, axis: usize) -> Tensor {
    on_floats(x, |x| {
        let weights = less_maximum(x, axis).exp();
        weights / weights.sum(&[axis]).unreduce(&x.dims(), &[axis])
    })
}

pub fn log_softmax(x: Tensor, axis: usize) -> Tensor {
    on_floats(x, |x| {
        let shifted = less_maximum(x, axis);
        shifted - shifted.exp().sum(&[axis]).log().unreduce(&x.dims(), &[axis])
    })
}

/// Divides by `(bias + alpha * sum)^beta`, where the sum is of the squares within `radius` along
/// the last axis.
pub struct LocalResponse {
    pub radius: usize,
    pub bias: f64,
    pub alpha: f64,
    pub beta: f64,
}

impl LocalResponse {
    fn nearby_sums<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        let mut window = vec![WindowAxis::new(1, 1); x.rank().saturating_sub(1)];
        let padding = Padding::edges(self.radius as i64, self.radius as i64);
        window.push(WindowAxis { padding, ..WindowAxis::new(2 * self.radius + 1, 1) });
        window::pool(x, Binary::Add, &window)
    }

    fn base<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        self.bias + self.alpha * self.nearby_sums(x * x)
    }

    pub fn normalize<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        on_floats(x, |x| x * self.base(x).pow(-self.beta))
    }

    /// By the operand `x`, given the result `y` and its gradient.
    pub fn gradient<'b>(&self, x: Tensor<'b>, y: Tensor<'b>, gradient: Tensor<'b>) -> Tensor<'b> {
        let (y, gradient) = (widened(y), widened(gradient));
        on_floats(x, |x| {
            let through_sums = x * self.nearby_sums(gradient * y / self.base(x));
            gradient * self.base(x).pow(-self.beta) - 2.0 * self.alpha * self.beta * through_sums
        })
    }
}
