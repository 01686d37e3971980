//! Checks on whole tensors.

use crate::ops::Check;
use crate::{Axes, ElementType, Kind, Tensor, Type};

impl<'b> Tensor<'b> {
    /// Ends the call with `message` unless every element of this boolean tensor is true. Each `{}`
    /// in it stands for the next of `shown`: a scalar, or a tensor of this shape, of which the
    /// element at the first failure is shown.
    pub fn check(self, message: impl Into<String>, shown: &[Self]) {
        if self.is_empty() || self.splat().is_some_and(|holds| holds.bits(0) != 0) {
            return;
        }
        let (builder, len) = (self.builder, self.len());
        let (holds, first) = if shown.iter().all(|value| value.len() == 1) {
            let axes: Axes = (0..self.rank()).collect();
            (if len == 1 { self.reshape(&[]) } else { self.all(&axes) }, None)
        } else {
            let index = if len <= i32::MAX as usize { ElementType::I32 } else { ElementType::I64 };
            let positions = builder.iota(Type::new(index, &[len]), 0);
            let first = self.reshape(&[len]).select(len, positions).reduce_min(&[0]);
            (first.eq(len), Some(first))
        };
        let scalar = |&value: &Self| {
            let one = match first.filter(|_| value.len() > 1) {
                Some(first) => value.reshape(&[len]).dynamic_slice(&[first], &[1]),
                None => value,
            };
            one.reshape(&[]).convert(match value.element().kind() {
                Kind::Unsigned => ElementType::U64,
                _ if value.element().real().is_float() => ElementType::F64,
                _ => ElementType::I64,
            })
        };
        let operands: Vec<_> = [holds].into_iter().chain(shown.iter().map(scalar)).collect();
        if let Err(error) = builder.try_add(Check { message: message.into() }, &operands) {
            builder.fail(error);
        }
    }
}
