//! Dense column-major matrices.

use std::ops::{Index, IndexMut, Range};

use crate::Scalar;

#[derive(Clone, Debug, PartialEq)]
pub struct Matrix<T> {
    rows: usize,
    columns: usize,
    pub(crate) elements: Vec<T>,
}

impl<T: Scalar> Matrix<T> {
    pub fn from_fn(rows: usize, columns: usize, element: impl Fn(usize, usize) -> T) -> Self {
        let mut matrix = Self::filled(rows, columns, T::zero());
        fill_in_tiles(&mut matrix.elements, rows, element);
        matrix
    }

    /// Writes the elements row by row, or else column by column.
    pub fn write<S>(&self, to: &mut [S], by_rows: bool, convert: impl Fn(T) -> S) {
        if by_rows {
            fill_in_tiles(to, self.columns, |j, i| convert(self[(i, j)]));
        } else {
            to.iter_mut().zip(&self.elements).for_each(|(to, &x)| *to = convert(x));
        }
    }

    pub fn filled(rows: usize, columns: usize, value: T) -> Self {
        Self { rows, columns, elements: vec![value; rows * columns] }
    }

    pub fn identity(rows: usize, columns: usize) -> Self {
        Self::from_fn(rows, columns, |i, j| if i == j { T::one() } else { T::zero() })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn column(&self, j: usize) -> &[T] {
        &self.elements[j * self.rows..][..self.rows]
    }

    pub fn column_mut(&mut self, j: usize) -> &mut [T] {
        &mut self.elements[j * self.rows..][..self.rows]
    }

    /// Two columns, of which the first lies to the left.
    pub(crate) fn column_pair(&mut self, left: usize, right: usize) -> (&mut [T], &mut [T]) {
        let (before, after) = self.elements.split_at_mut(right * self.rows);
        (&mut before[left * self.rows..][..self.rows], &mut after[..self.rows])
    }

    pub fn map<U: Scalar>(&self, f: impl Fn(T) -> U) -> Matrix<U> {
        Matrix {
            rows: self.rows,
            columns: self.columns,
            elements: self.elements.iter().map(|&x| f(x)).collect(),
        }
    }

    pub fn transpose(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |i, j| self[(j, i)])
    }

    pub fn adjoint(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |i, j| self[(j, i)].conj())
    }

    /// Reverses the order of both rows and columns, which exchanges the triangles.
    pub fn reversed(mut self) -> Self {
        self.elements.reverse();
        self
    }

    /// The Hermitian matrix that one triangle describes.
    pub fn hermitian(&self, lower: bool) -> Self {
        Self::from_fn(self.rows, self.columns, |i, j| match i == j {
            true => T::real(self[(i, i)].re().into()),
            false if (i > j) == lower => self[(i, j)],
            false => self[(j, i)].conj(),
        })
    }

    pub(crate) fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        self.whole().part(rows, columns).to_matrix()
    }

    pub(crate) fn set_block(&mut self, row: usize, column: usize, block: &Self) {
        let (rows, columns) = (row..row + block.rows, column..column + block.columns);
        self.whole_mut().part(rows, columns).copy_from(block.whole());
    }

    pub fn product(&self, other: &Self) -> Self {
        let mut product = Self::filled(self.rows, other.columns, T::zero());
        product.add_product(1.0, self, other);
        product
    }

    /// Adds `factor * a * b`.
    pub(crate) fn add_product(&mut self, factor: f64, a: &Self, b: &Self) {
        self.whole_mut().add_product(factor, a.whole(), b.whole());
    }

    /// The matrix over a power of two that brings its largest element near 1, and that power. None
    /// if an element is not finite.
    pub(crate) fn normalized(&self) -> Option<(Self, f64)> {
        let scale = scale_of(&self.elements);
        self.elements
            .iter()
            .all(|x| x.is_finite())
            .then(|| (self.map(|x| x.over_real(scale)), scale))
    }
}

impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    fn index(&self, (i, j): (usize, usize)) -> &T {
        &self.elements[j * self.rows + i]
    }
}

impl<T> IndexMut<(usize, usize)> for Matrix<T> {
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut T {
        &mut self.elements[j * self.rows + i]
    }
}

/// Fills lines of `len` from a function of the place in a line and the line's number. Going by tiles
/// keeps a source that lies the other way in the cache.
fn fill_in_tiles<T>(lines: &mut [T], len: usize, element: impl Fn(usize, usize) -> T) {
    const LINES: usize = 16;
    const RUN: usize = 8;
    for (number, band) in lines.chunks_mut(LINES * len.max(1)).enumerate() {
        for start in (0..len).step_by(RUN) {
            for (line, j) in band.chunks_exact_mut(len).zip(number * LINES..) {
                (start..len.min(start + RUN)).for_each(|i| line[i] = element(i, j));
            }
        }
    }
}

/// `y -= factor * x`
pub(crate) fn subtract_multiple<T: Scalar>(y: &mut [T], factor: T, x: &[T]) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y -= factor * x);
}

/// `xᴴ y`, in several chains so that the additions overlap.
pub(crate) fn dot<T: Scalar>(x: &[T], y: &[T]) -> T {
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<16>(), y.as_chunks::<16>());
    let mut sums = [T::zero(); 16];
    for (x, y) in x.iter().zip(y) {
        sums = std::array::from_fn(|i| sums[i] + x[i].conj() * y[i]);
    }
    let rest = x_rest.iter().zip(y_rest).map(|(x, &y)| x.conj() * y);
    sums.into_iter().filter(|_| !x.is_empty()).chain(rest).fold(T::zero(), T::add)
}

/// The Euclidean length, without overflow or underflow on the way.
pub(crate) fn norm<T: Scalar>(x: &[T]) -> f64 {
    let square: f64 = dot(x, x).re().into();
    if (T::LEAST_NORMAL / T::EPSILON.powi(2)..f64::INFINITY).contains(&square) {
        return square.sqrt();
    }
    let scale = scale_of(x);
    x.iter().map(|&x| (x.to_complex() / scale).norm_sqr()).sum::<f64>().sqrt() * scale
}

/// A normal power of two near the largest magnitude.
fn scale_of<T: Scalar>(x: &[T]) -> f64 {
    let largest =
        x.iter().map(|x| x.l1_norm().into()).fold(f64::MIN_POSITIVE, f64::max).min(f64::MAX);
    f64::from_bits(largest.to_bits() >> 52 << 52)
}
