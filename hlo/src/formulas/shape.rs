//! Formulas that move elements.

use std::ops::Range;

use crate::ops::{
    Broadcast, DynamicSlice, DynamicUpdateSlice, Pad, Padding, Reshape, Reverse, Slice, Transpose,
};
use crate::{Axes, Dim, Dims, Error, Operand, Sizes, Tensor};

impl<'b> Tensor<'b> {
    pub fn reshape(self, dims: &[impl Into<Dim> + Copy]) -> Self {
        let dims = Dim::all(dims);
        if self.sizes() == dims { self } else { self.builder.add(Reshape { dims }, &[self]) }
    }

    /// The only element, with no axes.
    pub fn to_scalar(self) -> Self {
        self.reshape(&Sizes::new())
    }

    /// Adds an axis of size 1 before `axis`, or last.
    pub fn insert_axis(self, axis: usize) -> Self {
        let mut dims = self.sizes();
        if axis > dims.len() {
            return self.no_such_axis(axis);
        }
        dims.insert(axis, Dim::ONE);
        self.reshape(&dims)
    }

    /// Drops an axis of size 1.
    pub fn remove_axis(self, axis: usize) -> Self {
        let mut dims = self.sizes();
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
    pub fn broadcast(self, dims: &[impl Into<Dim> + Copy], axes: &[usize]) -> Self {
        let dims = Dim::all(dims);
        if self.sizes() == dims && axes.iter().copied().eq(0..dims.len()) {
            return self;
        }
        let stretch =
            |x: Self, (axis, &place): (usize, &usize)| match (x.size(axis), dims.get(place)) {
                (own, Some(&size)) if own != 1 && own != size && (own - size).depends_on_data() => {
                    x.stretched(axis, size)
                }
                _ => x,
            };
        match axes.iter().enumerate().fold(self, stretch) {
            x if x == self => self.builder.add(Broadcast { dims, axes: axes.into() }, &[self]),
            x => x.broadcast(&dims, axes),
        }
    }

    /// Broadcasts as NumPy does, with the last axes aligned.
    pub fn broadcast_to(self, dims: &[impl Into<Dim> + Copy]) -> Self {
        let axes: Axes = (dims.len().saturating_sub(self.rank())..dims.len()).collect();
        self.broadcast(dims, &axes)
    }

    pub fn slice(
        self,
        starts: &[impl Into<Dim> + Copy],
        limits: &[impl Into<Dim> + Copy],
        strides: &[usize],
    ) -> Self {
        let (starts, limits) = (Dim::all(starts), Dim::all(limits));
        let is_whole = [starts.len(), strides.len()] == [limits.len(); 2]
            && starts.iter().all(|&start| start == 0)
            && strides.iter().all(|&stride| stride == 1);
        if is_whole && self.sizes() == limits {
            return self;
        }
        self.builder.add(Slice { starts, limits, strides: strides.into() }, &[self])
    }

    /// Keeps a range of one axis.
    pub fn slice_axis(self, axis: usize, range: Range<impl Into<Dim>>) -> Self {
        let mut limits = self.sizes();
        if axis >= limits.len() {
            return self.no_such_axis(axis);
        }
        let mut starts = Sizes::from_elem(Dim::ZERO, limits.len());
        (starts[axis], limits[axis]) = (range.start.into(), range.end.into());
        self.slice(&starts, &limits, &Dims::from_elem(1, limits.len()))
    }

    /// Takes one position of an axis, and drops the axis.
    pub fn index_axis(self, axis: usize, position: impl Into<Dim>) -> Self {
        let position = position.into();
        self.slice_axis(axis, position..position + 1).remove_axis(axis)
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

    pub fn dynamic_slice(self, starts: &[Self], sizes: &[impl Into<Dim> + Copy]) -> Self {
        self.builder.add(DynamicSlice { sizes: Dim::all(sizes) }, &[&[self], starts].concat())
    }

    pub fn dynamic_update_slice(self, update: Self, starts: &[Self]) -> Self {
        self.builder.add(DynamicUpdateSlice, &[&[self, update], starts].concat())
    }

    fn no_such_axis(self, axis: usize) -> Self {
        self.builder.fail(Error::new(format!("{} has no axis {axis}", self.ty())))
    }
}
