//! Triangular systems and the factorizations that lead to them.
//!
//! Each halves a large problem in place, which leaves most of the work to matrix products.

use crate::block::{Block, BlockMut};
use crate::matrix::subtract_multiple;
use crate::{Matrix, Scalar, Threads};

/// The order up to which plain loops beat halving.
const SMALL: usize = 16;
/// So many columns are substituted side by side, since each step of one waits for a division.
const CHAINS: usize = 4;

/// The columns in one thread's task, if each takes so many multiplications.
fn panel_width(work: usize) -> usize {
    const LEAST_COLUMNS: usize = 64;
    const LEAST_WORK: usize = 1 << 18;
    (LEAST_WORK / work.max(1)).max(LEAST_COLUMNS)
}

/// Replaces `b` by the solution of `a x = b`. Only the chosen triangle of `a` is read.
pub fn solve_triangular<T: Scalar>(
    a: Matrix<T>,
    lower: bool,
    unit_diagonal: bool,
    mut b: Matrix<T>,
    threads: &dyn Threads,
) -> Matrix<T> {
    if !lower {
        return solve_triangular(a.reversed(), true, unit_diagonal, b.reversed(), threads)
            .reversed();
    }
    let panels = b.whole_mut().in_panels(panel_width(a.rows() * a.rows()));
    threads.each(panels, &|panel| solve_lower(a.whole(), unit_diagonal, panel));
    b
}

/// As [`solve_triangular`], for matrices that stay where they are, each row by row or else column by
/// column. Returns false, and does nothing, where that would be no quicker.
#[cfg_attr(not(feature = "faer"), expect(unused_variables))]
pub fn solve_in_place<T: Scalar>(
    triangle: Triangle<T>,
    b: &mut [T],
    b_by_rows: bool,
    threads: &dyn Threads,
) -> bool {
    #[cfg(feature = "faer")]
    if triangle.order > SMALL && triangle.has_reciprocals() {
        let (order, count) = (triangle.order, b.len() / triangle.order);
        let (rows, columns) = if b_by_rows { (count, order) } else { (order, count) };
        let b = crate::block::Strided { elements: b, rows, columns, stride: rows };
        (T::FAER.solve)(triangle, b, b_by_rows, panel_width(order * order), threads);
        return true;
    }
    false
}

#[derive(Clone, Copy)]
pub struct Triangle<'a, T> {
    pub elements: &'a [T],
    pub order: usize,
    /// The distance from one line to the next.
    pub stride: usize,
    pub by_rows: bool,
    pub lower: bool,
    pub unit_diagonal: bool,
}

#[cfg(feature = "faer")]
impl<T: Scalar> Triangle<'_, T> {
    /// faer multiplies by the reciprocals of the diagonal.
    fn has_reciprocals(&self) -> bool {
        let mut sizes =
            (0..self.order).map(|k| self.elements[k * (self.stride + 1)].l1_norm().into());
        self.unit_diagonal
            || sizes.all(|size: f64| {
                (T::LEAST_NORMAL.sqrt()..T::LEAST_NORMAL.sqrt().recip()).contains(&size)
            })
    }
}

fn solve_lower<T: Scalar>(a: Block<T>, unit_diagonal: bool, mut b: BlockMut<T>) {
    let n = b.rows;
    #[cfg(feature = "faer")]
    if let triangle = (Triangle {
        elements: a.elements,
        order: n,
        stride: a.stride,
        by_rows: false,
        lower: true,
        unit_diagonal,
    }) && n >= SMALL / 2
        && b.columns >= SMALL
        && triangle.has_reciprocals()
    {
        return (T::FAER.solve)(triangle, b, false, usize::MAX, &crate::OneThread);
    }
    if n > SMALL {
        let half = n / 2;
        solve_and_subtract(a.part(0..n, 0..half), unit_diagonal, &mut b);
        return solve_lower(a.part(half..n, half..n), unit_diagonal, b.with_rows(half..n));
    }
    for mut chains in b.in_panels(CHAINS) {
        for k in 0..n {
            let (diagonal, below) = a.column(k)[k..].split_at(1);
            for j in 0..chains.columns {
                let (known, rest) = chains.column(j)[k..].split_at_mut(1);
                if !unit_diagonal {
                    known[0] = known[0].over(diagonal[0]);
                }
                subtract_multiple(rest, known[0], below);
            }
        }
    }
}

/// Solves for the rows that the triangle at the top of `a` covers, and takes them out of the others.
fn solve_and_subtract<T: Scalar>(a: Block<T>, unit_diagonal: bool, b: &mut BlockMut<T>) {
    let (top, rest) = (0..a.columns, a.columns..a.rows);
    solve_lower(a.part(top.clone(), top.clone()), unit_diagonal, b.with_rows(top.clone()));
    let known = b.with_rows(top.clone()).shared().to_matrix();
    b.with_rows(rest.clone()).add_product(-1.0, a.part(rest, top), known.whole());
}

/// The lower factor of the matrix whose lower triangle is given, with zeros above it, or the order
/// of the first leading minor that is not positive.
pub fn cholesky<T: Scalar>(mut a: Matrix<T>, threads: &dyn Threads) -> Result<Matrix<T>, usize> {
    factor_lower(a.whole_mut(), threads)?;
    (0..a.columns()).for_each(|j| a.column_mut(j)[..j].fill(T::zero()));
    Ok(a)
}

/// As [`cholesky`], for a matrix that stays where it is, row by row or else column by column. `None` where that
/// would be no quicker.
#[cfg_attr(not(feature = "faer"), expect(unused_variables))]
pub fn cholesky_in_place<T: Scalar>(
    a: &mut [T],
    by_rows: bool,
    threads: &dyn Threads,
) -> Option<Result<(), usize>> {
    #[cfg(feature = "faer")]
    if let order = a.len().isqrt()
        && order > SMALL
    {
        let outcome = (T::FAER.cholesky)(a, by_rows, threads);
        for (k, line) in a.chunks_mut(order).enumerate() {
            (if by_rows { &mut line[k + 1..] } else { &mut line[..k] }).fill(T::zero());
            line[k] = T::real(line[k].re().into());
        }
        return Some(outcome);
    }
    None
}

/// What lies above the diagonal may be overwritten, and never reaches the factor.
fn factor_lower<T: Scalar>(mut a: BlockMut<T>, threads: &dyn Threads) -> Result<(), usize> {
    let n = a.rows;
    if n <= SMALL {
        for k in 0..n {
            let mut known = a.split_off(1);
            let known = &mut known.column(0)[k..];
            let root =
                Some(known[0].to_complex().re).filter(|&pivot| pivot > 0.0).ok_or(k + 1)?.sqrt();
            known[0] = T::real(root);
            known[1..].iter_mut().for_each(|x| *x = x.over_real(root));
            for j in 1..known.len() {
                subtract_multiple(&mut a.column(j - 1)[k + j..], known[j].conj(), &known[j..]);
            }
        }
        return Ok(());
    }
    let (half, rest) = (n / 2, n - n / 2);
    let (mut left, width) = (a.split_off(half), panel_width(half * half));
    factor_lower(left.with_rows(0..half), threads)?;
    let (first, below) =
        (left.shared().part(0..half, 0..half), left.shared().part(half..n, 0..half));
    let mut beside = Matrix::from_fn(half, rest, |i, j| below.column(i)[j].conj());
    threads.each(beside.whole_mut().in_panels(width), &|panel| solve_lower(first, false, panel));
    let below = beside.adjoint();
    left.with_rows(half..n).copy_from(below.whole());
    let panels = a.with_rows(half..n).in_panels(width).zip((0..).step_by(width));
    threads.each(panels, &|(mut panel, start)| {
        let beside = beside.whole().part(0..half, start..start + panel.columns);
        panel.with_rows(start..rest).add_product(
            -1.0,
            below.whole().part(start..rest, 0..half),
            beside,
        );
    });
    factor_lower(a.with_rows(half..n), threads).map_err(|order| half + order)
}

/// Replaces `a` by its packed LU factors, and returns the row that each row was swapped with. A
/// singular matrix leaves a zero on the diagonal.
pub fn lu<T: Scalar>(a: &mut Matrix<T>, threads: &dyn Threads) -> Vec<usize> {
    let mut swaps = vec![0; a.rows().min(a.columns())];
    factor_general(a.whole_mut(), &mut swaps, threads);
    swaps
}

fn factor_general<T: Scalar>(mut a: BlockMut<T>, swaps: &mut [usize], threads: &dyn Threads) {
    if swaps.len() <= if a.rows > 4 * SMALL { SMALL / 2 } else { SMALL } {
        return swaps.iter_mut().enumerate().for_each(|(k, swap)| {
            *swap = crate::widely(
                #[inline(always)]
                || eliminate(&mut a, k),
            )
        });
    }
    let (m, half) = (a.rows, swaps.len() / 2);
    let (mut left, (early, late)) = (a.split_off(half), swaps.split_at_mut(half));
    factor_general(left.with_rows(0..m), early, threads);
    threads.each(a.with_rows(0..m).in_panels(panel_width(m * half)), &|mut panel| {
        swap_rows(&mut panel, 0, early);
        solve_and_subtract(left.shared(), true, &mut panel);
    });
    factor_general(a.with_rows(half..m), late, threads);
    late.iter_mut().for_each(|row| *row += half);
    swap_rows(&mut left, half, late);
}

/// One step of Gaussian elimination. Returns the pivot's row.
#[inline(always)]
fn eliminate<T: Scalar>(a: &mut BlockMut<T>, k: usize) -> usize {
    let candidates = &a.column(k)[k..];
    let most = crate::matrix::greatest_size(candidates);
    // As in LAPACK, a NaN is chosen only if it comes first.
    let is_pivot = |x: &T| x.l1_norm() == most || candidates[0].is_nan();
    let row = k + candidates.iter().position(is_pivot).unwrap_or(0);
    swap_rows(a, k, &[row]);
    let mut rest = a.part(k..a.rows, k..a.columns);
    let mut first = rest.split_off(1);
    let (pivot, multipliers) = first.column(0).split_at_mut(1);
    if !pivot[0].is_zero() {
        multipliers.iter_mut().for_each(|x| *x = x.over(pivot[0]));
    }
    for j in 0..rest.columns {
        let (above, below) = rest.column(j).split_at_mut(1);
        subtract_multiple(below, above[0], multipliers);
    }
    row
}

pub(crate) fn swap_rows<T: Scalar>(a: &mut BlockMut<T>, first: usize, swaps: &[usize]) {
    for j in 0..a.columns {
        let column = a.column(j);
        swaps.iter().enumerate().for_each(|(i, &other)| column.swap(first + i, other));
    }
}
