//! Formulas that move elements.

use std::ops::Range;

use crate::ops::{
    Broadcast, DynamicSlice, DynamicUpdateSlice, Pad, Padding, Reshape, Reverse, Slice, Transpose,
};
use crate::{Axes, Dims, Error, Operand, Tensor};

impl<'b> Tensor<'b> {
    pub fn reshape(self, dims: &[usize]) -> Self {
        if self.dims()[..] == *dims {
            return self;
        }
        self.builder.add(Reshape { dims: dims.into() }, &[self])
    }

    /// Adds an axis of size 1 before `axis`, or last.
    pub fn insert_axis(self, axis: usize) -> Self {
        let mut dims = self.dims();
        if axis > dims.len() {
            return self.no_such_axis(axis);
        }
        dims.insert(axis, 1);
        self.reshape(&dims)
    }

    /// Drops an axis of size 1.
    pub fn remove_axis(self, axis: usize) -> Self {
        let mut dims = self.dims();
        if axis >= dims.len() {
            return self.no_such_axis(axis);
        }
        dims.remove(axis);
        self.reshape(&dims)
    }

    /// Result axis `i` is axis `permutation[i]`.
    pub fn transpose(self, permutation: &[usize]) -> Self {
        if permutation.iter().copied().eq(0..self.rank()) {
            return self;
        }
        self.builder.add(Transpose { permutation: permutation.into() }, &[self])
    }

    /// Axis `i` becomes axis `axes[i]` of a result of shape `dims`.
    pub fn broadcast(self, dims: &[usize], axes: &[usize]) -> Self {
        if self.dims()[..] == *dims && axes.iter().copied().eq(0..dims.len()) {
            return self;
        }
        self.builder.add(Broadcast { dims: dims.into(), axes: axes.into() }, &[self])
    }

    /// Broadcasts as NumPy does, with the last axes aligned.
    pub fn broadcast_to(self, dims: &[usize]) -> Self {
        let axes: Axes = (dims.len().saturating_sub(self.rank())..dims.len()).collect();
        self.broadcast(dims, &axes)
    }

    pub fn slice(self, starts: &[usize], limits: &[usize], strides: &[usize]) -> Self {
        let all =
            |list: &[usize], value| list.len() == limits.len() && list.iter().all(|&x| x == value);
        if self.dims()[..] == *limits && all(starts, 0) && all(strides, 1) {
            return self;
        }
        let slice = Slice { starts: starts.into(), limits: limits.into(), strides: strides.into() };
        self.builder.add(slice, &[self])
    }

    /// Keeps a range of one axis.
    pub fn slice_axis(self, axis: usize, range: Range<usize>) -> Self {
        let mut limits = self.dims();
        if axis >= limits.len() {
            return self.no_such_axis(axis);
        }
        let mut starts = Dims::from_elem(0, limits.len());
        (starts[axis], limits[axis]) = (range.start, range.end);
        self.slice(&starts, &limits, &Dims::from_elem(1, limits.len()))
    }

    /// Takes one position of an axis, and drops the axis.
    pub fn index_axis(self, axis: usize, position: usize) -> Self {
        self.slice_axis(axis, position..position.saturating_add(1)).remove_axis(axis)
    }

    pub fn reverse(self, axes: &[usize]) -> Self {
        if axes.is_empty() {
            self
        } else {
            self.builder.add(Reverse { axes: axes.into() }, &[self])
        }
    }

    pub fn pad(self, value: impl Operand<'b>, padding: &[Padding]) -> Self {
        if padding.len() == self.rank() && padding.iter().all(|padding| padding.is_none()) {
            return self;
        }
        self.builder.add(Pad { padding: padding.into() }, &[self, value.beside(self)])
    }

    pub fn dynamic_slice(self, starts: &[Self], sizes: &[usize]) -> Self {
        self.builder.add(DynamicSlice { sizes: sizes.into() }, &[&[self], starts].concat())
    }

    pub fn dynamic_update_slice(self, update: Self, starts: &[Self]) -> Self {
        self.builder.add(DynamicUpdateSlice, &[&[self, update], starts].concat())
    }

    fn no_such_axis(self, axis: usize) -> Self {
        self.builder.fail(Error::new(format!("{} has no axis {axis}", self.ty())))
    }
}
