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
        let mut elements = Vec::with_capacity(rows * columns);
        (0..columns).for_each(|j| elements.extend((0..rows).map(|i| element(i, j))));
        Self { rows, columns, elements }
    }

    /// From elements that lie row by row, or else column by column.
    pub fn read<S: Copy>(
        rows: usize,
        columns: usize,
        from: &[S],
        by_rows: bool,
        convert: impl Fn(S) -> T,
    ) -> Self {
        if !by_rows {
            return Self { rows, columns, elements: from.iter().map(|&x| convert(x)).collect() };
        }
        let mut matrix = Self::filled(rows, columns, T::zero());
        transpose(from, columns, &mut matrix.elements, convert);
        matrix
    }

    /// Writes the elements row by row, or else column by column.
    pub fn write<S>(&self, to: &mut [S], by_rows: bool, convert: impl Fn(T) -> S) {
        if by_rows {
            transpose(&self.elements, self.rows, to, convert);
        } else {
            to.iter_mut().zip(&self.elements).for_each(|(to, &x)| *to = convert(x));
        }
    }

    pub fn filled(rows: usize, columns: usize, value: T) -> Self {
        Self { rows, columns, elements: vec![value; rows * columns] }
    }

    pub fn identity(rows: usize, columns: usize) -> Self {
        let mut matrix = Self::filled(rows, columns, T::zero());
        (0..rows.min(columns)).for_each(|i| matrix[(i, i)] = T::one());
        matrix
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
        Self::read(self.columns, self.rows, &self.elements, true, |x| x)
    }

    pub fn adjoint(&self) -> Self {
        Self::read(self.columns, self.rows, &self.elements, true, T::conj)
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

    /// Divides by a power of two that brings the largest element near 1, and returns that power. None
    /// if an element is not finite.
    pub(crate) fn normalize(&mut self) -> Option<f64> {
        self.elements.iter().fold(true, |all, x| all & x.is_finite()).then_some(())?;
        let scale = scale_of(&self.elements);
        self.elements.iter_mut().for_each(|x| *x = T::from_complex(x.to_complex() * scale.recip()));
        Some(scale)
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

/// Transposes lines of `len` elements. It follows a few of them at a time, which stay in the cache.
fn transpose<A: Copy, B>(from: &[A], len: usize, to: &mut [B], convert: impl Fn(A) -> B) {
    const LINES: usize = 8;
    const RUN: usize = 128;
    let Some(count) = from.len().checked_div(len).filter(|&count| count > 0) else { return };
    for (band, start) in to.chunks_mut(RUN * count).zip((0..).step_by(RUN)) {
        let run = RUN.min(len - start);
        for first in (0..count / LINES * LINES).step_by(LINES) {
            let lines: [_; LINES] =
                std::array::from_fn(|i| &from[(first + i) * len + start..][..run]);
            for (j, to) in (0..run).zip(band.chunks_exact_mut(count)) {
                to[first..first + LINES]
                    .iter_mut()
                    .zip(lines)
                    .for_each(|(to, line)| *to = convert(line[j]));
            }
        }
        for i in count / LINES * LINES..count {
            let line = &from[i * len + start..][..run];
            band.chunks_exact_mut(count).zip(line).for_each(|(to, &x)| to[i] = convert(x));
        }
    }
}

/// `y -= factor * x`
#[inline(always)]
pub(crate) fn subtract_multiple<T: Scalar>(y: &mut [T], factor: T, x: &[T]) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y -= factor * x;
    }
}

/// `xᴴ y`, in several chains so that the additions overlap.
#[inline(always)]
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
    let largest = greatest_size(x).into().clamp(f64::MIN_POSITIVE, f64::MAX);
    f64::from_bits(largest.to_bits() >> 52 << 52)
}

/// The greatest sum of an element's two magnitudes that is not NaN.
#[inline(always)]
pub(crate) fn greatest_size<T: Scalar>(x: &[T]) -> T::Real {
    let larger = |most: T::Real, next: T::Real| if next > most { next } else { most };
    let ((runs, rest), mut chains) = (x.as_chunks::<8>(), [T::zero().re(); 8]);
    for run in runs {
        chains = std::array::from_fn(|i| larger(chains[i], run[i].l1_norm()));
    }
    rest.iter().map(|x| x.l1_norm()).chain(chains).fold(T::zero().re(), larger)
}
