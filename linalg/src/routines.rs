//! What faer does for us. It runs on the calling thread, since its own threads would change its bits.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as reflect_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect_in_place,
};
use faer::linalg::matmul::matmul;
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place,
    solve_unit_upper_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::traits::ComplexField;
use faer::{Accum, Conj, MatMut, MatRef, Par, Spec};
use num_complex::Complex64;

use crate::block::{Block, BlockMut};
use crate::elimination::Triangle;
use crate::spectral::{HermitianEigen, Svd, Vectors, divided_eigen, divided_svd};
use crate::{Matrix, Scalar, Threads};

/// Those for one type, behind pointers so that no other crate instantiates them.
pub struct Routines<T> {
    pub(crate) add_product: fn(BlockMut<T>, f64, Block<T>, Block<T>),
    pub(crate) adjoint_times: fn(Block<T>, Block<T>) -> Matrix<T>,
    pub(crate) solve: fn(Triangle<T>, BlockMut<T>, bool, usize, &dyn Threads),
    pub(crate) cholesky: fn(&mut [T], bool, &dyn Threads) -> Result<(), usize>,
    pub(crate) hermitian_eigen: fn(&Matrix<T>) -> Option<HermitianEigen<T>>,
    pub(crate) svd: fn(&Matrix<T>, Vectors) -> Option<Svd<T>>,

    pub(crate) bidiagonalize: fn(&mut Matrix<T>) -> [Matrix<T>; 2],
    pub(crate) reflect: fn(Block<T>, &Matrix<T>, BlockMut<T>, &dyn Threads),
    pub(crate) divided_eigen: fn(Matrix<T>, &dyn Threads) -> HermitianEigen<T>,
    pub(crate) divided_svd: fn(Matrix<T>, bool, &dyn Threads) -> Svd<T>,
}

pub(crate) static SINGLE: Routines<f32> = Routines::new();
pub(crate) static DOUBLE: Routines<f64> = Routines::new();
pub(crate) static COMPLEX: Routines<Complex64> = Routines::new();

impl<T: Scalar + ComplexField> Routines<T> {
    const fn new() -> Self {
        Self {
            add_product,
            adjoint_times,
            solve,
            cholesky,
            hermitian_eigen,
            svd,

            bidiagonalize,
            reflect,
            divided_eigen,
            divided_svd,
        }
    }
}

fn view<T>(a: Block<'_, T>) -> MatRef<'_, T> {
    MatRef::from_column_major_slice_with_stride(a.elements, a.rows, a.columns, a.stride)
}

fn view_mut<T>(a: BlockMut<'_, T>) -> MatMut<'_, T> {
    MatMut::from_column_major_slice_with_stride_mut(a.elements, a.rows, a.columns, a.stride)
}

fn real_parts<T: Scalar + ComplexField>(values: &Diag<T>) -> Vec<f64> {
    values.column_vector().iter().map(|value| value.to_complex().re).collect()
}

fn add_product<T: Scalar + ComplexField>(sum: BlockMut<T>, factor: f64, a: Block<T>, b: Block<T>) {
    matmul(view_mut(sum), Accum::Add, view(a), view(b), T::real(factor), Par::Seq);
}

fn adjoint_times<T: Scalar + ComplexField>(a: Block<T>, b: Block<T>) -> Matrix<T> {
    let mut product = Matrix::filled(a.columns, b.columns, T::real(0.0));
    matmul(
        view_mut(product.whole_mut()),
        Accum::Replace,
        view(a).adjoint(),
        view(b),
        T::real(1.0),
        Par::Seq,
    );
    product
}

fn panels<T>(whole: MatMut<T>, width: usize) -> impl Iterator<Item = MatMut<T>> {
    let mut rest = Some(whole);
    std::iter::from_fn(move || {
        let whole = rest.take().filter(|rest| rest.ncols() > 0)?;
        let count = width.min(whole.ncols());
        let (panel, others) = whole.split_at_col_mut(count);
        rest = Some(others);
        Some(panel)
    })
}

/// Leaves anything in the other triangle.
fn cholesky<T: Scalar + ComplexField>(
    a: &mut [T],
    by_rows: bool,
    threads: &dyn Threads,
) -> Result<(), usize> {
    const BLOCK: usize = 128;
    const TASK: usize = 96;
    let order = a.len().isqrt();
    let a = MatMut::from_column_major_slice_mut(a, order, order);
    let mut rest = if by_rows { a.transpose_mut() } else { a };
    let mut scratch =
        MemBuffer::new(llt::cholesky_in_place_scratch::<T>(BLOCK, Par::Seq, Default::default()));
    for done in (0..order).step_by(BLOCK) {
        let (mut corner, _, mut below, trailing) =
            rest.split_at_mut(BLOCK.min(order - done), BLOCK.min(order - done));
        llt::cholesky_in_place(
            corner.as_mut(),
            Default::default(),
            Par::Seq,
            MemStack::new(&mut scratch),
            Default::default(),
        )
        .map_err(|llt::LltError::NonPositivePivot { index }| done + index + 1)?;
        threads.each(panels(below.as_mut().transpose_mut(), TASK), &|rows| {
            solve_lower_triangular_in_place(corner.as_ref().conjugate(), rows, Par::Seq)
        });
        rest = trailing;
        threads.each(panels(rest.as_mut(), TASK).zip((0..).step_by(TASK)), &|(columns, first)| {
            let (left, count) =
                (below.as_ref().subrows(first, columns.nrows() - first), columns.ncols());
            matmul(
                columns.subrows_mut(first, left.nrows()),
                Accum::Add,
                left,
                left.subrows(0, count).adjoint(),
                T::real(-1.0),
                Par::Seq,
            );
        });
    }
    Ok(())
}

/// Solves for the columns of `b`, or for its rows, so many to a task.
fn solve<T: Scalar + ComplexField>(
    triangle: Triangle<T>,
    b: BlockMut<T>,
    for_rows: bool,
    width: usize,
    threads: &dyn Threads,
) {
    let Triangle { elements, order, stride, by_rows, lower, unit_diagonal } = triangle;
    let a = MatRef::from_column_major_slice_with_stride(elements, order, order, stride);
    let a = if by_rows { a.transpose() } else { a };
    threads.each(
        panels(if for_rows { view_mut(b).transpose_mut() } else { view_mut(b) }, width),
        &|panel| match (lower, unit_diagonal) {
            (true, true) => solve_unit_lower_triangular_in_place(a, panel, Par::Seq),
            (true, false) => solve_lower_triangular_in_place(a, panel, Par::Seq),
            (false, true) => solve_unit_upper_triangular_in_place(a, panel, Par::Seq),
            (false, false) => solve_upper_triangular_in_place(a, panel, Par::Seq),
        },
    );
}

fn hermitian_eigen<T: Scalar + ComplexField>(a: &Matrix<T>) -> Option<HermitianEigen<T>> {
    let n = a.rows();
    let (mut values, mut vectors) = (Diag::zeros(n), Matrix::identity(n, n));
    let params = Default::default();
    let scratch = evd::self_adjoint_evd_scratch::<T>(n, ComputeEigenvectors::Yes, Par::Seq, params);
    evd::self_adjoint_evd(
        view(a.whole()),
        values.as_mut(),
        Some(view_mut(vectors.whole_mut())),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        params,
    )
    .ok()?;
    Some((real_parts(&values), vectors))
}

/// By the QR iteration.
fn svd<T: Scalar + ComplexField>(a: &Matrix<T>, vectors: Vectors) -> Option<Svd<T>> {
    let (m, n) = (a.rows(), a.columns());
    let (compute, u_columns, v_columns) = match vectors {
        Vectors::Full => (ComputeSvdVectors::Full, m, n),
        Vectors::Thin => (ComputeSvdVectors::Thin, m.min(n), m.min(n)),
        Vectors::None => (ComputeSvdVectors::No, 0, 0),
    };
    let (mut u, mut v) = (Matrix::identity(m, u_columns), Matrix::identity(n, v_columns));
    let mut values = Diag::zeros(m.min(n));
    let mut params = Spec::<svd::SvdParams, T>::default();
    params.config.recursion_threshold = usize::MAX;
    let scratch = svd::svd_scratch::<T>(m, n, compute, compute, Par::Seq, params);
    svd::svd(
        view(a.whole()),
        values.as_mut(),
        (vectors != Vectors::None).then(|| view_mut(u.whole_mut())),
        (vectors != Vectors::None).then(|| view_mut(v.whole_mut())),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        params,
    )
    .ok()?;
    Some(Svd { values: real_parts(&values), u, v })
}

/// So many reflectors are applied at once.
const REFLECTORS: usize = 32;

/// Leaves the reflectors on both sides of the band, and returns their block factors.
fn bidiagonalize<T: Scalar + ComplexField>(a: &mut Matrix<T>) -> [Matrix<T>; 2] {
    let (m, n, params) = (a.rows(), a.columns(), Default::default());
    let mut factors = [n, n - 1].map(|count| Matrix::filled(REFLECTORS, count, T::real(0.0)));
    let mut scratch =
        MemBuffer::new(svd::bidiag::bidiag_in_place_scratch::<T>(m, n, Par::Seq, params));
    let [left, right] = factors.each_mut().map(|matrix| view_mut(matrix.whole_mut()));
    let stack = MemStack::new(&mut scratch);
    svd::bidiag::bidiag_in_place(view_mut(a.whole_mut()), left, right, Par::Seq, stack, params);
    factors
}

/// Multiplies `c` by those of one side.
fn reflect<T: Scalar + ComplexField>(
    basis: Block<T>,
    factors: &Matrix<T>,
    c: BlockMut<T>,
    threads: &dyn Threads,
) {
    // Each task packs the reflectors anew.
    let width = c.columns.div_ceil(c.columns.div_ceil(96).next_multiple_of(2));
    threads.each(c.in_panels(width), &|c| {
        let mut scratch = MemBuffer::new(reflect_scratch::<T>(basis.rows, REFLECTORS, width));
        let (factors, stack) = (view(factors.whole()), MemStack::new(&mut scratch));
        reflect_in_place(view(basis), factors, Conj::No, view_mut(c), Par::Seq, stack);
    });
}
