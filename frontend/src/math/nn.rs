//! Layers of neural networks.

use hlo::Tensor;
use hlo::ops::other_axes;

/// Normalization of each feature over all the other axes.
pub struct BatchNorm {
    pub feature: usize,
    pub epsilon: f64,
}

impl BatchNorm {
    fn spread<'b>(&self, vector: Tensor<'b>, like: Tensor<'b>) -> Tensor<'b> {
        vector.broadcast(&like.dims(), &[self.feature])
    }

    fn sum<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        x.sum(&other_axes(x.rank(), &[self.feature]))
    }

    fn mean<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        self.sum(x) / (x.len() / x.dim(self.feature).max(1))
    }

    /// Narrow floats could not even count the elements.
    fn widened<'b, const N: usize>(tensors: [Tensor<'b>; N]) -> [Tensor<'b>; N] {
        tensors.map(super::widened)
    }

    pub fn normalize<'b>(&self, x: Tensor<'b>, vectors: [Tensor<'b>; 4]) -> Tensor<'b> {
        let ([wide], [scale, offset, mean, variance]) =
            (Self::widened([x]), Self::widened(vectors));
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
        let [wide] = Self::widened([x]);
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
            (Self::widened([x, gradient]), Self::widened(vectors));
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
        let ([gradient], [scale, _, variance]) =
            (Self::widened([gradient]), Self::widened(vectors));
        let by_x = gradient * self.spread(scale / (variance + self.epsilon).sqrt(), x);
        [by_x.convert(x.element()), by_scale, by_offset]
    }
}
