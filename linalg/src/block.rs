//! Rectangular parts of a matrix, borrowed in place.

use std::ops::Range;

use crate::{Matrix, Scalar};

/// `S` is a shared or a mutable slice, which starts with the block's first element.
#[derive(Clone, Copy)]
pub(crate) struct Strided<S> {
    pub elements: S,
    pub rows: usize,
    pub columns: usize,
    /// The distance from one column to the next.
    pub stride: usize,
}

pub(crate) type Block<'m, T> = Strided<&'m [T]>;
pub(crate) type BlockMut<'m, T> = Strided<&'m mut [T]>;

impl<T: Scalar> Matrix<T> {
    pub(crate) fn whole(&self) -> Block<'_, T> {
        let (rows, columns) = (self.rows(), self.columns());
        Strided { elements: &self.elements, rows, columns, stride: rows }
    }

    pub(crate) fn whole_mut(&mut self) -> BlockMut<'_, T> {
        let (rows, columns) = (self.rows(), self.columns());
        Strided { elements: &mut self.elements, rows, columns, stride: rows }
    }
}

impl<'m, T: Scalar> Block<'m, T> {
    pub fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let start = (columns.start * self.stride + rows.start).min(self.elements.len());
        Self { elements: &self.elements[start..], rows: rows.len(), columns: columns.len(), ..self }
    }

    pub fn column(self, j: usize) -> &'m [T] {
        &self.elements[j * self.stride..][..self.rows]
    }

    /// `selfᴴ other`
    pub fn adjoint_times(self, other: Block<T>) -> Matrix<T> {
        #[cfg(feature = "faer")]
        return (T::FAER.adjoint_times)(self, other);
        #[cfg(not(feature = "faer"))]
        Matrix::from_fn(self.columns, other.columns, |i, j| {
            crate::matrix::dot(self.column(i), other.column(j))
        })
    }

    pub fn to_matrix(self) -> Matrix<T> {
        let mut matrix = Matrix::filled(self.rows, self.columns, T::zero());
        matrix.whole_mut().copy_from(self);
        matrix
    }
}

impl<'m, T: Scalar> BlockMut<'m, T> {
    pub fn shared(&self) -> Block<'_, T> {
        let Self { rows, columns, stride, .. } = *self;
        Strided { elements: self.elements, rows, columns, stride }
    }

    pub fn part(&mut self, rows: Range<usize>, columns: Range<usize>) -> BlockMut<'_, T> {
        let start = (columns.start * self.stride + rows.start).min(self.elements.len());
        let elements = &mut self.elements[start..];
        Strided { elements, rows: rows.len(), columns: columns.len(), stride: self.stride }
    }

    pub fn with_rows(&mut self, rows: Range<usize>) -> BlockMut<'_, T> {
        self.part(rows, 0..self.columns)
    }

    pub fn column(&mut self, j: usize) -> &mut [T] {
        &mut self.elements[j * self.stride..][..self.rows]
    }

    /// Takes away up to `count` columns from the left.
    pub fn split_off(&mut self, count: usize) -> Self {
        let columns = count.min(self.columns);
        let end = (columns * self.stride).min(self.elements.len());
        let elements = self.elements.split_off_mut(..end).expect("the end is inside");
        self.columns -= columns;
        Self { elements, columns, ..*self }
    }

    pub fn in_panels(mut self, width: usize) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || (self.columns > 0).then(|| self.split_off(width)))
    }

    pub fn copy_from(&mut self, source: Block<T>) {
        (0..self.columns).for_each(|j| self.column(j).copy_from_slice(source.column(j)));
    }

    /// Adds `factor * a * b`.
    pub fn add_product(self, factor: f64, a: Block<T>, b: Block<T>) {
        #[cfg(feature = "faer")]
        (T::FAER.add_product)(self, factor, a, b);
        #[cfg(not(feature = "faer"))]
        for (j, mut sums) in self.in_panels(1).enumerate() {
            for (k, &x) in b.column(j).iter().enumerate() {
                crate::matrix::subtract_multiple(sums.column(0), x * T::real(-factor), a.column(k));
            }
        }
    }
}
