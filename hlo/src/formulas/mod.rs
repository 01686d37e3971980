//! Methods and operators for writing tensor formulas.
//!
//! None of them fails or panics: after an error, which the builder keeps, they work on stand-ins.
//! A move or conversion that would change nothing adds no node.

mod arithmetic;
mod checks;
mod shape;
mod structured;

pub use arithmetic::Operand;

use crate::ops::{Concatenate, Constant, Iota};
use crate::{Builder, ElementType, Literal, Tensor, Type};

impl Builder {
    pub fn constant(&self, literal: Literal) -> Tensor<'_> {
        self.add(Constant(literal), &[])
    }

    /// The scalar nearest to `value`.
    pub fn scalar(&self, element: ElementType, value: f64) -> Tensor<'_> {
        self.constant(Literal::from_f64(element, value))
    }

    /// A scalar from an integer, which wraps around if `element` is an integer type.
    pub fn integer(&self, element: ElementType, value: i128) -> Tensor<'_> {
        self.constant(Literal::from_i128(element, value))
    }

    /// A tensor with `value` in every element.
    pub fn full(&self, ty: &Type, value: f64) -> Tensor<'_> {
        self.scalar(ty.element, value).broadcast(&ty.dims, &[])
    }

    /// A tensor whose elements have no bit set.
    pub fn zeros(&self, ty: &Type) -> Tensor<'_> {
        self.constant(Literal::from_bits(ty.element, 0)).broadcast(&ty.dims, &[])
    }

    pub fn iota(&self, ty: Type, axis: usize) -> Tensor<'_> {
        self.add(Iota { ty, axis }, &[])
    }

    pub fn concatenate<'b>(&'b self, parts: &[Tensor<'b>], axis: usize) -> Tensor<'b> {
        match parts {
            &[only] if axis < only.rank() => only,
            _ => self.add(Concatenate { axis }, parts),
        }
    }

    /// Joins tensors of one shape along a new axis.
    pub fn stack<'b>(&'b self, parts: &[Tensor<'b>], axis: usize) -> Tensor<'b> {
        let parts: Vec<_> = parts.iter().map(|part| part.insert_axis(axis)).collect();
        self.concatenate(&parts, axis)
    }
}
