//! Methods and operators for writing tensor formulas.
//!
//! None of them fails or panics: after an error, which the builder keeps, they work on stand-ins.
//! A move or conversion that would change nothing adds no node.

mod arithmetic;
mod bytes;
mod checks;
mod shape;
mod structured;

pub use arithmetic::Operand;

use crate::ops::{Concatenate, Constant, Iota, Size};
use crate::{Builder, Dim, ElementType, Literal, Shape, Tensor, Type};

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

    /// A size as a scalar.
    pub fn size(&self, element: ElementType, size: Dim) -> Tensor<'_> {
        match size.integer() {
            Some(number) => self.integer(element, number.into()),
            None => self.add(Size(size), &[]).convert(element),
        }
    }

    /// Sizes as a vector.
    pub fn sizes(&self, element: ElementType, sizes: &[Dim]) -> Tensor<'_> {
        let numbers: Option<Vec<_>> =
            sizes.iter().map(|size| size.integer().map(i128::from)).collect();
        match numbers {
            Some(numbers) => {
                self.constant(Literal::from_i128s(Type::new(element, &[sizes.len()]), numbers))
            }
            None => {
                self.stack(&Vec::from_iter(sizes.iter().map(|&size| self.size(element, size))), 0)
            }
        }
    }

    /// A tensor with `value` in every element.
    pub fn full(&self, ty: impl Into<Shape>, value: f64) -> Tensor<'_> {
        let ty = ty.into();
        self.scalar(ty.element, value).broadcast(&ty.dims, &[])
    }

    /// A tensor whose elements have no bit set.
    pub fn zeros(&self, ty: impl Into<Shape>) -> Tensor<'_> {
        let ty = ty.into();
        self.constant(Literal::from_bits(ty.element, 0)).broadcast(&ty.dims, &[])
    }

    pub fn iota(&self, ty: impl Into<Shape>, axis: usize) -> Tensor<'_> {
        self.add(Iota { ty: ty.into(), axis }, &[])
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
