//! The errors that a framework's kernels raise because of values.

use hlo::ElementType::I64;
use hlo::{Dim, Tensor};

use crate::lower::Source;

/// Whether integers are less than a size, which their type may be too narrow for.
pub fn is_below(x: Tensor, size: impl Into<Dim>) -> Tensor {
    let size = size.into();
    match x.element().is_integer() && x.element().integer_range().1 < size.greatest().into() {
        true if size.is_open() => x.convert(I64).lt(size),
        true => x.eq(x),
        false => x.lt(size),
    }
}

impl<'b> Source<'b> {
    /// As [`Tensor::check`], unless the framework would not run this op's kernel.
    pub fn check(&self, condition: Tensor<'b>, message: impl Into<String>, shown: &[Tensor<'b>]) {
        if self.frame.raises(self.op) && !self.holds(condition) {
            condition.check(message, shown);
        }
    }

    fn holds(&self, condition: Tensor) -> bool {
        self.scope.shape_value(condition).is_some_and(|all| all.i128s().all(|x| x != 0))
    }

    /// As [`Self::check`], for a kernel that checks nothing if `count` is 0.
    pub fn check_unless_empty(
        &self,
        count: Dim,
        condition: Tensor<'b>,
        message: impl Into<String>,
        shown: &[Tensor<'b>],
    ) {
        if count.is_above(0) {
            self.check(condition, message, shown);
        } else if count != 0 && !self.holds(condition) {
            self.check(condition | self.builder.size(I64, count).eq(0), message, shown);
        }
    }

    /// How a check's message names a size, and the value that it must then show, if any.
    pub fn stated(&self, size: Dim) -> (String, Option<Tensor<'b>>) {
        match size.is_open() {
            true => ("{}".into(), Some(self.builder.size(I64, size))),
            false => (size.to_string(), None),
        }
    }

    /// Checks positions along an axis of `size` elements.
    pub fn check_range(&self, what: &str, positions: Tensor<'b>, size: impl Into<Dim>) {
        self.check_range_unless_empty(Dim::ONE, what, positions, size.into());
    }

    pub fn check_range_unless_empty(
        &self,
        count: Dim,
        what: &str,
        positions: Tensor<'b>,
        size: Dim,
    ) {
        let (text, value) = self.stated(size);
        let message = format!("the {what} {{}} is outside the range [0, {text})");
        let shown = Vec::from_iter([positions].into_iter().chain(value));
        self.check_unless_empty(
            count,
            positions.ge(0) & is_below(positions, size),
            message,
            &shown,
        );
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
        let sizes =
            self.builder.sizes(I64, x.sizes().get(..indices.dim(indices.rank().checked_sub(1)?))?);
        Some(sizes.broadcast_to(&indices.sizes()))
    }

    /// Checks that each element of a vector `precedes` the next.
    pub fn check_ascending(
        &self,
        x: Tensor<'b>,
        precedes: fn(Tensor<'b>, Tensor<'b>) -> Tensor<'b>,
        message: &str,
    ) {
        let (count, pairs) = (x.count(), (x.count() - 1).positive_part());
        if count != 0 {
            let [first, second] =
                [Dim::ZERO..pairs, count - pairs..count].map(|part| x.slice_axis(0, part));
            self.check(precedes(first, second), message, &[]);
        }
    }

    pub fn check_divisor(&self, divisor: Tensor<'b>) {
        self.check(divisor.ne(0), "division by zero", &[]);
    }
}
