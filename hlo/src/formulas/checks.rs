//! Checks on whole tensors.

use crate::ops::{Check, Padding};
use crate::{Axes, ElementType, Kind, Shape, Tensor};

impl<'b> Tensor<'b> {
    /// Ends the call with `message` unless every element of this boolean tensor is true. Each `{}`
    /// in it stands for the next of `shown`: a scalar, or a tensor of this shape, of which the
    /// element at the first failure is shown.
    pub fn check(self, message: impl Into<String>, shown: &[Self]) {
        if self.is_empty() || self.splat().is_some_and(|holds| holds.bits(0) != 0) {
            return;
        }
        let (builder, len) = (self.builder, self.count());
        let (holds, first) = if shown.iter().all(|value| value.count() == 1) {
            let axes: Axes = (0..self.rank()).collect();
            (if len == 1 { self.to_scalar() } else { self.all(&axes) }, None)
        } else {
            let index = if len.is_at_most(i32::MAX) { ElementType::I32 } else { ElementType::I64 };
            let positions = builder.iota(Shape::new(index, &[len]), 0);
            let first = self.reshape(&[len]).select(len, positions).reduce_min(&[0]);
            (if len.is_open() { first.ge(len) } else { first.eq(len) }, Some(first))
        };
        let scalar = |&value: &Self| {
            let one = match first.filter(|_| value.count() != 1) {
                // With no elements there is no failure, but there must be something to show.
                Some(first) => {
                    let spare = Padding::edges(0, i64::from(len.least() < 1));
                    value.reshape(&[len]).pad(0, &[spare]).dynamic_slice(&[first], &[1])
                }
                None => value,
            };
            one.to_scalar().convert(match value.element().kind() {
                Kind::Unsigned => ElementType::U64,
                _ if value.element().real().is_float() => ElementType::F64,
                _ => ElementType::I64,
            })
        };
        let operands: Vec<_> = [holds].into_iter().chain(shown.iter().map(scalar)).collect();
        if let Err(error) = builder.try_add(Check::new(message.into()), &operands) {
            builder.fail(error);
        }
    }
}
