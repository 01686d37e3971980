//! Normalization layers and their gradients. They widen narrow floats, which could not even count
//! the elements.

use hlo::ops::{Binary, Padding, WindowAxis, other_axes};
use hlo::{Dim, Tensor};

use super::{on_floats, statistics, widened, window};

/// A tensor with a mean square of 1 over some axes. All three are at least as wide as f32.
pub struct Standardized<'b> {
    pub values: Tensor<'b>,
    /// What was taken off first, if anything.
    pub mean: Option<Tensor<'b>>,
    pub factor: Tensor<'b>,
}

impl<'b> Standardized<'b> {
    pub fn of(x: Tensor<'b>, axes: &[usize], epsilon: f64, centers: bool) -> Self {
        let (x, sizes) = (widened(x), x.sizes());
        let mean = centers.then(|| statistics::mean(x, axes));
        let centered = mean.map_or(x, |mean| x - mean.unreduce(&sizes, axes));
        let factor = (statistics::mean(centered * centered, axes) + epsilon).rsqrt();
        Self { values: centered * factor.unreduce(&sizes, axes), mean, factor }
    }
}

/// Normalization of each feature over all the other axes.
pub struct BatchNorm {
    pub feature: usize,
    pub epsilon: f64,
}

impl BatchNorm {
    fn spread<'b>(&self, vector: Tensor<'b>, like: Tensor<'b>) -> Tensor<'b> {
        vector.broadcast(&like.sizes(), &[self.feature])
    }

    fn sum<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        x.sum(&other_axes(x.rank(), &[self.feature]))
    }

    fn mean<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        self.sum(x) / self.count(x)
    }

    /// How many elements each feature has.
    pub fn count(&self, x: Tensor) -> Dim {
        other_axes(x.rank(), &[self.feature]).into_iter().map(|axis| x.size(axis)).product()
    }

    pub fn normalize<'b>(&self, x: Tensor<'b>, vectors: [Tensor<'b>; 4]) -> Tensor<'b> {
        let (wide, [scale, offset, mean, variance]) = (widened(x), vectors.map(widened));
        let factor = scale / (variance + self.epsilon).sqrt();
        ((wide - self.spread(mean, x)) * self.spread(factor, x) + self.spread(offset, x))
            .convert(x.element())
    }

    /// The normalized tensor, and its mean and variance before.
    pub fn train<'b>(
        &self,
        x: Tensor<'b>,
        scale: Tensor<'b>,
        offset: Tensor<'b>,
    ) -> [Tensor<'b>; 3] {
        let wide = widened(x);
        let mean = self.mean(wide);
        let centered = wide - self.spread(mean, x);
        let variance = self.mean(centered * centered);
        [self.normalize(x, [scale, offset, mean, variance]), mean, variance]
            .map(|y| y.convert(x.element()))
    }

    /// The gradients of [`Self::train`] with respect to its three operands.
    pub fn gradients<'b>(
        &self,
        x: Tensor<'b>,
        vectors: [Tensor<'b>; 3],
        gradient: Tensor<'b>,
    ) -> [Tensor<'b>; 3] {
        let ([wide, gradient], [scale, mean, variance]) =
            ([x, gradient].map(widened), vectors.map(widened));
        let deviation = (variance + self.epsilon).sqrt();
        let normalized = (wide - self.spread(mean, x)) / self.spread(deviation, x);
        let along = normalized * self.spread(self.mean(gradient * normalized), x);
        let across = gradient - self.spread(self.mean(gradient), x) - along;
        [
            across * self.spread(scale / deviation, x),
            self.sum(gradient * normalized),
            self.sum(gradient),
        ]
        .map(|y| y.convert(x.element()))
    }

    /// As [`Self::gradients`], for a mean and a variance that do not depend on `x`.
    pub fn frozen_gradients<'b>(
        &self,
        x: Tensor<'b>,
        vectors: [Tensor<'b>; 3],
        gradient: Tensor<'b>,
    ) -> [Tensor<'b>; 3] {
        let [_, by_scale, by_offset] = self.gradients(x, vectors, gradient);
        let (gradient, [scale, _, variance]) = (widened(gradient), vectors.map(widened));
        let by_x = gradient * self.spread(scale / (variance + self.epsilon).sqrt(), x);
        [by_x.convert(x.element()), by_scale, by_offset]
    }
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
