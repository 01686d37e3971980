//! The errors that a framework's kernels raise because of values.

use hlo::ElementType::I64;
use hlo::Tensor;

use crate::lower::Source;

/// Whether integers are less than a size, which their type may be too narrow for.
pub fn is_below(x: Tensor, size: usize) -> Tensor {
    match x.element().is_integer() && x.element().integer_range().1 < size as i128 {
        true => x.eq(x),
        false => x.lt(size),
    }
}

impl<'b> Source<'b> {
    /// As [`Tensor::check`], unless the framework would not run this op's kernel.
    pub fn check(&self, condition: Tensor<'b>, message: impl Into<String>, shown: &[Tensor<'b>]) {
        let holds = || self.scope.shape_value(condition);
        if self.frame.raises(self.op) && !holds().is_some_and(|all| all.i128s().all(|x| x != 0)) {
            condition.check(message, shown);
        }
    }

    /// Checks positions along an axis of `size` elements.
    pub fn check_range(&self, what: &str, positions: Tensor<'b>, size: usize) {
        let message = format!("the {what} {{}} is outside the range [0, {size})");
        self.check(positions.ge(0) & is_below(positions, size), message, &[positions]);
    }

    /// As [`Self::check_range`], for sizes that are a scalar or have the shape of the positions.
    pub fn check_ranges(&self, what: &str, positions: Tensor<'b>, sizes: Tensor<'b>) {
        let sizes = sizes.convert(positions.element());
        let message = format!("the {what} {{}} is outside the range [0, {{}})");
        self.check(positions.ge(0) & positions.lt(sizes), message, &[positions, sizes]);
    }

    /// Checks indices whose last axis holds positions along the first axes of `x`.
    pub fn check_places(&self, indices: Tensor<'b>, x: Tensor<'b>) {
        if let Some(sizes) = self.indexed_sizes(indices, x) {
            self.check_ranges("index", indices.convert(I64), sizes);
        }
    }

    /// For each element of such indices, the size of its axis. Nothing, if they do not fit `x`.
    pub fn indexed_sizes(&self, indices: Tensor, x: Tensor) -> Option<Tensor<'b>> {
        let sizes = self.vector(I64, x.dims().get(..*indices.dims().last()?)?);
        Some(sizes.broadcast_to(&indices.dims()))
    }

    /// Checks that each element of a vector `precedes` the next.
    pub fn check_ascending(
        &self,
        x: Tensor<'b>,
        precedes: fn(Tensor<'b>, Tensor<'b>) -> Tensor<'b>,
        message: &str,
    ) {
        if let Some(last) = x.len().checked_sub(1) {
            self.check(
                precedes(x.slice_axis(0, 0..last), x.slice_axis(0, 1..last + 1)),
                message,
                &[],
            );
        }
    }

    pub fn check_divisor(&self, divisor: Tensor<'b>) {
        self.check(divisor.ne(0), "division by zero", &[]);
    }
}
