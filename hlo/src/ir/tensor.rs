//! A copyable handle on a value under construction, for writing formulas.

use smallvec::SmallVec;

use crate::ops::Constant;
use crate::{Builder, Dim, Dims, ElementType, Error, Literal, Op, Shape, Sizes, Type, Value};

#[derive(Clone, Copy)]
pub struct Tensor<'b> {
    pub builder: &'b Builder,
    pub value: Value,
}

impl PartialEq for Tensor<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<'b> Tensor<'b> {
    pub fn ty(self) -> Shape {
        self.builder.view().ty(self.value).clone()
    }

    pub fn element(self) -> ElementType {
        self.builder.view().ty(self.value).element
    }

    pub fn sizes(self) -> Sizes {
        self.builder.view().ty(self.value).dims.clone()
    }

    /// The number of an open size makes the builder fail with a doubt, so that the size is specialized.
    fn number(self, size: Dim) -> usize {
        size.fixed().unwrap_or_else(|| {
            self.builder.fail(Error::needs_number(size));
            size.hint()
        })
    }

    /// As [`Self::ty`], for code that needs numbers. It specializes open sizes.
    pub fn fixed_ty(self) -> Type {
        Type { element: self.element(), dims: self.dims() }
    }

    /// As [`Self::sizes`], for code that needs numbers. It specializes open sizes.
    pub fn dims(self) -> Dims {
        self.sizes().into_iter().map(|size| self.number(size)).collect()
    }

    pub fn rank(self) -> usize {
        self.builder.view().ty(self.value).rank()
    }

    /// The size of an axis. A stand-in for a failed value has size 1 on every axis.
    pub fn size(self, axis: usize) -> Dim {
        self.builder.view().ty(self.value).dims.get(axis).copied().unwrap_or(Dim::ONE)
    }

    /// As [`Self::size`], for code that needs a number. It specializes an open size.
    pub fn dim(self, axis: usize) -> usize {
        self.number(self.size(axis))
    }

    /// The number of elements.
    pub fn count(self) -> Dim {
        self.builder.view().ty(self.value).len()
    }

    /// As [`Self::count`], for code that needs a number. It specializes open sizes.
    pub fn len(self) -> usize {
        self.number(self.count())
    }

    /// Whether it never has an element.
    pub fn is_empty(self) -> bool {
        self.builder.view().ty(self.value).is_empty()
    }

    /// See [`crate::Function::splat`].
    pub fn splat(self) -> Option<Literal> {
        self.builder.view().splat(self.value)
    }

    /// The value of this tensor, if it is a constant as it stands.
    pub fn as_constant(self) -> Option<Literal> {
        self.as_op::<Constant, 0>().map(|(constant, [])| constant.0)
    }

    /// The op that computes this tensor. A parameter has none.
    pub fn op(self) -> Option<Op> {
        self.builder.view().node(self.value).map(|node| node.op.clone())
    }

    /// The operands of the op that computes this tensor.
    pub fn operands(self) -> SmallVec<[Self; 4]> {
        let function = self.builder.view();
        let operands = function.node(self.value).map_or(&[][..], |node| &node.operands);
        operands.iter().map(|&value| self.builder.tensor(value)).collect()
    }

    /// As [`Self::as_op`], for any number of operands up to `most`.
    pub fn as_variadic<T: Clone>(self, most: usize) -> Option<(T, SmallVec<[Self; 4]>)>
    where
        for<'o> &'o T: TryFrom<&'o Op>,
    {
        let function = self.builder.view();
        let node = function.node(self.value).filter(|node| node.operands.len() <= most)?;
        let op: &T = (&node.op).try_into().ok()?;
        Some((op.clone(), self.operands()))
    }

    /// The op that computes this tensor and its operands, if it is a `T` with `N` operands.
    pub fn as_op<T: Clone, const N: usize>(self) -> Option<(T, [Tensor<'b>; N])>
    where
        for<'o> &'o T: TryFrom<&'o Op>,
    {
        let function = self.builder.view();
        let node = function.node(self.value)?;
        let op: &T = (&node.op).try_into().ok()?;
        let operands: [Value; N] = node.operands.as_slice().try_into().ok()?;
        Some((op.clone(), operands.map(|value| self.builder.tensor(value))))
    }
}
