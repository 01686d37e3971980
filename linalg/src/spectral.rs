//! What faer does for us: Hermitian eigenproblems, singular values and matrix products.
//!
//! It sees only finite matrices of moderate scale, and runs on the calling thread.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::traits::ComplexField;
use faer::{Accum, MatMut, MatRef, Par, Spec};
use num_complex::Complex64;

use crate::block::{Block, BlockMut};
use crate::{Matrix, Scalar};

/// Which singular vectors to compute: all, as many as there are values, or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vectors {
    Full,
    Thin,
    None,
}

/// `a = u diag(values) vᴴ`, with the values descending.
pub struct Svd<T> {
    pub values: Vec<f64>,
    pub u: Matrix<T>,
    pub v: Matrix<T>,
}

/// Ascending eigenvalues, and eigenvectors in columns.
pub type HermitianEigen<T> = (Vec<f64>, Matrix<T>);

/// None if an element is not finite or the iteration does not converge.
pub fn hermitian_eigen<T: Scalar>(a: &Matrix<T>) -> Option<HermitianEigen<T>> {
    if a.rows() == 0 {
        return Some((Vec::new(), a.clone()));
    }
    let (a, scale) = a.normalized()?;
    let (values, vectors) = (T::FAER.hermitian_eigen)(&a)?;
    Some((values.iter().map(|value| value * scale).collect(), vectors))
}

/// None as for [`hermitian_eigen`].
pub fn singular_values<T: Scalar>(a: &Matrix<T>, vectors: Vectors) -> Option<Svd<T>> {
    let (a, scale) = a.normalized()?;
    let svd = (T::FAER.svd)(&a, vectors)?;
    Some(Svd { values: svd.values.iter().map(|value| value * scale).collect(), ..svd })
}

/// faer's routines for one type, behind pointers so that no other crate instantiates them.
pub struct Routines<T> {
    pub(crate) add_product: fn(BlockMut<T>, f64, Block<T>, Block<T>),
    hermitian_eigen: fn(&Matrix<T>) -> Option<HermitianEigen<T>>,
    svd: fn(&Matrix<T>, Vectors) -> Option<Svd<T>>,
}

pub(crate) static REAL: Routines<f64> = Routines::new();
pub(crate) static COMPLEX: Routines<Complex64> = Routines::new();

impl<T: Scalar + ComplexField> Routines<T> {
    const fn new() -> Self {
        Self { add_product, hermitian_eigen: run_hermitian_eigen, svd: run_svd }
    }
}

fn view<T>(a: Block<'_, T>) -> MatRef<'_, T> {
    MatRef::from_column_major_slice_with_stride(a.elements, a.rows, a.columns, a.stride)
}

fn view_mut<T>(a: BlockMut<'_, T>) -> MatMut<'_, T> {
    MatMut::from_column_major_slice_with_stride_mut(a.elements, a.rows, a.columns, a.stride)
}

fn real_parts<T: Scalar + ComplexField>(values: &Diag<T>) -> Vec<f64> {
    values.column_vector().iter().map(|value| value.re()).collect()
}

fn add_product<T: Scalar + ComplexField>(sum: BlockMut<T>, factor: f64, a: Block<T>, b: Block<T>) {
    faer::linalg::matmul::matmul(
        view_mut(sum),
        Accum::Add,
        view(a),
        view(b),
        factor.into(),
        Par::Seq,
    );
}

fn run_hermitian_eigen<T: Scalar + ComplexField>(a: &Matrix<T>) -> Option<HermitianEigen<T>> {
    let n = a.rows();
    let (mut values, mut vectors) = (Diag::zeros(n), Matrix::identity(n, n));
    let scratch = evd::self_adjoint_evd_scratch::<T>(
        n,
        ComputeEigenvectors::Yes,
        Par::Seq,
        Default::default(),
    );
    evd::self_adjoint_evd(
        view(a.whole()),
        values.as_mut(),
        Some(view_mut(vectors.whole_mut())),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        Default::default(),
    )
    .ok()?;
    Some((real_parts(&values), vectors))
}

fn run_svd<T: Scalar + ComplexField>(a: &Matrix<T>, vectors: Vectors) -> Option<Svd<T>> {
    let (m, n) = (a.rows(), a.columns());
    let (compute, u_columns, v_columns) = match vectors {
        Vectors::Full => (ComputeSvdVectors::Full, m, n),
        Vectors::Thin => (ComputeSvdVectors::Thin, m.min(n), m.min(n)),
        Vectors::None => (ComputeSvdVectors::No, 0, 0),
    };
    let (mut u, mut v) = (Matrix::identity(m, u_columns), Matrix::identity(n, v_columns));
    let mut values = Diag::zeros(m.min(n));
    // faer's divide and conquer, which takes over at order 128, gives wrong factors or none for
    // some graded and rank-deficient matrices. Its QR iteration does not.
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
