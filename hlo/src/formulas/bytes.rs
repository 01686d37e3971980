//! Floats as bytes with a scale, spelled so that a product of them is found to be one of integers.

use crate::ElementType::{F32, I8};
use crate::Tensor;

impl Tensor<'_> {
    /// The nearest that bytes give, as f32, where each block of the last axis is scaled by its own greatest
    /// magnitude. That axis is a multiple of `len`.
    pub fn rounded_in_blocks(self, len: usize) -> Self {
        let (mut dims, axis) = (self.sizes(), self.rank());
        dims.last_mut().into_iter().for_each(|size| *size = *size / len);
        dims.push(len.into());
        let x = self.convert(F32).reshape(&dims);
        let scales = x.abs().reduce_max(&[axis]).max(127.0 * f64::from(f32::MIN_POSITIVE)) / 127.0;
        let scales = scales.unreduce(&dims, &[axis]);
        ((x / scales).round_to_even().convert(I8).convert(F32) * scales).reshape(&self.sizes())
    }
}
